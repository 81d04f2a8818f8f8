//! Adds `Connection: close` to a response that leaves the request body unread (RFC 9110 section 10.1.1).
//!
//! hyper closes such a connection after it has sent the response headers, so a client would otherwise reuse it.

use std::convert::Infallible;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Poll, ready};

use axum::Router;
use axum::http::{HeaderValue, Request, header::CONNECTION};
use axum::response::Response;
use bytes::Bytes;
use futures_util::TryFutureExt;
use hyper::body::{Body, Frame, Incoming, SizeHint};
use hyper::service::{Service, service_fn};
use hyper_util::service::TowerToHyperService;

/// Returns the service for one HTTP/1 connection. Its requests are sequential, so they share one flag.
pub fn create_connection_service(
    router: Router,
) -> impl Service<Request<Incoming>, Response = Response, Error = Infallible, Future: Send> + Send {
    let (service, is_unread) = (TowerToHyperService::new(router), Arc::new(AtomicBool::new(false)));
    service_fn(move |request: Request<Incoming>| {
        let is_unread = is_unread.clone();
        is_unread.store(!request.body().is_end_stream(), Relaxed);
        let request = request.map(|body| TrackedBody { body, is_unread: is_unread.clone() });
        service.call(request).map_ok(move |mut response: Response| {
            if is_unread.load(Relaxed) {
                response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
            }
            response
        })
    })
}

/// Clears `is_unread` at the end of `body`.
struct TrackedBody {
    body: Incoming,
    is_unread: Arc<AtomicBool>,
}

impl Body for TrackedBody {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<hyper::Result<Frame<Bytes>>>> {
        let frame = ready!(Pin::new(&mut self.body).poll_frame(context));
        if frame.is_none() || self.body.is_end_stream() {
            self.is_unread.store(false, Relaxed);
        }
        Poll::Ready(frame)
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
