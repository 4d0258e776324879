//! AWS's logs of one line for each event, as JSON objects.

mod tables;
mod values;

use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use sluicebox_record::{Cause, MIB, Position, Rejection};
use tables::{Header, Table, lists};
use values::{Values, write_number, write_text};

use super::by_line::{self, LineFormat};
use super::{LogFormat, Snippet, invalid_utf8, unique_names};
use crate::json::write;
use crate::reader::{Limit, Output, Records};

/// AWS cuts requests and headers off far below these.
const LONGEST_LINE: usize = MIB;
const LONGEST_HEADER: usize = 8 << 10;
const EXTRA: &[u8] = b",\"extra\":[";

pub(crate) fn reader(format: LogFormat, limit: Limit) -> Records {
    static USUAL: [OnceLock<Arc<Fields>>; 4] = [const { OnceLock::new() }; 4];
    let table = format.table();
    let usual =
        || Arc::new(Fields::new(table, table.fields.split(' ').map(String::from).collect(), table.oldest));
    let fields = USUAL[format as usize].get_or_init(usual).clone();
    by_line::reader(Log { table, fields, limit, is_first: true }, limit)
}

struct Field {
    name: String,
    /// `,"name":`
    key: Snippet,
    is_number: bool,
    unquoted_after: usize,
}

struct Fields {
    list: Vec<Field>,
    /// The fewest that a line has, if it may have fewer or more than are listed.
    oldest: Option<usize>,
    overhead: usize,
}

impl Fields {
    fn new(table: &Table, names: Vec<String>, oldest: Option<usize>) -> Self {
        let field = |(index, name): (usize, String)| {
            let mut key = vec![if index == 0 { b'{' } else { b',' }];
            write::string(&mut key, name.as_bytes());
            key.push(b':');
            let free_text = table.free_text.iter().find(|(listed, _)| *listed == name);
            let unquoted_after = free_text.map_or(0, |(_, count)| *count);
            Field { key: Snippet::new(key), is_number: lists(table.numbers, &name), unquoted_after, name }
        };
        let list = Vec::from_iter(unique_names(names).into_iter().enumerate().map(field));
        let overhead = list.iter().map(|field| field.key.len() + 4).sum::<usize>() + EXTRA.len() + 2;
        Self { list, oldest, overhead }
    }

    /// An error says why `values` do not fit.
    fn write(&self, output: &mut Vec<u8>, mut values: Values) -> Result<(), String> {
        let mut count = 0;
        for field in &self.list {
            let Some(value) = values.next(field.unquoted_after)? else { break };
            field.key.append_to(output);
            if !field.is_number {
                write_text(output, value);
            } else if !write_number(output, value) {
                return Err(format!("`{}` is not a number", field.name));
            }
            count += 1;
        }
        while let Some(value) = values.next(0)? {
            output.extend_from_slice(if count == self.list.len() { EXTRA } else { b"," });
            write_text(output, value);
            count += 1;
        }
        output.extend_from_slice(if count > self.list.len() { b"]}" } else { b"}" });
        match self.oldest {
            Some(oldest) if count < oldest => Err(format!("it has only {count} of at least {oldest} fields")),
            None if count != self.list.len() => {
                Err(format!("it has {count} fields for {} names", self.list.len()))
            }
            _ => Ok(()),
        }
    }
}

struct Log {
    table: &'static Table,
    fields: Arc<Fields>,
    limit: Limit,
    is_first: bool,
}

impl Log {
    /// The names in `line`, if it is a header. Joined files have one anywhere.
    fn header(&self, line: &[u8]) -> Option<Vec<String>> {
        let names = |text: &[u8]| -> Option<Vec<_>> {
            let text = str::from_utf8(text).ok().filter(|text| text.len() <= LONGEST_HEADER)?;
            Some(text.split_ascii_whitespace().map(snake_case).collect())
        };
        match self.table.header {
            Header::None => None,
            Header::Directive => Some(names(line.strip_prefix(b"#Fields:")?).unwrap_or_default()),
            Header::Names(others) => {
                let is_word = |word: &[u8]| word.first().is_none_or(u8::is_ascii_alphabetic);
                let names = names(Some(line).filter(|line| line.split(|&byte| byte == b' ').all(is_word))?)?;
                let known = [self.table.fields, self.table.numbers, others];
                let count = names.iter().filter(|name| known.iter().any(|list| lists(list, name))).count();
                (2 * count > names.len() || (self.is_first && count > 0)).then_some(names)
            }
        }
    }

    fn write(&self, line: &[u8], output: &mut Output) -> Result<(), Rejection> {
        if simdutf8::basic::from_utf8(line).is_err() {
            return Err(invalid_utf8("the line"));
        }
        let written = match line.len() <= LONGEST_LINE {
            true => self.fields.write(output.batch.output(), Values::new(line, self.table.separator)),
            false => Err("it has more than 1 MiB".into()),
        };
        written.map_err(|why| {
            let message = format!("the line does not fit {}: {why}; check `format`", self.table.name);
            Rejection::new(Cause::Malformed, message)
        })
    }
}

impl LineFormat for Log {
    fn room(&self, line: &[u8]) -> usize {
        self.fields.overhead + line.len().min(LONGEST_LINE) * write::LONGEST_ESCAPE
    }

    fn read(&mut self, line: &[u8], position: Position, output: &mut Output) {
        let text = &line[..line.iter().rposition(|&byte| byte != b' ').map_or(0, |last| last + 1)];
        if text.trim_ascii_start().is_empty() {
            return output.batch.skip();
        }
        if let Some(names) = self.header(text) {
            (self.fields, self.is_first) = (Arc::new(Fields::new(self.table, names, None)), false);
            return output.batch.skip();
        }
        self.is_first = false;
        if matches!(self.table.header, Header::Directive) && text.starts_with(b"#") {
            return output.batch.skip();
        }
        let rejection = match (self.write(text, output), output.batch.pending().len()) {
            (Ok(()), size) if size <= self.limit.bytes() => return output.batch.commit(position),
            (Ok(()), size) => self.limit.exceeded("a line's JSON", size as u64),
            (Err(rejection), _) => rejection.with_data(Bytes::copy_from_slice(line)),
        };
        output.batch.abandon();
        output.reject(rejection.at(position));
    }
}

/// `cs(User-Agent)` becomes `cs_user_agent`.
fn snake_case(name: &str) -> String {
    let words = name.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty());
    Vec::from_iter(words).join("_").to_lowercase()
}
