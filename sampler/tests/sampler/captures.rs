//! Expected values are those that the captures' files, or the tests that they came with, state.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use ring::sample::Metric::{self, *};
use rocprof_dist_sampler::gpu::{Node, Sensors, metrics_table, topology, visible};
use rocprof_dist_sampler::{Options, Sampler};
use tempfile::TempDir;

use crate::Kept;

fn capture(path: &str) -> Option<PathBuf> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared/data").join(path);
    path.canonicalize().inspect_err(|_| eprintln!("skipped: {} is absent", path.display())).ok()
}

fn empty_sysfs() -> (TempDir, PathBuf) {
    let sysfs = TempDir::new().unwrap();
    let kfd = sysfs.path().join("class/kfd/kfd");
    fs::create_dir_all(&kfd).unwrap();
    (sysfs, kfd)
}

fn mi210_sysfs() -> Option<TempDir> {
    let (sysfs, kfd) = empty_sysfs();
    symlink(capture("kfd/mi210-xgmi-pcie")?, kfd.join("topology")).unwrap();
    Some(sysfs)
}

#[test]
fn eight_mi210s_are_found() {
    let Some(sysfs) = mi210_sysfs() else { return };
    let nodes = topology::read(sysfs.path());
    assert_eq!(nodes.iter().map(|node| node.number).collect::<Vec<_>>(), (2..10).collect::<Vec<_>>());
    assert!(nodes.iter().all(|node| node.architecture == "gfx90a" && node.compute_units == 104));
    assert_eq!((nodes[0].pci.as_str(), nodes[0].partition), ("0000:63:00.0", 0));
}

#[test]
fn partitions_of_an_mi300_share_its_address() {
    let Some(archive) = capture("kfd/mi300-cpx/topology.tar.gz") else { return };
    let (sysfs, kfd) = empty_sysfs();
    assert!(Command::new("tar").arg("xzf").arg(archive).current_dir(kfd).status().unwrap().success());
    let nodes = topology::read(sysfs.path());
    assert_eq!(nodes.len(), 63);
    assert!(nodes.iter().all(|node| node.architecture == "gfx942" && node.compute_units == 38));
    let gpus: Vec<&[Node]> = nodes.chunk_by(|a, b| a.pci == b.pci).collect();
    assert_eq!(gpus.len(), 8);
    assert!(gpus.iter().all(|gpu| gpu.iter().all(|node| node.unique_id == gpu[0].unique_id)));
    assert_eq!(gpus[0].iter().map(|node| node.partition).collect::<Vec<_>>(), (0..8).collect::<Vec<_>>());
}

#[test]
fn variables_filter_and_reorder_in_two_steps() {
    let Some(sysfs) = mi210_sysfs() else { return };
    let nodes = topology::read(sysfs.path());
    let by_id = format!("GPU-{:016X},0", nodes[5].unique_id);
    let (rocr, hip) = ("ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES");
    let check = |variables: &[(&str, &str)], expected: &[u32]| {
        let lookup =
            |name: &str| variables.iter().find(|(key, _)| *key == name).map(|(_, value)| value.to_string());
        let indices: Vec<u32> = visible::devices(&nodes, lookup).iter().map(|node| node.number - 2).collect();
        assert_eq!(indices, expected, "{variables:?}");
    };
    check(&[], &[0, 1, 2, 3, 4, 5, 6, 7]);
    check(&[(rocr, "")], &[]);
    check(&[(rocr, "6, 4,2"), (hip, "2,0")], &[2, 6]);
    check(&[(rocr, "1,8,2")], &[1]);
    check(&[(rocr, "3,3,4")], &[3]);
    check(&[(rocr, &by_id)], &[5, 0]);
    check(&[(hip, "1"), ("CUDA_VISIBLE_DEVICES", "2")], &[1]);
    check(&[("GPU_DEVICE_ORDINAL", "7")], &[7]);
    check(&[(hip, "-1")], &[]);
}

#[test]
fn sensors_read_four_real_gpus() {
    let check = |card: &str, expected: &[(Metric, Option<f64>)]| {
        let Some(device) = capture(&format!("sysfs/{card}/device")) else { return };
        let values = Sensors::new(&device).read();
        for (metric, expected) in expected {
            let value = values.iter().find(|(other, _)| other == metric).map(|(_, value)| *value);
            assert_eq!(value, *expected, "{metric:?} of {card}");
        }
    };
    // Its files are padded with NULs.
    check(
        "rx6900xt/card0",
        &[
            (GpuBusy, Some(3.0)),
            (GpuPower, Some(36.0)),
            (GpuTemperature, Some(59.0)),
            (GpuMemoryTemperature, Some(54.0)),
            (GpuClock, Some(500.0)),
            (GpuMemoryClock, Some(1000.0)),
            (GpuVramUsed, Some(668274688.0)),
            (GpuThrottled, Some(0.0)),
        ],
    );
    check(
        "rx7800xt/card1",
        &[(GpuBusy, Some(2.0)), (GpuPower, Some(32.0)), (GpuVramUsed, None), (GpuEnergy, None)],
    );
    // It has no `gpu_metrics`.
    check("vega56/card0", &[(GpuPower, Some(8.0)), (GpuClock, Some(26.0)), (GpuThrottled, None)]);
    check("phoenix/card1", &[(GpuPower, Some(3.103)), (GpuTemperature, Some(25.0))]);
}

#[test]
fn metrics_tables_agree_with_mangohud() {
    let Some(folder) = capture("sysfs/mangohud-blobs") else { return };
    let bytes = |name| fs::read(folder.join(name)).unwrap();
    let card = metrics_table::parse(&bytes("gpu_metrics")).unwrap();
    let values = [card.busy_percent, card.power_w, card.clock_mhz, card.memory_clock_mhz];
    assert_eq!(values, [64.0, 33.0, 2165.0, 1000.0].map(Some));
    let apu = metrics_table::parse(&bytes("gpu_metrics_apu")).unwrap();
    assert_eq!((apu.clock_mhz, apu.temperature_c.map(f64::floor)), (Some(1040.0), Some(81.0)));
    assert_eq!(metrics_table::parse(&bytes("gpu_metrics_invalid")), None);
    let whole = bytes("gpu_metrics");
    assert!((0..whole.len()).all(|length| metrics_table::parse(&whole[..length]).is_none()));
}

#[test]
fn an_mi300_is_throttled_for_its_share_of_the_firmwares_cycles() {
    let device = TempDir::new().unwrap();
    let mut sensors = Sensors::new(device.path());
    let mut read = |cycles: u32, power_limited: u32| {
        let mut table = [0xff; 64];
        table[..4].copy_from_slice(&[64, 0, 1, 7]);
        table[40..44].copy_from_slice(&cycles.to_le_bytes());
        table[48..52].copy_from_slice(&power_limited.to_le_bytes());
        fs::write(device.path().join("gpu_metrics"), table).unwrap();
        sensors.read()
    };
    assert_eq!(read(u32::MAX - 99, 10), []);
    assert_eq!(read(100, 60), [(GpuThrottled, 25.0)]);
}

#[test]
fn a_table_that_describes_itself_is_walked() {
    let (byte, short, word, long) = (0, 2, 4, 6);
    let attributes: [(u64, u64, &[u64]); 8] = [
        (0, short, &[61]),
        (3, short, &[0xffff]),
        (700, byte, &[1, 2, 3]),
        (7, long, &[3 << 16]),
        (9, word, &[1000]),
        (11, word, &[250]),
        (33, short, &[2100, 2090, 2080]),
        (37, short, &[1300]),
    ];
    let mut bytes = vec![0, 0, 1, 9, 8, 0, 0, 0];
    for (id, kind, values) in attributes {
        bytes.extend((1 << 24 | kind << 20 | id << 10 | values.len() as u64).to_le_bytes());
        values.iter().for_each(|value| bytes.extend(&value.to_le_bytes()[..1 << (kind / 2)]));
    }
    bytes[0] = bytes.len() as u8;
    let mut expected = metrics_table::Table {
        temperature_c: Some(61.0),
        energy_j: Some(3.0),
        throttle: Some(metrics_table::Throttle::Residency { cycles: 1000, limits: [0, 250, 0, 0, 0] }),
        clock_mhz: Some(2100.0),
        memory_clock_mhz: Some(1300.0),
        ..Default::default()
    };
    assert_eq!(metrics_table::parse(&bytes).as_ref(), Some(&expected));
    (bytes[0], expected.memory_clock_mhz) = (bytes[0] - 1, None);
    assert_eq!(metrics_table::parse(&bytes), Some(expected));
}

#[test]
fn one_agent_reads_a_gpu_and_another_takes_over() {
    let (Some(sysfs), Some(card)) = (mi210_sysfs(), capture("sysfs/rx6900xt/card0")) else { return };
    fs::create_dir(sysfs.path().join("class/drm")).unwrap();
    symlink(card, sysfs.path().join("class/drm/renderD128")).unwrap();
    let mut rank = Command::new("cat");
    let mut rank = rank.env("ROCR_VISIBLE_DEVICES", "0").stdin(std::process::Stdio::piped()).spawn().unwrap();
    let poll = |sampler: &mut Sampler| {
        let mut kept = Kept::default();
        sampler.attach(0, rank.id());
        sampler.poll(&mut kept);
        kept.readings(GpuPower).iter().map(|reading| (reading.gpu, reading.value)).collect::<Vec<_>>()
    };
    let options = Options { sysfs: sysfs.path().into(), sample_rate: 0, ..Options::default() };
    let key = sysfs.path().display().to_string();
    let (mut first, mut second) = (Sampler::new(options.clone(), &key), Sampler::new(options, &key));
    assert_eq!(poll(&mut first), [(Some(2), 36.0)]);
    assert_eq!(poll(&mut second), []);
    drop(first);
    // A child that another test is just starting holds the name until it runs its program.
    let mut attempts = std::iter::repeat_with(|| {
        std::thread::sleep(std::time::Duration::from_millis(10));
        poll(&mut second)
    });
    assert!(attempts.by_ref().take(1000).any(|readings| readings == [(Some(2), 36.0)]));
    drop(rank.stdin.take());
    rank.wait().unwrap();
}
