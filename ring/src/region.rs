//! ROCTx ranges and marks. A record's `name` is the key of a string.

use crate::record::FAMILY_REGION;

/// The instant at which a range opened, so that one that never closes is known too. `fields[0]`
/// is its number in the process.
pub const OPENED: u16 = FAMILY_REGION | 0x01;
/// A whole range. `fields[0]` is its number, and `fields[1]` the thread that opened it.
pub const RANGE: u16 = FAMILY_REGION | 0x02;
/// An instant.
pub const MARK: u16 = FAMILY_REGION | 0x03;
