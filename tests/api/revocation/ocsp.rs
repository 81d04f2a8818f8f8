//! OCSP nonces, caching headers and URL forms.

use base64::prelude::*;

use super::*;

const QUERY: &str = "openssl ocsp -issuer chain.pem -cert cert.pem -CAfile ca.pem";

#[tokio::test]
async fn nonce_is_echoed_with_the_signer_certificate_and_is_not_cached() {
    let server = Server::start().await;
    let files = issue_leaf(&server, "web").await;
    for (option, has_nonce) in [("-no_nonce", false), ("", true), ("", true), ("-no_nonce", false)] {
        let output = files
            .run_shell(&format!("{QUERY} {option} -resp_text -reqout request -url {}{DEFAULT}/ocsp/ 2>&1", server.url));
        assert_contains(&output, "Response verify OK");
        assert_not_contains(&output, "WARNING");
        assert_eq!([output.contains("OCSP Nonce"), output.contains(&files.read("chain.pem"))], [has_nonce; 2]);
        let response = server.request("POST", format!("{DEFAULT}/ocsp")).body(files.read_bytes("request")).await;
        assert_eq!(response.header("cache-control") == "no-store", has_nonce);
    }
}

#[tokio::test]
async fn nonce_must_have_1_to_32_bytes() {
    let server = Server::start().await;
    let files = issue_leaf(&server, "web").await;
    files.run_shell(&format!("{QUERY} -no_nonce -reqout request"));
    let encode = |tag: u8, content: &[u8]| [&[tag, content.len() as u8], content].concat();
    for (length, expected) in [(0, "malformedrequest"), (1, "successful"), (32, "successful"), (33, "malformedrequest")]
    {
        let value = encode(4, &encode(4, &vec![7; length]));
        let extension = encode(0x30, &[&b"\x06\x09\x2b\x06\x01\x05\x05\x07\x30\x01\x02"[..], &value].concat());
        let fields = [&files.read_bytes("request")[4..], &encode(0xa2, &encode(0x30, &extension))].concat();
        let request = yasna::construct_der(|writer| {
            writer.write_sequence(|request| request.next().write_sequence(|tbs| tbs.next().write_der(&fields)));
        });
        files.write("response", server.request("POST", format!("{DEFAULT}/ocsp")).body(request).await.bytes);
        assert_contains(&files.try_shell("openssl ocsp -respin response -noverify -resp_text").stdout, expected);
    }
}

#[tokio::test]
async fn response_has_caching_headers_until_its_refresh() {
    let server = InProcessServer::start().await;
    let files = issue_leaf(&server, "web").await;
    files.run_shell(&format!("{QUERY} -no_nonce -reqout request"));
    let path = format!("{DEFAULT}/ocsp/{}", BASE64_STANDARD.encode(files.read_bytes("request")));
    let (first, this_update) = (server.get(&path).await.assert_status(200), server.now() - 60);
    server.advance_clock(600);
    let second = server.get(format!("{path}/")).await.assert_status(200);
    assert_eq!((&second.bytes, second.header("etag")), (&first.bytes, first.header("etag")));
    assert_eq!(second.header("cache-control"), "max-age=3000, public, no-transform, must-revalidate");
    for (header, time) in [("last-modified", this_update), ("expires", this_update + DAY)] {
        assert_eq!(
            second.header(header),
            files.run_shell(&format!("LC_ALL=C date -d @{time} '+%a, %d %b %Y %T GMT'")).trim()
        );
    }
    assert_eq!(server.get(format!("{DEFAULT}/ocsp/AAAA")).await.header("cache-control"), "no-store");
}
