//! Frames that are JSON objects.

use std::mem;

use super::{Framing, Rule, Scan};

/// The rule of [`Framing::json`].
#[derive(Clone, Debug, Default)]
pub struct JsonObjects {
    scanned: usize,
    depth: u64,
    in_string: bool,
    escaped: bool,
}

impl Framing<JsonObjects> {
    /// Top-level objects, found by counting braces outside strings and not validated. Whitespace,
    /// commas and square brackets between them are skipped, so an array gives its items. Anything
    /// else there, a scalar or a BOM included, is malformed.
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// use sluicebox_formats::Framing;
    /// let chunks = Source::from_iter([r#"[{"a": "}"#, r#""}, {}]"#]).map(bytes::Bytes::from);
    /// assert_eq!(chunks.via(Framing::json(80).flow()).to_vec().await?, [r#"{"a": "}"}"#, "{}"]);
    /// # Ok(()) }
    /// ```
    pub fn json(max_size: usize) -> Self {
        Self::new(JsonObjects::default(), max_size)
    }
}

impl JsonObjects {
    /// Returns whether `byte` closes the top-level object.
    fn closes(&mut self, byte: u8) -> bool {
        match byte {
            _ if mem::take(&mut self.escaped) => {}
            b'"' => self.in_string = !self.in_string,
            _ if self.in_string => self.escaped = byte == b'\\',
            b'{' => self.depth += 1,
            b'}' => self.depth -= 1,
            _ => {}
        }
        self.depth == 0
    }
}

impl Rule for JsonObjects {
    const NAME: &'static str = "json_framing";

    fn scan(&mut self, bytes: &[u8]) -> Result<Scan, &'static str> {
        if self.depth == 0 && !bytes.starts_with(b"{") {
            let gap = bytes.iter().take_while(|byte| b" \t\r\n,[]".contains(byte)).count();
            return if gap > 0 { Ok(Scan::Gap(gap)) } else { Err("it is no JSON object") };
        }
        let scanned = mem::take(&mut self.scanned);
        if let Some(last) = bytes[scanned..].iter().position(|&byte| self.closes(byte)) {
            return Ok(Scan::End { length: scanned + last + 1, trailer: 0 });
        }
        self.scanned = bytes.len();
        Ok(Scan::Partial { seen: self.scanned, at_least: self.scanned })
    }

    fn discard(&mut self, length: usize) {
        self.scanned -= length;
    }
}
