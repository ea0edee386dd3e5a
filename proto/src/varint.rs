//! Integers in as few bytes as their size needs (LEB128).

use crate::Corrupt;

#[inline(always)]
pub fn put(out: &mut Vec<u8>, mut value: u64) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

/// Writes `value` as its distance from `base`, small in either direction.
#[inline(always)]
pub fn put_delta(out: &mut Vec<u8>, value: u64, base: u64) {
    let delta = value.wrapping_sub(base) as i64;
    put(out, ((delta << 1) ^ (delta >> 63)) as u64);
}

/// The bytes still to be read.
pub struct Cursor<'a>(pub &'a [u8]);

impl<'a> Cursor<'a> {
    #[inline(always)]
    pub fn byte(&mut self) -> Result<u8, Corrupt> {
        let [first, rest @ ..] = self.0 else { return Err(Corrupt) };
        self.0 = rest;
        Ok(*first)
    }

    #[inline(always)]
    pub fn integer(&mut self) -> Result<u64, Corrupt> {
        let (mut value, mut shift) = (0, 0);
        while shift < 64 {
            let byte = self.byte()?;
            value |= ((byte & 0x7f) as u64) << shift;
            if byte < 0x80 {
                return Ok(value);
            }
            shift += 7;
        }
        Err(Corrupt)
    }

    pub fn narrow<T: TryFrom<u64>>(&mut self) -> Result<T, Corrupt> {
        T::try_from(self.integer()?).map_err(|_| Corrupt)
    }

    #[inline(always)]
    pub fn delta(&mut self, base: u64) -> Result<u64, Corrupt> {
        let zigzag = self.integer()?;
        Ok(base.wrapping_add((zigzag >> 1) ^ (zigzag & 1).wrapping_neg()))
    }

    pub fn bytes(&mut self, count: usize) -> Result<&'a [u8], Corrupt> {
        let (taken, rest) = self.0.split_at_checked(count).ok_or(Corrupt)?;
        self.0 = rest;
        Ok(taken)
    }
}
