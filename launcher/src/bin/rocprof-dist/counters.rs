//! `counters`: what a GPU offers, and the plan for a request.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Error, Result, ensure};
use counters::{Catalogue, Counter, Plan, Preset, Request, block_limit};
use rocprof_dist::cli::counters::{Args, Format};
use rocprof_dist::cli::say;
use sdk::{Gpu, Library, Sdk, Settings};
use serde_json::{Value, json};

/// The status by which `--check` tells `record` to refuse.
pub const UNKNOWN_COUNTER: u8 = 3;

const REMEDY: &str = "run this on a GPU node, or give --arch where ROCm 7 is installed";

/// One architecture's counters, with a GPU on which the SDK can confirm a plan.
struct Offer {
    architecture: String,
    catalogue: Catalogue,
    gpu: Option<(Sdk, Gpu)>,
}

fn rocm_path() -> PathBuf {
    std::env::var_os("ROCM_PATH").filter(|path| !path.is_empty()).map_or("/opt/rocm".into(), PathBuf::from)
}

fn offers_of_host() -> Result<Vec<Offer>> {
    let library = Library::load_sdk(None, Some(&rocm_path().join("lib")));
    let library =
        library.with_context(|| format!("ROCprofiler-SDK was not found; set ROCM_PATH, {REMEDY}"))?;
    ensure!(
        Sdk::new(library).major_version() == 1,
        "counters need ROCprofiler-SDK 1.x, which comes with ROCm 7"
    );
    let mut offers: Vec<Offer> = Vec::new();
    for gpu in Sdk::new(library).gpus()? {
        if !offers.iter().any(|offer| offer.architecture == gpu.architecture()) {
            let (sdk, architecture) = (Sdk::new(library), gpu.architecture().to_owned());
            let catalogue =
                sdk.catalogue(&gpu).with_context(|| format!("cannot list the counters of {architecture}"))?;
            offers.push(Offer { architecture, catalogue, gpu: Some((sdk, gpu)) });
        }
    }
    ensure!(!offers.is_empty(), "this host has no AMD GPU; {REMEDY}");
    Ok(offers)
}

fn offers(args: &Args) -> Result<Vec<Offer>> {
    let Some(architecture) = args.arch.as_ref().map(|name| name.trim().to_ascii_lowercase()) else {
        return offers_of_host();
    };
    let installed = || rocm_path().join("share/rocprofiler-sdk/counter_defs.yaml");
    let path = args.definitions.clone().unwrap_or_else(installed);
    ensure!(path.exists(), "there is no {}; set ROCM_PATH to ROCm 7, or give --definitions", path.display());
    let catalogue = counter_files::read_definitions(&path, &architecture)?;
    Ok(vec![Offer { architecture, catalogue, gpu: None }])
}

pub fn run(args: &Args) -> Result<ExitCode> {
    if args.check {
        return check();
    }
    let input = counter_files::Input { traces: Default::default(), ..args.selection.read()? };
    let (note, request) = (input.note(), input.request);
    let is_listing = request.jobs.is_empty();
    ensure!(!is_listing || args.selection.input.is_none(), "that input file asks for no counters");
    let (document, text) = match offers(args) {
        Ok(offers) => {
            let show = |offer| {
                if is_listing { Ok(list(offer, args.word.as_deref())) } else { plan(offer, &request) }
            };
            let (gpus, texts): (Vec<Value>, Vec<String>) = offers.iter().map(show).collect::<Result<_>>()?;
            (json!({ "jobs": jobs(&request), "gpus": gpus }), texts.join("\n"))
        }
        Err(error) if is_listing || args.arch.is_some() => return Err(error),
        Err(error) => {
            say(&format!("the request is well formed, but its names and groups are unchecked: {error:#}"));
            (json!({ "jobs": jobs(&request), "gpus": [] }), request.to_string())
        }
    };
    note.inspect(|note| say(note));
    let text = if args.format == Format::Json { format!("{document:#}\n") } else { text };
    match std::io::stdout().write_all(text.replace(|c: char| c.is_control() && c != '\n', " ").as_bytes()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(ExitCode::SUCCESS),
    }
}

fn check() -> Result<ExitCode> {
    // SAFETY: an alarm only ends this process, should the SDK hang while the job waits.
    unsafe { libc::alarm(20) };
    let settings: Settings = std::env::var(Settings::VARIABLE)?.parse().map_err(Error::msg)?;
    let mut mistake = String::new();
    // On a host with several kinds of GPU, the request may be meant for any of them.
    for offer in offers_of_host()? {
        let unknown = Plan::new(&settings.counters, &offer.catalogue, None).unknown;
        if unknown.is_empty() {
            return Ok(ExitCode::SUCCESS);
        }
        mistake = offer.catalogue.explain_unknown(&unknown, &offer.architecture);
    }
    println!("{mistake}");
    Ok(UNKNOWN_COUNTER.into())
}

fn jobs(request: &Request) -> Value {
    let jobs = request.jobs.iter().map(|job| {
        let filter = job.filter.parts().into_iter().map(|(key, value)| (key, Value::from(value)));
        Value::from_iter([("pmc", job.words().into())].into_iter().chain(filter))
    });
    jobs.collect()
}

fn list(offer: &Offer, word: Option<&str>) -> (Value, String) {
    let wanted = word.unwrap_or_default().to_lowercase();
    let has_word = |counter: &&Counter| {
        format!("{} {}", counter.name, counter.description).to_lowercase().contains(&wanted)
    };
    let counters = Vec::from_iter(offer.catalogue.counters().filter(has_word));
    let width = counters.iter().map(|counter| counter.name.len()).max().unwrap_or(0).min(40);
    let mut text = format!("{}: {} counters\n", offer.architecture, counters.len());
    let mut rows = Vec::new();
    for Counter { name, block, expression, description, .. } in counters {
        let origin = if expression.is_empty() { block } else { "derived" };
        let sentence = description.split(". ").next().unwrap_or_default().replace('\n', " ");
        text += &format!("  {name:<width$}  {origin:<7}  {}\n", sentence.trim_end());
        let given = |text: &String| (!text.is_empty()).then(|| text.clone());
        rows.push(json!({ "name": name, "block": given(block), "expression": given(expression), "description": description }));
    }
    match word {
        Some(word) if rows.is_empty() => {
            text += &format!("  nearest: {}\n", offer.catalogue.nearest(word).join(", "))
        }
        Some(_) => {}
        None => text
            .extend(Preset::ALL.map(|preset| format!("preset {:<15} {}\n", preset.name(), preset.purpose()))),
    }
    (json!({ "architecture": offer.architecture, "counters": rows }), text)
}

fn plan(offer: &Offer, request: &Request) -> Result<(Value, String)> {
    let Offer { architecture, catalogue, gpu } = offer;
    let plan = Plan::new(request, catalogue, None);
    ensure!(plan.unknown.is_empty(), catalogue.explain_unknown(&plan.unknown, architecture));
    let mut text = match plan.groups.len() {
        0 => format!("{architecture} has none of these counters\n"),
        1 => format!("{architecture}: 1 group\n"),
        count => format!(
            "{architecture}: {count} groups; a kernel needs {count} dispatches or {count} ranks for all\n"
        ),
    };
    let mut groups = Vec::new();
    for (pass, group) in plan.groups.iter().enumerate() {
        let verdict = gpu.as_ref().map(|(sdk, gpu)| sdk.counter_config(gpu, catalogue, &group.counters));
        let usage =
            group.usage().into_iter().map(|(block, used)| format!("{block} {used}/{}", block_limit(block)));
        text += &format!("pass {pass}  {}\n", Vec::from_iter(usage).join(", "));
        text.extend(group.counters.chunks(3).map(|names| format!("  {}\n", names.join(" "))));
        text.extend(
            request.jobs[group.job].filter.parts().iter().map(|(key, value)| format!("  {key}: {value}\n")),
        );
        if let Some(Err(error)) = &verdict {
            text += &format!("  a run will split this group, since {error}\n");
        }
        let accepted = verdict.map(|verdict| verdict.is_ok());
        groups.push(json!({ "pass": pass, "job": group.job, "counters": group.counters, "blocks": group.usage(), "accepted": accepted }));
    }
    Ok((json!({ "architecture": architecture, "groups": groups }), text))
}
