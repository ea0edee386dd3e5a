use std::path::PathBuf;

use anyhow::{Error, Result, ensure};
use counter_files::Input;
use counters::{Filter, Iterations, Job, Pattern, Preset};

/// Keeps a request within what an environment variable can carry to the probe.
const MAX_REQUEST_BYTES: usize = 100_000;

const EXAMPLES: &str = "\
Examples:
  rocprof-dist counters                             all that this host's GPU offers
  rocprof-dist counters L2                          those whose name or description has a word
  rocprof-dist counters --pmc roofline              the groups that a run would rotate through
  rocprof-dist counters --arch gfx942 -i pmc.yaml   the same on a login node";

/// List a GPU's hardware counters, or show how a request is split into groups
#[derive(clap::Args, Debug)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// List only the counters whose name or description contains this
    #[arg(value_name = "WORD", conflicts_with_all = ["pmc", "preset", "input"])]
    pub word: Option<String>,

    /// An architecture such as gfx942, from ROCm's definitions [default: this host's GPUs]
    #[arg(long, value_name = "GFX")]
    pub arch: Option<String>,

    /// Those definitions [default: $ROCM_PATH/share/rocprofiler-sdk/counter_defs.yaml]
    #[arg(long, value_name = "FILE", requires = "arch")]
    pub definitions: Option<PathBuf>,

    /// How to print it
    #[arg(long, value_enum, default_value = "text")]
    pub format: Format,

    /// Only check the names in the probe's settings, for `record`.
    #[arg(long, hide = true)]
    pub check: bool,

    #[command(flatten)]
    pub selection: Selection,
}

#[derive(clap::ValueEnum, Clone, Copy, Debug, PartialEq)]
pub enum Format {
    Text,
    Json,
}

#[derive(clap::Args, Debug)]
#[command(next_help_heading = "GPU counters", about = None, long_about = None)]
pub struct Selection {
    /// Measure these counters or presets; kernels then run one at a time
    #[arg(long, value_name = "NAMES", num_args = 1..)]
    pub pmc: Vec<String>,

    /// Measure what `analyze` needs: roofline, memory, occupancy or speed-of-light
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    pub preset: Vec<Preset>,

    /// Measure the counters of a rocprofv3 input file, in its txt, YAML or JSON form
    #[arg(short, long, value_name = "FILE")]
    pub input: Option<PathBuf>,

    /// Measure only kernels whose demangled name has a match
    #[arg(long, value_name = "REGEX")]
    pub kernel_include_regex: Option<Pattern>,

    /// Measure no kernel whose demangled name has a match
    #[arg(long, value_name = "REGEX")]
    pub kernel_exclude_regex: Option<Pattern>,

    /// Measure only these dispatches of each kernel, counted from 1, such as [1,3,8-12]
    #[arg(long, value_name = "RANGES", num_args = 1..)]
    pub kernel_iteration_range: Vec<Iterations>,
}

impl Selection {
    pub fn filter(&self) -> Filter {
        Filter {
            include: self.kernel_include_regex.clone(),
            exclude: self.kernel_exclude_regex.clone(),
            iterations: Iterations::union(&self.kernel_iteration_range),
        }
    }

    /// The file's jobs, then one of the options' counters. The options' filters override the file's.
    pub fn read(&self) -> Result<Input> {
        let mut input = self.input.as_deref().map(counter_files::read_input).transpose()?.unwrap_or_default();
        let mut job = Job::default();
        let presets = self.preset.iter().map(|preset| preset.name());
        presets
            .chain(self.pmc.iter().map(String::as_str))
            .try_for_each(|list| job.add(list))
            .map_err(Error::msg)?;
        ensure!(
            self.pmc.is_empty() || !job.is_empty(),
            "--pmc names no counter; see `rocprof-dist counters`"
        );
        input.request.jobs.extend((!job.is_empty()).then_some(job));
        let (filter, mut bytes) = (self.filter(), 0);
        for job in &mut input.request.jobs {
            job.filter = filter.or(&job.filter);
            bytes += job.to_string().len();
            ensure!(
                bytes <= MAX_REQUEST_BYTES,
                "the counters and filters take more than 100 kB; ask for fewer"
            );
        }
        Ok(input)
    }
}
