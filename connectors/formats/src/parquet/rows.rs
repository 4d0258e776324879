//! Joining the columns' strips into a row of JSON, by their levels.

use super::Damage;
use super::plan::{Levels, Node, Shape};
use super::strip::Strip;
use crate::json::write;

pub(super) struct RowWriter<'a> {
    pub(super) strips: &'a mut [Strip],
    pub(super) output: &'a mut Vec<u8>,
    /// What would go beyond this length of the output is only counted.
    pub(super) ceiling: usize,
    pub(super) dropped: u64,
}

impl RowWriter<'_> {
    /// Writes `node`. Its first entries have the repetition level of `at`, and at least its definition level.
    #[inline(always)]
    pub(super) fn node(&mut self, node: &Node, at: Levels) -> Result<(), Damage> {
        if !matches!(node.shape, Shape::Value) {
            return self.nested(node, at);
        }
        let text = take_value(&mut self.strips[node.columns.start], at, node.present)?;
        if self.output.len() + text.len() > self.ceiling {
            self.dropped += text.len() as u64;
        } else {
            self.output.extend_from_slice(text);
        }
        Ok(())
    }

    fn nested(&mut self, node: &Node, at: Levels) -> Result<(), Damage> {
        let definition = self.strips[node.columns.start].peek().map_or(0, |entry| entry.definition);
        let found = Levels { definition: definition.max(at.definition), ..at };
        match &node.shape {
            _ if definition < node.present => self.nothing(node, found, b"null"),
            Shape::List(items, _) if definition < items.definition => self.nothing(node, found, b"[]"),
            Shape::Map(items, _) if definition < items.definition => self.nothing(node, found, b"{}"),
            Shape::List(items, item) => self.items(node, *items, at, *b"[]", |row, at| row.node(item, at)),
            Shape::Map(items, value) => self.items(node, *items, at, *b"{}", |row, at| {
                row.key(node.columns.start, at)?;
                row.node(value, at)
            }),
            Shape::Object(fields) => {
                for (key, field) in fields {
                    self.output.extend_from_slice(key);
                    self.node(field, Levels { definition: node.present, ..at })?;
                }
                self.output.push(b'}');
                Ok(())
            }
            Shape::Value => self.node(node, at),
        }
    }

    /// A null or an empty list has one entry in each of its columns.
    fn nothing(&mut self, node: &Node, at: Levels, text: &[u8]) -> Result<(), Damage> {
        for strip in &mut self.strips[node.columns.clone()] {
            strip.take(|entry| entry.definition == at.definition && entry.repetition == at.repetition)?;
        }
        self.output.extend_from_slice(text);
        Ok(())
    }

    fn items(
        &mut self,
        node: &Node,
        items: Levels,
        first: Levels,
        [open, close]: [u8; 2],
        mut write_item: impl FnMut(&mut Self, Levels) -> Result<(), Damage>,
    ) -> Result<(), Damage> {
        let mut at = Levels { repetition: first.repetition, ..items };
        self.output.push(open);
        loop {
            write_item(self, at)?;
            self.dropped += self.output.len().saturating_sub(self.ceiling) as u64;
            self.output.truncate(self.ceiling);
            if self.strips[node.columns.start].peek().is_none_or(|entry| entry.repetition != items.repetition)
            {
                break;
            }
            self.output.push(b',');
            at = items;
        }
        self.output.push(close);
        self.strips[node.columns.clone()].iter().try_for_each(|strip| strip.expect_end(items.repetition))
    }

    /// A key that is no string is named by its text.
    fn key(&mut self, column: usize, at: Levels) -> Result<(), Damage> {
        match take_value(&mut self.strips[column], at, 0)? {
            text @ [b'"', ..] => self.output.extend_from_slice(text),
            [] => write::string(self.output, b"null"),
            text => write::string(self.output, text),
        }
        self.output.push(b':');
        Ok(())
    }
}

#[inline(always)]
fn take_value(strip: &mut Strip, at: Levels, present: u16) -> Result<&[u8], Damage> {
    let mut is_null = false;
    let text = strip.take(|entry| {
        is_null = entry.definition < present;
        entry.repetition == at.repetition && entry.definition >= at.definition
    })?;
    Ok(if is_null { b"null" } else { text })
}
