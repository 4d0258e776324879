//! What a column's values mean: how each is spelled in JSON, and its type in Avro.

use parquet::basic::{ConvertedType, LogicalType, TimeUnit, Type as Physical};
use parquet::schema::types::Type;
use sluicebox_record::Cause;

use super::unsupported;
use crate::json::write;
use crate::reader::Stop;
use crate::text::is_utf8;

/// Spelling a decimal takes time that grows with the square of its length.
const MAX_DECIMAL_DIGITS: usize = 1000;
const MAX_DECIMAL_BYTES: usize = MAX_DECIMAL_DIGITS / 2;

/// Why a value, and so its row, cannot be delivered.
#[derive(Clone, Copy)]
pub(super) enum Fault {
    NotUtf8,
    OutOfRange,
}

impl Fault {
    pub(super) fn explain(self) -> (Cause, &'static str) {
        match self {
            Self::NotUtf8 => {
                (Cause::InvalidEncoding, "is not UTF-8; write it as UTF-8, or as a binary column")
            }
            Self::OutOfRange => (Cause::Malformed, "is outside the range of its type"),
        }
    }
}

#[derive(Clone, Copy)]
pub(super) enum Kind {
    Null,
    Boolean,
    Int,
    Long,
    UnsignedInt,
    UnsignedLong,
    Half,
    Float,
    Double,
    Decimal {
        precision: usize,
        scale: usize,
        in_integer: bool,
    },
    Text,
    Binary,
    Uuid,
    Date,
    /// With its number of places to the second.
    Time(u32),
    Timestamp {
        digits: u32,
        utc: bool,
    },
    Int96,
    Interval,
}

impl Kind {
    /// The library has checked that the annotation suits the physical type.
    pub(super) fn of(field: &Type) -> Result<Self, Stop> {
        use ConvertedType as Old;
        let (info, physical) = (field.get_basic_info(), field.get_physical_type());
        let digits = |unit: &TimeUnit| match unit {
            TimeUnit::MILLIS => 3,
            TimeUnit::MICROS => 6,
            TimeUnit::NANOS => 9,
        };
        Ok(match (info.logical_type_ref(), info.converted_type(), physical) {
            (Some(LogicalType::Unknown), ..) => Self::Null,
            (Some(LogicalType::Uuid), ..) => Self::Uuid,
            (Some(LogicalType::Float16), ..) => Self::Half,
            (Some(LogicalType::Time(time)), ..) => Self::Time(digits(&time.unit)),
            (Some(LogicalType::Timestamp(time)), ..) => {
                Self::Timestamp { digits: digits(&time.unit), utc: time.is_adjusted_to_u_t_c }
            }
            (_, Old::UTF8 | Old::ENUM | Old::JSON, _) => Self::Text,
            (_, Old::DECIMAL, _) => Self::decimal(field)?,
            (_, Old::DATE, _) => Self::Date,
            (_, Old::TIME_MILLIS, _) => Self::Time(3),
            (_, Old::TIME_MICROS, _) => Self::Time(6),
            (_, Old::TIMESTAMP_MILLIS, _) => Self::Timestamp { digits: 3, utc: true },
            (_, Old::TIMESTAMP_MICROS, _) => Self::Timestamp { digits: 6, utc: true },
            (_, Old::UINT_32, _) => Self::UnsignedInt,
            (_, Old::UINT_64, _) => Self::UnsignedLong,
            (_, Old::INTERVAL, _) => Self::Interval,
            (.., Physical::BOOLEAN) => Self::Boolean,
            (.., Physical::INT32) => Self::Int,
            (.., Physical::INT64) => Self::Long,
            (.., Physical::INT96) => Self::Int96,
            (.., Physical::FLOAT) => Self::Float,
            (.., Physical::DOUBLE) => Self::Double,
            (.., Physical::BYTE_ARRAY | Physical::FIXED_LEN_BYTE_ARRAY) => Self::Binary,
        })
    }

    fn decimal(field: &Type) -> Result<Self, Stop> {
        let (precision, scale) = (field.get_precision() as usize, field.get_scale() as usize);
        if precision.max(scale) > MAX_DECIMAL_DIGITS {
            return Err(unsupported(&format!("a decimal column has more than {MAX_DECIMAL_DIGITS} digits")));
        }
        let in_integer = matches!(field.get_physical_type(), Physical::INT32 | Physical::INT64);
        Ok(Self::Decimal { precision, scale, in_integer })
    }

    /// Appends the JSON for a value's plain bytes. A string that is not UTF-8 is appended all the same.
    #[inline(always)]
    pub(super) fn write(self, output: &mut Vec<u8>, raw: &[u8]) -> Result<(), Fault> {
        match self {
            Self::Null => output.extend_from_slice(b"null"),
            Self::Boolean if raw == [0] => output.extend_from_slice(b"false"),
            Self::Boolean => output.extend_from_slice(b"true"),
            Self::Int => write::integer(output, i32::from_le_bytes(sized(raw)?)),
            Self::Long => write::integer(output, i64::from_le_bytes(sized(raw)?)),
            Self::UnsignedInt => write::integer(output, u32::from_le_bytes(sized(raw)?)),
            Self::UnsignedLong => write::integer(output, u64::from_le_bytes(sized(raw)?)),
            Self::Half => write::float(output, widen(u16::from_le_bytes(sized(raw)?))),
            Self::Float => write::float(output, f32::from_le_bytes(sized(raw)?)),
            Self::Double => write::float(output, f64::from_le_bytes(sized(raw)?)),
            Self::Decimal { scale, in_integer: true, .. } => {
                write::decimal(output, &integer(raw)?.to_be_bytes(), scale)
            }
            Self::Decimal { .. } if raw.len() > MAX_DECIMAL_BYTES => return Err(Fault::OutOfRange),
            Self::Decimal { scale, .. } => write::decimal(output, raw, scale),
            Self::Text => {
                write::string(output, raw);
                if !is_utf8(raw) {
                    return Err(Fault::NotUtf8);
                }
            }
            Self::Binary => write::binary(output, raw),
            Self::Uuid => write::uuid(output, &sized(raw)?),
            Self::Date => write::date(output, i32::from_le_bytes(sized(raw)?)),
            Self::Time(digits) => match integer(raw)? {
                ticks @ 0.. if ticks <= 86_400 * 10i64.pow(digits) => {
                    write::time(output, ticks as u64, digits)
                }
                _ => return Err(Fault::OutOfRange),
            },
            Self::Timestamp { digits, utc } => write::timestamp(output, integer(raw)?.into(), digits, utc),
            Self::Int96 => write::timestamp(output, int96_nanoseconds(sized(raw)?), 9, false),
            Self::Interval => interval(output, sized(raw)?),
        }
        Ok(())
    }

    /// How many bytes [`write`](Self::write) appends for a long value.
    pub(super) fn written_size(self, raw: &[u8]) -> usize {
        let mut piece = Vec::new();
        let within_quotes = |part: &[u8]| {
            piece.clear();
            _ = self.write(&mut piece, part);
            piece.len().saturating_sub(2)
        };
        // Base64 pads nothing at a multiple of three.
        2 + raw.chunks(3 << 10).map(within_quotes).sum::<usize>()
    }

    /// The Avro type that holds every value. One that needs a name takes it from `new_name`.
    pub(super) fn avro(self, new_name: impl FnOnce() -> String) -> String {
        let logical = |base: &str, name: &str| format!(r#"{{"type":"{base}","logicalType":"{name}"}}"#);
        let plain = match self {
            Self::Null => "null",
            Self::Boolean => "boolean",
            Self::Int => "int",
            Self::Long | Self::UnsignedInt => "long",
            Self::Half | Self::Float => "float",
            Self::Double => "double",
            Self::Binary => "bytes",
            Self::UnsignedLong => {
                return Self::Decimal { precision: 20, scale: 0, in_integer: true }.avro(new_name);
            }
            Self::Decimal { precision, scale, .. } => {
                return format!(
                    r#"{{"type":"bytes","logicalType":"decimal","precision":{precision},"scale":{scale}}}"#
                );
            }
            Self::Uuid => return logical("string", "uuid"),
            Self::Date => return logical("int", "date"),
            Self::Time(3) => return logical("int", "time-millis"),
            Self::Time(6) => return logical("long", "time-micros"),
            // Avro has no time in nanoseconds, and its timestamps lack either INT96's years or its places.
            Self::Text | Self::Time(_) | Self::Int96 => "string",
            Self::Timestamp { digits, utc } => {
                let unit = ["millis", "micros", "nanos"][digits as usize / 3 - 1];
                return logical("long", &format!("{}timestamp-{unit}", if utc { "" } else { "local-" }));
            }
            Self::Interval => {
                let fields =
                    INTERVAL_PARTS.map(|part| format!(r#"{{"name":"{part}","type":"long"}}"#)).join(",");
                return format!(r#"{{"type":"record","name":"{}","fields":[{fields}]}}"#, new_name());
            }
        };
        format!("\"{plain}\"")
    }
}

#[inline]
fn sized<const N: usize>(raw: &[u8]) -> Result<[u8; N], Fault> {
    raw.try_into().map_err(|_| Fault::OutOfRange)
}

#[inline]
fn integer(raw: &[u8]) -> Result<i64, Fault> {
    sized(raw).map(i64::from_le_bytes).or_else(|_| sized(raw).map(|raw| i32::from_le_bytes(raw).into()))
}

/// A 16-bit float's value.
fn widen(half: u16) -> f32 {
    let (exponent, fraction) = (i32::from(half >> 10 & 31), f32::from(half & 1023));
    let magnitude = match exponent {
        0 => fraction * 2f32.powi(-24),
        31 if fraction == 0.0 => f32::INFINITY,
        31 => f32::NAN,
        _ => (1024.0 + fraction) * 2f32.powi(exponent - 25),
    };
    if half >> 15 == 1 { -magnitude } else { magnitude }
}

/// Since 1970, from the nanoseconds of a Julian day. Spark's microseconds wrap around when it writes
/// the last of its years, so they wrap back here.
fn int96_nanoseconds([nanoseconds @ .., a, b, c, d]: [u8; 12]) -> i128 {
    const JULIAN_1970: i64 = 2_440_588;
    let (days, nanoseconds) = (i64::from(i32::from_le_bytes([a, b, c, d])), i64::from_le_bytes(nanoseconds));
    let microseconds = (days - JULIAN_1970).wrapping_mul(86_400_000_000).wrapping_add(nanoseconds / 1000);
    i128::from(microseconds) * 1000 + i128::from(nanoseconds % 1000)
}

const INTERVAL_PARTS: [&str; 3] = ["months", "days", "milliseconds"];

fn interval(output: &mut Vec<u8>, raw: [u8; 12]) {
    for ((before, name), part) in b"{,,".iter().zip(INTERVAL_PARTS).zip(raw.as_chunks().0) {
        output.push(*before);
        write::string(output, name.as_bytes());
        output.push(b':');
        write::integer(output, u32::from_le_bytes(*part));
    }
    output.push(b'}');
}
