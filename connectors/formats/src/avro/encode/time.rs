//! ISO 8601 dates and times as counts. Files hold years that date libraries refuse, and a digit that
//! the unit cannot hold must not be rounded away, so the text is taken apart here.

const SECONDS_A_DAY: i128 = 86_400;

/// Days since 1970.
pub(super) fn date(text: &[u8]) -> Option<i64> {
    let text = &mut text.trim_ascii();
    calendar(text).filter(|_| text.is_empty())
}

/// Ticks since midnight, with `digits` places to the second.
pub(super) fn time(text: &[u8], digits: u32) -> Option<i64> {
    let text = &mut text.trim_ascii();
    clock(text, digits).filter(|_| text.is_empty())
}

/// Ticks since 1970. With `utc`, a time that names no zone is in UTC; without, it must name none.
pub(super) fn timestamp(text: &[u8], digits: u32, utc: bool) -> Option<i64> {
    let text = &mut text.trim_ascii();
    let days = calendar(text)?;
    let ticks = if take(text, b"Tt ").is_some() { clock(text, digits)? } else { 0 };
    let ahead = if utc && !text.is_empty() { zone(text)? } else { 0 };
    let seconds = i128::from(days) * SECONDS_A_DAY - i128::from(ahead);
    i64::try_from(seconds * 10i128.pow(digits) + i128::from(ticks)).ok().filter(|_| text.is_empty())
}

fn calendar(text: &mut &[u8]) -> Option<i64> {
    /// The Gregorian calendar repeats after 400 years.
    const CYCLE: i64 = 146_097;
    let sign = take(text, b"+-");
    let width = text.iter().take_while(|byte| byte.is_ascii_digit()).count();
    let year = number(text, if sign.is_some() { width.clamp(4, 12) } else { 4 })?;
    let year = if sign == Some(b'-') { -year } else { year };
    let mut part = || take(text, b"-").and_then(|_| number(text, 2));
    let date = jiff::civil::Date::new(year.rem_euclid(400) as i16, part()? as i8, part()? as i8).ok()?;
    Some(date.duration_since(jiff::civil::date(1970, 1, 1)).as_hours() / 24 + CYCLE * year.div_euclid(400))
}

fn clock(text: &mut &[u8], digits: u32) -> Option<i64> {
    let hour = number(text, 2).filter(|&hour| hour < 24)?;
    let minute = take(text, b":").and_then(|_| sixty(text))?;
    let Some(_) = take(text, b":") else { return Some((hour * 60 + minute) * 60 * 10i64.pow(digits)) };
    let mut ticks = (hour * 60 + minute) * 60 + sixty(text)?;
    let mut fraction = &[][..];
    if take(text, b".,").is_some() {
        fraction = text.split_off(..text.iter().take_while(|byte| byte.is_ascii_digit()).count())?;
    }
    let mut places = fraction.iter().map(|digit| i64::from(digit - b'0'));
    (0..digits).for_each(|_| ticks = ticks * 10 + places.next().unwrap_or(0));
    places.all(|digit| digit == 0).then_some(ticks)
}

/// Seconds ahead of UTC.
fn zone(text: &mut &[u8]) -> Option<i64> {
    take(text, b" ");
    if matches!(*text, b"Z" | b"z" | b"UTC") {
        *text = &[];
        return Some(0);
    }
    let sign = if take(text, b"+-")? == b'-' { -60 } else { 60 };
    let hours = number(text, 2).filter(|&hours| hours < 24)?;
    let minutes = if take(text, b":").is_none() && text.is_empty() { 0 } else { sixty(text)? };
    Some(sign * (hours * 60 + minutes))
}

fn sixty(text: &mut &[u8]) -> Option<i64> {
    number(text, 2).filter(|&count| count < 60)
}

fn number(text: &mut &[u8], width: usize) -> Option<i64> {
    let mut digits = text.split_off(..width)?.iter();
    digits.try_fold(0, |number, byte| byte.is_ascii_digit().then(|| number * 10 + i64::from(byte - b'0')))
}

/// The next byte, if it is one of `wanted`.
fn take(text: &mut &[u8], wanted: &[u8]) -> Option<u8> {
    let (&first, rest) = text.split_first().filter(|(first, _)| wanted.contains(first))?;
    *text = rest;
    Some(first)
}
