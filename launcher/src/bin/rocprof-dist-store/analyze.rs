//! `analyze`.

mod csv;
mod text;

use std::process::ExitCode;

use anyhow::{Result, ensure};
use metrics::Options;
use rocprof_dist::cli::analyze::{Args, Format};

use crate::export::{ranges, selection};
use crate::{open, output};

const KERNELS_IN_TEXT: usize = 10;

pub fn run(args: &Args) -> Result<ExitCode> {
    let part = selection(&args.part)?;
    let store = open::store(&args.run)?;
    let options = Options {
        kernels: args.kernel.clone(),
        dispatches: ranges(&args.dispatch),
        gpus: ranges(&args.gpu),
        top: args.top.or((args.format == Format::Text).then_some(KERNELS_IN_TEXT)),
        architecture: args.arch.clone(),
        properties: args.gpu_spec.clone(),
        ..part.kernels()
    };
    let analysis = metrics::analyse(&store, &options)?;
    ensure!(
        analysis.kernel_count > 0 || !options.has_filter(),
        "no kernel passes the filters; run `analyze` without them to see the kernels"
    );
    output::write(args.output.as_deref(), |out| match args.format {
        Format::Text => text::write(out, &analysis, args.counters),
        Format::Csv => csv::write(out, &analysis, args.counters),
        Format::Json => {
            serde_json::to_writer_pretty(&mut *out, &analysis)?;
            Ok(writeln!(out)?)
        }
    })?;
    Ok(ExitCode::SUCCESS)
}
