//! The two forms of a connector file: Java's properties, and the JSON of Connect's REST API.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::str::Chars;

use serde_json::Value;
use sluicebox_record::MIB;

use super::remark::{Place, Remark};

const BLANKS: [char; 3] = [' ', '\t', '\x0c'];

/// One key and its value, as a file has them.
pub(super) struct Entry {
    pub(super) place: Place,
    pub(super) value: String,
    /// Whether it had an escape that means nothing, such as `\d`.
    pub(super) lost_backslash: bool,
    /// Whether its line is one word, without even an `=`.
    pub(super) is_bare: bool,
}

/// Reads a file of settings, of up to 1 MiB. Bytes that are not UTF-8 are ISO 8859-1, as in Java, unless
/// they are marked as UTF-16, which is what PowerShell's `>` writes.
pub fn read_settings(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MIB as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > MIB {
        return Err(io::Error::other("the file is larger than 1 MiB"));
    }
    if let [0xff, 0xfe, rest @ ..] = &bytes[..] {
        let units = rest.as_chunks().0.iter().map(|pair| u16::from_le_bytes(*pair));
        return String::from_utf16(&Vec::from_iter(units)).map_err(io::Error::other);
    }
    Ok(String::from_utf8(bytes)
        .unwrap_or_else(|error| error.into_bytes().into_iter().map(char::from).collect()))
}

pub(super) fn entries(text: &str, in_worker: bool) -> Result<Vec<Entry>, Remark> {
    let text = text.trim_start_matches('\u{feff}');
    if text.trim_start().starts_with('{') { rest(text, in_worker) } else { properties(text, in_worker) }
}

/// The body of `POST /connectors`, or the flat one of `PUT /connectors/NAME/config`.
fn rest(text: &str, in_worker: bool) -> Result<Vec<Entry>, Remark> {
    let mut body: serde_json::Map<_, _> = serde_json::from_str(text).map_err(|error| {
        Remark::whole(format!(
            "{} is not JSON: {error}",
            if in_worker { "the worker's file" } else { "this" }
        ))
    })?;
    if let Some(Value::Object(mut config)) = body.get_mut("config").map(Value::take) {
        config.extend(body.remove_entry("name"));
        body = config;
    }
    let entry = |(key, value)| {
        let place = Place { key, line: None, in_worker };
        let value = match value {
            Value::String(text) => text,
            Value::Null => String::new(),
            Value::Bool(_) | Value::Number(_) => value.to_string(),
            Value::Object(listed) if listed.contains_key("info") => {
                let why = "this is a list of connectors; save one, from `GET /connectors/NAME`";
                return Err(Remark::at(&place, None, why));
            }
            _ => return Err(Remark::at(&place, None, "expected a string, a number or a boolean")),
        };
        Ok(Entry { place, value, lost_backslash: false, is_bare: false })
    };
    body.into_iter().map(entry).collect()
}

pub(super) fn properties(text: &str, in_worker: bool) -> Result<Vec<Entry>, Remark> {
    let text = text.replace("\r\n", "\n");
    let mut lines = text.split(['\n', '\r']).map(|line| line.trim_start_matches(BLANKS)).zip(1..);
    let mut entries = Vec::new();
    while let Some((first, number)) = lines.next() {
        if first.is_empty() || first.starts_with(['#', '!']) {
            continue;
        }
        let (mut joined, mut last) = (Cow::from(first), first);
        while (last.len() - last.trim_end_matches('\\').len()) % 2 == 1 {
            last = lines.next().map_or("", |(line, _)| line);
            joined.to_mut().pop();
            joined.to_mut().push_str(last);
        }
        let mut place = Place { key: String::new(), line: Some(number), in_worker };
        let (key, value) = split(&joined);
        let is_bare = key == joined.trim_end();
        let Some(((key, _), (value, lost_backslash))) = unescape(key).zip(unescape(value)) else {
            return Err(Remark::at(&place, None, "`\\u` needs the four hexadecimal digits of a character"));
        };
        place.key = key;
        entries.push(Entry { place, value, lost_backslash, is_bare });
    }
    Ok(entries)
}

/// A key ends at the first `=`, `:` or blank that is not escaped.
fn split(line: &str) -> (&str, &str) {
    let mut escaped = false;
    let end = line.find(|character| {
        let ends = !escaped && (matches!(character, '=' | ':') || BLANKS.contains(&character));
        escaped = !escaped && character == '\\';
        ends
    });
    let (key, rest) = line.split_at(end.unwrap_or(line.len()));
    let rest = rest.trim_start_matches(BLANKS);
    (key, rest.strip_prefix(['=', ':']).unwrap_or(rest).trim_start_matches(BLANKS))
}

/// The text, and whether a backslash that a pattern would need has gone from it.
fn unescape(text: &str) -> Option<(String, bool)> {
    let (mut units, mut characters, mut lost_backslash) = (Vec::new(), text.chars(), false);
    while let Some(character) = characters.next() {
        let plain = match if character == '\\' { characters.next() } else { None } {
            None => character,
            Some('u') => {
                units.push(code_unit(&mut characters)?);
                continue;
            }
            Some('t') => '\t',
            Some('n') => '\n',
            Some('r') => '\r',
            Some('f') => '\x0c',
            Some(other) => {
                lost_backslash |= !"\\=:#! '\"`".contains(other);
                other
            }
        };
        units.extend_from_slice(plain.encode_utf16(&mut [0; 2]));
    }
    Some((String::from_utf16(&units).ok()?, lost_backslash))
}

fn code_unit(characters: &mut Chars<'_>) -> Option<u16> {
    (0..4).try_fold(0, |unit, _| Some(unit * 16 + characters.next()?.to_digit(16)? as u16))
}
