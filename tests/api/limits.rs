//! Resource limits: slow, idle and excessive clients are bounded while other clients are still served.

use futures_util::{StreamExt, future::join_all, stream::FuturesUnordered};
use sqlx::{Connection, Executor, PgConnection};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpSocket, TcpStream};

use crate::support::*;

const MIB: usize = 1 << 20;
const SHORT_TIMEOUT_FLAG: &str = "--client-timeout=1s";

/// Connects with a small receive buffer, so that unread data stays buffered in the server.
async fn connect(server: &Client) -> TcpStream {
    let socket = TcpSocket::new_v4().unwrap();
    socket.set_recv_buffer_size(4096).unwrap();
    socket.connect(server.url.split_once("://").unwrap().1.parse().unwrap()).await.unwrap()
}

/// Sends only the request line and headers.
async fn send_headers(server: &Client, request: &str, headers: &str) -> TcpStream {
    let (mut stream, token) = (connect(server).await, server.token.as_ref().unwrap());
    let head = format!("{request} HTTP/1.1\r\nhost: ca\r\nauthorization: Bearer {token}\r\n{headers}\r\n");
    stream.write_all(head.as_bytes()).await.unwrap();
    stream
}

/// Returns everything that the server sends until it closes the connection.
async fn read_until_close(mut stream: impl AsyncReadExt + Unpin) -> String {
    let mut bytes = Vec::new();
    let read = tokio::time::timeout(std::time::Duration::from_secs(20), stream.read_to_end(&mut bytes));
    // A connection reset counts as a close.
    let _ = read.await.expect("the server did not close the connection");
    String::from_utf8_lossy(&bytes).into_owned()
}

async fn read_status(stream: &mut TcpStream) -> u16 {
    let mut status_line = [0; "HTTP/1.1 200".len()];
    stream.read_exact(&mut status_line).await.unwrap();
    str::from_utf8(&status_line[9..]).unwrap().parse().unwrap()
}

#[track_caller]
fn assert_shed(response: &Response, cause: &str) {
    let response = response.clone().assert_error(503, "unavailable");
    assert_eq!(response.header("retry-after"), "1");
    assert_contains(response["detail"].str(), cause);
}

#[tokio::test]
async fn connections_over_limit_get_503_with_retry_after() {
    for tls in ["--tls=off", "--tls=on"] {
        let server = Server::start_with(&[METRICS_FLAG, "--max-connections=3", tls]).await;
        let idle = join_all((0..3).map(|_| connect(&server))).await;
        let response = server.put_spec(WEB, json!({"sans": ["web.internal"]})).await;
        assert_shed(&response, "too many connections");
        assert_eq!(response.header("connection"), "close");
        let metrics = server.scrape_metrics().await;
        assert_eq!((metrics.get("connections"), metrics.shed_count("connections")), (3, 1));

        drop(idle);
        wait_until("the connections to close", async || {
            (server.scrape_metrics().await.get("connections") == 0).then_some(())
        })
        .await;
        server.put_spec(WEB, json!({"sans": ["web.internal"]})).await.assert_action("created");
    }
}

#[tokio::test]
async fn open_file_limit_is_raised_or_bounds_connections() {
    let env = TestEnvironment::new().await;
    for (limit, expected_count) in [("-Sn 64", 200), ("-n 256", 64)] {
        let mut shell = std::process::Command::new("sh");
        let serve = env.command(&["serve", "--listen=127.0.0.1:0"]);
        shell
            .args(["-c", &format!("ulimit {limit}; exec \"$@\""), "sh"])
            .arg(serve.get_program())
            .args(serve.get_args());
        let mut process = Process::spawn(shell);
        let client = env.client(&process.wait_for_url().await.unwrap());
        let mut open_streams = Vec::new();
        for _ in 0..200 {
            let mut stream = send_headers(&client, "GET /readyz", "").await;
            if read_status(&mut stream).await == 200 {
                open_streams.push(stream);
            }
        }
        assert_eq!(open_streams.len(), expected_count, "{limit}");
    }
}

#[tokio::test]
async fn idle_and_slow_senders_time_out() {
    let server = Server::start_with(&[METRICS_FLAG, SHORT_TIMEOUT_FLAG]).await;
    let tls_server = Server::start_on(&server.env, &[SHORT_TIMEOUT_FLAG, "--tls=on"]).await;
    let send_slowly = async |stream: TcpStream| {
        let (reader, mut writer) = stream.into_split();
        tokio::spawn(async move {
            while writer.write_all(b"a").await.is_ok() {
                tokio::time::sleep(std::time::Duration::from_millis(100)).await;
            }
        });
        read_until_close(reader).await
    };
    let (silent, no_handshake, slow_headers, idle, slow_body) = tokio::join!(
        read_until_close(connect(&server).await),
        read_until_close(connect(&tls_server).await),
        send_slowly(connect(&server).await),
        read_until_close(send_headers(&server, "GET /healthz", "").await),
        send_slowly(send_headers(&server, &format!("PUT {WEB}"), "content-length: 1000\r\n").await),
    );
    assert_eq!([silent, no_handshake, slow_headers], ["", "", ""]);
    assert_contains(&idle, "200 OK");
    for part in ["503 Service Unavailable", "retry-after: 1", "took too long"] {
        assert_contains(&slow_body, part);
    }
    assert_eq!(server.scrape_metrics().await.shed_count("slow_body"), 1);
}

/// Makes the response to `GET /v1/policies` about 8 MiB, which exceeds the kernel's socket buffers. The padding
/// survives because a spec is returned verbatim.
async fn create_large_policies(server: &Client) {
    let spec = json!({"x509": {"max_lifetime": format!("90d{}", " ".repeat(MIB - 100))}});
    for number in 0..8 {
        server.put_spec(format!("/v1/policies/long-{number}"), &spec).await.assert_action("created");
    }
}

#[tokio::test]
async fn client_that_stops_reading_is_disconnected() {
    let server = Server::start_with(&[METRICS_FLAG, "--client-timeout=2s"]).await;
    create_large_policies(&server).await;
    let stalled = send_headers(&server, "GET /v1/policies", "").await;
    wait_until("the disconnect", async || (server.scrape_metrics().await.shed_count("slow_reader") == 1).then_some(()))
        .await;
    assert!(read_until_close(stalled).await.len() < 7 * MIB);
}

#[tokio::test]
async fn unread_response_memory_is_bounded_and_writes_still_succeed() {
    let server = Server::start().await;
    create_large_policies(&server).await;
    let mut stalled = Vec::new();
    for _ in 0..8 {
        let mut stream = send_headers(&server, "GET /v1/policies", "").await;
        stalled.push((read_status(&mut stream).await, stream));
    }
    assert_eq!(stalled[0].0, 200);
    assert_shed(&server.get("/v1/policies").await, "waiting to be read");
    let sans: Vec<_> = (0..1000).map(|number| format!("{number}.{}.internal", "a".repeat(60))).collect();
    server.put_spec(WEB, json!({"sans": sans})).await.assert_action("created");
    drop(stalled);
    wait_until("response memory to be released", async || {
        (server.get("/v1/policies").await.status == 200).then_some(())
    })
    .await;
}

#[tokio::test]
async fn large_bodies_queue_for_memory_then_are_shed_while_small_bodies_succeed() {
    let server = Server::start_with(&[METRICS_FLAG, "--client-timeout=9s"]).await;
    let headers = format!("content-length: {}\r\nexpect: 100-continue\r\n", 32 * MIB);
    let mut permit_holders = Vec::new();
    for _ in 0..2 {
        let mut permit_holder = send_headers(&server, "POST /v1/apply", &headers).await;
        assert_eq!(read_status(&mut permit_holder).await, 100);
        permit_holders.push(permit_holder);
    }
    let send_large_body =
        || server.request("POST", "/v1/apply").body(format!("{{{}}}", " ".repeat(100_000))).into_future();
    let mut chunked = send_headers(&server, "POST /v1/apply", "transfer-encoding: chunked\r\n").await;
    chunked.write_all(format!("20000\r\n{}", " ".repeat(70_000)).as_bytes()).await.unwrap();
    let small = server.put_spec(WEB, json!({"sans": ["web.internal"]})).into_future();
    let (rejected, small, chunked) = tokio::join!(send_large_body(), small, read_status(&mut chunked));
    assert_shed(&rejected, "too many large bodies");
    assert_eq!((small.status, chunked), (201, 503));
    assert_eq!(server.scrape_metrics().await.shed_count("memory"), 2);

    let (accepted, ()) = tokio::join!(send_large_body(), async { drop(permit_holders) });
    accepted.assert_status(200);
}

#[tokio::test]
#[ignore = "needs Postgres; tests/run includes it"]
async fn more_than_eight_concurrent_lists_are_shed() {
    let server = Server::start_with(&[METRICS_FLAG, "--client-timeout=3s"]).await;
    let mut lock_connection = PgConnection::connect(server.env.postgres_url().unwrap()).await.unwrap();
    lock_connection.execute("BEGIN; LOCK TABLE tags").await.unwrap();
    let list = || server.get(format!("{X509}?label=team=shop")).into_future();
    let mut lists: FuturesUnordered<_> = (0..9).map(|_| list()).collect();
    assert_shed(&lists.next().await.unwrap(), "too many lists");
    lock_connection.close().await.unwrap();
    assert_eq!(lists.map(|response| response.status).collect::<Vec<_>>().await, [200; 8]);
    assert_eq!(server.scrape_metrics().await.shed_count("lists"), 1);
}

#[tokio::test]
async fn chunked_body_is_read_up_to_size_limit() {
    let server = Server::start().await;
    for (size, expected) in [(MIB, 201), (MIB + 1, 413)] {
        let mut body = br#"{"spec": {"sans": ["web.internal"]}}"#.to_vec();
        body.resize(size, b' ');
        let mut stream = send_headers(&server, &format!("PUT {WEB}"), "transfer-encoding: chunked\r\n").await;
        let chunk = [format!("{size:x}\r\n").as_bytes(), &body, b"\r\n0\r\n\r\n"].concat();
        stream.write_all(&chunk).await.unwrap();
        assert_eq!(read_status(&mut stream).await, expected);
    }
}

#[tokio::test]
#[cfg(target_os = "linux")]
async fn oversized_requests_are_rejected_with_bounded_memory() {
    // The requests queue for memory. With the default timeout, the last ones would be shed on a loaded machine.
    let server = Server::start_with(&["--client-timeout=10m"]).await;
    let baseline_mib = server.peak_rss_mib();
    let post = |body: String| server.request("POST", "/v1/apply").body(body).into_future();
    let put = |body: String| server.request("PUT", WEB).body(body).into_future();
    let list = |item: &str, count: usize| format!("[{}]", vec![item; count].join(","));

    let mut huge = send_headers(&server, "POST /v1/apply", "content-length: 1000000000000\r\n").await;
    assert_eq!(read_status(&mut huge).await, 413);
    let mut long_headers = send_headers(&server, "GET /healthz", &format!("x: {}\r\n", "a".repeat(200_000))).await;
    assert_eq!(read_status(&mut long_headers).await, 431);
    // If parsed, each of these bodies would use 30 to 80 times its length, 3 GiB in total.
    let high_expansion = (0..8).map(|_| post(list(r#"{"":0}"#, 500_000)));
    let entries: Vec<_> = (0..10_001).map(|number| format!(r#""{number}":{{"spec":{{}}}}"#)).collect();
    let too_many = (0..8).map(|_| post(format!(r#"{{"policies":{{{}}}}}"#, entries.join(","))));
    let names = (0..16).map(|_| put(format!(r#"{{"spec":{{"sans":{}}}}}"#, list(r#""a""#, 200_000))));
    for response in join_all(high_expansion.chain(too_many).chain(names)).await {
        response.assert_error(413, "too_large");
    }
    assert!(server.peak_rss_mib() - baseline_mib < 200, "from {baseline_mib} to {} MiB", server.peak_rss_mib());
}

#[tokio::test]
async fn excess_rsa_key_generation_is_shed_and_other_requests_succeed() {
    let spec = json!({"sans": ["web.internal"], "key": {"algorithm": "rsa-4096"}});
    let request_count = 64 * std::thread::available_parallelism().unwrap().get().div_ceil(2) + 64;
    for use_apply in [false, true] {
        let server = Server::start().await;
        let build_request = |number| match use_apply {
            true => server.post("/v1/apply", json!({"x509_certificates": {format!("rsa-{number}"): {"spec": spec}}})),
            false => server.put_spec(format!("{X509}/rsa-{number}"), &spec),
        };
        let mut requests: FuturesUnordered<_> =
            (0..request_count).map(|number| build_request(number).into_future()).collect();
        loop {
            let response = requests.next().await.expect("no request was shed");
            if !use_apply && response.status != 201 {
                break assert_shed(&response, "too many RSA keys");
            } else if response["failed"] == 1 {
                break assert_contains(&response.text(), "too many RSA keys");
            }
        }
        server.put_spec(WEB, json!({"sans": ["web.internal"]})).await.assert_action("created");
        let created_count = server.list_items(format!("{X509}?name_prefix=rsa-")).await.array().len();
        assert!(created_count < 64, "the non-RSA request waited for the RSA queue");
    }
}

#[tokio::test]
async fn response_has_connection_close_only_if_request_body_is_unread() {
    let server = Server::start_with(&[SHORT_TIMEOUT_FLAG]).await;
    for (client, request, length, expected_status) in [
        (server.client.clone(), format!("PUT {WEB}"), 2 * MIB, 413),
        (server.client.clone(), format!("PUT {WEB}"), 100, 503),
        (server.with_token("unknown"), format!("PUT {WEB}"), 100, 401),
        (server.client.clone(), format!("PUT {WEB}?unknown=1"), 100, 422),
        (server.client.clone(), format!("PATCH {WEB}"), 100, 405),
        (server.client.clone(), "PUT /unknown".into(), 100, 404),
        (server.client.clone(), "GET /healthz".into(), 100, 200),
    ] {
        let response =
            read_until_close(send_headers(&client, &request, &format!("content-length: {length}\r\n")).await).await;
        assert_contains(&response, &format!("HTTP/1.1 {expected_status} "));
        assert_contains(&response, "connection: close\r\n");
    }

    let server = Server::start().await;
    let mut stream = send_headers(&server, &format!("PUT {WEB}"), "transfer-encoding: chunked\r\n").await;
    stream
        .write_all(b"2\r\n{}\r\n0\r\n\r\nGET /healthz HTTP/1.1\r\nhost: ca\r\nconnection: close\r\n\r\n")
        .await
        .unwrap();
    assert_contains(&read_until_close(stream).await, "HTTP/1.1 200 ");
    for response in [server.put_spec(WEB, json!({"sans": ["web.internal"]})).await, server.get("/unknown").await] {
        assert!(!response.headers.contains_key("connection"), "{response:?}");
    }
}
