//! A TCP stream that fails a write if the peer reads too slowly.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::time::{Sleep, sleep};

/// The peer must read this many bytes, or the rest of the response, within the timeout. Reading fewer does not extend
/// the deadline.
const MIN_BYTES_PER_TIMEOUT: usize = 1 << 20;

pub struct WriteTimeoutStream {
    stream: TcpStream,
    timeout: Duration,
    timeout_counter: Counter,
    /// `None` until a write blocks.
    deadline: Option<WriteDeadline>,
}

struct WriteDeadline {
    timer: Pin<Box<Sleep>>,
    bytes_written: usize,
}

impl WriteTimeoutStream {
    pub fn new(stream: TcpStream, timeout: Duration, timeout_counter: Counter) -> Self {
        Self { stream, timeout, timeout_counter, deadline: None }
    }

    /// Returns the next byte without consuming it, or `None` at the end of the stream.
    pub async fn peek_byte(&self) -> io::Result<Option<u8>> {
        let mut buffer = [0];
        Ok((self.stream.peek(&mut buffer).await? > 0).then_some(buffer[0]))
    }

    fn enforce_deadline(
        &mut self,
        context: &mut Context<'_>,
        result: Poll<io::Result<usize>>,
    ) -> Poll<io::Result<usize>> {
        if let (Poll::Ready(Ok(byte_count)), Some(deadline)) = (&result, &mut self.deadline) {
            deadline.bytes_written += byte_count;
            self.deadline.take_if(|deadline| deadline.bytes_written >= MIN_BYTES_PER_TIMEOUT);
        } else if result.is_pending() {
            let deadline = self
                .deadline
                .get_or_insert_with(|| WriteDeadline { timer: Box::pin(sleep(self.timeout)), bytes_written: 0 });
            if deadline.timer.as_mut().poll(context).is_ready() {
                self.timeout_counter.inc();
                self.deadline = None;
                // Reset the connection on close. Otherwise the kernel would keep buffering the unsent data.
                self.stream.set_zero_linger()?;
                return Poll::Ready(Err(io::ErrorKind::TimedOut.into()));
            }
        }
        result
    }
}

impl AsyncRead for WriteTimeoutStream {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(context, buffer)
    }
}

impl AsyncWrite for WriteTimeoutStream {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let result = Pin::new(&mut self.stream).poll_write(context, bytes);
        self.enforce_deadline(context, result)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let result = Pin::new(&mut self.stream).poll_write_vectored(context, slices);
        self.enforce_deadline(context, result)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    /// Clears the deadline, because hyper and rustls flush only after they have written all their buffered data.
    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.deadline = None;
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
