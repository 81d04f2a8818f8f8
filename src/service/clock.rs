//! The current time, and how far it can be trusted.
//!
//! The system clock is compared with two references: the process's monotonic clock, which reveals a jump, and the
//! Postgres server's clock, which reveals a replica that is permanently skewed.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};

use crate::spec::{Duration, Instant};

/// How long the system clock must keep a new offset before irreversible steps rely on it.
const CLOCK_SETTLE_TIME: Duration = Duration::seconds(600);
/// Certificates are backdated by this much, so a smaller error is harmless.
pub(super) const CLOCK_TOLERANCE: Duration = Duration::seconds(60);
/// 2026-01-01. An earlier time, such as that of a machine that booted without a hardware clock, is certainly behind.
const EARLIEST_PLAUSIBLE_UNIX_TIME: i64 = 1_767_225_600;

/// Injected, so that tests can control the time.
pub trait TimeSource: Send + Sync + 'static {
    fn now(&self) -> Instant;

    /// Seconds since an arbitrary origin, unaffected by changes to the system clock.
    fn monotonic_seconds(&self) -> i64;

    /// Returns false for simulated time, which is unrelated to the clock of a database server.
    fn is_real(&self) -> bool {
        false
    }
}

struct SystemTimeSource(std::time::Instant);

impl TimeSource for SystemTimeSource {
    fn now(&self) -> Instant {
        Instant::from_unix(jiff::Timestamp::now().as_second())
    }

    fn monotonic_seconds(&self) -> i64 {
        self.0.elapsed().as_secs().cast_signed()
    }

    fn is_real(&self) -> bool {
        true
    }
}

#[derive(Clone)]
pub struct Clock {
    source: Arc<dyn TimeSource>,
    state: Arc<Mutex<ClockState>>,
    /// Lets [`Self::now`] avoid the lock while the database server's clock agrees.
    is_skewed: Arc<AtomicBool>,
}

/// An offset is a Unix time minus the monotonic time, so it is constant unless that clock is changed.
#[derive(Clone, Copy)]
struct ClockState {
    monotonic: i64,
    offset: i64,
    /// The monotonic time at which `offset` last jumped.
    jumped_at: i64,
    settled_offset: i64,
    database_offset: Option<i64>,
    jump_count: u64,
}

pub(super) struct ClockHealth {
    pub jump_count: u64,
    /// How far the system clock is ahead of the database server's. Zero if there is none.
    pub skew_seconds: i64,
}

impl ClockState {
    fn to_instant(self, offset: i64) -> Instant {
        Instant::from_unix(self.monotonic + offset)
    }

    /// Returns `None` unless the database server's clock disagrees with the system clock.
    fn conflicting_database_offset(self) -> Option<i64> {
        self.database_offset.filter(|&offset| !is_within_tolerance(offset - self.offset))
    }

    fn shared_offset(self) -> i64 {
        self.conflicting_database_offset().map_or(self.offset, |offset| offset.min(self.offset))
    }
}

impl Clock {
    pub fn new(source: Arc<dyn TimeSource>) -> Self {
        let monotonic = source.monotonic_seconds();
        let offset = source.now().unix() - monotonic;
        let state = ClockState {
            monotonic,
            offset,
            jumped_at: monotonic,
            settled_offset: offset,
            database_offset: None,
            jump_count: 0,
        };
        Self { source, state: Arc::new(Mutex::new(state)), is_skewed: Arc::default() }
    }

    pub fn system() -> Self {
        Self::new(Arc::new(SystemTimeSource(std::time::Instant::now())))
    }

    /// Returns the system time, for the expiry of credentials, which a wrong database clock must not extend.
    pub fn system_now(&self) -> Instant {
        self.source.now()
    }

    /// Returns the current time without any lead over the database server's clock. Of two clocks that disagree, the
    /// earlier one is safer: a backdated certificate is valid, and a future-dated one is not.
    pub fn now(&self) -> Instant {
        if !self.is_skewed.load(Relaxed) {
            return self.source.now();
        }
        let state = self.observe(|_| {});
        state.to_instant(state.shared_offset())
    }

    /// Like [`Self::now`], but also without a forward jump that has not settled. Irreversible steps use this.
    pub fn settled_now(&self) -> Instant {
        let state = self.observe(|_| {});
        state.to_instant(state.shared_offset().min(state.settled_offset))
    }

    /// Like [`Self::settled_now`], for a delay that began at `start`. A jump before `start` does not shorten that delay.
    pub fn settled_now_since(&self, start: Instant) -> Instant {
        let state = self.observe(|_| {});
        // One second of slack, because the two clocks tick at different moments.
        let started_after_jump = start.unix() + 1 >= state.jumped_at + state.offset;
        if started_after_jump { self.now() } else { self.settled_now() }
    }

    /// Returns true if `time` is in the future by the system clock and by every reference.
    pub fn is_future(&self, time: Instant) -> bool {
        time > self.now() && time > self.latest_plausible_now()
    }

    pub(super) fn latest_plausible_now(&self) -> Instant {
        let state = self.observe(|_| {});
        let offset = state.offset.max(state.settled_offset);
        let latest = state.to_instant(state.conflicting_database_offset().map_or(offset, |other| other.max(offset)));
        if latest.unix() < EARLIEST_PLAUSIBLE_UNIX_TIME { Instant::MAX } else { latest }
    }

    pub(super) fn check_for_jump(&self) {
        self.observe(|_| {});
    }

    pub(super) fn is_settled(&self) -> bool {
        let state = self.observe(|_| {});
        state.offset == state.settled_offset
    }

    pub(super) fn is_real(&self) -> bool {
        self.source.is_real()
    }

    pub(super) fn get_health(&self) -> ClockHealth {
        let state = self.observe(|_| {});
        ClockHealth {
            jump_count: state.jump_count,
            skew_seconds: state.database_offset.map_or(0, |other| state.offset - other),
        }
    }

    /// Treats the time since `last_recorded` as a jump, because a new process cannot tell a jump from downtime.
    pub(super) fn resume_from(&self, last_recorded: Instant) {
        self.observe(|state| state.settled_offset = state.offset.min(last_recorded.unix() - state.monotonic));
    }

    pub(super) fn record_database_time(&self, time: Instant) {
        self.observe(|state| {
            let was_skewed = state.conflicting_database_offset().is_some();
            state.database_offset = Some(time.unix() - state.monotonic);
            if let (false, Some(other)) = (was_skewed, state.conflicting_database_offset()) {
                tracing::warn!(seconds = state.offset - other, "the system clock differs from the database server's");
            }
        });
    }

    /// Reads the clocks, applies `update`, and returns the resulting state.
    fn observe(&self, update: impl FnOnce(&mut ClockState)) -> ClockState {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        state.monotonic = self.source.monotonic_seconds();
        let offset = self.source.now().unix() - state.monotonic;
        let change = offset - std::mem::replace(&mut state.offset, offset);
        if !is_within_tolerance(change) {
            tracing::warn!(seconds = change, "the system clock jumped");
            state.jumped_at = state.monotonic;
            state.jump_count += 1;
        }
        update(&mut state);
        if is_within_tolerance(offset - state.settled_offset)
            || state.monotonic - state.jumped_at >= CLOCK_SETTLE_TIME.as_seconds()
        {
            state.settled_offset = offset;
        }
        self.is_skewed.store(state.conflicting_database_offset().is_some(), Relaxed);
        *state
    }
}

fn is_within_tolerance(seconds: i64) -> bool {
    seconds.abs() <= CLOCK_TOLERANCE.as_seconds()
}
