//! The GPU events and how each fits a [`Record`]. Times are `CLOCK_BOOTTIME` nanoseconds.

use super::{ALLOCATION, API_CALL, COLLECTIVE, COLLECTIVE_KERNEL, COUNTER, DISPATCH, PC_SAMPLE, TRANSFER};
use crate::Record;

/// The interface that a call belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Api {
    Hip = 0,
    Hsa = 1,
    Rccl = 2,
    OpenCl = 3,
}

impl Api {
    const ALL: [Api; 4] = [Api::Hip, Api::Hsa, Api::Rccl, Api::OpenCl];

    /// Its name in the store.
    pub fn name(self) -> &'static str {
        ["hip", "hsa", "rccl", "opencl"][self as usize]
    }
}

/// A call into a GPU runtime.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ApiCall {
    pub api: Api,
    pub name: u32,
    pub start_ns: u64,
    pub end_ns: u64,
    pub correlation: u64,
    /// The caller, or 0 for the thread that wrote the record.
    pub tid: u32,
}

/// One run of a kernel.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Dispatch {
    pub device: u16,
    pub queue: u16,
    pub kernel: u32,
    pub start_ns: u64,
    pub end_ns: u64,
    pub correlation: u64,
    /// Numbers the process's dispatches, from 1.
    pub dispatch: u64,
    /// In work-items.
    pub grid: [u32; 3],
    /// Zeros where the runtime chose.
    pub workgroup: [u16; 3],
    pub lds_bytes: u32,
}

/// Where a [`Transfer`] moves its bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Unknown = 0,
    HostToHost = 1,
    HostToDevice = 2,
    DeviceToHost = 3,
    DeviceToDevice = 4,
    /// Writes a pattern and reads nothing.
    Fill = 5,
}

impl Direction {
    /// The direction with this number. 1 to 4 are ROCm's numbers too.
    pub fn from_number(number: u64) -> Direction {
        match number {
            1 => Direction::HostToHost,
            2 => Direction::HostToDevice,
            3 => Direction::DeviceToHost,
            4 => Direction::DeviceToDevice,
            5 => Direction::Fill,
            _ => Direction::Unknown,
        }
    }
}

/// A copy or a fill. Its direction names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Transfer {
    pub device: u16,
    /// `None` for a copy engine.
    pub queue: Option<u16>,
    pub direction: Direction,
    pub start_ns: u64,
    pub end_ns: u64,
    pub correlation: u64,
    pub bytes: u64,
}

/// Memory taken or given back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Allocation {
    pub device: u16,
    pub free: bool,
    pub start_ns: u64,
    pub end_ns: u64,
    pub correlation: u64,
    pub address: u64,
    /// 0 for a release.
    pub bytes: u64,
}

/// The arguments of an RCCL call that communicates. An [`ApiCall`] has the same correlation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Collective {
    pub name: u32,
    pub start_ns: u64,
    pub end_ns: u64,
    pub correlation: u64,
    /// The call's count times the size of its type.
    pub bytes: Option<u64>,
    /// The key of a [`super::Communicator`].
    pub communicator: u32,
    /// The root or the peer, as a rank of the communicator.
    pub peer: Option<u32>,
    /// Counts from 0 the communicator's collectives, or its sends to or receives from this peer.
    pub ordinal: Option<u64>,
    /// Shared by the calls between `ncclGroupStart` and `ncclGroupEnd`, which run as one.
    pub launch: u64,
}

/// Says that the kernel with this correlation does the work of the [`Collective`]s of a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CollectiveKernel {
    pub time_ns: u64,
    pub launch: u64,
    pub correlation: u64,
}

/// A counter's value for one dispatch, summed over its hardware instances.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Counter {
    pub device: u16,
    pub name: u32,
    /// Those of the dispatch. Equal where they are not known.
    pub start_ns: u64,
    pub end_ns: u64,
    pub kernel: u32,
    pub dispatch: u64,
    /// The group of counters that was measured, from 0.
    pub pass: u32,
    pub value: f64,
}

/// Where a wavefront was at an instant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PcSample {
    pub device: u16,
    pub time_ns: u64,
    pub dispatch: u64,
    pub code_object: u64,
    pub code_offset: u64,
    pub exec_mask: u64,
}

/// Any record of the family.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Event {
    ApiCall(ApiCall),
    Dispatch(Dispatch),
    Transfer(Transfer),
    Allocation(Allocation),
    Collective(Collective),
    CollectiveKernel(CollectiveKernel),
    Counter(Counter),
    PcSample(PcSample),
}

const fn pair(low: u32, high: u32) -> u64 {
    low as u64 | (high as u64) << 32
}

/// An optional number is stored plus one, so that 0 is none.
fn optional(value: Option<u64>) -> u64 {
    value.map_or(0, |value| value.wrapping_add(1))
}

impl Event {
    #[inline]
    pub fn encode(&self) -> Record {
        let record = |kind, flags, name, start, end, fields| Record { kind, flags, name, start, end, fields };
        match *self {
            Event::ApiCall(e) => record(
                API_CALL,
                e.api as u16,
                e.name,
                e.start_ns,
                e.end_ns,
                [e.correlation, e.tid.into(), 0, 0, 0],
            ),
            Event::Dispatch(e) => {
                let [x, y, z] = e.workgroup.map(u64::from);
                let shape = x | y << 16 | z << 32 | u64::from(e.queue) << 48;
                let fields = [
                    e.correlation,
                    e.dispatch,
                    pair(e.grid[0], e.grid[1]),
                    pair(e.grid[2], e.lds_bytes),
                    shape,
                ];
                record(DISPATCH, e.device, e.kernel, e.start_ns, e.end_ns, fields)
            }
            Event::Transfer(e) => {
                let fields =
                    [e.correlation, e.bytes, e.direction as u64, optional(e.queue.map(u64::from)), 0];
                record(TRANSFER, e.device, 0, e.start_ns, e.end_ns, fields)
            }
            Event::Allocation(e) => {
                let fields = [e.correlation, e.bytes, e.address, e.free.into(), 0];
                record(ALLOCATION, e.device, 0, e.start_ns, e.end_ns, fields)
            }
            Event::Collective(e) => {
                let who = pair(e.communicator, optional(e.peer.map(u64::from)) as u32);
                let fields = [e.correlation, optional(e.bytes), who, optional(e.ordinal), e.launch];
                record(COLLECTIVE, 0, e.name, e.start_ns, e.end_ns, fields)
            }
            Event::CollectiveKernel(e) => {
                record(COLLECTIVE_KERNEL, 0, 0, e.time_ns, e.time_ns, [e.launch, e.correlation, 0, 0, 0])
            }
            Event::Counter(e) => {
                let fields = [e.dispatch, e.value.to_bits(), pair(e.kernel, e.pass), 0, 0];
                record(COUNTER, e.device, e.name, e.start_ns, e.end_ns, fields)
            }
            Event::PcSample(e) => {
                let fields = [e.dispatch, e.code_object, e.code_offset, e.exec_mask, 0];
                record(PC_SAMPLE, e.device, 0, e.time_ns, e.time_ns, fields)
            }
        }
    }

    /// `None` for a record of another family, or of a kind that this version does not know.
    pub fn decode(record: &Record) -> Option<Event> {
        let Record { kind, flags: device, name, start: start_ns, end: end_ns, fields: [a, b, c, d, e] } =
            *record;
        let time_ns = start_ns;
        let high = |field: u64| (field >> 32) as u32;
        Some(match kind {
            API_CALL => {
                let api = *Api::ALL.get(usize::from(record.flags))?;
                Event::ApiCall(ApiCall { api, name, start_ns, end_ns, correlation: a, tid: b as u32 })
            }
            DISPATCH => Event::Dispatch(Dispatch {
                device,
                queue: (e >> 48) as u16,
                kernel: name,
                start_ns,
                end_ns,
                correlation: a,
                dispatch: b,
                grid: [c as u32, high(c), d as u32],
                workgroup: [e as u16, (e >> 16) as u16, (e >> 32) as u16],
                lds_bytes: high(d),
            }),
            TRANSFER => Event::Transfer(Transfer {
                device,
                queue: d.checked_sub(1).map(|queue| queue as u16),
                direction: Direction::from_number(c),
                start_ns,
                end_ns,
                correlation: a,
                bytes: b,
            }),
            ALLOCATION => Event::Allocation(Allocation {
                device,
                free: d != 0,
                start_ns,
                end_ns,
                correlation: a,
                address: c,
                bytes: b,
            }),
            COLLECTIVE => Event::Collective(Collective {
                name,
                start_ns,
                end_ns,
                correlation: a,
                bytes: b.checked_sub(1),
                communicator: c as u32,
                peer: high(c).checked_sub(1),
                ordinal: d.checked_sub(1),
                launch: e,
            }),
            COLLECTIVE_KERNEL => {
                Event::CollectiveKernel(CollectiveKernel { time_ns, launch: a, correlation: b })
            }
            COUNTER => Event::Counter(Counter {
                device,
                name,
                start_ns,
                end_ns,
                kernel: c as u32,
                dispatch: a,
                pass: high(c),
                value: f64::from_bits(b),
            }),
            PC_SAMPLE => Event::PcSample(PcSample {
                device,
                time_ns,
                dispatch: a,
                code_object: b,
                code_offset: c,
                exec_mask: d,
            }),
            _ => return None,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_field_survives_its_record() {
        let (start_ns, end_ns, time_ns, correlation, dispatch) = (11, 12, 13, u64::MAX - 1, u64::MAX - 2);
        let (device, name, kernel) = (0x8001, u32::MAX - 3, u32::MAX - 4);
        let events = [
            Event::ApiCall(ApiCall { api: Api::OpenCl, name, start_ns, end_ns, correlation, tid: 77 }),
            Event::Dispatch(Dispatch {
                device,
                queue: 0xfffe,
                kernel,
                start_ns,
                end_ns,
                correlation,
                dispatch,
                grid: [u32::MAX, 2, 3],
                workgroup: [1024, 5, 6],
                lds_bytes: 65536,
            }),
            Event::Transfer(Transfer {
                device,
                queue: Some(0),
                direction: Direction::Fill,
                start_ns,
                end_ns,
                correlation,
                bytes: 1 << 40,
            }),
            Event::Allocation(Allocation {
                device,
                free: true,
                start_ns,
                end_ns,
                correlation,
                address: 8,
                bytes: 9,
            }),
            Event::Collective(Collective {
                name,
                start_ns,
                end_ns,
                correlation,
                bytes: Some(0),
                communicator: 4,
                peer: Some(0),
                ordinal: None,
                launch: 5,
            }),
            Event::CollectiveKernel(CollectiveKernel { time_ns, launch: 5, correlation }),
            Event::Counter(Counter {
                device,
                name,
                start_ns,
                end_ns,
                kernel,
                dispatch,
                pass: 3,
                value: 0.25,
            }),
            Event::PcSample(PcSample {
                device,
                time_ns,
                dispatch,
                code_object: 2,
                code_offset: 3,
                exec_mask: 4,
            }),
        ];
        for event in events {
            assert_eq!(Event::decode(&event.encode()), Some(event));
        }
        assert_eq!(Event::decode(&Record::default()), None);
    }
}
