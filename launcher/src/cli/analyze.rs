use std::path::PathBuf;

use job::Ranks;

use super::export::Part;

const EXAMPLES: &str = "\
Examples:
  rocprof-dist analyze run
  rocprof-dist analyze run --kernel gemm --ranks 0-7 --counters
  rocprof-dist analyze run --format csv -o metrics.csv";

/// Show the top GPU kernels, with their speed of light, roofline and spread over ranks
///
/// The metrics need hardware counters, recorded with --pmc or imported.
#[derive(clap::Args, Debug)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A run folder, or its profile.duckdb
    pub run: PathBuf,

    /// Only kernels whose name holds this text or matches this regular expression; can be repeated
    #[arg(short, long, value_name = "NAME")]
    pub kernel: Vec<String>,

    /// Only the dispatches of these numbers, such as 0-3,7
    #[arg(short, long, value_name = "LIST", alias = "dispatches")]
    pub dispatch: Option<Ranks>,

    /// Only these GPUs, by their ids in the view `gpus`
    #[arg(long, value_name = "LIST", alias = "gpus")]
    pub gpu: Option<Ranks>,

    #[command(flatten)]
    pub part: Part,

    /// How many of the costliest kernels to show [default: 10 as text, otherwise all]
    #[arg(long, value_name = "N")]
    pub top: Option<usize>,

    /// Also show the mean of each counter, which json always has
    #[arg(long)]
    pub counters: bool,

    /// The GPUs' architecture, where the run does not record it: gfx908, gfx90a, gfx942 or gfx950
    #[arg(long, value_name = "NAME")]
    pub arch: Option<String>,

    /// Set a property of the GPUs, such as max_sclk=2100 or HBMBw=4200; can be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = property)]
    pub gpu_spec: Vec<(String, f64)>,

    /// How to print the result
    #[arg(long, value_enum, default_value_t = Format::Text, ignore_case = true)]
    pub format: Format,

    /// Write to this file instead of stdout
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
}

#[derive(clap::ValueEnum, Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Text,
    Json,
    Csv,
}

fn property(text: &str) -> Result<(String, f64), &'static str> {
    let parts = text.split_once('=');
    let parsed = parts.and_then(|(name, value)| Some((name.trim().into(), value.trim().parse().ok()?)));
    parsed.ok_or("write a name and a number, like max_sclk=2100")
}
