//! What is said about a connector file: why it is refused, or what its owner should know.

use std::fmt::{self, Display};

/// How many characters of a statement are shown on either side of a mark.
const CONTEXT: usize = 48;

/// An error in a connector file, or a notice about it. It displays with the key that it concerns and,
/// inside KCQL, the column; `{:#}` adds the text around that column. It never shows a secret.
#[derive(Clone, Debug)]
pub struct Remark {
    place: Option<Box<Place>>,
    excerpt: Option<Box<Excerpt>>,
    message: String,
}

/// Where a setting stands.
#[derive(Clone, Debug, Default)]
pub(super) struct Place {
    pub(super) key: String,
    /// JSON has none.
    pub(super) line: Option<usize>,
    pub(super) in_worker: bool,
}

#[derive(Clone, Debug)]
pub(super) struct Excerpt {
    column: usize,
    before: String,
    marked: String,
    after: String,
}

impl Excerpt {
    pub(super) fn new(before: &str, marked: &str, after: &str) -> Self {
        let on_one_line = |text: &str, skip| {
            let visible = |character: char| if character.is_control() { ' ' } else { character };
            text.chars().skip(skip).take(CONTEXT).map(visible).collect()
        };
        let length = before.chars().count();
        Self {
            column: length + 1,
            before: on_one_line(before, length.saturating_sub(CONTEXT)),
            marked: on_one_line(marked, 0),
            after: if marked.chars().count() > CONTEXT { String::new() } else { on_one_line(after, 0) },
        }
    }
}

impl Remark {
    pub(super) fn whole(message: impl Display) -> Self {
        Self { place: None, excerpt: None, message: message.to_string() }
    }

    pub(super) fn at(place: &Place, excerpt: Option<Excerpt>, message: impl Display) -> Self {
        Self { place: Some(place.clone().into()), excerpt: excerpt.map(Box::new), ..Self::whole(message) }
    }

    /// The character of `connect.s3.kcql` that it concerns, from 1.
    pub fn column(&self) -> Option<usize> {
        self.excerpt.as_ref().map(|excerpt| excerpt.column)
    }
}

impl Display for Remark {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(Place { key, line, in_worker }) = self.place.as_deref() {
            let parts = [
                in_worker.then(|| "the worker's file".to_owned()),
                line.map(|line| format!("line {line}")),
                (!key.is_empty()).then(|| format!("`{}`", key.escape_debug())),
                self.column().map(|column| format!("column {column}")),
            ];
            write!(formatter, "{}: ", Vec::from_iter(parts.into_iter().flatten()).join(", "))?;
        }
        formatter.write_str(&self.message.replace(char::is_control, " "))?;
        match self.excerpt.as_deref().filter(|_| formatter.alternate()) {
            Some(Excerpt { before, marked, after, .. }) => {
                let indent = " ".repeat(before.chars().count());
                let mark = "^".repeat(marked.chars().count().max(1));
                write!(formatter, "\n    | {before}{marked}{after}\n    | {indent}{mark}")
            }
            None => Ok(()),
        }
    }
}

impl std::error::Error for Remark {}

/// A question that offers the one of `known` which `name` is most like, or nothing if none is.
pub(super) fn suggestion<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let name = String::from_iter(name.to_lowercase().chars().take(100));
    let distance = |known: &'a str| (strsim::damerau_levenshtein(&name, &known.to_lowercase()), known);
    let nearest =
        known.into_iter().map(distance).min().filter(|(distance, _)| *distance <= 1 + name.len() / 8);
    nearest.map(|(_, known)| format!("; did you mean `{known}`?")).unwrap_or_default()
}
