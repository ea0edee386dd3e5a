//! `make bench`: measures the release build against its targets. Names select benchmarks.

mod agent;
mod calls;
mod causes;
mod clocks;
mod gpu;
mod import;
mod load;
mod opencl;
mod scale;
mod startup;
mod timeline;

use support::Table;

type Benchmark = fn(&mut Table);

#[rustfmt::skip]
const BENCHMARKS: &[(&str, Benchmark)] = &[
    ("gpu", gpu::run),
    ("agent", agent::run),
    ("load", load::run),
    ("causes", causes::run),
    ("causes-large", causes::large),
    ("calls", calls::run),
    ("clocks", clocks::run),
    ("scale", scale::run),
    ("import", import::run),
    ("opencl", opencl::run),
    ("startup", startup::run),
    ("timeline", timeline::run),
];

fn main() {
    let chosen: Vec<String> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let names: Vec<&str> = BENCHMARKS.iter().map(|(name, _)| *name).collect();
    if let Some(unknown) = chosen.iter().find(|name| !names.contains(&name.as_str())) {
        eprintln!("there is no benchmark {unknown}; choose from: {}", names.join(" "));
        std::process::exit(2);
    }
    let mut table = Table::start();
    for (name, run) in BENCHMARKS {
        if chosen.is_empty() || chosen.iter().any(|word| word == name) {
            run(&mut table);
        }
    }
    println!("targets missed: {}", table.missed);
}
