//! The name of one folder, as Hive spells it.

use std::fmt::Write;

use crate::Field;
use crate::output::term::is_name_character;

/// What Hive and its heirs read as null.
const NO_VALUE: &str = "__HIVE_DEFAULT_PARTITION__";
/// The limit of file systems. It holds in S3 too, so that a bucket can be copied to a disk.
const LONGEST: usize = 255;
const TOO_LONG: &str = "is longer than 255 bytes once it is escaped";

#[derive(Debug)]
pub(super) struct Level {
    name: Option<String>,
}

impl Level {
    pub(super) fn new(name: Option<String>, bare: bool) -> Self {
        Self { name: name.filter(|_| !bare) }
    }

    pub(super) fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// Appends the folder for `value`, and a slash. The error ends a sentence about the value.
    pub(super) fn append(&self, value: &[u8], path: &mut String) -> Result<(), &'static str> {
        let start = path.len();
        let value = match value.len() {
            0 => NO_VALUE,
            1..=LONGEST => str::from_utf8(value).map_err(|_| "is not UTF-8")?,
            _ => return Err(TOO_LONG),
        };
        path.extend(self.name.iter().flat_map(|name| [name, "="]));
        let only_dots = value.bytes().all(|byte| byte == b'.');
        for character in value.chars() {
            // Query engines pass over folders that start like this.
            let hides = path.len() == start && matches!(character, '_' | '.');
            if hides || only_dots || character.is_ascii_control() || r##""#%'*/:=?\{[]^"##.contains(character)
            {
                _ = write!(path, "%{:02X}", u32::from(character));
            } else {
                path.push(character);
            }
        }
        if path.len() - start > LONGEST {
            return Err(TOO_LONG);
        }
        path.push('/');
        Ok(())
    }
}

/// A name for a field's folders that a query can use as a column's.
pub(super) fn name_for(field: &Field) -> String {
    let name = field.short_name().replace(|it| it == '.' || !is_name_character(it), "_");
    match name.trim_start_matches(|it: char| !it.is_alphanumeric()) {
        "" => "field".into(),
        name => name.into(),
    }
}
