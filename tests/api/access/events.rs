//! The audit event log.

use std::{cell::Cell, collections::BTreeSet};

use futures_util::future::{join, join_all};

use super::*;

#[tokio::test]
async fn only_changes_and_key_downloads_record_one_event_each() {
    let server = Server::start().await;
    let initial_count = server.list_items("/v1/events").await.array().len();
    let shop = create_team(&server, "shop").await;
    let (path, spec) = (format!("{X509}/shop-web"), team_spec(X509, "shop"));
    shop.put_spec(&path, &spec).await.assert_action("created");
    shop.put_spec(&path, &spec).await.assert_action("unchanged");
    shop.put_spec(format!("{path}?dry_run=true&reissue=always"), &spec).await.assert_status(200);
    shop.put_spec(&path, merge(&spec, json!({"lifetime": "1y"}))).await.assert_status(403);
    shop.put(&path, json!({"spec": spec, "labels": {"a": "b"}})).await.assert_action("updated");
    let reissued = shop.put_spec(&path, merge(&spec, json!({"lifetime": "1d"}))).await.assert_action("reissued");
    shop.download(format!("{path}/cert.pem")).await;
    shop.download(format!("{path}/key.pem")).await;
    for _ in 0..2 {
        server.post(issued_path(X509, &reissued) + "/revoke", json!({"reason": "superseded"})).await.assert_status(200);
    }
    shop.delete(&path).await.assert_status(204);
    server.delete("/v1/tokens/shop").await.assert_status(204);

    let all_events = server.list_items("/v1/events?limit=2").await;
    let events = &all_events.array()[initial_count..];
    let format_event = |event: &Value| ["actor", "action", "kind", "name"].map(|key| event[key].str()).join(" ");
    let expected = [
        "admin created policy shop",
        "admin created token shop",
        "token:shop created x509_certificate shop-web",
        "token:shop updated x509_certificate shop-web",
        "token:shop reissued x509_certificate shop-web",
        "token:shop key_downloaded x509_certificate shop-web",
        "admin revoked x509_certificate shop-web",
        "token:shop deleted x509_certificate shop-web",
        "admin deleted token shop",
    ];
    assert_eq!(events.iter().map(format_event).collect::<Vec<_>>(), expected);
    assert_eq!((&events[4]["reasons"], &events[6]["reasons"]), (&json!(["spec_changed"]), &json!(["superseded"])));
    assert!(events[4..7].iter().all(|event| event["serial"] == reissued["status"]["serial"]), "{all_events}");
    assert_not_contains(&all_events.to_string(), "PRIVATE KEY");
}

#[tokio::test]
async fn cursor_reader_misses_no_event_from_concurrent_writers() {
    const WRITER_COUNT: usize = 12;
    const PUTS_PER_WRITER: usize = 25;
    let first = Server::start().await;
    let replicas = [first.start_replica().await, first.start_replica().await, first];
    let finished_count = Cell::new(0);
    let write = async |writer: usize| {
        for n in 0..PUTS_PER_WRITER {
            let spec = json!({"sans": ["web.internal"]});
            replicas[writer % 3].put_spec(format!("{X509}/w{writer}-{n}"), spec).await.assert_action("created");
        }
        finished_count.set(finished_count.get() + 1);
    };
    let follow = async {
        let (mut followed, mut query) = (Vec::new(), String::new());
        for replica in replicas.iter().cycle() {
            let writers_finished = finished_count.get() == WRITER_COUNT;
            let page = replica.get(format!("/v1/events?limit=50{query}")).await.assert_status(200);
            followed.extend_from_slice(page["items"].array());
            query = format!("&after={}", page["cursor"].str());
            if writers_finished && page["next"].is_null() {
                break;
            }
        }
        Value::from(followed)
    };
    let (followed, _) = join(follow, join_all((0..WRITER_COUNT).map(write))).await;
    assert_eq!(followed, replicas[0].list_items("/v1/events").await);
    let names: BTreeSet<_> = followed.pluck("name").into_iter().filter(|name| name.starts_with('w')).collect();
    assert_eq!(names.len(), WRITER_COUNT * PUTS_PER_WRITER);
}
