//! Compares the system clock with its references, so that a jump is logged even while the server is idle.

use std::sync::Arc;

use futures_util::future::BoxFuture;

use super::job::{Job, JobProgress};
use crate::service::clock::Clock;
use crate::service::error::Result;
use crate::store::Store;

pub struct ClockMonitorJob {
    store: Arc<Store>,
    clock: Clock,
}

impl ClockMonitorJob {
    pub fn new(store: &Arc<Store>, clock: &Clock) -> Self {
        Self { store: store.clone(), clock: clock.clone() }
    }

    /// Gives the clock its references. Must complete before any other job runs.
    pub async fn initialize_clock(&self) -> Result<()> {
        if let Some(time) = self.store.find_last_event_time().await? {
            self.clock.resume_from(time);
        }
        self.compare_clocks().await
    }

    async fn compare_clocks(&self) -> Result<()> {
        self.clock.check_for_jump();
        if self.clock.is_real()
            && let Some(time) = self.store.find_server_time().await?
        {
            self.clock.record_database_time(time);
        }
        Ok(())
    }
}

impl Job for ClockMonitorJob {
    fn name(&self) -> &'static str {
        "clock_monitor"
    }

    fn run_step(&self) -> BoxFuture<'_, anyhow::Result<JobProgress>> {
        Box::pin(async {
            self.compare_clocks().await?;
            Ok(JobProgress::Idle)
        })
    }
}
