//! Multi-tenant access control: policies, tokens, provisioners, events and TLS.

mod any_subject;
mod auto_renew;
mod commit_time;
mod discovery;
mod events;
mod isolation;
mod jwt;
mod oidc;
mod policies;
mod routes;
mod signed_bytes;
mod tls;
mod tokens;

use crate::support::*;

const ALL_ACTIONS: [&str; 5] = ["read", "write", "read_key", "revoke", "delete"];

/// Creates a token, and returns a client that authenticates with it.
async fn create_token(admin: &Client, name: &str, spec: Value) -> Client {
    admin.with_token(admin.put_spec(format!("/v1/tokens/{name}"), spec).await.assert_action("created")["secret"].str())
}

/// Creates a team's policy and token. The token covers the names `TEAM-*`, and the policy the hosts `*.TEAM.test`.
async fn create_team(admin: &Client, team: &str) -> Client {
    admin.put_spec(format!("/v1/policies/{team}"), team_policy(team)).await.assert_action("created");
    create_token(admin, team, team_grant(team)).await
}

fn team_policy(team: &str) -> Value {
    let hosts = [format!("*.{team}.test")];
    json!({
        "x509": {"issuers": ["default"], "sans": hosts, "allow_auto_renew": true},
        "ssh": {"types": ["host"], "principals": hosts, "allow_auto_renew": true},
    })
}

fn team_grant(team: &str) -> Value {
    json!({"policies": [team], "names": [format!("{team}-*")], "actions": ALL_ACTIONS})
}

/// A spec that the team's policy allows, for a certificate in `collection`.
fn team_spec(collection: &str, team: &str) -> Value {
    let hosts = [format!("web.{team}.test")];
    match collection {
        X509 => json!({"policy": team, "sans": hosts}),
        _ => json!({"policy": team, "type": "host", "principals": hosts}),
    }
}

/// The path that looks up the certificate in `response` by serial.
fn issued_path(collection: &str, response: &Value) -> String {
    format!("{}/{}", collection.replace("certificates", "issued"), response["status"]["serial"].str())
}
