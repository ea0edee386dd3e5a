//! `view`.

use std::process::ExitCode;

use anyhow::Result;
use report_web::Viewer;
use rocprof_dist::cli::view::Args;

use crate::{open, output};

pub fn run(args: &Args) -> Result<ExitCode> {
    let store = open::store(&args.run)?;
    let analysis = analysis::report(&store, &analysis::Scope::default())?;
    let viewer = Viewer::listen(store, analysis, args.port.unwrap_or(0))?;
    let (url, port) = (viewer.url(), viewer.port());
    let user = job::process_vars("USER").map_or(String::new(), |user| format!("{user}@"));
    output::write(None, |out| {
        writeln!(out, "Open {url}")?;
        writeln!(
            out,
            "From another machine, first run: ssh -N -L {port}:127.0.0.1:{port} {user}{}",
            job::hostname()
        )?;
        Ok(writeln!(out, "Ctrl+C ends it.")?)
    })?;
    output::outlive_closed_pipes();
    match viewer.serve()? {}
}
