//! Parsers for the values of options.

use std::time::Duration;

/// `4096`, `64K`, `16MB`, `1.5 GiB`: units are powers of 1,024.
pub fn bytes(text: &str) -> Result<u64, String> {
    let text = text.trim().to_ascii_lowercase();
    let (number, unit) = text.split_at(text.find(|c: char| c.is_ascii_alphabetic()).unwrap_or(text.len()));
    let power = ["", "k", "m", "g", "t"]
        .iter()
        .position(|prefix| unit.strip_prefix(prefix).is_some_and(|rest| ["", "b", "ib"].contains(&rest)));
    match (number.trim().parse::<f64>(), power) {
        (Ok(number), Some(power)) if number >= 0.0 => Ok((number * 1024f64.powi(power as i32)) as u64),
        _ => Err("write a size like 512K, 16M or 2G".into()),
    }
}

/// Seconds, or a number with units: `2.5`, `500ms`, `1h 30m`. At most a year.
pub fn duration(text: &str) -> Result<Duration, String> {
    let parsed = match text.trim().parse::<f64>() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => humantime::parse_duration(text).ok(),
    };
    parsed
        .filter(|time| time.as_secs() <= 366 * 86_400)
        .ok_or("write a time like 500ms, 30s or 2h, up to a year".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_take_any_usual_spelling() {
        assert_eq!(
            ["16M", "16mb", "16 MiB", "16384k", "16777216"].map(bytes),
            [(); 5].map(|()| Ok(16 << 20))
        );
        assert_eq!(bytes("1.5G"), Ok(3 << 29));
        assert!(["", "M", "-1", "1,5G", "3 bits", "nan", "1e9"].iter().all(|text| bytes(text).is_err()));
    }

    #[test]
    fn a_bare_number_is_seconds() {
        assert_eq!(
            ["1.5", "1500ms", "1s 500ms"].map(duration),
            [(); 3].map(|()| Ok(Duration::from_millis(1500)))
        );
        assert!(["", "-1", "soon", "inf", "1e18"].iter().all(|text| duration(text).is_err()));
    }
}
