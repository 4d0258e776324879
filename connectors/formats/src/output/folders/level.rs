//! The name of one folder.

use std::fmt::Write;

use crate::Field;
use crate::output::template::{RESERVED_FOLDERS, is_only_dots};
use crate::output::term::is_name_character;

/// What Hive and its heirs read as null.
const NO_VALUE: &str = "__HIVE_DEFAULT_PARTITION__";
/// The limit of file systems. It holds in S3 too, so that a bucket can be copied to a disk.
const LONGEST: usize = 255;
const TOO_LONG: &str = "is longer than 255 bytes once it is escaped";

/// How all folders of an output are spelled.
#[derive(Debug)]
pub(super) struct Style {
    pub(super) bare: bool,
    pub(super) verbatim: bool,
    pub(super) missing: Option<String>,
}

impl Style {
    /// Appends the folder for `value`, and a slash. The error ends a sentence about the value.
    pub(super) fn append(
        &self,
        name: Option<&str>,
        value: Option<&[u8]>,
        path: &mut String,
    ) -> Result<(), &'static str> {
        let (start, name) = (path.len(), name.filter(|_| !self.bare));
        let value = match value.filter(|value| !value.is_empty() || (self.verbatim && name.is_some())) {
            None => self.missing.as_deref().unwrap_or(NO_VALUE),
            Some(value) if value.len() > LONGEST => return Err(TOO_LONG),
            Some(value) => str::from_utf8(value).map_err(|_| "is not UTF-8")?,
        };
        path.extend(name.into_iter().flat_map(|name| [name, "="]));
        if self.verbatim {
            verbatim(value, name.is_some(), path);
        } else {
            hive(value, name.is_some(), path);
        }
        if path.len() - start > LONGEST {
            return Err(TOO_LONG);
        }
        path.push('/');
        Ok(())
    }
}

fn hive(value: &str, is_named: bool, path: &mut String) {
    let only_dots = is_only_dots(value);
    for (at, character) in value.char_indices() {
        // Query engines pass over folders that start like this.
        let hides = at == 0 && !is_named && matches!(character, '_' | '.');
        let is_special = character.is_ascii_control() || r##""#%'*/:=?\{[]^"##.contains(character);
        push(character, hides || only_dots || is_special, path);
    }
}

/// A slash makes another folder, unless that would have no name, leave the prefix, or not be read as data.
fn verbatim(value: &str, is_named: bool, path: &mut String) {
    let mut levels = value.split('/').enumerate().peekable();
    while let Some((place, level)) = levels.next() {
        let stands_alone = place > 0 || !is_named;
        let is_unsafe = stands_alone && (is_only_dots(level.trim()) || RESERVED_FOLDERS.contains(&level));
        for (at, character) in level.char_indices() {
            push(character, (at == 0 && is_unsafe) || character.is_ascii_control(), path);
        }
        if let Some((_, next)) = levels.peek() {
            push('/', next.is_empty() || (place == 0 && stands_alone && level.is_empty()), path);
        }
    }
}

fn push(character: char, escapes: bool, path: &mut String) {
    if !escapes {
        return path.push(character);
    }
    character.encode_utf8(&mut [0; 4]).bytes().for_each(|byte| _ = write!(path, "%{byte:02X}"));
}

/// A name for a field's folders that a query can use as a column's.
pub(super) fn name_for(field: &Field) -> String {
    let name = field.short_name().replace(|it| it == '.' || !is_name_character(it), "_");
    match name.trim_start_matches(|it: char| !it.is_alphanumeric()) {
        "" => "field".into(),
        name => name.into(),
    }
}
