//! A pull parser for JSON, over a window that slides along the input.
//!
//! A general parser will not do: a trace can be larger than memory, its times need more digits than
//! a float has, and profilers write `inf`, `nan`, raw control characters and broken UTF-8.

use std::io::Read;

use anyhow::{Error, Result, anyhow};

use super::number::{Fraction, scaled};

const MAX_DEPTH: u32 = 128;
const MAX_TOKEN_BYTES: usize = 16 << 20;
const WINDOW_BYTES: usize = 128 << 10;
/// No key that we look for is longer.
const KEY_BYTES: usize = 48;

pub struct Json {
    input: Box<dyn Read>,
    window: Vec<u8>,
    at: usize,
    end: usize,
    dropped_bytes: u64,
    dropped_lines: usize,
    depth: u32,
    unescaped: Vec<u8>,
}

impl Json {
    pub fn new(input: Box<dyn Read>) -> Self {
        Self::with_window(input, vec![0; WINDOW_BYTES])
    }

    fn with_window(input: Box<dyn Read>, window: Vec<u8>) -> Self {
        Self {
            input,
            window,
            at: 0,
            end: 0,
            dropped_bytes: 0,
            dropped_lines: 0,
            depth: 0,
            unescaped: Vec::new(),
        }
    }

    /// Over a small document that is in memory already.
    pub fn of_bytes(text: &[u8]) -> Self {
        // The spare byte lets the window be asked for more without growing.
        Self { end: text.len(), ..Self::with_window(Box::new(std::io::empty()), [text, b" "].concat()) }
    }

    /// An error at the current place.
    #[cold]
    pub fn error(&self, problem: impl std::fmt::Display) -> Error {
        let line = self.dropped_lines + memchr::memchr_iter(b'\n', &self.window[..self.at]).count() + 1;
        anyhow!("line {line}, offset {}: {problem}", self.dropped_bytes + self.at as u64)
    }

    #[cold]
    fn unexpected(&self, wanted: &str) -> Error {
        let found = char::from(self.window[self.at]).escape_default();
        self.error(format_args!("expected {wanted} but found `{found}`; the JSON is damaged"))
    }

    #[cold]
    fn cut_short(&mut self) -> Error {
        self.at = self.end;
        self.error(
            "the JSON ends too early; the file is truncated, so copy it again or let the profiler finish",
        )
    }

    /// Drops what has been read and reads more. False at the end of the input.
    #[cold]
    fn refill(&mut self) -> Result<bool> {
        if self.at > 0 {
            self.dropped_lines += memchr::memchr_iter(b'\n', &self.window[..self.at]).count();
            self.dropped_bytes += self.at as u64;
            self.window.copy_within(self.at..self.end, 0);
            self.end -= self.at;
            self.at = 0;
        }
        if self.end == self.window.len() {
            if self.end >= MAX_TOKEN_BYTES {
                return Err(self.error(format_args!(
                    "a value is longer than the limit of {} MiB",
                    MAX_TOKEN_BYTES >> 20
                )));
            }
            self.window.resize(self.end * 2, 0);
        }
        let count = self.input.read(&mut self.window[self.end..])?;
        self.end += count;
        Ok(count > 0)
    }

    #[inline]
    fn next_token(&mut self) -> Result<Option<u8>> {
        loop {
            while self.at < self.end {
                match self.window[self.at] {
                    b' ' | b'\n' | b'\r' | b'\t' => self.at += 1,
                    byte => return Ok(Some(byte)),
                }
            }
            if !self.refill()? {
                return Ok(None);
            }
        }
    }

    /// The first byte of the next value.
    #[inline]
    pub fn peek(&mut self) -> Result<u8> {
        match self.next_token()? {
            Some(byte) => Ok(byte),
            None => Err(self.cut_short()),
        }
    }

    #[inline]
    fn expect(&mut self, byte: u8, wanted: &str) -> Result<()> {
        if self.peek()? != byte {
            return Err(self.unexpected(wanted));
        }
        self.at += 1;
        Ok(())
    }

    /// Consumes `tokens` as far as they match.
    pub fn opens_with(&mut self, tokens: &[u8]) -> Result<bool> {
        for &token in tokens {
            if self.peek()? != token {
                return Ok(false);
            }
            self.at += 1;
        }
        Ok(true)
    }

    /// Checks that nothing follows, which also makes gzip verify its checksum.
    pub fn finish(&mut self) -> Result<()> {
        self.next_token()?.map_or(Ok(()), |_| Err(self.unexpected("the end of the file")))
    }

    /// Runs `item` for each member between a pair of brackets. `null` has none; a last comma is let pass.
    #[inline]
    fn members(&mut self, open: u8, close: u8, mut item: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        if self.peek()? == b'n' {
            return self.word().map(drop);
        }
        self.expect(open, if open == b'{' { "an object" } else { "an array" })?;
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(
                self.error(format_args!("the JSON is nested deeper than the limit of {MAX_DEPTH} levels"))
            );
        }
        while self.peek()? != close {
            item(self)?;
            if self.peek()? != close {
                self.expect(b',', "a comma")?;
            }
        }
        self.at += 1;
        self.depth -= 1;
        Ok(())
    }

    /// Calls `item` before each element, which it must read or skip.
    pub fn array(&mut self, item: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        self.members(b'[', b']', item)
    }

    /// As [`Self::array`], for a whole document that may end between two elements. False if it does.
    pub fn open_array(&mut self, mut item: impl FnMut(&mut Self) -> Result<()>) -> Result<bool> {
        self.expect(b'[', "an array")?;
        while let Some(token) = self.next_token()? {
            if token == b']' {
                self.at += 1;
                return Ok(true);
            }
            item(self)?;
            if self.next_token()?.is_some_and(|token| token != b']') {
                self.expect(b',', "a comma")?;
            }
        }
        Ok(false)
    }

    /// Calls `field` with each key, before a value that it must read or skip.
    pub fn object(&mut self, mut field: impl FnMut(&mut Self, &[u8]) -> Result<()>) -> Result<()> {
        let mut key = [0; KEY_BYTES];
        self.members(b'{', b'}', |json| {
            let text = json.string()?;
            let length = text.len().min(KEY_BYTES);
            key[..length].copy_from_slice(&text[..length]);
            json.expect(b':', "a colon")?;
            field(json, &key[..length])
        })
    }

    /// Reads one field of an object and skips the others.
    pub fn field(&mut self, wanted: &[u8], mut read: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        self.object(|json, key| if key == wanted { read(json) } else { json.skip() })
    }

    pub fn skip(&mut self) -> Result<()> {
        match self.peek()? {
            b'"' => self.raw_string().map(drop),
            b'[' => self.array(Self::skip),
            b'{' => self.members(b'{', b'}', |json| {
                json.raw_string()?;
                json.expect(b':', "a colon")?;
                json.skip()
            }),
            _ => self.word().map(drop),
        }
    }

    /// Passes a string. Returns where its text starts in the window, and whether it has escapes.
    #[inline]
    fn raw_string(&mut self) -> Result<(usize, bool)> {
        self.expect(b'"', "a string")?;
        let (mut length, mut escaped) = (0, false);
        loop {
            let from = self.at + length;
            if from < self.end {
                match memchr::memchr2(b'"', b'\\', &self.window[from..self.end]) {
                    Some(found) if self.window[from + found] == b'"' => {
                        let start = self.at;
                        self.at = from + found + 1;
                        return Ok((start, escaped));
                    }
                    Some(found) => (length, escaped) = (length + found + 2, true),
                    None => length = self.end - self.at,
                }
            } else if !self.refill()? {
                return Err(self.cut_short());
            }
        }
    }

    #[inline]
    fn string(&mut self) -> Result<&[u8]> {
        let (start, escaped) = self.raw_string()?;
        let text = &self.window[start..self.at - 1];
        if !escaped {
            return Ok(text);
        }
        unescape(text, &mut self.unescaped);
        Ok(&self.unescaped)
    }

    /// A number, `true`, `false`, `null`, or one of C's and Python's names for what is not finite.
    #[inline]
    fn word(&mut self) -> Result<&[u8]> {
        let mut length = 0;
        loop {
            while self.at + length < self.end
                && matches!(self.window[self.at + length], b'0'..=b'9' | b'.' | b'-' | b'+' | b'a'..=b'z' | b'A'..=b'Z')
            {
                length += 1;
            }
            if self.at + length < self.end {
                break;
            }
            // Only containers are whole documents.
            if !self.refill()? {
                return Err(self.cut_short());
            }
        }
        let word = &self.window[self.at..self.at + length];
        if !matches!(
            word,
            [b'0'..=b'9' | b'-', ..] | b"true" | b"false" | b"null" | b"inf" | b"nan" | b"NaN" | b"Infinity"
        ) {
            return Err(self.unexpected("a value"));
        }
        self.at += length;
        Ok(word)
    }

    /// The text of a string or a number. Empty for `null` and for a container, which is skipped.
    #[inline]
    pub fn text(&mut self) -> Result<&[u8]> {
        match self.peek()? {
            b'"' => self.string(),
            b'[' | b'{' => self.skip().map(|()| &b""[..]),
            _ => self.word().map(|word| if word == b"null" { &[] } else { word }),
        }
    }

    pub fn owned_text(&mut self) -> Result<String> {
        Ok(String::from_utf8_lossy(self.text()?).into_owned())
    }

    /// Copies the text into a buffer that is used again and again.
    pub fn text_into(&mut self, buffer: &mut Vec<u8>) -> Result<()> {
        buffer.clear();
        buffer.extend_from_slice(self.text()?);
        Ok(())
    }

    /// A whole number, quoted or not. `None` for anything else.
    pub fn integer(&mut self) -> Result<Option<i64>> {
        Ok(scaled(self.text()?, 0, Fraction::Truncate))
    }

    pub fn float(&mut self) -> Result<Option<f64>> {
        Ok(str::from_utf8(self.text()?).ok().and_then(|text| text.parse().ok()))
    }

    /// ROCprofiler-SDK's `{"handle": 7}`, or a bare number. Handles use all 64 bits.
    pub fn handle(&mut self) -> Result<Option<i64>> {
        if self.peek()? != b'{' {
            return Ok(str::from_utf8(self.text()?)
                .ok()
                .and_then(|text| text.parse().ok())
                .map(u64::cast_signed));
        }
        let mut handle = None;
        self.field(b"handle", |json| json.handle().map(|found| handle = found))?;
        Ok(handle)
    }

    /// `[x, y, z]` or `{"x": .., "y": .., "z": ..}`.
    pub fn dimensions(&mut self) -> Result<[Option<i64>; 3]> {
        let (mut sizes, mut count) = ([None; 3], 0);
        let mut put = |json: &mut Self, at: usize| {
            let size = json.integer()?;
            sizes.iter_mut().skip(at).take(1).for_each(|slot| *slot = size);
            Ok(())
        };
        match self.peek()? {
            b'[' => self.array(|json| {
                count += 1;
                put(json, count - 1)
            })?,
            b'{' => self.object(|json, key| {
                put(json, [b"x", b"y", b"z"].iter().position(|name| *name == key).unwrap_or(3))
            })?,
            _ => self.skip()?,
        }
        Ok(sizes)
    }

    /// A time in nanoseconds, written in units of ten to the power `scale` of them.
    pub fn time_ns(&mut self, scale: i32) -> Result<Option<i64>> {
        let text = self.text()?;
        match scaled(text, scale, Fraction::Round) {
            None if !text.is_empty() => Err(self.error("a time is not a number, or is out of range")),
            time_ns => Ok(time_ns),
        }
    }
}

/// Escapes that JSON does not have, as in a Windows path, stay as they are.
fn unescape(mut text: &[u8], out: &mut Vec<u8>) {
    fn code_unit(text: &[u8]) -> Option<u16> {
        u16::from_str_radix(str::from_utf8(text.strip_prefix(b"\\u")?.get(..4)?).ok()?, 16).ok()
    }
    out.clear();
    while let Some(at) = memchr::memchr(b'\\', text) {
        out.extend_from_slice(&text[..at]);
        text = &text[at..];
        if let Some(first) = code_unit(text) {
            let units = [first, code_unit(&text[6..]).unwrap_or(0)];
            let character = char::decode_utf16(units).next().and_then(Result::ok).unwrap_or('\u{fffd}');
            out.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
            text = &text[6 * character.len_utf16()..];
            continue;
        }
        let (byte, used) = match text.get(1) {
            Some(b'n') => (b'\n', 2),
            Some(b't') => (b'\t', 2),
            Some(b'r') => (b'\r', 2),
            Some(b'b') => (8, 2),
            Some(b'f') => (12, 2),
            Some(&byte @ (b'"' | b'\\' | b'/')) => (byte, 2),
            _ => (b'\\', 1),
        };
        out.push(byte);
        text = &text[used..];
    }
    out.extend_from_slice(text);
}

#[cfg(test)]
mod tests;
