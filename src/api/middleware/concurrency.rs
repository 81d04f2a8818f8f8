//! Limits how many expensive reads run at once.

use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::Response;

use crate::api::error::Result;
use crate::api::extract::Authenticated;
use crate::api::limits::ConcurrencyClass;
use crate::api::state::AppState;

/// Authenticates first, so that an anonymous client can neither hold a permit nor wait for one.
pub async fn limit_concurrency(
    class: ConcurrencyClass,
    State(state): State<AppState>,
    authenticated: Authenticated,
    mut request: Request,
    next: Next,
) -> Result<Response> {
    request.extensions_mut().insert(authenticated);
    let _permit = state.limits().acquire_concurrency_permit(class).await?;
    Ok(next.run(request).await)
}
