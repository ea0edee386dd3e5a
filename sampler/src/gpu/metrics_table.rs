//! amdgpu's binary `gpu_metrics` file. The offsets follow the kernel's `kgd_pp_interface.h`.

use std::collections::HashMap;

/// What a table holds. Fields that a GPU does not fill are all ones, and `None` here.
#[derive(Debug, Default, PartialEq)]
pub struct Table {
    pub busy_percent: Option<f64>,
    pub power_w: Option<f64>,
    pub temperature_c: Option<f64>,
    pub clock_mhz: Option<f64>,
    pub memory_clock_mhz: Option<f64>,
    /// Since the driver started.
    pub energy_j: Option<f64>,
    pub throttle: Option<Throttle>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Throttle {
    Now(bool),
    /// Of the firmware's `cycles`, how many each limit was in force for.
    Residency {
        cycles: u32,
        limits: [u32; 5],
    },
}

/// GPUs without the counter leave it 0.
fn joules(units: u64) -> Option<f64> {
    (units > 0).then(|| units as f64 / 65536.0)
}

struct Fields<'a>(&'a [u8]);

impl Fields<'_> {
    fn integer(&self, at: usize, width: usize) -> Option<u64> {
        let bytes = self.0.get(at..at + width).filter(|bytes| bytes.iter().any(|&byte| byte != 0xff))?;
        Some(bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte)))
    }

    fn short(&self, at: usize) -> Option<f64> {
        self.integer(at, 2).map(|value| value as f64)
    }

    fn energy_j(&self, at: usize) -> Option<f64> {
        self.integer(at, 8).and_then(joules)
    }

    fn status(&self, at: usize) -> Option<Throttle> {
        self.integer(at, 4).map(|status| Throttle::Now(status != 0))
    }

    fn residency(&self, at: usize) -> Option<Throttle> {
        let limits = [4, 8, 12, 16, 20].map(|offset| self.integer(at + offset, 4).unwrap_or(0) as u32);
        Some(Throttle::Residency { cycles: self.integer(at, 4)? as u32, limits })
    }
}

/// The first value of each attribute of a table that describes itself, by id. After a count, each
/// attribute is a word with its type, id and length, and then its values, with no padding.
fn attributes(fields: &Fields) -> HashMap<u64, u64> {
    let (mut values, mut at) = (HashMap::new(), 8);
    for _ in 0..fields.integer(4, 4).unwrap_or(0) {
        let Some(word) = fields.integer(at, 8) else { break };
        let (kind @ ..8, id, length) = (word >> 20 & 0xf, word >> 10 & 0x3ff, word & 0x3ff) else { break };
        let width = 1 << (kind / 2);
        values.extend(fields.integer(at + 8, width).filter(|_| length > 0).map(|value| (id, value)));
        at += 8 + width * length as usize;
    }
    values
}

/// The ids are those of `enum amdgpu_metrics_attr_id`.
fn described(fields: &Fields) -> Table {
    let values = attributes(fields);
    let number = |id| values.get(&id).map(|&value| value as f64);
    let limits = [10, 11, 12, 13, 14].map(|id| values.get(&id).map_or(0, |&cycles| cycles as u32));
    Table {
        temperature_c: number(0),
        power_w: number(3),
        busy_percent: number(4),
        energy_j: values.get(&7).copied().and_then(joules),
        throttle: values.get(&9).map(|&cycles| Throttle::Residency { cycles: cycles as u32, limits }),
        clock_mhz: number(33),
        memory_clock_mhz: number(37),
    }
}

/// `None` for a table that is cut short or of an unknown revision.
pub fn parse(bytes: &[u8]) -> Option<Table> {
    let &[size_low, size_high, format, revision] = bytes.first_chunk()?;
    let fields = Fields(bytes.get(..u16::from_le_bytes([size_low, size_high]).into())?);
    let instinct = |energy_at, throttle| Table {
        temperature_c: fields.short(4),
        power_w: fields.short(10),
        busy_percent: fields.short(12),
        energy_j: fields.energy_j(energy_at),
        throttle,
        ..Table::default()
    };
    Some(match (format, revision) {
        (1, 1..=3) => Table {
            temperature_c: fields.short(6).or(fields.short(4)),
            busy_percent: fields.short(16),
            power_w: fields.short(22),
            energy_j: fields.energy_j(24),
            clock_mhz: fields.short(54),
            memory_clock_mhz: fields.short(58),
            throttle: fields.status(68),
        },
        (1, 4) => instinct(24, fields.status(40)),
        (1, 5) => instinct(88, fields.status(104)),
        (1, 6) => instinct(16, fields.residency(32)),
        (1, 7 | 8) => instinct(24, fields.residency(40)),
        (1, 9) => described(&fields),
        // APUs. Their activity is in percent on some and in hundredths on others.
        (2, 1..=4) => Table {
            temperature_c: fields.short(4).map(|hundredths| hundredths / 100.0),
            power_w: fields.short(40).map(|milliwatts| milliwatts / 1000.0),
            clock_mhz: fields.short(76),
            memory_clock_mhz: fields.short(80),
            throttle: fields.status(108),
            ..Table::default()
        },
        _ => return None,
    })
}
