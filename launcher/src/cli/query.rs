use std::path::PathBuf;

const EXAMPLES: &str = "\
Examples:
  rocprof-dist query run 'SELECT rank, name, calls FROM mpi_totals ORDER BY duration_ns DESC'
  rocprof-dist query run 'FROM messages' --format csv -o messages.csv
  rocprof-dist query run 'SHOW TABLES'";

/// Ask a run a question in SQL
///
/// The query can only read the run's views: it cannot change the run or reach other files.
#[derive(clap::Args, Debug)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A run folder, or its profile.duckdb
    pub run: PathBuf,

    /// One statement in DuckDB's dialect; `-` reads it from stdin
    #[arg(allow_hyphen_values = true)]
    pub sql: String,

    /// How to print the rows; json is an array of objects
    #[arg(long, value_enum, default_value_t = Format::Table, ignore_case = true)]
    pub format: Format,

    /// Write to this file instead of stdout
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
}

#[derive(clap::ValueEnum, Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Table,
    Csv,
    Json,
}
