//! Hands the groups out over the dispatches of one kernel.

use crate::Request;

/// Each rank starts at another group, so that a kernel that runs once is still covered by the job.
#[derive(Debug)]
pub struct Rotation {
    /// The groups whose filters take this kernel, each with its job.
    groups: Vec<(usize, usize)>,
    dispatches: u64,
    measured: u64,
    rank: u64,
}

impl Rotation {
    /// `jobs` holds the job of each group.
    pub fn new(request: &Request, jobs: impl Iterator<Item = usize>, kernel: &str, rank: u64) -> Rotation {
        let takes = Vec::from_iter(request.jobs.iter().map(|job| job.filter.takes_kernel(kernel)));
        let groups = jobs.enumerate().filter(|&(_, job)| takes[job]).collect();
        Rotation { groups, dispatches: 0, measured: 0, rank }
    }

    /// The group for the kernel's next dispatch, if any.
    pub fn next(&mut self, request: &Request) -> Option<usize> {
        self.dispatches += 1;
        let is_due = |(_, job): &&(usize, usize)| request.jobs[*job].filter.takes_iteration(self.dispatches);
        let count = self.groups.iter().filter(is_due).count() as u64;
        let turn = self.rank + self.measured / request.group_interval.unwrap_or(1).max(1);
        let &(group, _) = self.groups.iter().filter(is_due).nth(turn.checked_rem(count)? as usize)?;
        self.measured += 1;
        Some(group)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn turns(request: &str, jobs: &[usize], kernel: &str, rank: u64) -> String {
        let request = request.parse().unwrap();
        let mut rotation = Rotation::new(&request, jobs.iter().copied(), kernel, rank);
        (0..6).map(|_| rotation.next(&request).map_or("-".into(), |group| group.to_string())).collect()
    }

    #[test]
    fn groups_rotate_over_dispatches_and_ranks() {
        assert_eq!(turns("pmc: A", &[0, 0, 0], "k", 0), "012012");
        assert_eq!(turns("pmc: A", &[0, 0, 0], "k", 4), "120120");
        assert_eq!(turns("pmc_group_interval: 2\npmc: A", &[0, 0, 0], "k", 0), "001122");
    }

    #[test]
    fn each_job_keeps_its_filter() {
        let request = "pmc: A\nkernel_iteration_range: 2-3\npmc: B\nkernel_include_regex: add";
        assert_eq!(turns(request, &[0, 1], "mul", 0), "-00---");
        assert_eq!(turns(request, &[0, 1], "add", 0), "110111");
    }
}
