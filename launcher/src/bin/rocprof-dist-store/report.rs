//! `report`, and the summary that ends a recording.

use std::io::Write;
use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, ensure};
use job::RunDir;
use report_text::Detail;
use rocprof_dist::cli::report::{Args, Format, Scope};
use rocprof_dist::cli::say;
use schemas::Store;

use crate::{open, output};

pub fn run(args: &Args) -> Result<ExitCode> {
    let scope = scope(&args.scope)?;
    let store = open::store(&args.run)?;
    let analysis = analysis::report(&store, &scope)?;
    let detail = if args.all { Detail::All } else { Detail::Screen };
    output::write(args.output.as_deref(), |out| match args.format {
        Format::Text => Ok(out.write_all(report_text::report(&analysis, detail).as_bytes())?),
        Format::Json => json(out, &analysis),
        Format::Html => Ok(out.write_all(report_web::standalone(&store, &analysis)?.as_bytes())?),
    })?;
    Ok(ExitCode::SUCCESS)
}

pub fn json(out: &mut dyn Write, value: &impl serde::Serialize) -> Result<()> {
    serde_json::to_writer_pretty(&mut *out, value)?;
    Ok(writeln!(out)?)
}

pub fn scope(args: &Scope) -> Result<analysis::Scope> {
    ensure!(args.to.is_none() || args.from < args.to, "--from must be earlier than --to");
    let [from_ns, to_ns] = [args.from, args.to].map(|time| time.map(|time: Duration| time.as_nanos() as i64));
    Ok(analysis::Scope { from_ns, to_ns, region: args.region.clone() })
}

/// Puts `report.html` beside a new store. The run is whole without it, so a failure is only mentioned.
/// Returns the analysis that the page shows.
pub fn add_page(run: &RunDir) -> Option<analysis::Analysis> {
    let written = Store::open(&run.profile()).and_then(|store| {
        let analysis = analysis::report(&store, &analysis::Scope::default())?;
        let page = report_web::standalone(&store, &analysis)?;
        output::write(Some(&run.report_html()), |out| Ok(out.write_all(page.as_bytes())?))?;
        Ok(analysis)
    });
    written.inspect_err(|error| say(&format!("there is no report.html: {error:#}"))).ok()
}

/// Says in a few lines on stderr what a run shows.
pub fn summarise(run: &Path, known: Option<analysis::Analysis>) -> Result<()> {
    let analysis = match known {
        Some(analysis) => analysis,
        None => analysis::report(&open::store(run)?, &analysis::Scope::default())?,
    };
    report_text::summary(&analysis).iter().for_each(|line| say(line));
    say(&format!("for more: rocprof-dist report {}", shell_words::quote(&run.to_string_lossy())));
    Ok(())
}
