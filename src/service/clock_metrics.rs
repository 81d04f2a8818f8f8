//! Prometheus metrics of the system clock.

use prometheus_client::metrics::{counter::ConstCounter, gauge::ConstGauge};
use prometheus_client::registry::Registry;

use super::clock::{Clock, ClockHealth};

pub fn collect_clock_health(clock: &Clock, registry: &mut Registry) {
    let ClockHealth { jump_count, skew_seconds } = clock.get_health();
    registry.register("clock_jumps", "Sudden changes of the system clock", ConstCounter::new(jump_count));
    let help = "How far the system clock is ahead of the Postgres server's clock";
    registry.register("clock_skew_seconds", help, ConstGauge::new(skew_seconds));
}
