//! A datum as plain JSON.

use super::binary::{array, bytes, choice, count, int, long};
use super::plan::{DURATION_PARTS, Id, LONGEST_DECIMAL, Node, Plan, Record};
use crate::MAX_NESTING;
use crate::json::write;

/// Past this, a decimal is written with an exponent in place of its zeros.
const LONGEST_SCALE: usize = 2000;

/// Why a datum has no JSON.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum BadDatum {
    /// It does not follow its schema.
    #[error("{0}")]
    Malformed(&'static str),
    /// A string is not UTF-8.
    #[error("a string is not UTF-8; write such data as `bytes`")]
    NotUtf8,
    /// It is nested past [`MAX_NESTING`].
    #[error("it is nested more than {MAX_NESTING} levels deep")]
    TooDeep,
    /// Its JSON has at least this many bytes, which is above the limit.
    #[error("its JSON has {0} bytes or more")]
    TooLarge(u64),
}

type Written = Result<(), BadDatum>;

/// Appends the JSON of the `node` at the start of `input`. A failure leaves part of it there.
pub(crate) fn to_json(
    plan: &Plan,
    node: Id,
    input: &mut &[u8],
    output: &mut Vec<u8>,
    limit: usize,
) -> Written {
    let start = output.len();
    let mut decoder = Decoder { plan, input, output, start, end: start.saturating_add(limit), depth: 0 };
    decoder.value(node)?;
    decoder.make_room(0)?;
    *input = decoder.input;
    // Quotes part the strings, so one check covers them all.
    simdutf8::basic::from_utf8(&output[start..]).map(drop).map_err(|_| BadDatum::NotUtf8)
}

struct Decoder<'a, 'i> {
    plan: &'a Plan,
    input: &'i [u8],
    output: &'a mut Vec<u8>,
    start: usize,
    end: usize,
    depth: usize,
}

impl Decoder<'_, '_> {
    /// Inlined, so that only the values that nest cost a call.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn value(&mut self, node: Id) -> Written {
        let mut node = &self.plan.nodes[node];
        if let Node::Union(union) = node {
            node = &self.plan.nodes[*choice(&mut self.input, &union.branches)?];
        }
        match node {
            Node::Null => self.output.extend_from_slice(b"null"),
            Node::Long => write::integer(self.output, long(&mut self.input)?),
            Node::Int => write::integer(self.output, int(&mut self.input)?),
            Node::String => self.string()?,
            Node::Record(_) | Node::Array(_) | Node::Map(_) => self.nested(node)?,
            _ => self.rarer(node)?,
        }
        Ok(())
    }

    fn nested(&mut self, node: &Node) -> Written {
        if self.depth == MAX_NESTING {
            return Err(BadDatum::TooDeep);
        }
        self.depth += 1;
        match node {
            Node::Record(record) => self.record(record)?,
            Node::Array(items) => self.items(*items, false)?,
            Node::Map(values) => self.items(*values, true)?,
            _ => {}
        }
        self.depth -= 1;
        Ok(())
    }

    fn record(&mut self, record: &Record) -> Written {
        self.output.push(b'{');
        for field in &record.fields {
            self.make_room(field.prefix.len() as u64)?;
            self.output.extend_from_slice(&field.prefix);
            self.value(field.node)?;
        }
        self.output.push(b'}');
        Ok(())
    }

    fn items(&mut self, node: Id, keyed: bool) -> Written {
        self.output.push(if keyed { b'{' } else { b'[' });
        let first = self.output.len();
        while let count @ 1.. = count(&mut self.input)? {
            self.make_room(count.saturating_mul(2) - 1)?;
            for _ in 0..count {
                if self.output.len() > first {
                    self.make_room(1)?;
                    self.output.push(b',');
                }
                if keyed {
                    self.string()?;
                    self.output.push(b':');
                }
                self.value(node)?;
            }
        }
        self.output.push(if keyed { b'}' } else { b']' });
        Ok(())
    }

    #[inline]
    fn string(&mut self) -> Written {
        let text = bytes(&mut self.input, None)?;
        if self.output.len() + write::LONGEST_ESCAPE * text.len() > self.end {
            self.make_room(escaped_size(text))?;
        }
        write::string(self.output, text);
        Ok(())
    }

    fn rarer(&mut self, node: &Node) -> Written {
        let (input, output) = (&mut self.input, &mut *self.output);
        match *node {
            Node::Boolean => match array(input)? {
                [0] => output.extend_from_slice(b"false"),
                [1] => output.extend_from_slice(b"true"),
                _ => return Err(BadDatum::Malformed("a boolean is neither 0 nor 1")),
            },
            Node::Float => write::float(output, f32::from_le_bytes(array(input)?)),
            Node::Double => write::float(output, f64::from_le_bytes(array(input)?)),
            Node::Enum(ref symbols) => output.extend_from_slice(choice(input, &symbols.quoted)?),
            Node::Binary { fixed } => {
                let binary = bytes(input, fixed)?;
                self.make_room(binary.len().div_ceil(3) as u64 * 4)?;
                write::binary(self.output, binary);
            }
            Node::Decimal { fixed, scale, .. } => {
                decimal(output, bytes(input, fixed)?, i64::try_from(scale).unwrap_or(i64::MAX))?
            }
            Node::BigDecimal => {
                let inside = &mut bytes(input, None)?;
                decimal(output, bytes(inside, None)?, long(inside)?)?
            }
            Node::Uuid => write::uuid(output, &array(input)?),
            Node::Duration => duration(output, array(input)?),
            Node::Date => write::date(output, int(input)?),
            Node::Time { digits } => match long(input)? {
                ticks if (0..86_400 * 10i64.pow(digits)).contains(&ticks) => {
                    write::time(output, ticks as u64, digits)
                }
                no_time_of_day => write::integer(output, no_time_of_day),
            },
            Node::Timestamp { digits, utc } => write::timestamp(output, long(input)?.into(), digits, utc),
            _ => return Err(BadDatum::Malformed("a union holds a union")),
        }
        Ok(())
    }

    #[inline]
    fn make_room(&self, more: u64) -> Written {
        let end = more.saturating_add(self.output.len() as u64);
        if end > self.end as u64 { Err(BadDatum::TooLarge(end - self.start as u64)) } else { Ok(()) }
    }
}

#[cold]
fn escaped_size(text: &[u8]) -> u64 {
    let size = |byte: &u8| match byte {
        b'"' | b'\\' | b'\n' | b'\r' | b'\t' => 2,
        ..b' ' => 6,
        _ => 1,
    };
    text.iter().map(size).sum::<u64>() + 2
}

fn decimal(output: &mut Vec<u8>, unscaled: &[u8], scale: i64) -> Written {
    if unscaled.len() > LONGEST_DECIMAL {
        return Err(BadDatum::Malformed("a decimal is above the limit of 512 bytes"));
    }
    match usize::try_from(scale) {
        Ok(scale @ ..=LONGEST_SCALE) => write::decimal(output, unscaled, scale),
        _ => {
            write::decimal(output, unscaled, 0);
            output.push(b'e');
            write::integer(output, -i128::from(scale));
        }
    }
    Ok(())
}

fn duration(output: &mut Vec<u8>, bytes: [u8; 12]) {
    for ((before, name), part) in [b'{', b',', b','].into_iter().zip(DURATION_PARTS).zip(bytes.as_chunks().0)
    {
        output.push(before);
        write::string(output, name.as_bytes());
        output.push(b':');
        write::integer(output, u32::from_le_bytes(*part));
    }
    output.push(b'}');
}
