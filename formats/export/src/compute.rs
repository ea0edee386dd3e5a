//! rocprof-compute's analysis database, with a workload for each model of GPU.

use std::path::Path;

use anyhow::{Result, ensure};
use metrics::{Analysis, GpuModel, Profile};
use rusqlite::params;
use rustc_hash::FxHashMap;
use serde_json::{Map, Value, json};

use crate::source::Source;
use crate::sqlite::{self, Database};

/// Optiq's summary shows the table 2.1.
const TABLE: (&str, &str) = ("2.1", "System Speed-of-Light");

struct Workload<'a> {
    id: i64,
    gpu: Option<&'a GpuModel>,
    /// The ids of its metrics, in the order of a profile's.
    metrics: Vec<i64>,
}

pub fn write(source: &Source, path: &Path) -> Result<()> {
    let analysis = metrics::analyse(source.store, &source.selection.kernels())?;
    ensure!(
        analysis.kernel_count > 0,
        "this format holds GPU kernels, and there are none; use rocpd instead"
    );
    source.expect(analysis.dispatches as i64);
    sqlite::create(path, include_str!("../sql/compute.sql"), |database| {
        let sql = "INSERT INTO compute_metadata VALUES (1, ?, '', '1.3.0')";
        database.insert(sql, [concat!("rocprof-dist ", env!("CARGO_PKG_VERSION"))])?;
        let mut workloads = Vec::new();
        for profile in &analysis.all_kernels {
            workloads.push(add_workload(database, source, Some(profile))?);
        }
        if workloads.is_empty() {
            source.note("the kernels have no counters, so the database holds their times alone".into());
            workloads.push(add_workload(database, source, None)?);
        }
        add_kernels(database, source, &analysis, &workloads)
    })
}

fn add_workload<'a>(
    database: &Database,
    source: &Source,
    profile: Option<&'a Profile>,
) -> Result<Workload<'a>> {
    let sql = "SELECT min(command), coalesce(min(job), min(id), '') FROM run";
    let (command, name): (Option<String>, String) = source.store.one(sql, &[])?;
    let gpu = profile.map(|profile| &profile.gpu);
    let (model, architecture) =
        (gpu.and_then(|gpu| gpu.name.as_ref()), gpu.and_then(|gpu| gpu.architecture.as_ref()));
    let mut system = json!({"command": command, "gpu_model": model, "gpu_arch": architecture});
    let roofs = Vec::from_iter(profile.iter().flat_map(|profile| &profile.roofline.roofs));
    for (name, &value) in gpu.iter().flat_map(|gpu| &gpu.properties) {
        if roofs.iter().all(|roof| roof.benchmark != name) {
            system[name] = value.into();
        }
    }
    let ceilings =
        Map::from_iter(roofs.iter().filter_map(|roof| Some((roof.benchmark.into(), roof.ceiling?.into()))));
    let specified = Vec::from_iter(roofs.iter().filter(|roof| !roof.measured).map(|roof| roof.name));
    let configuration =
        json!({"processes": source.processes.len(), "ceilings_from_specification": specified});
    let texts = [system, Value::Object(ceilings), configuration].map(|json| json.to_string());
    let row =
        params![name, model.or(architecture).map_or("GPU", String::as_str), texts[0], texts[1], texts[2]];
    let id = database.insert("INSERT INTO compute_workload VALUES (NULL, ?, ?, ?, ?, ?)", row)?;

    let mut workload = Workload { id, gpu, metrics: Vec::new() };
    let Some(profile) = profile else { return Ok(workload) };
    for (number, metric) in profile.metrics.iter().enumerate() {
        let description =
            format!("{} in rocprof-dist: the mean over the dispatches of all exported ranks.", metric.metric);
        let row = params![
            id,
            metric.name,
            format!("{}.{number}", TABLE.0),
            description,
            TABLE.1,
            TABLE.1,
            metric.unit
        ];
        let sql = "INSERT INTO compute_metric_definition VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)";
        workload.metrics.push(database.insert(sql, row)?);
    }
    add_profile(database, ("workload", id), &workload, profile)?;
    Ok(workload)
}

/// `owner` is `workload` or `kernel`, with its id. What is unavailable gets no row.
fn add_profile(
    database: &Database,
    (owner, id): (&str, i64),
    workload: &Workload,
    profile: &Profile,
) -> Result<()> {
    let sql = format!("INSERT INTO compute_{owner}_metric_value VALUES (NULL, ?, ?, ?, ?)");
    for (definition, metric) in workload.metrics.iter().zip(&profile.metrics) {
        for (name, value) in
            [("Avg", metric.value), ("Peak", metric.peak), ("Pct of Peak", metric.percent_of_peak)]
        {
            if value.is_some() {
                database.insert(&sql, params![definition, id, name, value])?;
            }
        }
    }
    if let Some(gflops) = profile.roofline.gflops {
        let intensity = |name| profile.roofline.roofs.iter().find(|roof| roof.name == name)?.intensity;
        let sql = format!("INSERT INTO compute_{owner}_roofline_data VALUES (NULL, ?, ?, ?, ?, ?)");
        database.insert(&sql, params![id, gflops, intensity("L1"), intensity("L2"), intensity("HBM")])?;
    }
    Ok(())
}

fn add_kernels(
    database: &Database,
    source: &Source,
    analysis: &Analysis,
    workloads: &[Workload],
) -> Result<()> {
    let kernels = FxHashMap::from_iter(analysis.kernels.iter().map(|kernel| (&*kernel.name, kernel)));
    let by_gpu =
        workloads.iter().flat_map(|each| each.gpu.iter().flat_map(|gpu| &gpu.ids).map(move |&id| (id, each)));
    let (by_gpu, mut ids) = (FxHashMap::from_iter(by_gpu), FxHashMap::default());
    let sql = source.selection.kernels().selection(source.store)?
        + "SELECT name, gpu, dispatch, start_ns, duration_ns FROM dispatches
        UNION ALL SELECT kernel, gpu, dispatch, 0, coalesce(CAST(median(duration_ns) AS BIGINT), 0) FROM measured
        WHERE kernel NOT IN (SELECT name FROM dispatches) GROUP BY kernel, gpu, process, dispatch";
    source.store.each(
        &sql,
        &[],
        |(name, gpu, dispatch, start_ns, duration_ns): (i64, Option<i64>, Option<i64>, i64, i64)| {
            let workload = gpu.and_then(|gpu| by_gpu.get(&gpu).copied()).unwrap_or(&workloads[0]);
            let (key, name) = ((workload.id, name), source.name(name));
            let id = match ids.get(&key) {
                Some(&id) => id,
                None => {
                    let id = database.insert(
                        "INSERT INTO compute_kernel VALUES (NULL, ?, ?)",
                        params![workload.id, name],
                    )?;
                    let mut profiles = kernels.get(name).into_iter().flat_map(|kernel| &kernel.profiles);
                    if let Some(profile) = profiles.find(|profile| Some(&profile.gpu) == workload.gpu) {
                        add_profile(database, ("kernel", id), workload, profile)?;
                    }
                    *ids.entry(key).or_insert(id)
                }
            };
            let row = [id, dispatch.unwrap_or(0), gpu.unwrap_or(0), start_ns, start_ns + duration_ns];
            database.insert("INSERT INTO compute_dispatch VALUES (NULL, ?, ?, ?, ?, ?)", row)?;
            source.advance(1)
        },
    )
}
