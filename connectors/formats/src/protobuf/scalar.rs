//! Values that hold no others.

use super::tokens::{integer, unquoted};
use super::wire::{self, Raw, WRONG_TYPE};
use crate::BadDatum;
use crate::json::write;
use crate::varint::zigzag;

#[derive(Clone, Debug)]
pub(super) enum Scalar {
    Double,
    Float,
    Int32,
    Int64,
    Uint32,
    Uint64,
    Sint32,
    Sint64,
    Fixed32,
    Fixed64,
    Sfixed32,
    Sfixed64,
    Bool,
    String,
    Bytes,
    /// Each number with its JSON, in ascending order.
    Enum(Vec<(i32, Vec<u8>)>),
}

impl Scalar {
    pub(super) fn named(name: &str) -> Option<Self> {
        Some(match name {
            "double" => Self::Double,
            "float" => Self::Float,
            "int32" => Self::Int32,
            "int64" => Self::Int64,
            "uint32" => Self::Uint32,
            "uint64" => Self::Uint64,
            "sint32" => Self::Sint32,
            "sint64" => Self::Sint64,
            "fixed32" => Self::Fixed32,
            "fixed64" => Self::Fixed64,
            "sfixed32" => Self::Sfixed32,
            "sfixed64" => Self::Sfixed64,
            "bool" => Self::Bool,
            "string" => Self::String,
            "bytes" => Self::Bytes,
            _ => return None,
        })
    }

    /// Writes a value that is given as tokens of a `.proto` file.
    pub(super) fn write_literal(&self, tokens: &[String], output: &mut Vec<u8>) -> Option<()> {
        let text = tokens.concat();
        let bytes =
            || tokens.iter().map(|token| unquoted(token)).collect::<Option<Vec<_>>>().map(|it| it.concat());
        match self {
            Self::Double => write::float(output, text.parse::<f64>().ok()?),
            Self::Float => write::float(output, text.parse::<f32>().ok()?),
            Self::Bool => self.write(Raw::Varint((text == "true").into()), output).ok()?,
            Self::String | Self::Bytes => self.write(Raw::Bytes(&bytes()?), output).ok()?,
            Self::Enum(_) => write::string(output, text.as_bytes()),
            _ => write::integer(output, integer(&text)?),
        }
        Some(())
    }

    /// The value that is left out of a message.
    pub(super) fn zero(&self) -> Raw<'static> {
        match self {
            Self::Double | Self::Fixed64 | Self::Sfixed64 => Raw::Fixed64(0),
            Self::Float | Self::Fixed32 | Self::Sfixed32 => Raw::Fixed32(0),
            Self::String | Self::Bytes => Raw::Bytes(&[]),
            _ => Raw::Varint(0),
        }
    }

    pub(super) fn can_be_packed(&self) -> bool {
        !matches!(self, Self::String | Self::Bytes)
    }

    /// The next value of a packed list.
    #[inline]
    pub(super) fn unpack(&self, input: &mut &[u8]) -> Result<Raw<'static>, BadDatum> {
        Ok(match self.zero() {
            Raw::Fixed64(_) => Raw::Fixed64(u64::from_le_bytes(wire::fixed(input)?)),
            Raw::Fixed32(_) => Raw::Fixed32(u32::from_le_bytes(wire::fixed(input)?)),
            _ => Raw::Varint(wire::varint(input)?),
        })
    }

    /// The caller checks that strings are UTF-8.
    #[inline]
    pub(super) fn write(&self, raw: Raw<'_>, output: &mut Vec<u8>) -> Result<(), BadDatum> {
        match (self, raw) {
            (Self::Double, Raw::Fixed64(bits)) => write::float(output, f64::from_bits(bits)),
            (Self::Float, Raw::Fixed32(bits)) => write::float(output, f32::from_bits(bits)),
            (Self::Int32, Raw::Varint(number)) => write::integer(output, number as i32),
            (Self::Uint32, Raw::Varint(number)) => write::integer(output, number as u32),
            (Self::Sint32, Raw::Varint(number)) => write::integer(output, zigzag((number as u32).into())),
            (Self::Sint64, Raw::Varint(number)) => write::integer(output, zigzag(number)),
            (Self::Fixed32, Raw::Fixed32(number)) => write::integer(output, number),
            (Self::Sfixed32, Raw::Fixed32(number)) => write::integer(output, number as i32),
            (Self::Uint64, Raw::Varint(number)) | (Self::Fixed64, Raw::Fixed64(number)) => {
                write::integer(output, number);
            }
            (Self::Int64, Raw::Varint(number)) | (Self::Sfixed64, Raw::Fixed64(number)) => {
                write::integer(output, number as i64);
            }
            (Self::Bool, Raw::Varint(0)) => output.extend_from_slice(b"false"),
            (Self::Bool, Raw::Varint(_)) => output.extend_from_slice(b"true"),
            (Self::String, Raw::Bytes(text)) => write::string(output, text),
            (Self::Bytes, Raw::Bytes(bytes)) => write::binary(output, bytes),
            (Self::Enum(values), Raw::Varint(number)) => {
                match values.binary_search_by_key(&(number as i32), |(known, _)| *known) {
                    Ok(index) => output.extend_from_slice(&values[index].1),
                    Err(_) => write::integer(output, number as i32),
                }
            }
            _ => return Err(WRONG_TYPE),
        }
        Ok(())
    }
}
