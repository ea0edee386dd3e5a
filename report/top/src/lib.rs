//! `top`: a running job's totals, or a finished run's analysis, in the terminal.
//!
//! Both become a [`Screen`], which is either browsed or printed.

mod browser;
mod finished;
mod live;
mod screen;

pub use browser::{Outcome, browse};
pub use finished::screen as finished;
pub use live::Monitor;
pub use screen::Screen;
