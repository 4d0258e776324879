//! Protocol Buffers messages as JSON.
//!
//! A schema is compiled into a [`plan`] once, and messages are written straight from their bytes.

mod built_in;
mod decode;
mod parse;
mod plan;
mod scalar;
mod tokens;
mod well_known;
mod wire;

use plan::Plan;

use crate::BadDatum;
use crate::varint::zigzag;

/// A `.proto` file with all that it imports.
#[derive(Debug)]
pub(crate) struct ProtobufSchema(Plan);

impl ProtobufSchema {
    pub(crate) fn parse(text: &str, imports: &[String]) -> Result<Self, String> {
        Plan::new(text, imports.iter().map(String::as_str)).map(Self)
    }

    /// Appends the JSON of a message that starts with the indexes of its type. A failure leaves part of
    /// it there.
    pub(crate) fn decode(
        &self,
        mut input: &[u8],
        output: &mut Vec<u8>,
        limit: usize,
    ) -> Result<(), BadDatum> {
        let mut index = || wire::varint(&mut input).map(|number| zigzag(number) as usize);
        let (count, mut choice, mut chosen) = (index()?, &self.0.top_level, 0);
        // No indexes stand for the file's first message.
        for _ in 0..count.max(1) {
            let unknown = BadDatum::Malformed("its message indexes name no type of the schema");
            chosen = *choice.get(if count == 0 { 0 } else { index()? }).ok_or(unknown)?;
            choice = &self.0.messages[chosen].nested;
        }
        decode::to_json(&self.0, chosen, input, output, limit)
    }
}

#[cfg(test)]
mod tests;
