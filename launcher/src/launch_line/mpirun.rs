//! The options of Open MPI's, MPICH's, Intel's and PALS's `mpirun` and `mpiexec`, which take one dash
//! or two and seldom disagree.

use super::{in_the_way, is_in, unknown};

const FLAGS: &str = "
    allow-run-as-root bind-to-core bind-to-socket bycore bynode byslot continuous debug-devel debug-daemons
    debug-daemons-file disable-recovery display-allocation display-devel-allocation display-devel-map
    display-diffable-map display-map display-topo do-not-launch do-not-resolve enable-instant-on-support
    enable-recovery fwd-mpirun-port get-stack-traces index-argv-by-rank leave-session-attached
    merge-stderr-to-stdout nolocal nooversubscribe noprefix novm output-proctable oversubscribe pernode q
    quiet report-bindings report-child-jobs-separately report-state-on-timeout set-cwd-to-session-dir
    show-progress tag-output timestamp-output use-hwthread-cpus use-regexp v verbose xml
    genvnone genvall envnone envall enable-x disable-x l prepend-rank print-all-exitcodes print-rank-map
    profile disable-auto-cleanup disable-hostname-propagation pmi-port skip-launch-node rr ordered-output
    no-transfer label line-buffer abort-on-failure no-abort-on-failure no-vni";

const ONE_VALUE: &str = "
    am bind-to c np n N cf cartofile cpu-list cpu-set cpus-per-proc cpus-per-rank default-hostfile display H
    host hnp hostfile launch-agent machinefile map-by max-restarts max-vm-size npernode npersocket ompi-server
    output output-filename personality ppr prefix preload-files rank-by report-events report-pid report-uri rf
    rankfile runtime-options stdin timeout tune wd wdir x xml-file xterm
    genvlist envlist f hosts hostlist launcher launcher-exec bootstrap bootstrap-exec rmk topolib binding
    membind demux iface ppn perhost grr prepend-pattern outfile-pattern errfile-pattern outfile errfile
    nameserver order-nodes localhost usize gpus-per-proc gwdir
    depth cpu-bind mem-bind pmi umask rlimits";

const TWO_VALUES: &str = "mca gmca omca pmixmca gpmixmca prtemca";

const IN_THE_WAY: &str = "app configfile path gpath s preload-binary transfer";

pub fn width(option: &str, next: &str) -> Result<usize, String> {
    let name = option.trim_start_matches('-');
    let (name, is_joined) = name.split_once('=').map_or((name, false), |(name, _)| (name, true));
    match name {
        _ if is_in(IN_THE_WAY, name) => Err(in_the_way(option)),
        _ if is_joined || is_in(FLAGS, name) => Ok(1),
        _ if is_in(ONE_VALUE, name) => Ok(2),
        _ if is_in(TWO_VALUES, name) => Ok(3),
        // `-env NAME VALUE` or `-env NAME=VALUE`.
        "env" | "genv" => Ok(if next.contains('=') { 2 } else { 3 }),
        // PALS's depth, or Open MPI's debug flag.
        "d" => Ok(if next.parse::<u32>().is_ok() { 2 } else { 1 }),
        _ => Err(unknown(option)),
    }
}
