//! Finds the programs in a launcher's command line, so that an agent can go before each.

mod mpirun;
mod srun;

use std::ffi::OsString;
use std::path::Path;

/// Launchers that we know by name only.
const OTHERS: &[&str] = &["aprun", "flux", "ibrun", "jsrun", "lrun"];

/// Says how many words an option takes up, itself included, or why it is in the way.
type Width = fn(option: &str, next: &str) -> Result<usize, String>;

/// A command line that starts ranks.
pub struct LaunchLine<'a> {
    words: &'a [OsString],
    /// Where each program begins.
    programs: Vec<usize>,
}

impl<'a> LaunchLine<'a> {
    /// `None` if the first word is no launcher. An error says why the line was not understood.
    pub fn parse(words: &'a [OsString]) -> Option<Result<Self, String>> {
        let name = Path::new(words.first()?).file_name()?.to_str()?;
        // Debian has `mpirun.mpich`, and Intel `mpiexec.hydra`; `mpirun.sh` is somebody's script.
        let width: Width = match name.split_once('.').unwrap_or((name, "")) {
            (_, "sh" | "bash" | "py") => return None,
            ("srun", "") => srun::width,
            ("mpirun" | "mpiexec" | "orterun" | "prterun" | "oshrun", _) => mpirun::width,
            _ if OTHERS.contains(&name) => return Some(Err("its options are not known here".into())),
            _ => return None,
        };
        Some(programs(words, width).map(|programs| Self { words, programs }))
    }

    /// The line with `agent` before each program.
    pub fn with_agent(&self, agent: &[OsString]) -> Vec<OsString> {
        let with_prefix = |(at, word)| {
            let prefix = if self.programs.contains(&at) { agent } else { &[] };
            prefix.iter().chain([word]).cloned()
        };
        self.words.iter().enumerate().flat_map(with_prefix).collect()
    }

    pub fn programs(&self) -> impl Iterator<Item = &OsString> {
        self.programs.iter().map(|&at| &self.words[at])
    }
}

fn programs(words: &[OsString], width: Width) -> Result<Vec<usize>, String> {
    let (mut programs, mut at) = (Vec::new(), 1);
    while let Some(word) = words.get(at) {
        match &*word.to_string_lossy() {
            ":" => at += 1,
            option if option.starts_with('-') && option != "--" => {
                at +=
                    width(option, &words.get(at + 1).map(|next| next.to_string_lossy()).unwrap_or_default())?;
            }
            number if number.parse::<u32>().is_ok() => return Err(format!("{number} is no program")),
            program => {
                at += usize::from(program == "--");
                programs.extend((at < words.len()).then_some(at));
                at += words[at..].iter().take_while(|word| *word != ":").count();
            }
        }
    }
    if programs.is_empty() { Err("it names no program".into()) } else { Ok(programs) }
}

fn is_in(names: &str, name: &str) -> bool {
    names.split_whitespace().any(|known| known == name)
}

fn unknown(option: &str) -> String {
    format!("its option {option} is not known here")
}

fn in_the_way(option: &str) -> String {
    format!("with {option} the launcher finds or copies the program itself")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Parses a line in which `@` marks where the agents belong.
    fn round_trip(marked: &str) -> Option<Result<String, String>> {
        let words: Vec<OsString> = marked.split(' ').filter(|word| *word != "@").map(Into::into).collect();
        let text =
            |line: LaunchLine| line.with_agent(&["@".into()]).join(" ".as_ref()).into_string().unwrap();
        LaunchLine::parse(&words).map(|line| line.map(text))
    }

    #[test]
    fn an_agent_goes_before_each_program() {
        for marked in [
            "mpirun -n 4 @ ./app -n 5 --mca x",
            "/opt/bin/mpirun.openmpi --mca btl self,tcp -x A=1 --oversubscribe --map-by=core -np 2 -- @ app",
            "mpiexec -n 1 @ a -v : -wdir /tmp -n 2 @ b input",
            "mpiexec.hydra -genv A 1 -genv B=2 -env C 3 -l -ppn 2 -n 4 @ app",
            "mpiexec --np 4 --ppn 2 --env A=1 -d 8 --cpu-bind depth @ app",
            "srun -N2 -n 4 -lK --mpi=pmix --time 5 --exclusive @ app -n",
            "srun -ulc 4 -K1 --nice --ntasks-per-no 2 --gpu-bind closest --lab @ app",
            "srun -n1 : -n2 @ b : --het-group 1 @ c",
        ] {
            assert_eq!(round_trip(marked), Some(Ok(marked.into())));
        }
    }

    #[test]
    fn a_doubtful_line_is_not_guessed_at() {
        for (line, cause) in [
            ("mpirun --novel 3 app", "--novel"),
            ("mpirun --app file", "--app"),
            ("mpirun -n 2", "no program"),
            ("mpirun -n 2 --", "no program"),
            ("mpirun -v 2 app", "2 is no program"),
            ("srun --multi-prog file", "--multi-prog"),
            ("srun --bcast=/tmp/x app", "--bcast"),
            ("srun --n 2 app", "--n"),
            ("flux run -n 2 app", "not known"),
        ] {
            assert!(round_trip(line).unwrap().unwrap_err().contains(cause), "{line}");
        }
    }

    #[test]
    fn other_programs_are_no_launchers() {
        for line in ["./app mpirun", "./mpirun.sh -n 2", "srun.job", "torchrun train.py"] {
            assert_eq!(round_trip(line), None);
        }
    }
}
