//! Accepts a bounded number of connections, and serves each with timeouts.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout, timeout_at};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::address::resolve_address;
use super::write_timeout::WriteTimeoutStream;
use crate::api::{self, HttpMetrics, ShedReason};

/// The maximum number of excess connections that are being sent a 503. Further ones wait in the accept backlog.
pub const MAX_SHED_CONNECTIONS: usize = 128;
/// Large enough for a fleet of hosts that connect at the same time.
const ACCEPT_BACKLOG: u32 = 4096;
const MAX_BUFFER_BYTES: usize = 64 * 1024;
const ACCEPT_RETRY_DELAY: Duration = Duration::from_millis(50);
const SHED_TIMEOUT: Duration = Duration::from_secs(2);
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
/// The first byte of a TLS connection (RFC 8446 section 5.1). No HTTP request starts with it.
const TLS_HANDSHAKE_RECORD: u8 = 22;
const LINGER_TIMEOUT: Duration = Duration::from_secs(2);

pub async fn bind_socket(address: &str) -> anyhow::Result<TcpListener> {
    let bind = async {
        let address = resolve_address(address).await?;
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        anyhow::Ok(socket.listen(ACCEPT_BACKLOG)?)
    };
    bind.await.with_context(|| format!("cannot listen on {address}"))
}

pub struct TlsListener {
    pub acceptor: TlsAcceptor,
    /// Serves the connections that do not start with a TLS handshake.
    pub plaintext_router: Router,
}

pub struct Listener {
    pub tls: Option<TlsListener>,
    pub router: Router,
    pub max_connections: usize,
    pub client_timeout: Duration,
    pub metrics: HttpMetrics,
}

impl Listener {
    /// Spawns a task on `tasks` for each connection, until `shutdown` is cancelled.
    pub async fn accept_connections(self, socket: TcpListener, shutdown: CancellationToken, tasks: TaskTracker) {
        let connection_permits = Arc::new(Semaphore::new(self.max_connections));
        let shed_permits = Arc::new(Semaphore::new(MAX_SHED_CONNECTIONS));
        let overload_router = api::create_overload_router();
        let shed_counter = self.metrics.get_shed_counter(ShedReason::Connections);
        let slow_reader_counter = self.metrics.get_shed_counter(ShedReason::SlowReader);
        let listener = Arc::new(self);
        let accept_next = || async { (shed_permits.clone().acquire_owned().await, accept_tcp(&socket).await) };
        while let Some((shed_permit, stream)) = shutdown.run_until_cancelled(accept_next()).await {
            let stream = WriteTimeoutStream::new(stream, listener.client_timeout, slow_reader_counter.clone());
            let (listener, shutdown) = (listener.clone(), shutdown.child_token());
            if let Ok(connection_permit) = connection_permits.clone().try_acquire_owned() {
                tasks.spawn(async move {
                    listener.metrics.open_connections.inc();
                    listener.handle_stream(stream, None, shutdown).await;
                    drop(connection_permit);
                    listener.metrics.open_connections.dec();
                });
            } else {
                let overload_router = overload_router.clone();
                shed_counter.inc();
                tasks.spawn(async move {
                    let _ =
                        timeout(SHED_TIMEOUT, listener.handle_stream(stream, Some(&overload_router), shutdown)).await;
                    drop(shed_permit);
                });
            }
        }
    }

    /// `router_override` replaces the listener's routers, for both TLS and plain HTTP.
    async fn handle_stream(
        &self,
        stream: WriteTimeoutStream,
        router_override: Option<&Router>,
        shutdown: CancellationToken,
    ) {
        match &self.tls {
            None => self.serve_connection(stream, router_override.unwrap_or(&self.router).clone(), shutdown).await,
            // Boxed, so that the future of a plaintext connection does not include the TLS state.
            Some(tls) => Box::pin(self.accept_tls(tls, stream, router_override, shutdown)).await,
        }
    }

    /// Serves the connection over TLS if it starts with a handshake, and otherwise as plain HTTP.
    async fn accept_tls(
        &self,
        tls: &TlsListener,
        stream: WriteTimeoutStream,
        router_override: Option<&Router>,
        shutdown: CancellationToken,
    ) {
        let deadline = Instant::now() + HANDSHAKE_TIMEOUT.min(self.client_timeout);
        let Some(Ok(Ok(Some(first_byte)))) =
            shutdown.run_until_cancelled(timeout_at(deadline, stream.peek_byte())).await
        else {
            return;
        };
        if first_byte != TLS_HANDSHAKE_RECORD {
            let router = router_override.unwrap_or(&tls.plaintext_router).clone();
            return self.serve_connection(stream, router, shutdown).await;
        }
        if let Some(Ok(Ok(stream))) =
            shutdown.run_until_cancelled(timeout_at(deadline, tls.acceptor.accept(stream))).await
        {
            self.serve_connection(stream, router_override.unwrap_or(&self.router).clone(), shutdown).await;
        }
    }

    async fn serve_connection(
        &self,
        mut stream: impl AsyncRead + AsyncWrite + Unpin + Send,
        router: Router,
        shutdown: CancellationToken,
    ) {
        {
            let mut http = http1::Builder::new();
            // The header timeout starts when the previous response is sent, so it is also the idle timeout.
            http.timer(TokioTimer::new()).header_read_timeout(self.client_timeout).max_buf_size(MAX_BUFFER_BYTES);
            let mut connection = std::pin::pin!(
                http.serve_connection(TokioIo::new(&mut stream), api::create_connection_service(router))
            );
            match shutdown.run_until_cancelled(connection.as_mut()).await {
                Some(Err(error)) if error.is_timeout() => return,
                Some(_) => {}
                None => {
                    connection.as_mut().graceful_shutdown();
                    let _ = connection.await;
                    return;
                }
            }
        }
        // Closing with the body of a rejected request still unread would reset the connection before the client has
        // read the error response (RFC 9112 section 9.6).
        let drain = async {
            stream.shutdown().await.ok();
            tokio::io::copy(&mut stream, &mut tokio::io::sink()).await
        };
        shutdown.run_until_cancelled(timeout(LINGER_TIMEOUT, drain)).await;
    }
}

async fn accept_tcp(socket: &TcpListener) -> TcpStream {
    loop {
        match socket.accept().await {
            Ok((stream, _)) => {
                let _ = stream.set_nodelay(true);
                return stream;
            }
            Err(error) => {
                tracing::warn!(cause = error.to_string(), "cannot accept a connection");
                tokio::time::sleep(ACCEPT_RETRY_DELAY).await;
            }
        }
    }
}
