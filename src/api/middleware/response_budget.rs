//! Counts a large response against the response memory budget until its last byte is sent.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use axum::body::{Body, HttpBody};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use hyper::body::{Frame, SizeHint};

use crate::api::error::ShedCause;
use crate::api::limits::{Limits, MAX_UNBUDGETED_BYTES};
use crate::api::memory_budget::MemoryPermit;

/// What happens to a response that does not fit in the budget.
#[derive(Clone, Copy)]
pub enum OverflowPolicy {
    /// It is replaced with a 503.
    Shed,
    /// It is sent anyway, because it reports a change that is already committed.
    Exceed,
}

pub fn reserve_response_memory(response: Response, limits: &Limits, policy: OverflowPolicy) -> Response {
    let length = usize::try_from(response.body().size_hint().lower()).unwrap_or(usize::MAX);
    if length <= MAX_UNBUDGETED_BYTES || !response.status().is_success() {
        return response;
    }
    let permit = match policy {
        OverflowPolicy::Shed => limits.response_budget().try_acquire(length),
        OverflowPolicy::Exceed => Some(limits.response_budget().force_acquire(length)),
    };
    match permit {
        Some(permit) => response.map(|inner| Body::new(BudgetedBody { inner, permit: Arc::new(permit) })),
        None => limits.shed_request(ShedCause::ResponseMemory).into_response(),
    }
}

/// hyper drops a body as soon as it has buffered the last frame, so each frame's data shares ownership of the permit.
struct BudgetedBody {
    inner: Body,
    permit: Arc<MemoryPermit>,
}

impl HttpBody for BudgetedBody {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        let frame = Pin::new(&mut self.inner).poll_frame(context);
        let attach_permit = |bytes| Bytes::from_owner(BudgetedBytes { bytes, _permit: self.permit.clone() });
        frame.map_ok(|frame| frame.map_data(attach_permit))
    }

    fn is_end_stream(&self) -> bool {
        self.inner.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.inner.size_hint()
    }
}

struct BudgetedBytes {
    bytes: Bytes,
    _permit: Arc<MemoryPermit>,
}

impl AsRef<[u8]> for BudgetedBytes {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}
