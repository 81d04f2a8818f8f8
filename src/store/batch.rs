//! Serves all queued requests in a few database round trips. A batch starts at once and never waits to fill up.

use futures_util::future::join_all;
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use super::connection::Connection;
use super::database::{Database, DedicatedConnection};
use super::error::{Error, Result};

const MAX_BATCH_SIZE: usize = 256;
/// The minimum number of requests per connection when a batch is split.
const MIN_CHUNK_SIZE: usize = 8;
const MAX_QUEUE_LENGTH: usize = 16_384;

pub trait BatchHandler<I, O>: Send + Sync + 'static {
    /// Unless this is true, a batch succeeds only if the database's files are still in place after it.
    const IS_READ_ONLY: bool = false;

    /// Returns one result for each of `inputs`, in the same order.
    fn run_batch(
        &self,
        connection: &mut DedicatedConnection,
        inputs: Vec<I>,
    ) -> impl Future<Output = Vec<Result<O>>> + Send;
}

/// A handler that only reads, and is therefore safe to retry.
pub trait BatchReader<I, O>: Send + Sync + 'static {
    fn read_batch(&self, connection: &mut Connection, keys: &[I]) -> impl Future<Output = Result<Vec<O>>> + Send;
}

struct BatchRequest<I, O> {
    input: I,
    responder: oneshot::Sender<Result<O>>,
}

pub struct Batcher<I, O> {
    queue: mpsc::Sender<BatchRequest<I, O>>,
    shutdown: CancellationToken,
}

impl<I: Send + 'static, O: Send + 'static> Batcher<I, O> {
    /// Spawns the batching task. It splits a large batch across `connection_count` concurrent connections.
    pub fn start(database: &Database, connection_count: usize, handler: impl BatchHandler<I, O>) -> Self {
        let mut connections: Vec<_> = (0..connection_count).map(|_| DedicatedConnection::new(database)).collect();
        let (queue, mut receiver) = mpsc::channel::<BatchRequest<I, O>>(MAX_QUEUE_LENGTH);
        let shutdown = CancellationToken::new();
        let task_shutdown = shutdown.clone();
        tokio::spawn(async move {
            let mut batch = Vec::new();
            while let Some(1..) =
                task_shutdown.run_until_cancelled(receiver.recv_many(&mut batch, MAX_BATCH_SIZE)).await
            {
                let chunk_size = batch.len().div_ceil(connection_count).max(MIN_CHUNK_SIZE);
                let mut requests = batch.drain(..).map(|request| (request.input, request.responder));
                let chunks =
                    std::iter::from_fn(|| (requests.len() > 0).then(|| requests.by_ref().take(chunk_size).unzip()));
                let assignments = connections.iter_mut().zip(chunks);
                join_all(
                    assignments.map(|(connection, (inputs, responders))| {
                        serve_chunk(&handler, connection, inputs, responders)
                    }),
                )
                .await;
            }
        });
        Self { queue, shutdown }
    }

    /// The query starts after this call does, so the result reflects every commit that preceded the call.
    pub async fn submit(&self, input: I) -> Result<O> {
        let (responder, response) = oneshot::channel();
        self.queue.try_send(BatchRequest { input, responder }).map_err(|_| Error::Overloaded)?;
        response.await.map_err(|_| Error::Overloaded)?
    }

    pub async fn stop(&self) {
        self.shutdown.cancel();
        self.queue.closed().await;
    }
}

async fn serve_chunk<I, O, H: BatchHandler<I, O>>(
    handler: &H,
    connection: &mut DedicatedConnection,
    inputs: Vec<I>,
    responders: Vec<oneshot::Sender<Result<O>>>,
) {
    let results = handler.run_batch(connection, inputs).await;
    let file_check = if H::IS_READ_ONLY { Ok(()) } else { connection.database().check_files().await };
    for (result, responder) in results.into_iter().zip(responders) {
        // Sending fails only if the request was cancelled.
        let _ = responder.send(file_check.clone().and(result));
    }
}

impl<I: Send + Sync, O: Send, R: BatchReader<I, O>> BatchHandler<I, O> for R {
    const IS_READ_ONLY: bool = true;

    /// Retries once on a new connection if a reused one fails, unless the failure is a timeout.
    async fn run_batch(&self, connection: &mut DedicatedConnection, keys: Vec<I>) -> Vec<Result<O>> {
        loop {
            let was_reused = connection.is_connected();
            let error = match async { self.read_batch(connection.get_or_connect().await?, &keys).await }.await {
                Ok(outputs) => return outputs.into_iter().map(Ok).collect(),
                Err(error) => error,
            };
            connection.disconnect();
            if !was_reused || matches!(error, Error::Timeout) {
                return keys.iter().map(|_| Err(error.clone())).collect();
            }
        }
    }
}
