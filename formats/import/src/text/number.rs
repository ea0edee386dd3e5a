//! Numbers in text. Timestamps have more digits than a float holds, so they are read as decimals.

/// What to do with digits below the unit.
#[derive(Clone, Copy, PartialEq)]
pub enum Fraction {
    Round,
    Truncate,
}

/// `text` times ten to the power `scale`, exactly. `None` if it is no number or does not fit.
pub fn scaled(text: &[u8], scale: i32, fraction: Fraction) -> Option<i64> {
    let (negative, text) = match text {
        [b'-', rest @ ..] => (true, rest),
        [b'+', rest @ ..] => (false, rest),
        _ => (false, text),
    };
    let (mut digits, mut power, mut any, mut past_point) = (0u64, scale, false, false);
    for (at, &byte) in text.iter().enumerate() {
        match byte {
            b'0'..=b'9' => {
                any = true;
                if digits < u64::MAX / 10 {
                    digits = digits * 10 + u64::from(byte - b'0');
                    power = power.saturating_sub(past_point.into());
                } else if !past_point {
                    return None;
                }
            }
            b'.' if !past_point => past_point = true,
            b'e' | b'E' => {
                power = power.checked_add(str::from_utf8(&text[at + 1..]).ok()?.parse().ok()?)?;
                break;
            }
            _ => return None,
        }
    }
    let magnitude = match 10u64.checked_pow(power.unsigned_abs()) {
        _ if digits == 0 => 0,
        factor if power >= 0 => digits.checked_mul(factor?)?,
        Some(unit) => digits / unit + u64::from(fraction == Fraction::Round && digits % unit >= unit / 2),
        None => 0,
    };
    let magnitude = i64::try_from(magnitude).ok().filter(|_| any)?;
    Some(if negative { -magnitude } else { magnitude })
}

/// The last run of digits, as in `Agent 4`, `stream 7` or `12`.
pub fn last_digits(text: &[u8]) -> Option<i64> {
    let run = text.rsplit(|byte| !byte.is_ascii_digit()).find(|run| !run.is_empty())?;
    scaled(run, 0, Fraction::Truncate)
}

pub const AMBIGUOUS: &str = "can be read with a decimal comma or with a thousands separator";

/// Whether a value is meant as a number, though it may not be a readable one.
pub fn is_numeric(text: &str) -> bool {
    let digits = text.to_ascii_lowercase().replace("e-", "").replace("e+", "");
    let mut digits = digits.trim_start_matches(['-', '−', '+']).chars();
    // What a spreadsheet shows in place of a number: `####`, `#DIV/0!`, `#NAME?`.
    let is_lost = text.starts_with('#') && text.ends_with(['#', '!', '?']);
    is_lost
        || text.parse::<f64>().is_ok()
        || text.contains(|digit: char| digit.is_ascii_digit())
            && digits.all(|each| each.is_ascii_digit() || each.is_whitespace() || ".,'’%".contains(each))
}

/// How one CSV file writes its decimals. Its first telling number decides for the rest.
pub struct Notation {
    delimiter: u8,
    decimal_mark: Option<char>,
}

impl Notation {
    pub fn new(delimiter: u8) -> Self {
        Self { delimiter, decimal_mark: None }
    }

    /// Rewrites a spreadsheet's number with a decimal point and no digit groups.
    /// `whole` says that the column holds no fractions, so that `1.024` can only be a thousand.
    pub fn plain(&mut self, text: &str, whole: bool) -> Result<String, &'static str> {
        let mut text = text.replace([' ', '\u{a0}', '\u{202f}', '\'', '’'], "").replace('−', "-");
        let Some(at) = text.rfind([',', '.']) else { return Ok(text) };
        let (last, other) = if text[at..].starts_with('.') { ('.', ',') } else { (',', '.') };
        let before = text[..at].trim_start_matches('-');
        let after = &text[at + 1..];
        let could_group = after.len() == 3
            && after.bytes().all(|byte| byte.is_ascii_digit())
            && (1..=3).contains(&before.len())
            && !before.starts_with('0');
        let mark = if before.contains(other) {
            last
        } else if before.contains(last) {
            other
        } else if !could_group {
            last
        } else if whole {
            other
        } else if let Some(known) = self.decimal_mark {
            known
        } else if (last == ',') == (self.delimiter == b';') {
            last
        } else {
            return Err(AMBIGUOUS);
        };
        if *self.decimal_mark.get_or_insert(mark) != mark {
            return Err("has another decimal mark than the numbers before it");
        }
        let separator = if mark == '.' { ',' } else { '.' };
        let integer = text.split(mark).next().unwrap_or_default();
        if integer.contains(separator)
            && integer.rsplit(separator).next().is_some_and(|group| group.len() != 3)
        {
            return Err("is not a number");
        }
        text.retain(|character| character != separator);
        Ok(text.replace(',', "."))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::seeded;

    #[test]
    fn reads_the_forms_that_profilers_write() {
        let truncated = |text: &str| scaled(text.as_bytes(), 0, Fraction::Truncate);
        assert_eq!(truncated("1248227792617386.9"), Some(1_248_227_792_617_386));
        assert_eq!(truncated("8.1097E+14"), Some(810_970_000_000_000));
        assert_eq!(scaled(b"26.298999999999", 3, Fraction::Round), Some(26_299));
        for wrong in ["", "-", ".", "e5", "1e", "1e400", "12a", "1.2.3", "9223372036854775808"] {
            assert_eq!(truncated(wrong), None, "{wrong}");
        }
    }

    #[test]
    fn a_file_keeps_to_one_decimal_mark() {
        let mut german = Notation::new(b';');
        assert_eq!(german.plain("1.048.576,5", false).unwrap(), "1048576.5");
        assert_eq!(german.plain("1.024", false).unwrap(), "1024");
        assert!(german.plain("10.5", false).is_err());
        assert!(Notation::new(b',').plain("1,024", false).is_err());
        assert!(Notation::new(b';').plain("1.024", false).is_err());
        assert_eq!(Notation::new(b',').plain("1,024", true).unwrap(), "1024");
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn microseconds_keep_every_nanosecond(ns in 0..i64::MAX) {
            let text = format!("{}.{:03}", ns / 1000, ns % 1000);
            prop_assert_eq!(scaled(text.as_bytes(), 3, Fraction::Round), Some(ns));
        }

        #[test]
        fn what_is_accepted_agrees_with_the_float_parser(text in "[-+]?[0-9.eE, −]{0,24}") {
            let _ = Notation::new(b';').plain(&text, false);
            if let Some(value) = scaled(text.as_bytes(), 0, Fraction::Round) {
                let expected: f64 = text.parse().unwrap();
                prop_assert!((value as f64 - expected).abs() <= 0.5 + expected.abs() * 1e-15);
            }
        }
    }
}
