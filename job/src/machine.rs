//! Facts about the host that this process runs on.

use std::fs;

use anyhow::{Result, anyhow};

pub fn hostname() -> String {
    first_line("/proc/sys/kernel/hostname").unwrap_or_else(|| "localhost".into())
}

pub(crate) fn boot_id() -> String {
    first_line("/proc/sys/kernel/random/boot_id").unwrap_or_else(hostname)
}

/// A random (version 4) UUID.
pub fn uuid() -> Result<String> {
    let bits = random()? & !(0xf << 76 | 0x3 << 62) | 0x4 << 76 | 0x2 << 62;
    let hex = format!("{bits:032x}");
    Ok([&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-"))
}

pub(crate) fn random() -> Result<u128> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(|error| anyhow!("the kernel gives no random numbers: {error}"))?;
    Ok(u128::from_le_bytes(bytes))
}

/// FNV-1a, which is the same on every host and in every release.
pub(crate) fn stable_hash(text: &str) -> u64 {
    text.bytes()
        .fold(0xcbf2_9ce4_8422_2325, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3))
}

fn first_line(path: &str) -> Option<String> {
    fs::read_to_string(path).ok()?.lines().next().map(str::to_owned)
}

/// Such as `SIGSEGV`, for the signals that end jobs.
pub fn signal_name(number: i64) -> String {
    #[rustfmt::skip]
    const NAMES: [&str; 15] =
        ["HUP", "INT", "QUIT", "ILL", "TRAP", "ABRT", "BUS", "FPE", "KILL", "USR1", "SEGV", "USR2", "PIPE", "ALRM", "TERM"];
    let name = (1..).zip(NAMES).find(|named| named.0 == number);
    name.map_or(format!("signal {number}"), |(_, name)| format!("SIG{name}"))
}

#[cfg(test)]
mod tests {
    #[test]
    fn uuids_are_version_4_and_differ() {
        let (first, second) = (super::uuid().unwrap(), super::uuid().unwrap());
        assert_ne!(first, second);
        assert_eq!(first.split('-').map(str::len).collect::<Vec<_>>(), [8, 4, 4, 4, 12]);
        assert_eq!(&first[14..15], "4");
        assert!("89ab".contains(&first[19..20]));
    }
}
