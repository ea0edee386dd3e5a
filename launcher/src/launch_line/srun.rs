//! The options of `srun`, which follows `getopt_long`: short ones cluster, and long ones abbreviate.

use super::{in_the_way, is_in, unknown};

/// These take no value, or only one that is joined to them.
const FLAGS: &str = "
    compress consolidate-segments contiguous disable-status exact exclusive external-launcher hold immediate
    kill-on-bad-exit label nice no-allocate no-kill oom-kill-step overcommit overlap oversubscribe
    preserve-env propagate pty quiet quit-on-interrupt reboot resv-ports send-libs spread-job spread-segments
    stepmgr test-only unbuffered use-min-nodes verbose wait-for-children x11";

const ONE_VALUE: &str = "
    account acctg-freq bb bbf bcast-exclude begin chdir cluster-constraint clusters comment constraint
    container container-id core-spec cores-per-socket cpu-bind cpu_bind cpu-freq cpus-per-gpu cpus-per-task
    deadline delay-boot dependency distribution epilog error exclude export extra extra-node-info gid gpu-bind
    gpu-freq gpus gpus-per-node gpus-per-socket gpus-per-task gres gres-flags het-group hint input job-name
    jobid licenses mail-type mail-user mcs-label mem mem-bind mem_bind mem-per-cpu mem-per-gpu mincpus mpi
    msg-timeout network nodefile nodelist nodes ntasks ntasks-per-core ntasks-per-gpu ntasks-per-node
    ntasks-per-socket open-mode output partition power prefer priority profile prolog qos relative reservation
    segment signal slurmd-debug sockets-per-node switches task-epilog task-prolog tasks-per-node thread-spec
    threads threads-per-core time time-min tmp tres-bind tres-per-task uid wait wckey";

const IN_THE_WAY: &str = "bcast multi-prog";

const SHORT_FLAGS: &str = "EHlOQsuvXZ";
const SHORT_OPTIONAL: &str = "IKk";
const SHORT_VALUE: &str = "ABbCcDdeFGiJLMmNnopqrSTtWwx";

pub fn width(option: &str, _next: &str) -> Result<usize, String> {
    match option.strip_prefix("--") {
        Some(long) => long_width(long, option),
        None => short_width(&option[1..]).ok_or_else(|| unknown(option)),
    }
}

fn long_width(long: &str, option: &str) -> Result<usize, String> {
    let name = long.split_once('=').map_or(long, |(name, _)| name);
    if name == "rocprof-dist" {
        return Err(format!("{option} records the step by itself"));
    }
    let lists = [FLAGS, ONE_VALUE, IN_THE_WAY];
    let abbreviated = |list: &&str| list.split_whitespace().any(|known| known.starts_with(name));
    let found: Vec<&str> = match lists.into_iter().find(|list| is_in(list, name)) {
        Some(list) => vec![list],
        None => lists.into_iter().filter(abbreviated).collect(),
    };
    match found[..] {
        [IN_THE_WAY] => Err(in_the_way(option)),
        [FLAGS] => Ok(1),
        _ if name != long => Ok(1),
        [ONE_VALUE] => Ok(2),
        _ => Err(unknown(option)),
    }
}

fn short_width(cluster: &str) -> Option<usize> {
    let mut rest = cluster.trim_start_matches(|letter| SHORT_FLAGS.contains(letter)).chars();
    match rest.next() {
        None => Some(1),
        Some(letter) if SHORT_OPTIONAL.contains(letter) => Some(1),
        Some(letter) if SHORT_VALUE.contains(letter) => Some(if rest.next().is_some() { 1 } else { 2 }),
        Some(_) => None,
    }
}
