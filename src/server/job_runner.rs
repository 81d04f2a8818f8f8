//! Schedules the background jobs.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use crate::service::jobs::{Job, JobProgress};

const MIN_STEP_DELAY: Duration = Duration::from_millis(10);
const POLL_INTERVAL: Duration = Duration::from_secs(1);
const RETRY_DELAY: Duration = Duration::from_secs(2);

/// Runs the steps of `job` until the future is dropped.
pub async fn run_job_forever(job: Arc<dyn Job>) {
    loop {
        let started_at = Instant::now();
        let delay = match job.run_step().await {
            // Sleeping for as long as the step took leaves most of the CPU to requests during a mass renewal.
            Ok(JobProgress::MoreWork) => started_at.elapsed().clamp(MIN_STEP_DELAY, POLL_INTERVAL),
            Ok(JobProgress::Idle) => POLL_INTERVAL,
            Err(error) => {
                tracing::warn!(
                    job = job.name(),
                    cause = error.to_string(),
                    "a background job failed and will be retried"
                );
                RETRY_DELAY
            }
        };
        sleep(delay).await;
    }
}

/// Runs one step of each job in order, and repeats until all jobs are idle in the same round.
pub async fn run_jobs_until_idle(jobs: &[Arc<dyn Job>]) -> anyhow::Result<()> {
    loop {
        let mut all_idle = true;
        for job in jobs {
            all_idle &= job.run_step().await? == JobProgress::Idle;
        }
        if all_idle {
            return Ok(());
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::future::BoxFuture;
    use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

    use super::*;

    /// Reports each step on `steps`, and has more work until it has run `remaining_steps` times.
    struct CountdownJob {
        name: &'static str,
        remaining_steps: std::sync::atomic::AtomicI32,
        steps: UnboundedSender<&'static str>,
    }

    impl Job for CountdownJob {
        fn name(&self) -> &'static str {
            self.name
        }

        fn run_step(&self) -> BoxFuture<'_, anyhow::Result<JobProgress>> {
            self.steps.send(self.name).unwrap();
            let has_more = self.remaining_steps.fetch_sub(1, std::sync::atomic::Ordering::SeqCst) > 1;
            Box::pin(async move { Ok(if has_more { JobProgress::MoreWork } else { JobProgress::Idle }) })
        }
    }

    #[tokio::test]
    async fn jobs_run_in_order_until_all_are_idle() {
        let (steps, mut receiver) = unbounded_channel();
        let jobs = [("first", 1), ("second", 2), ("third", 1)].map(|(name, step_count)| {
            Arc::new(CountdownJob { name, remaining_steps: step_count.into(), steps: steps.clone() }) as Arc<dyn Job>
        });
        run_jobs_until_idle(&jobs).await.unwrap();
        let order: Vec<_> = std::iter::from_fn(|| receiver.try_recv().ok()).collect();
        assert_eq!(order, ["first", "second", "third", "first", "second", "third"]);
    }
}
