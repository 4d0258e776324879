//! Generated logs: JSON lines of about 300 bytes that gzip about 5:1.
//!
//! A line is a pure function of its object's number and its own, and opens with both. So no two
//! are alike, and a reader can check every byte without keeping what was written.

use std::io::Write;
use std::ops::Range;

use fastrand::Rng;
use flate2::Compression;
use flate2::write::GzEncoder;

const OPENING: &[u8] = br#"{"id":""#;
const OBJECT_DIGITS: Range<usize> = OPENING.len()..OPENING.len() + 6;
const LINE_DIGITS: Range<usize> = OBJECT_DIGITS.end + 1..OBJECT_DIGITS.end + 10;

const LEVELS: [&str; 4] = ["INFO", "INFO", "DEBUG", "WARN"];
const SERVICES: [&str; 4] = ["checkout", "catalog", "payments", "search"];
const METHODS: [&str; 4] = ["GET", "GET", "POST", "PUT"];
const RESOURCES: [&str; 4] = ["orders", "items", "carts", "customers"];
const STATUSES: [&str; 8] = ["200", "200", "200", "200", "201", "304", "404", "503"];

/// Lines `0..count` of object number `object` (below a million), each ending in `\n`.
pub fn lines(object: u32, count: u32) -> Vec<u8> {
    line_range(object, 0..count)
}

/// Some of the lines of an object, for one that is too large to make at once.
pub fn line_range(object: u32, numbers: Range<u32>) -> Vec<u8> {
    let mut out = Vec::with_capacity(numbers.len() * 310);
    for number in numbers {
        write_line(object, number, &mut out);
        out.push(b'\n');
    }
    out
}

/// One gzip member at the usual level, 6.
pub fn gzip(plain: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::new(6));
    encoder.write_all(plain).expect("write to memory");
    encoder.finish().expect("write to memory")
}

/// The object number and line number that a line opens with.
pub fn identify(line: &[u8]) -> Option<(u32, u32)> {
    let number = |digits| std::str::from_utf8(line.get(digits)?).ok()?.parse().ok();
    Some((number(OBJECT_DIGITS)?, number(LINE_DIGITS)?))
}

/// Appends one line, without a line end.
pub fn write_line(object: u32, number: u32, out: &mut Vec<u8>) {
    let mut rng = Rng::with_seed(u64::from(object) << 32 | u64::from(number));
    let millis = u64::from(number) * 3 + rng.u64(..3);
    let mut line = Line(out);
    line.0.extend_from_slice(OPENING);
    line.digits::<10>(object.into(), OBJECT_DIGITS.len());
    line.text("-").digits::<10>(number.into(), LINE_DIGITS.len());
    line.text(r#"","time":"2026-01-01T"#).digits::<10>(millis / 3_600_000 % 24, 2);
    line.text(":").digits::<10>(millis / 60_000 % 60, 2);
    line.text(":").digits::<10>(millis / 1000 % 60, 2);
    line.text(".").digits::<10>(millis % 1000, 3);
    line.text(r#"Z","level":""#).one_of(&LEVELS, &mut rng);
    line.text(r#"","service":""#).one_of(&SERVICES, &mut rng);
    line.text(r#"","trace_id":""#).digits::<16>(rng.u64(..), 16);
    line.digits::<16>(rng.u64(..), 16);
    line.text(r#"","span_id":""#).digits::<16>(rng.u64(..), 16);
    line.text(r#"","method":""#).one_of(&METHODS, &mut rng);
    line.text(r#"","path":"/api/v2/"#).one_of(&RESOURCES, &mut rng);
    line.text("/").digits::<10>(rng.u64(..), 6);
    line.text(r#"","status":"#).one_of(&STATUSES, &mut rng);
    line.text(r#","duration_ms":"#).digits::<10>(rng.u64(100..1000), 3);
    line.text(r#","user":""#).digits::<16>(rng.u64(..), 13);
    line.text(r#"","message":"request completed"}"#);
}

/// Appends without `format!`, which would cost more than the product spends on the line.
struct Line<'a>(&'a mut Vec<u8>);

impl Line<'_> {
    fn text(&mut self, text: &str) -> &mut Self {
        self.0.extend_from_slice(text.as_bytes());
        self
    }

    fn one_of(&mut self, choices: &[&str], rng: &mut Rng) {
        // Drawn as u64 so that 32-bit machines make the same lines.
        self.text(choices[rng.u64(..choices.len() as u64) as usize]);
    }

    /// The last `width` digits of `value`.
    fn digits<const BASE: u64>(&mut self, mut value: u64, width: usize) {
        let mut buffer = [0; 16];
        for digit in buffer[..width].iter_mut().rev() {
            *digit = b"0123456789abcdef"[(value % BASE) as usize];
            value /= BASE;
        }
        self.0.extend_from_slice(&buffer[..width]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_are_about_300_bytes_and_gzip_about_five_to_one() {
        let plain = lines(3, 10_000);
        let ratio = plain.len() as f64 / gzip(&plain).len() as f64;
        assert!((290..320).contains(&(plain.len() / 10_000)), "{} bytes", plain.len());
        assert!((4.7..5.3).contains(&ratio), "ratio {ratio}");
    }

    #[test]
    fn a_line_is_json_that_names_its_place() {
        let line = line_range(999_999, 17_000_000..17_000_001);
        serde_json::from_slice::<serde_json::Value>(&line).unwrap();
        assert_eq!(identify(&line), Some((999_999, 17_000_000)));
    }
}
