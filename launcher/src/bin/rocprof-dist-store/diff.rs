//! `diff`.

use std::path::Path;
use std::process::ExitCode;

use analysis::diff::Diff;
use anyhow::{Context, Result};
use rocprof_dist::cli::diff::{Args, Format};
use rocprof_dist::cli::say;

use crate::{open, output, report};

/// Differs from a failure (1) and from a mistake in the arguments (2).
const REGRESSION: u8 = 3;

pub fn run(args: &Args) -> Result<ExitCode> {
    let scope = report::scope(&args.scope)?;
    let analyse =
        |run: &Path| analysis::report(&open::store(run)?, &scope).with_context(|| run.display().to_string());
    let diff = analysis::diff::diff(&analyse(&args.before)?, &analyse(&args.after)?);
    output::write(args.output.as_deref(), |out| match args.format {
        Format::Text => Ok(out.write_all(report_text::diff(&diff).as_bytes())?),
        Format::Json => report::json(out, &diff),
    })?;
    let Some(reason) = args.fail_above.and_then(|limit| regression(&diff, limit)) else {
        return Ok(ExitCode::SUCCESS);
    };
    say(&reason);
    Ok(ExitCode::from(REGRESSION))
}

fn regression(diff: &Diff, limit_percent: f64) -> Option<String> {
    match diff.elapsed_change_percent {
        // A run that crashed early would otherwise pass as a quick one.
        _ if !diff.before.complete || !diff.after.complete => {
            Some("an incomplete run cannot pass --fail-above".into())
        }
        Some(change) if change <= limit_percent + 1e-9 => None,
        Some(change) => {
            Some(format!("the run time changed by {change:+.1} %, above the limit of {limit_percent} %"))
        }
        None => Some("the first run has no length, so nothing can pass --fail-above".into()),
    }
}
