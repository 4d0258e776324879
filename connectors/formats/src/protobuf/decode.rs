//! Writing one message as JSON.
//!
//! Fields come in any order and any number of times, so a message's are first listed, then written.

use std::collections::HashSet;
use std::ops::Range;

use super::parse::Count;
use super::plan::{Content, Field, Message, Plan};
use super::scalar::Scalar;
use super::well_known::{self, Form};
use super::wire::{self, Raw, WRONG_TYPE};
use crate::json::write;
use crate::{BadDatum, MAX_NESTING};

type Written = Result<(), BadDatum>;

/// A value in a message, and the index of its field.
#[derive(Clone, Copy)]
struct Entry<'a> {
    field: usize,
    raw: Raw<'a>,
}

struct Decoder<'a> {
    plan: &'a Plan,
    /// Those of each message that is being written, the innermost last.
    entries: Vec<Entry<'a>>,
    output: &'a mut Vec<u8>,
    start: usize,
    limit: usize,
    /// How many brackets are open.
    depth: usize,
    /// And how many messages, of which some have no brackets.
    messages: usize,
}

pub(super) fn to_json(
    plan: &Plan,
    message: usize,
    input: &[u8],
    output: &mut Vec<u8>,
    limit: usize,
) -> Written {
    let (start, mut entries) = (output.len(), Vec::with_capacity(32));
    entries.push(Entry { field: 0, raw: Raw::Bytes(input) });
    Decoder { plan, entries, output, start, limit, depth: 0, messages: 0 }.message(message, 0..1)?;
    // Quotes part the strings, so one check covers them all.
    simdutf8::basic::from_utf8(&output[start..]).map(drop).map_err(|_| BadDatum::NotUtf8)
}

impl<'a> Decoder<'a> {
    /// Writes the message that the entries in `parts` make up together.
    fn message(&mut self, index: usize, parts: Range<usize>) -> Written {
        let message = &self.plan.messages[index];
        let own = self.list(message, parts)?;
        self.messages += 1;
        if self.messages > MAX_NESTING {
            return Err(BadDatum::TooDeep);
        }
        let last = |field| self.entries[own.clone()].iter().rfind(|it| it.field == field).map(|it| it.raw);
        match message.form {
            Form::Object => self.object(message, own.clone()),
            Form::Wrapper => self.field(&message.fields[0], own.clone()),
            Form::Choice => match self.entries[own.clone()].first() {
                Some(entry) => self.field(&message.fields[entry.field], self.run(entry.field, own.clone())),
                None => self.put(b"null"),
            },
            Form::Timestamp => well_known::timestamp(last(0), last(1), self.output),
            Form::Duration => well_known::duration(last(0), last(1), self.output),
            Form::Decimal => well_known::decimal(last(0), last(2), self.output),
        }?;
        self.messages -= 1;
        self.entries.truncate(own.start);
        self.check_size(0)
    }

    /// Adds the message's entries, field by field. Those of fields that the schema lacks are left out.
    fn list(&mut self, message: &Message, parts: Range<usize>) -> Result<Range<usize>, BadDatum> {
        let (first, mut choices) = (self.entries.len(), 0);
        for part in parts {
            let Raw::Bytes(mut input) = self.entries[part].raw else { return Err(WRONG_TYPE) };
            while !input.is_empty() {
                let (number, raw) = wire::field(&mut input)?;
                let Some(field) = message.find(number) else { continue };
                choices += usize::from(message.fields[field].choice.is_some());
                self.entries.push(Entry { field, raw });
                if size_of_val(&self.entries[..]) > self.limit {
                    return Err(BadDatum::TooLarge(self.limit as u64));
                }
            }
        }
        if choices > 1 {
            self.keep_last_choices(message, first);
        }
        self.entries[first..].sort_by_key(|entry| entry.field);
        Ok(first..self.entries.len())
    }

    /// Setting a field of a `oneof` clears the others.
    fn keep_last_choices(&mut self, message: &Message, first: usize) {
        let mut chosen = Vec::<(usize, Option<usize>)>::new();
        let mut entries = self.entries.split_off(first);
        entries.reverse();
        entries.retain(|entry| {
            let Some(choice) = message.fields[entry.field].choice else { return true };
            let Some((_, field)) = chosen.iter_mut().find(|(known, _)| *known == choice) else {
                chosen.push((choice, Some(entry.field)));
                return true;
            };
            *field = field.filter(|&field| field == entry.field);
            field.is_some()
        });
        self.entries.extend(entries.into_iter().rev());
    }

    /// The entries of `field` that `entries` starts with.
    #[inline]
    fn run(&self, field: usize, entries: Range<usize>) -> Range<usize> {
        let count = self.entries[entries.clone()].iter().take_while(|entry| entry.field == field).count();
        entries.start..entries.start + count
    }

    fn object(&mut self, message: &'a Message, mut entries: Range<usize>) -> Written {
        self.open(b'{')?;
        for (index, field) in message.fields.iter().enumerate() {
            let run = self.run(index, entries.clone());
            entries.start = run.end;
            self.output.extend_from_slice(&field.name);
            self.field(field, run)?;
            self.output.push(b',');
        }
        self.close(b'}')
    }

    #[inline]
    fn field(&mut self, field: &'a Field, entries: Range<usize>) -> Written {
        match (field.count, &field.content) {
            _ if entries.is_empty() => self.put(&field.absent),
            (Count::One, Content::Scalar(scalar)) => self.scalar(scalar, self.entries[entries.end - 1].raw),
            (Count::One, Content::Message(message)) => self.message(*message, entries),
            (Count::Map, Content::Message(pair)) => self.map(&self.plan.messages[*pair], entries),
            (_, content) => self.array(content, entries),
        }
    }

    fn array(&mut self, content: &Content, entries: Range<usize>) -> Written {
        self.open(b'[')?;
        for index in entries {
            match (content, self.entries[index].raw) {
                (Content::Scalar(scalar), Raw::Bytes(mut packed)) if scalar.can_be_packed() => {
                    while !packed.is_empty() {
                        self.scalar(scalar, scalar.unpack(&mut packed)?)?;
                        self.output.push(b',');
                    }
                    continue;
                }
                (Content::Scalar(scalar), raw) => self.scalar(scalar, raw)?,
                (Content::Message(message), _) => self.message(*message, index..index + 1)?,
            }
            self.output.push(b',');
        }
        self.close(b']')
    }

    fn map(&mut self, pair: &'a Message, entries: Range<usize>) -> Written {
        let [Field { content: Content::Scalar(key_type), .. }, value] = &pair.fields[..] else {
            return Err(WRONG_TYPE);
        };
        self.open(b'{')?;
        // Of pairs with one key, the last counts.
        let (mut keys, mut pairs) = (HashSet::new(), Vec::with_capacity(entries.len()));
        let first = self.entries.len();
        for index in entries.rev() {
            let own = self.list(pair, index..index + 1)?;
            let run = self.run(0, own.clone());
            let key = self.entries[run.clone()].last().map_or(key_type.zero(), |entry| entry.raw);
            pairs.extend(keys.insert(key).then_some((key, run.end..own.end)));
        }
        for (key, entries) in pairs.into_iter().rev() {
            let quote: &[u8] = if matches!(key_type, Scalar::String) { b"" } else { b"\"" };
            self.put(quote).and(self.scalar(key_type, key)).and(self.put(quote)).and(self.put(b":"))?;
            match value.content {
                Content::Message(message) => self.message(message, entries)?,
                Content::Scalar(_) => self.field(value, entries)?,
            }
            self.output.push(b',');
        }
        self.entries.truncate(first);
        self.close(b'}')
    }

    #[inline]
    fn scalar(&mut self, scalar: &Scalar, raw: Raw<'_>) -> Written {
        // A long string is written in pieces, since escapes may make it much longer still.
        const PIECE: usize = 16 << 10;
        match (scalar, raw) {
            (Scalar::String, Raw::Bytes(text)) if text.len() > PIECE => {
                self.output.push(b'"');
                for piece in text.chunks(PIECE) {
                    self.check_size(piece.len())?;
                    write::string_contents(self.output, piece);
                }
                self.put(b"\"")
            }
            (_, Raw::Bytes(bytes)) => {
                self.check_size(bytes.len()).and_then(|()| scalar.write(raw, self.output))
            }
            _ => self.check_size(0).and_then(|()| scalar.write(raw, self.output)),
        }
    }

    #[inline]
    fn put(&mut self, json: &[u8]) -> Written {
        self.output.extend_from_slice(json);
        Ok(())
    }

    fn open(&mut self, bracket: u8) -> Written {
        self.depth += 1;
        self.output.push(bracket);
        if self.depth > MAX_NESTING { Err(BadDatum::TooDeep) } else { Ok(()) }
    }

    fn close(&mut self, bracket: u8) -> Written {
        self.depth -= 1;
        self.output.pop_if(|last| *last == b',');
        self.put(&[bracket])
    }

    #[inline]
    fn check_size(&self, more: usize) -> Written {
        let size = self.output.len() - self.start + more;
        if size > self.limit { Err(BadDatum::TooLarge(size as u64)) } else { Ok(()) }
    }
}
