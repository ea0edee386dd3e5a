//! Which GPUs each rank had, and whether some crowded onto one while another stood idle.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use ring::sample::{self, HostGpu};
use schemas::Severity;
use schemas::rows::{Gpu, ProcessGpu};

use crate::{Output, Process};

/// What each host's GPUs were to each of its processes.
#[derive(Default)]
pub struct Placement(BTreeMap<String, Vec<Seen>>);

struct Seen {
    process: i64,
    rank: i64,
    gpus: Vec<HostGpu>,
}

/// A process's GPUs, by their ids.
struct User {
    rank: i64,
    visible: BTreeSet<i64>,
    /// It had queues or operations on these.
    used: BTreeSet<i64>,
}

pub fn id(host: &str, gpu: &HostGpu, out: &mut Output) -> Result<i64> {
    let row = Gpu {
        host: Some(host.into()),
        pci_address: Some(gpu.pci.clone()),
        partition: Some(gpu.partition.into()),
        architecture: Some(gpu.architecture.clone()).filter(|name| !name.is_empty()),
        name: None,
    };
    Ok(out.gpu(&row)?.0)
}

impl Placement {
    pub fn add(&mut self, process: &Process) {
        let gpus =
            Vec::from_iter(process.blobs(sample::HOST_GPU).filter_map(|(_, bytes)| HostGpu::decode(bytes)));
        if !gpus.is_empty() {
            let seen = Seen { process: process.id, rank: process.rank, gpus };
            self.0.entry(process.host.into()).or_default().push(seen);
        }
    }

    pub fn write(&self, out: &mut Output) -> Result<()> {
        if self.0.is_empty() {
            return Ok(());
        }
        let sql = "SELECT DISTINCT process, gpu FROM raw.gpu_ops WHERE gpu IS NOT NULL";
        let operated = BTreeSet::from_iter(out.writer.store()?.all::<(i64, i64)>(sql, &[])?);
        let mut crowded = Vec::new();
        for (host, processes) in &self.0 {
            let (mut names, mut users) = (BTreeMap::new(), Vec::new());
            for &Seen { process, rank, ref gpus } in processes {
                let mut user = User { rank, visible: BTreeSet::new(), used: BTreeSet::new() };
                for seen in gpus {
                    let gpu = id(host, seen, out)?;
                    names.entry(gpu).or_insert_with(|| name(seen));
                    let (device, has_queues) = (seen.device.map(i64::from), seen.has_queues);
                    user.visible.extend(device.map(|_| gpu));
                    user.used.extend((has_queues || operated.contains(&(process, gpu))).then_some(gpu));
                    if device.is_some() || user.used.contains(&gpu) {
                        out.writer.add(&ProcessGpu { process, gpu, device, has_queues })?;
                    }
                }
                users.push(user);
            }
            crowded.extend(crowding(&users, &names).map(|sentence| (host, sentence)));
        }
        let Some((host, sentence)) = crowded.first() else { return Ok(()) };
        let others = match &crowded[1..] {
            [] => String::new(),
            more => format!(" So it is on {}.", job::hostlist::compress(more.iter().map(|(host, _)| host))),
        };
        let message = format!(
            "On {host}, {sentence}.{others} Give each rank its own GPU, with `srun --gpus-per-task=1` or by \
             setting ROCR_VISIBLE_DEVICES to its local rank."
        );
        out.writer.diagnose(Severity::Warning, "gpu_shared", None, Some(crowded.len() as i64), &message)
    }
}

fn name(gpu: &HostGpu) -> String {
    match gpu.partition {
        0 => gpu.pci.clone(),
        partition => format!("{} partition {partition}", gpu.pci),
    }
}

/// Describes the most shared GPU of a host, if another is idle.
fn crowding(users: &[User], names: &BTreeMap<i64, String>) -> Option<String> {
    // Without a trace of real use, the variables are all there is to go by.
    let is_use_known = users.iter().any(|user| !user.used.is_empty());
    let (mut ranks, mut idle) = (BTreeMap::<i64, BTreeSet<u32>>::new(), names.clone());
    for user in users {
        let gpus = if is_use_known { &user.used } else { &user.visible };
        for gpu in gpus {
            idle.remove(gpu);
            if is_use_known || gpus.len() == 1 {
                ranks.entry(*gpu).or_default().insert(user.rank as u32);
            }
        }
    }
    let (gpu, ranks) =
        ranks.into_iter().filter(|(_, ranks)| ranks.len() > 1).max_by_key(|(_, ranks)| ranks.len())?;
    let unused = match (idle.values().next()?, idle.len() - 1) {
        (first, 0) => first.clone(),
        (first, more) => format!("{first} or {more} more"),
    };
    let ranks = job::Ranks::from_iter(ranks);
    Some(format!("ranks {ranks} share GPU {} while no recorded rank uses {unused}", names[&gpu]))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each rank's visible GPUs and those that it used, among A, B and C.
    fn check(ranks: &[(&[i64], &[i64])]) -> Option<String> {
        let user = |(rank, (visible, used)): (i64, &(&[i64], &[i64]))| User {
            rank,
            visible: visible.iter().copied().collect(),
            used: used.iter().copied().collect(),
        };
        let names = (0..).zip(["A", "B", "C"].map(String::from)).collect();
        crowding(&Vec::from_iter((0..).zip(ranks).map(user)), &names)
    }

    #[test]
    fn ranks_that_all_take_the_first_gpu_are_named() {
        let all = &[0, 1, 2][..];
        let sentence = check(&[(all, &[0]), (all, &[0]), (all, &[1])]);
        assert_eq!(sentence.unwrap(), "ranks 0-1 share GPU A while no recorded rank uses C");
    }

    #[test]
    fn sharing_is_no_fault_when_every_gpu_works() {
        assert_eq!(check(&[(&[0], &[0]), (&[0], &[0]), (&[1], &[1]), (&[2], &[2])]), None);
    }

    #[test]
    fn variables_count_only_where_they_leave_no_choice() {
        assert!(check(&[(&[1], &[]), (&[1], &[])]).unwrap().ends_with("uses A or 1 more"));
        assert_eq!(check(&[(&[0, 1], &[]), (&[0, 1], &[])]), None);
        assert_eq!(check(&[(&[1], &[1]), (&[1], &[])]), None);
    }
}
