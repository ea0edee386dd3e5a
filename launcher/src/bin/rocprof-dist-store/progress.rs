//! A progress bar, on a terminal only: job logs get none.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// Clears its line when dropped.
pub struct Progress(ProgressBar);

impl Progress {
    pub fn new(activity: &'static str) -> Self {
        let progress = Self(ProgressBar::no_length().with_finish(ProgressFinish::AndClear));
        progress.stage(activity);
        if !progress.0.is_hidden() {
            progress.0.enable_steady_tick(Duration::from_millis(200));
        }
        progress
    }

    /// Begins an activity whose length is not known yet.
    pub fn stage(&self, activity: &'static str) {
        self.0.unset_length();
        self.style("{msg} {spinner} {elapsed}");
        self.0.set_message(activity);
    }

    pub fn set(&self, done: u64, total: u64) {
        if self.0.length().is_none() {
            self.style("{msg} [{wide_bar}] {percent:>3} % {elapsed}");
        }
        self.0.set_length(total);
        self.0.set_position(done);
    }

    fn style(&self, template: &str) {
        if let Ok(style) = ProgressStyle::with_template(template) {
            self.0.set_style(style.progress_chars("=> ").tick_chars("-\\|/ "));
        }
    }
}
