const EXAMPLES: &str = "\
Examples:
  source <(rocprof-dist completions bash)
  rocprof-dist completions zsh > ~/.zfunc/_rocprof-dist
  rocprof-dist completions fish > ~/.config/fish/completions/rocprof-dist.fish";

/// Print the script that completes commands and options in a shell
#[derive(clap::Args, Debug)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The shell
    pub shell: clap_complete::Shell,
}
