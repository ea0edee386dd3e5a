use std::path::PathBuf;

const EXAMPLES: &str = "\
Examples:
  rocprof-dist diff old new
  rocprof-dist diff old new --region solve --fail-above 5";

/// Show what changed between two runs, which may differ in size
#[derive(clap::Args, Debug)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The run to compare with
    pub before: PathBuf,

    /// The run to judge
    pub after: PathBuf,

    /// Exit with status 3 if the second run took over this much longer, or if either is incomplete
    #[arg(long, value_name = "PERCENT", value_parser = percent, allow_negative_numbers = true)]
    pub fail_above: Option<f64>,

    /// What to write
    #[arg(long, value_enum, default_value_t = Format::Text, ignore_case = true)]
    pub format: Format,

    /// Write to this file instead of stdout
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,

    #[command(flatten)]
    pub scope: super::report::Scope,
}

#[derive(clap::ValueEnum, Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Text,
    Json,
}

fn percent(text: &str) -> Result<f64, &'static str> {
    let number = text.trim().trim_end_matches('%').trim_end().parse::<f64>();
    number.ok().filter(|number| number.is_finite()).ok_or("write a percentage like 5 or 2.5%")
}
