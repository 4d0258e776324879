//! Reading a time from a field.

use jiff::civil::{Date, Time};
use jiff::fmt::temporal::Pieces;
use jiff::tz::Offset;

use super::number::Decimal;

const NOT_A_TIME: &str = "is not a time such as 2027-01-02T14:00:00Z, nor a count since 1970";
const TOO_EARLY: &str = "is before 1970, which Kafka has no timestamp for";
const AMBIGUOUS: &str = "could be a date without hyphens or a count since 1970";

/// Milliseconds since 1970, or what is wrong with `text`, as the end of a sentence.
pub(super) fn parse(text: &[u8]) -> Result<i64, &'static str> {
    parse_any(text).and_then(|time| if time < 0 { Err(TOO_EARLY) } else { Ok(time) })
}

/// Like [`parse`], but a date may lie before 1970.
pub(crate) fn parse_any(text: &[u8]) -> Result<i64, &'static str> {
    let text = text.trim_ascii();
    match Decimal::parse(text) {
        Some(_) if is_compact_date(text) => Err(AMBIGUOUS),
        Some(count) => from_count(count),
        None => {
            let time = from_calendar(text).ok_or(NOT_A_TIME)?;
            Ok(time.as_millisecond() - i64::from(time.subsec_nanosecond() % 1_000_000 < 0))
        }
    }
}

/// The size tells the unit: each covers the years 1973 to 5138, and seconds also those before.
fn from_count(count: Decimal<'_>) -> Result<i64, &'static str> {
    let digits = match count.magnitude() {
        _ if count.signum() < 0 => return Err(TOO_EARLY),
        seconds @ ..=11 => seconds + 3,
        milliseconds @ 12..=14 => milliseconds,
        microseconds @ 15..=17 => microseconds - 3,
        nanoseconds @ 18..=20 => nanoseconds - 6,
        _ => return Err(NOT_A_TIME),
    };
    Ok(count.leading(digits.max(0) as usize))
}

/// As counts, 20270102 and 202701021400 lie in the 1970s, and 20270102140000 in the year 2612.
fn is_compact_date(text: &[u8]) -> bool {
    matches!(text.len(), 8 | 12 | 14)
        && matches!(text, [b'1', b'9', ..] | [b'2', b'0', ..])
        && text.iter().all(u8::is_ascii_digit)
        && Date::strptime("%Y%m%d", &text[..8]).is_ok()
}

fn from_calendar(text: &[u8]) -> Option<jiff::Timestamp> {
    let text = [b" UTC", b" GMT"].iter().find_map(|zone| text.strip_suffix(*zone)).unwrap_or(text);
    // Databases put a space before the offset.
    let mut joined = [0; 48];
    let text = match memchr::memrchr(b' ', text).map(|space| text.split_at(space)) {
        Some((time, [_, offset @ ..])) if matches!(offset, [b'+' | b'-' | b'Z', ..]) => {
            let joined = joined.get_mut(..text.len() - 1)?;
            joined[..time.len()].copy_from_slice(time);
            joined[time.len()..].copy_from_slice(offset);
            joined
        }
        _ => text,
    };
    let pieces = Pieces::parse(text).ok()?;
    // A zone's name without an offset would need the zone's rules.
    let offset =
        pieces.to_numeric_offset().or(pieces.time_zone_annotation().is_none().then_some(Offset::UTC))?;
    offset.to_timestamp(pieces.date().to_datetime(pieces.time().unwrap_or(Time::midnight()))).ok()
}
