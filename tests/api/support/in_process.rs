//! Runs the server in the test process, with a fake clock. Background jobs run only on request.

use std::{
    ops::Deref,
    sync::{
        Arc,
        atomic::{AtomicI64, Ordering::SeqCst},
    },
};

use clap::{CommandFactory, FromArgMatches};
use steadycert::{
    cli::serve::ServeArgs,
    server::{JobMode, Server},
    service::{Clock, TimeSource},
    spec::Instant,
};

use super::{Client, Metrics, TestEnvironment, wall_clock_now};

pub const CLOCK_SETTLE_TIME: i64 = 600;

#[derive(Default)]
struct SimulatedTime {
    real_time: AtomicI64,
    /// How far the system clock is ahead of `real_time`.
    error: AtomicI64,
}

impl SimulatedTime {
    fn starting_at(unix_time: i64) -> Arc<Self> {
        Arc::new(Self { real_time: unix_time.into(), ..Self::default() })
    }
}

impl TimeSource for SimulatedTime {
    fn now(&self) -> Instant {
        Instant::from_unix(self.real_time.load(SeqCst) + self.error.load(SeqCst))
    }

    fn monotonic_seconds(&self) -> i64 {
        self.real_time.load(SeqCst)
    }
}

/// Dereferences to the admin client. The clock starts at the wall-clock time and changes only when the test sets it.
pub struct InProcessServer {
    server: Server,
    pub env: Arc<TestEnvironment>,
    pub client: Client,
    time: Arc<SimulatedTime>,
}

impl InProcessServer {
    pub async fn start() -> Self {
        Self::start_with(&[]).await
    }

    pub async fn start_with(flags: &[&str]) -> Self {
        Self::start_on(TestEnvironment::new().await, SimulatedTime::starting_at(wall_clock_now()), flags).await
    }

    pub async fn start_at(env: &Arc<TestEnvironment>, unix_time: i64, flags: &[&str]) -> Self {
        Self::start_on(env.clone(), SimulatedTime::starting_at(unix_time), flags).await
    }

    /// Starts another server with the same database and clock.
    pub async fn start_replica(&self) -> Self {
        Self::start_on(self.env.clone(), self.time.clone(), &[]).await
    }

    /// Starts another server on the same database, with a separate clock that is offset by `seconds`.
    pub async fn start_skewed_replica(&self, seconds: i64) -> Self {
        Self::start_on(self.env.clone(), SimulatedTime::starting_at(self.now() + seconds), &[]).await
    }

    pub fn now(&self) -> i64 {
        self.time.now().unix()
    }

    pub fn set_time(&self, unix_time: i64) {
        self.time.real_time.store(unix_time, SeqCst);
    }

    pub fn advance_clock(&self, seconds: i64) {
        self.time.real_time.fetch_add(seconds, SeqCst);
    }

    /// Moves the system clock although no time passes.
    pub fn jump_clock(&self, seconds: i64) {
        self.time.error.fetch_add(seconds, SeqCst);
    }

    /// Requires `--metrics-listen`.
    pub async fn scrape_metrics(&self) -> Metrics {
        Metrics::scrape(self.server.metrics_url().unwrap()).await
    }

    /// Runs one full pass of the background jobs.
    pub async fn run_due_jobs(&self) {
        self.server.run_due_jobs().await.unwrap();
    }

    async fn start_on(env: Arc<TestEnvironment>, time: Arc<SimulatedTime>, flags: &[&str]) -> Self {
        let arguments = ["serve", "--listen=127.0.0.1:0"].iter().chain(flags).map(|&flag| flag.to_owned());
        // Ignore the developer's environment variables, which could point to a real database.
        let matches = ServeArgs::command().mut_args(|arg| arg.env(None)).get_matches_from(arguments.chain(env.flags()));
        let clock = Clock::new(time.clone());
        let server = Server::start(
            ServeArgs::from_arg_matches(&matches).unwrap().into_config().unwrap(),
            clock,
            JobMode::Manual,
        )
        .await
        .unwrap();
        Self { client: env.client(server.url()), server, env, time }
    }
}

impl Deref for InProcessServer {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}
