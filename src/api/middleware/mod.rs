//! tower layers around the handlers.

mod concurrency;
mod metrics;
mod request_log;
mod response_budget;
mod stack;
mod unread_body;
mod validation;

pub use stack::apply_middleware;
pub use unread_body::create_connection_service;
