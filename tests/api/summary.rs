//! The summary endpoint, which provides the counts for the inventory chart.

use crate::support::*;

const SUMMARY: &str = "/v1/x509/summary";

#[tokio::test]
async fn summary_matches_list_results_for_each_caller() {
    let server = InProcessServer::start().await;
    for policy in ["shop", "bank"] {
        let rules = json!({"x509": {"issuers": ["default"], "sans": ["*.test"], "max_lifetime": "90d"}});
        server.put_spec(format!("/v1/policies/{policy}"), rules).await.assert_action("created");
    }
    let mut rng = fastrand::Rng::with_seed(7);
    let names: Vec<_> = (0..120).map(|n| format!("{}-{n}", ["shop", "shopping", "bank"][n % 3])).collect();
    let entries = names.iter().map(|name| {
        let (policy, lifetime) = (rng.choice([Some("shop"), Some("bank"), None]), format!("{}d", rng.u8(1..30)));
        (name.clone(), json!({"spec": {"sans": ["web.test"], "policy": policy, "lifetime": lifetime}}))
    });
    server.post("/v1/apply", json!({"x509_certificates": Value::from_iter(entries)})).await.assert_status(200);
    for pair in names.chunks(10) {
        server.post(format!("{X509}/{}/revoke", pair[0]), json!({})).await.assert_status(200);
        server.delete(format!("{X509}/{}", pair[1])).await.assert_status(204);
    }
    server.advance_clock(10 * DAY);

    let mut callers = vec![server.client.clone()];
    for (index, (policies, names)) in [
        (json!(["shop"]), json!(["shop-*"])),
        (json!(["shop", "bank"]), json!(["*"])),
        (json!(["shop", "bank"]), json!(["shop-*", "bank-*"])),
        (json!(["bank"]), json!(["shop*2"])),
        (json!(["shop", "bank"]), json!(["shop-3", "${missing}*"])),
        (json!(["shop"]), json!([])),
    ]
    .into_iter()
    .enumerate()
    {
        let grant = json!({"policies": policies, "names": names, "actions": ["read"]});
        let token = server.put_spec(format!("/v1/tokens/reader-{index}"), grant).await.assert_action("created");
        callers.push(server.with_token(token["secret"].str()));
    }
    for caller in callers {
        let summary = caller.get(format!("{SUMMARY}?period=2d&periods=5")).await.assert_status(200);
        let count_listed =
            async |query: String| caller.list_items(format!("{X509}?{query}")).await.array().len() as u64;
        for state in ["valid", "renewal_due", "expired", "revoked"] {
            assert_eq!(summary[state], count_listed(format!("state={state}")).await, "{state}");
        }
        assert_eq!(summary["periods"].array().len(), 5);
        for state in ["valid", "renewal_due"] {
            let mut running_total = 0;
            for (days, period) in (2..).step_by(2).zip(summary["periods"].array()) {
                running_total += period["ending"][state].as_u64().unwrap();
                assert_eq!(period["until"], format_rfc3339(server.now() + days * DAY));
                assert_eq!(
                    running_total,
                    count_listed(format!("state={state}&expires_within={days}d")).await,
                    "{state} {days}"
                );
            }
            assert_eq!(summary[state], running_total + summary["later"][state].as_u64().unwrap());
        }
    }
}

#[tokio::test]
async fn summary_counts_thousands_of_certificates_once_each() {
    let server = InProcessServer::start().await;
    let rules = json!({"ssh": {"types": ["user"], "principals": ["*"], "max_lifetime": "90d"}});
    server.put_spec("/v1/policies/shop", rules).await.assert_action("created");
    let spec =
        |n| json!({"type": "user", "principals": ["a"], "policy": "shop", "lifetime": format!("{}d", 1 + n % 5)});
    let entries = (0..2100).map(|n| (n.to_string(), json!({"spec": spec(n)})));
    server.post("/v1/apply", json!({"ssh_certificates": Value::from_iter(entries)})).await.assert_status(200);
    let grant = json!({"policies": ["shop"], "names": ["*7"], "actions": ["read"]});
    let token = server.put_spec("/v1/tokens/reader", grant).await.assert_action("created");
    for (caller, count) in [(server.client.clone(), 2100), (server.with_token(token["secret"].str()), 210)] {
        assert_eq!(caller.get("/v1/ssh/summary").await.assert_status(200)["valid"], count);
    }
}

#[tokio::test]
async fn non_expiring_certificate_counts_as_later_and_invalid_periods_are_rejected() {
    let server = InProcessServer::start().await;
    server
        .put_spec(ALICE, json!({"type": "user", "principals": ["a"], "not_after": "forever"}))
        .await
        .assert_action("created");
    for query in ["", "?period=7000y&periods=1000", "?period=1s&periods=1"] {
        let summary = server.get(format!("/v1/ssh/summary{query}")).await.assert_status(200);
        assert_eq!(summary["later"], json!({"valid": 1, "renewal_due": 0}));
    }
    assert_eq!(server.get(SUMMARY).await.assert_status(200)["valid"], 0);
    for (key, value) in [("period", "0s"), ("period", "7"), ("periods", "0"), ("periods", "1001")] {
        server.get(format!("{SUMMARY}?{key}={value}")).await.assert_field_error(422, key);
    }
}
