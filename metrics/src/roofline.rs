//! Places a kernel under the roofs of its GPU, and names the resource that limits it.

use crate::device::Device;
use crate::formula::{DURATION, Formula, Value};
use crate::model::{Limit, Roof, RoofKind, Roofline};

/// Below this share of every ceiling, no throughput explains the kernel's time.
const FAR_BELOW_PERCENT: f64 = 25.0;

/// `typical` is the kernel's typical dispatch, so that rates are ratios of sums.
pub fn roofline(device: &Device, typical: &[f64]) -> Roofline {
    let evaluate = |formula: &Formula| -> Result<Value, String> {
        formula.evaluate(typical).map_err(|gap| device.explain(gap, formula, typical))
    };
    let duration_ns = evaluate(&Formula::Input(DURATION));
    let rate = |amount: &Result<Value, String>| {
        Ok::<_, String>(amount.clone()?.number / duration_ns.clone()?.number)
    };
    let (flop, note) = flop(device, evaluate);
    let mut roofs = Vec::new();
    for roof in &device.roofs {
        let amount = evaluate(&roof.amount);
        let (achieved, reason) = split(rate(&amount));
        let amount = amount.ok();
        let bytes = amount.filter(|amount| roof.entry.kind == RoofKind::Memory && amount.number > 0.0);
        roofs.push(Roof {
            name: &roof.entry.name,
            resource: &roof.entry.resource,
            kind: roof.entry.kind,
            benchmark: &roof.entry.measured,
            ceiling: roof.ceiling,
            measured: roof.measured,
            achieved,
            percent: achieved.zip(roof.ceiling).map(|(achieved, ceiling)| 100.0 * achieved / ceiling),
            intensity: flop.as_ref().ok().zip(bytes).map(|(flop, bytes)| flop.number / bytes.number),
            reason,
            note: amount.and_then(|amount| amount.note),
        });
    }
    let (gflops, reason) = split(rate(&flop));
    Roofline { gflops, note: gflops.and(note), reason, limit: limit(&roofs), roofs }
}

/// The sum over the types that were measured, and a note of the others. Tools collect a new type's
/// counter only some releases after the GPU has it.
fn flop(
    device: &Device,
    evaluate: impl Fn(&Formula) -> Result<Value, String>,
) -> (Result<Value, String>, Option<String>) {
    let types =
        device.roofs.iter().filter(|roof| roof.entry.kind == RoofKind::Compute && !roof.entry.integer);
    let (measured, missing): (Vec<_>, Vec<_>) = types.partition(|roof| evaluate(&roof.amount).is_ok());
    if measured.is_empty() {
        return (evaluate(missing.first().map_or(&Formula::Undefined, |roof| &roof.amount)), None);
    }
    let number = measured.iter().flat_map(|roof| evaluate(&roof.amount)).map(|value| value.number).sum();
    let names = Vec::from_iter(missing.iter().map(|roof| &*roof.entry.name)).join(", ");
    let note = (!missing.is_empty()).then(|| format!("leaves out what was not collected: {names}"));
    (Ok(Value { number, note: None }), note)
}

fn split(result: Result<f64, String>) -> (Option<f64>, Option<String>) {
    (result.as_ref().ok().copied(), result.err())
}

fn limit(roofs: &[Roof]) -> Option<Limit> {
    let resources = || roofs.chunk_by(|a, b| a.resource == b.resource);
    let used = |roofs: &[Roof]| roofs.iter().filter_map(|roof| roof.percent).sum::<f64>();
    let nearest = resources().max_by(|a, b| used(a).total_cmp(&used(b))).filter(|roofs| used(roofs) > 0.0)?;
    let mut unmeasured: Vec<_> = resources()
        .filter(|roofs| roofs.iter().any(|roof| roof.percent.is_none()))
        .map(|roofs| roofs[0].resource)
        .collect();
    if roofs.iter().all(|roof| roof.kind == RoofKind::Memory) {
        unmeasured.extend(["VALU", "MFMA"]);
    }
    let percent = used(nearest);
    Some(Limit { resource: nearest[0].resource, percent, far_below: percent < FAR_BELOW_PERCENT, unmeasured })
}
