//! sqlx always adds these roots to `sslrootcert`, and has no option to omit them. With an empty list, a Postgres
//! connection trusts only the roots that `src/store/postgres_url.rs` selects.

pub const TLS_SERVER_ROOTS: &[rustls_pki_types::TrustAnchor<'static>] = &[];
