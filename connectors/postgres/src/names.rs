//! Names of tables and columns, as people write them and as SQL needs them.

use std::fmt;
use std::str::FromStr;

use crate::Remedy;

const LONGEST: usize = 63;

/// `name` as an identifier that stands for exactly that.
pub(crate) fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// What PostgreSQL keeps of `name`.
pub(crate) fn shortened(name: &str) -> &str {
    &name[..name.floor_char_boundary(LONGEST)]
}

/// `table` or `schema.table`. A part in double quotes may hold anything, and has exactly that letter case.
#[derive(Clone, Debug)]
pub struct TableName {
    pub(crate) schema: Option<Part>,
    pub(crate) table: Part,
}

#[derive(Clone, Debug)]
pub(crate) struct Part {
    pub(crate) written: String,
    /// What SQL makes of it.
    pub(crate) folded: String,
}

impl TableName {
    /// What it may stand for in SQL, the closest first.
    pub(crate) fn candidates(&self) -> Vec<String> {
        let spellings = |part: &Part| [quoted(&part.written), quoted(&part.folded)];
        let tables = spellings(&self.table);
        let Some(schema) = &self.schema else { return tables.into() };
        let inside = |schema: String| tables.clone().map(|table| format!("{schema}.{table}"));
        spellings(schema).into_iter().flat_map(inside).collect()
    }
}

impl FromStr for TableName {
    type Err = Remedy;

    fn from_str(text: &str) -> Result<Self, Remedy> {
        let fix =
            "write `table` or `schema.table`, with double quotes around a part that has a dot or a quote";
        let wrong = || Remedy::new("this is no table's name", fix);
        let (first, rest) = part(text).ok_or_else(wrong)?;
        let name = match rest.strip_prefix('.').map(part) {
            None if rest.is_empty() => Self { schema: None, table: first },
            Some(Some((table, ""))) => Self { schema: Some(first), table },
            _ => return Err(wrong()),
        };
        if name.schema.iter().chain([&name.table]).any(|part| part.written.len() > LONGEST) {
            return Err(Remedy::new(
                format!("a name in PostgreSQL has at most {LONGEST} bytes"),
                "shorten it",
            ));
        }
        Ok(name)
    }
}

/// The part that `text` starts with, and the rest.
fn part(text: &str) -> Option<(Part, &str)> {
    let (part, rest) = match text.strip_prefix('"') {
        Some(inside) => {
            let mut end = inside.find('"')?;
            while inside[end..].starts_with("\"\"") {
                end += 2 + inside[end + 2..].find('"')?;
            }
            let name = inside[..end].replace("\"\"", "\"");
            (Part { written: name.clone(), folded: name }, &inside[end + 1..])
        }
        None => {
            let (name, rest) = text.split_at(text.find(['.', '"']).unwrap_or(text.len()));
            (Part { written: name.into(), folded: name.to_ascii_lowercase() }, rest)
        }
    };
    (!part.written.is_empty() && !part.written.contains('\0')).then_some((part, rest))
}

/// A table's schema and name, as the catalogue has them or will. It displays as SQL.
#[derive(Clone, Debug)]
pub(crate) struct Place {
    pub(crate) schema: String,
    pub(crate) name: String,
}

impl Place {
    /// Another table of the same schema.
    pub(crate) fn beside(&self, name: &str) -> Self {
        Self { schema: self.schema.clone(), name: name.into() }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}.{}", quoted(&self.schema), quoted(&self.name))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_quoted_name_reads_back_and_no_text_panics() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut text = || {
            String::from_iter(
                (0..random.usize(1..6)).filter_map(|_| random.choice(['a', 'B', '.', '"', ' ', 'é'])),
            )
        };
        for _ in 0..5000 {
            let place = Place { schema: text(), name: text() };
            let name: TableName = place.to_string().parse().unwrap();
            assert!(name.candidates().iter().all(|candidate| *candidate == place.to_string()));
            let _ = place.name.parse::<TableName>();
        }
    }
}
