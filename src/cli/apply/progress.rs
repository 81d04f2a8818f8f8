//! A progress bar, shown only on a terminal and only if the run outlasts `DISPLAY_DELAY`.

use std::io::{self, IsTerminal};
use std::thread;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use crate::cli::terminal;

const DISPLAY_DELAY: Duration = Duration::from_millis(500);

pub struct Progress(ProgressBar);

impl Progress {
    pub fn start() -> Self {
        let bar = ProgressBar::hidden();
        if let Ok(style) = ProgressStyle::with_template("{spinner} {msg:20} {bar:30.cyan/dim} {pos}/{len} {elapsed}") {
            bar.set_style(style);
        }
        if io::stderr().is_terminal() {
            let weak_bar = bar.downgrade();
            thread::spawn(move || {
                thread::sleep(DISPLAY_DELAY);
                if let Some(bar) = weak_bar.upgrade().filter(|bar| !bar.is_finished()) {
                    bar.set_draw_target(ProgressDrawTarget::stderr());
                    bar.enable_steady_tick(Duration::from_millis(100));
                }
            });
        }
        Self(bar)
    }

    pub fn start_step(&self, title: &'static str, item_count: usize) {
        self.0.set_message(title);
        self.0.set_position(0);
        self.0.set_length(item_count as u64);
    }

    pub fn advance(&self, item_count: usize) {
        self.0.inc(item_count as u64);
    }

    pub fn print_stderr(&self, line: &str) {
        self.0.suspend(|| terminal::print_stderr(line));
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.0.finish_and_clear();
    }
}
