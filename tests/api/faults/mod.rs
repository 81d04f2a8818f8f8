//! Fault injection. The server may reject a request, but never returns a wrong response or loses an acknowledged write.
//!
//! `STEADYCERT_TEST_EFFORT=200 tests/run faults` is the long run, with 1,000 kills on each database.

mod crashes;
mod database_loss;
mod database_open;
mod linearizability;
mod outages;
mod postgres;
mod postgres_connections;
mod switchover;
mod workload;
mod write_failures;
