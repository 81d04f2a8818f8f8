//! Seeded mutations of valid input. `STEADYCERT_TEST_EFFORT=200 tests/run fuzz` is the long run.

mod mutate;
mod parsers;
mod requests;
