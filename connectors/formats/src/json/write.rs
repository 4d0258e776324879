//! Appending values to JSON text. Every format that yields JSON spells them this way.

use base64::prelude::{BASE64_STANDARD, Engine};

/// The most bytes that one byte of text becomes.
pub(crate) const LONGEST_ESCAPE: usize = 6;
const SECONDS_A_DAY: i64 = 86_400;

/// Appends `text`, which is UTF-8, as a string.
#[inline]
pub(crate) fn string(output: &mut Vec<u8>, text: &[u8]) {
    output.reserve(text.len() + 2);
    output.push(b'"');
    string_contents(output, text);
    output.push(b'"');
}

/// Appends `text` as it is spelled between a string's quotes.
#[inline]
pub(crate) fn string_contents(output: &mut Vec<u8>, mut text: &[u8]) {
    while let Some(at) = find_special(text) {
        output.extend_from_slice(&text[..at]);
        escape(output, text[at]);
        text = &text[at + 1..];
    }
    output.extend_from_slice(text);
}

/// The first quote, backslash or control character, looked for eight bytes at a time.
#[inline]
pub(crate) fn find_special(text: &[u8]) -> Option<usize> {
    let (words, rest) = text.as_chunks::<8>();
    for (index, word) in words.iter().enumerate() {
        if let Some(at) = find_special_in_word(*word) {
            return Some(index * 8 + at);
        }
    }
    rest.iter().position(|&byte| is_special(byte)).map(|at| words.len() * 8 + at)
}

#[inline(always)]
pub(super) fn find_special_in_word(word: [u8; 8]) -> Option<usize> {
    const ONES: u64 = u64::MAX / 255;
    let word = u64::from_le_bytes(word);
    // Flipping one bit puts the quote right above the control characters.
    let quote_or_control = (word ^ (ONES * 2)).wrapping_sub(ONES * 0x21);
    let backslash = (word ^ (ONES * u64::from(b'\\'))).wrapping_sub(ONES);
    let found = (quote_or_control | backslash) & (!word & ONES << 7);
    (found != 0).then(|| found.trailing_zeros() as usize / 8)
}

#[inline]
pub(super) const fn is_special(byte: u8) -> bool {
    byte < b' ' || byte == b'"' || byte == b'\\'
}

fn escape(output: &mut Vec<u8>, byte: u8) {
    let letter = match byte {
        b'"' | b'\\' => byte,
        b'\n' => b'n',
        b'\r' => b'r',
        b'\t' => b't',
        _ => return output.extend([b'\\', b'u', b'0', b'0', b'0' + (byte >> 4), hex_digit(byte & 15)]),
    };
    output.extend([b'\\', letter]);
}

fn hex_digit(value: u8) -> u8 {
    b"0123456789abcdef"[usize::from(value)]
}

#[inline]
pub(crate) fn integer(output: &mut Vec<u8>, value: impl itoa::Integer) {
    output.extend_from_slice(itoa::Buffer::new().format(value).as_bytes());
}

/// The shortest number that reads back the same. JSON has none for "NaN" and "Infinity", which are strings.
#[inline]
pub(crate) fn float<F: zmij::Float + Into<f64> + Copy>(output: &mut Vec<u8>, value: F) {
    match value.into() {
        wide if wide.is_finite() => {
            output.extend_from_slice(zmij::Buffer::new().format_finite(value).as_bytes())
        }
        f64::INFINITY => string(output, b"Infinity"),
        f64::NEG_INFINITY => string(output, b"-Infinity"),
        _ => string(output, b"NaN"),
    }
}

/// Appends bytes as a base64 string.
pub(crate) fn binary(output: &mut Vec<u8>, bytes: &[u8]) {
    output.push(b'"');
    let start = output.len();
    output.resize(start + bytes.len().div_ceil(3) * 4, 0);
    BASE64_STANDARD.encode_slice(bytes, &mut output[start..]).expect("there is room for it");
    output.push(b'"');
}

pub(crate) fn uuid(output: &mut Vec<u8>, bytes: &[u8; 16]) {
    output.push(b'"');
    for (index, byte) in bytes.iter().enumerate() {
        output.extend(matches!(index, 4 | 6 | 8 | 10).then_some(b'-'));
        output.extend([hex_digit(byte >> 4), hex_digit(byte & 15)]);
    }
    output.push(b'"');
}

/// Appends a number with every digit: `unscaled`, in big-endian two's complement, over 10^`scale`.
/// The time grows with the square of its length, so callers bound that, and `scale`.
pub(crate) fn decimal(output: &mut Vec<u8>, unscaled: &[u8], scale: usize) {
    let negative = unscaled.first().is_some_and(|first| first & 0x80 != 0);
    output.extend(negative.then_some(b'-'));
    let start = output.len();
    if unscaled.len() <= 16 {
        let value = unscaled.iter().fold(-i128::from(negative), |value, &byte| value << 8 | i128::from(byte));
        integer(output, value.unsigned_abs());
    } else {
        long_magnitude(output, unscaled, negative);
    }
    if scale > 0 {
        let zeros = (scale + 1).saturating_sub(output.len() - start);
        output.splice(start..start, std::iter::repeat_n(b'0', zeros));
        output.insert(output.len() - scale, b'.');
    }
}

fn long_magnitude(output: &mut Vec<u8>, unscaled: &[u8], negative: bool) {
    let mut digits = vec![0u8];
    let mut multiply_add = |factor: u32, mut carry: u32| {
        for digit in &mut digits {
            carry += u32::from(*digit) * factor;
            (*digit, carry) = ((carry % 10) as u8, carry / 10);
        }
        while carry > 0 {
            digits.push((carry % 10) as u8);
            carry /= 10;
        }
    };
    unscaled.iter().for_each(|&byte| multiply_add(256, (if negative { !byte } else { byte }).into()));
    multiply_add(1, negative.into());
    output.extend(digits.iter().rev().map(|digit| b'0' + digit));
}

/// Appends `"2027-01-02"` for `days` since 1970.
pub(crate) fn date(output: &mut Vec<u8>, days: i32) {
    output.push(b'"');
    calendar(output, days.into());
    output.push(b'"');
}

/// Appends `"14:00:00.250"` for `ticks` since midnight, with `digits` places to the second.
pub(crate) fn time(output: &mut Vec<u8>, ticks: u64, digits: u32) {
    output.push(b'"');
    clock(output, ticks, digits);
    output.push(b'"');
}

/// Appends `"2027-01-02T14:00:00.250Z"` for `ticks` since 1970, with `digits` places to the second. A
/// local time has no `Z`.
pub(crate) fn timestamp(output: &mut Vec<u8>, ticks: i128, digits: u32, utc: bool) {
    let day = SECONDS_A_DAY * 10i64.pow(digits);
    // Dividing 128 bits is slow, and only INT96 needs it.
    let (days, within) = match i64::try_from(ticks) {
        Ok(ticks) => (ticks.div_euclid(day), ticks.rem_euclid(day)),
        Err(_) => (ticks.div_euclid(day.into()) as i64, ticks.rem_euclid(day.into()) as i64),
    };
    output.push(b'"');
    calendar(output, days);
    output.push(b'T');
    clock(output, within as u64, digits);
    output.extend_from_slice(if utc { b"Z\"" } else { b"\"" });
}

/// Files hold years that date libraries refuse. Those get a sign, as ISO 8601 has it.
fn calendar(output: &mut Vec<u8>, days: i64) {
    let (year, month, day) = civil(days);
    let ordinary = (0..=9999).contains(&year);
    output.extend((!ordinary).then_some(if year < 0 { b'-' } else { b'+' }));
    padded(output, year.unsigned_abs(), if ordinary { 4 } else { 6 });
    for part in [month, day] {
        output.extend([b'-', b'0' + part / 10, b'0' + part % 10]);
    }
}

/// The year, month and day. Years are counted from March here, so that a leap day comes last.
fn civil(days: i64) -> (i64, u8, u8) {
    const DAYS_IN_400_YEARS: i64 = 146_097;
    const DAYS_IN_4_YEARS: u32 = 1461;
    const DAYS_FROM_MARCH_0_TO_1970: i64 = 719_468;
    let quarters = 4 * (days + DAYS_FROM_MARCH_0_TO_1970) + 3;
    let century = quarters.div_euclid(DAYS_IN_400_YEARS);
    let quarters = quarters.rem_euclid(DAYS_IN_400_YEARS) as u32 | 3;
    let (year, day) = (quarters / DAYS_IN_4_YEARS, quarters % DAYS_IN_4_YEARS / 4);
    // From March on, five months take 153 days.
    let (month, day) = ((5 * day + 2) / 153 + 2, (5 * day + 2) % 153 / 5);
    (100 * century + i64::from(year + month / 12), (month % 12 + 1) as u8, day as u8 + 1)
}

fn clock(output: &mut Vec<u8>, ticks: u64, digits: u32) {
    let (seconds, fraction) = (ticks / 10u64.pow(digits), ticks % 10u64.pow(digits));
    padded(output, seconds / 3600, 2);
    for part in [(seconds / 60 % 60) as u8, (seconds % 60) as u8] {
        output.extend([b':', b'0' + part / 10, b'0' + part % 10]);
    }
    if digits > 0 {
        output.push(b'.');
        padded(output, fraction, digits as usize);
    }
}

fn padded(output: &mut Vec<u8>, value: u64, width: usize) {
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(value).as_bytes();
    output.extend(std::iter::repeat_n(b'0', width.saturating_sub(digits.len())));
    output.extend_from_slice(digits);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn written(write: impl FnOnce(&mut Vec<u8>)) -> String {
        let mut output = Vec::new();
        write(&mut output);
        String::from_utf8(output).unwrap()
    }

    #[test]
    fn every_character_reads_back_at_every_place_in_a_word() {
        for (character, before) in ('\0'..'\u{200}').flat_map(|it| (0..18).map(move |before| (it, before))) {
            let text = format!("{}{character}é!", "a".repeat(before));
            let json = written(|output| string(output, text.as_bytes()));
            assert_eq!(serde_json::from_str::<String>(&json).unwrap(), text);
        }
    }

    #[test]
    fn decimals_keep_every_digit() {
        let show = |unscaled: &[u8], scale| written(|output| decimal(output, unscaled, scale));
        assert_eq!([show(&[], 0), show(&[0xFB], 3), show(&[0, 200], 2)], ["0", "-0.005", "2.00"]);
        let two_to_the_128 = "340282366920938463463374607431768211456";
        assert_eq!(show(&[&[1], &[0; 16][..]].concat(), 0), two_to_the_128);
        assert_eq!(show(&[&[0xFF], &[0; 16][..]].concat(), 0), format!("-{two_to_the_128}"));
    }

    #[test]
    fn days_agree_with_a_date_library() {
        for days in (-800_000..2_900_000).step_by(97).chain(10_000..12_000) {
            let date = jiff::civil::date(1970, 1, 1) + jiff::SignedDuration::from_hours(24 * days);
            assert_eq!(civil(days), (date.year().into(), date.month() as u8, date.day() as u8));
        }
    }

    #[test]
    fn times_are_iso_8601_in_any_year() {
        assert_eq!(written(|output| timestamp(output, -1, 3, true)), r#""1969-12-31T23:59:59.999Z""#);
        assert_eq!(written(|output| date(output, 20_820)), r#""2027-01-02""#);
        assert_eq!(written(|output| date(output, 2_932_897)), r#""+010000-01-01""#);
        assert_eq!(written(|output| time(output, 3_723_000_004, 6)), r#""01:02:03.000004""#);
    }
}
