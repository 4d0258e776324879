//! The types that have a spelling of their own.

use std::io::Write;

use super::plan::Field;
use super::wire::{Raw, WRONG_TYPE};
use crate::BadDatum;
use crate::json::write;

const BILLION: i128 = 1_000_000_000;
const LONGEST_DECIMAL: usize = 1000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Form {
    #[default]
    Object,
    /// As its only field.
    Wrapper,
    /// As the field that is set.
    Choice,
    Timestamp,
    Duration,
    Decimal,
}

impl Form {
    pub(super) fn of(name: &str, fields: &[Field]) -> Self {
        match (name.strip_prefix("google.protobuf."), fields.len()) {
            (Some("Timestamp"), 2) => Self::Timestamp,
            (Some("Duration"), 2) => Self::Duration,
            (Some("Value"), _) => Self::Choice,
            (Some(name), 1) if name == "Struct" || name.ends_with("Value") => Self::Wrapper,
            (None, 3) if name == "confluent.type.Decimal" => Self::Decimal,
            _ => Self::Object,
        }
    }
}

type Written = Result<(), BadDatum>;

pub(super) fn timestamp(seconds: Option<Raw<'_>>, nanos: Option<Raw<'_>>, output: &mut Vec<u8>) -> Written {
    let (ticks, digits) = ticks(seconds, nanos)?;
    write::timestamp(output, ticks, digits, true);
    Ok(())
}

/// Such as `"-1.500s"`.
pub(super) fn duration(seconds: Option<Raw<'_>>, nanos: Option<Raw<'_>>, output: &mut Vec<u8>) -> Written {
    let (ticks, digits) = ticks(seconds, nanos)?;
    output.push(b'"');
    write::decimal(output, &ticks.to_be_bytes(), digits as usize);
    output.extend_from_slice(b"s\"");
    Ok(())
}

pub(super) fn decimal(unscaled: Option<Raw<'_>>, scale: Option<Raw<'_>>, output: &mut Vec<u8>) -> Written {
    let Raw::Bytes(unscaled) = unscaled.unwrap_or(Raw::Bytes(&[])) else { return Err(WRONG_TYPE) };
    if unscaled.len() > LONGEST_DECIMAL {
        return Err(BadDatum::Malformed("a decimal has more than 1000 bytes"));
    }
    let scale = number(scale)? as i32;
    let places = usize::try_from(scale).ok().filter(|&places| places <= LONGEST_DECIMAL);
    write::decimal(output, unscaled, places.unwrap_or(0));
    if places.is_none() {
        let _ = write!(output, "e{}", -i64::from(scale));
    }
    Ok(())
}

/// In the coarsest unit that loses nothing, and that unit's places to the second.
fn ticks(seconds: Option<Raw<'_>>, nanos: Option<Raw<'_>>) -> Result<(i128, u32), BadDatum> {
    let nanos = i128::from(number(seconds)?) * BILLION + i128::from(number(nanos)? as i32);
    let unit = |digits: u32| 10i128.pow(9 - digits);
    let digits = [0, 3, 6].into_iter().find(|&digits| nanos % unit(digits) == 0).unwrap_or(9);
    Ok((nanos / unit(digits), digits))
}

fn number(raw: Option<Raw<'_>>) -> Result<i64, BadDatum> {
    match raw {
        None => Ok(0),
        Some(Raw::Varint(number)) => Ok(number as i64),
        Some(_) => Err(WRONG_TYPE),
    }
}
