//! Which GPUs a process's `*_VISIBLE_DEVICES` variables leave it, and in which order.

use super::Node;

/// The process's HIP devices, from 0 up.
///
/// `ROCR_VISIBLE_DEVICES` chooses among the host's GPUs, and HIP's variable then among those.
pub fn devices(nodes: &[Node], variable: impl Fn(&str) -> Option<String>) -> Vec<&Node> {
    let mut devices: Vec<&Node> = nodes.iter().collect();
    if let Some(list) = variable("ROCR_VISIBLE_DEVICES") {
        devices = select(&devices, &list);
    }
    // To HIP, unlike ROCr, an empty list is no list.
    let names = ["HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL"];
    match names.into_iter().find_map(|name| variable(name).filter(|list| !list.is_empty())) {
        Some(list) => select(&devices, &list),
        None => devices,
    }
}

/// An entry that is invalid, out of range or repeated ends the list.
fn select<'a>(from: &[&'a Node], list: &str) -> Vec<&'a Node> {
    let mut chosen = Vec::new();
    for entry in list.split(',') {
        match find(from, &entry.trim().to_ascii_lowercase()) {
            Some(node) if !chosen.contains(&node) => chosen.push(node),
            _ => break,
        }
    }
    chosen
}

fn find<'a>(from: &[&'a Node], entry: &str) -> Option<&'a Node> {
    let Some(prefix) = entry.strip_prefix("gpu-").filter(|prefix| !prefix.is_empty()) else {
        return from.get(entry.parse::<usize>().ok()?).copied();
    };
    let mut matches = from.iter().filter(|node| format!("{:016x}", node.unique_id).starts_with(prefix));
    matches.next().filter(|_| matches.next().is_none()).copied()
}
