//! Which required claims restrict a provisioner to some of its provider's users.

/// Providers at which anyone can create an account and obtain a JWT.
const PUBLIC_ISSUERS: &[&str] = &[
    "accounts.google.com",
    "gitlab.com",
    "https://accounts.google.com",
    "https://agent.buildkite.com",
    "https://api.pulumi.com/oidc",
    "https://app.eu.terraform.io",
    "https://app.terraform.io",
    "https://appleid.apple.com",
    "https://codeberg.org/api/actions",
    "https://gitlab.com",
    "https://login.microsoftonline.com/9188040d-6c67-4c5b-b112-36a304b66dad/v2.0",
    "https://oauth2.sigstore.dev/auth",
    "https://oidc.circleci.com",
    "https://oidc.vercel.com",
    "https://token.actions.githubusercontent.com",
    "https://www.facebook.com",
];

/// The claims of public providers that identify an account, or something that one account owns. Any user can obtain
/// a given value of the others, such as `ref` or `environment`.
const IDENTITY_CLAIMS: &[&str] = &[
    "sub",
    "email",
    // GitHub Actions. `job_workflow_ref` is omitted, because any repository can call a public reusable workflow.
    "actor",
    "actor_id",
    "enterprise",
    "enterprise_id",
    "repository",
    "repository_id",
    "repository_owner",
    "repository_owner_id",
    "workflow_ref",
    // GitLab
    "groups_direct",
    "job_namespace_id",
    "job_namespace_path",
    "job_project_id",
    "job_project_path",
    "namespace_id",
    "namespace_path",
    "project_id",
    "project_path",
    "user_email",
    "user_id",
    "user_login",
    // Google
    "google.compute_engine.instance_id",
    "google.compute_engine.project_id",
    "google.compute_engine.project_number",
    "hd",
    // Buildkite
    "cluster_id",
    "organization_id",
    "organization_slug",
    "pipeline_id",
    // HCP Terraform
    "terraform_full_workspace",
    "terraform_organization_id",
    "terraform_organization_name",
    "terraform_project_id",
    "terraform_workspace_id",
    // CircleCI, Microsoft, Pulumi and Vercel
    "oidc.circleci.com/org-id",
    "oidc.circleci.com/project-id",
    "oid",
    "org",
    "owner",
    "owner_id",
];

/// Claims that describe the JWT or the login, and do not distinguish one subject from another.
const GENERIC_CLAIMS: &[&str] = &["iss", "aud", "exp", "nbf", "iat", "nonce", "typ", "ver", "email_verified"];

pub fn is_public_issuer(issuer: &str) -> bool {
    PUBLIC_ISSUERS.contains(&issuer.trim_end_matches('/'))
}

/// Returns true if requiring a value of `claim` excludes other users of the provider `issuer`.
pub fn is_restricting_claim(issuer: &str, claim: &str) -> bool {
    if is_public_issuer(issuer) { IDENTITY_CLAIMS.contains(&claim) } else { !GENERIC_CLAIMS.contains(&claim) }
}
