//! The types that `.proto` files declare. The registry has validated them, so whatever has no bearing
//! on decoding, such as services and most options, is passed over.

use std::collections::HashMap;

use super::tokens::{Parsed, Tokens};

const DEEPEST: usize = 64;

/// Messages are named by their index in `messages`.
#[derive(Default)]
pub(super) struct Declarations {
    pub(super) messages: Vec<MessageType>,
    /// By their full names. Of two with one name, the first counts.
    pub(super) types: HashMap<String, Type>,
}

pub(super) enum Type {
    Message(usize),
    /// Numbers and names, in the order of the file.
    Enum(Vec<(i32, String)>),
}

#[derive(Default)]
pub(super) struct MessageType {
    pub(super) name: String,
    pub(super) fields: Vec<FieldType>,
    /// Those that are written out, as a registry counts them.
    pub(super) nested: Vec<usize>,
}

#[derive(Default)]
pub(super) struct FieldType {
    pub(super) name: String,
    pub(super) number: u32,
    pub(super) type_name: String,
    pub(super) count: Count,
    /// Whether being unset differs from being zero.
    pub(super) has_presence: bool,
    /// Tells its `oneof` from the message's others.
    pub(super) choice: Option<usize>,
    /// The tokens of its stated default.
    pub(super) default: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Count {
    #[default]
    One,
    List,
    Map,
}

struct Parser<'a> {
    tokens: Tokens<'a>,
    declared: &'a mut Declarations,
    /// Whether the file's fields have presence unless they say otherwise.
    has_presence: bool,
    depth: usize,
}

impl Declarations {
    /// Adds a file's types, and gives its outermost messages.
    pub(super) fn add(&mut self, text: &str) -> Parsed<Vec<usize>> {
        Parser { tokens: Tokens::new(text), declared: self, has_presence: true, depth: 0 }.file()
    }

    fn declare(&mut self, scope: &str, name: &str) -> usize {
        let (name, index) = (join(scope, name), self.messages.len());
        self.types.entry(name.clone()).or_insert(Type::Message(index));
        self.messages.push(MessageType { name, ..MessageType::default() });
        index
    }
}

pub(super) fn join(scope: &str, name: &str) -> String {
    if scope.is_empty() { name.to_owned() } else { format!("{scope}.{name}") }
}

impl<'a> Parser<'a> {
    fn file(mut self) -> Parsed<Vec<usize>> {
        let (mut package, mut messages) = ("", Vec::new());
        while let Some(keyword) = self.tokens.peek(0) {
            match keyword {
                "message" => messages.push(self.message(package)?),
                "enum" => self.enumeration(package)?,
                _ => match self.statement()?[..] {
                    ["package", name] => package = name,
                    ["syntax", "=", version] => self.has_presence = !version.contains("proto3"),
                    ["option", "features.field_presence", "=", value] => {
                        self.has_presence = value != "IMPLICIT"
                    }
                    _ => {}
                },
            }
        }
        Ok(messages)
    }

    /// Passes over a statement or a block, and gives the tokens before its end or its body.
    fn statement(&mut self) -> Parsed<Vec<&'a str>> {
        let head = self.tokens.until(&[";", "{"])?;
        if self.tokens.next()? == "{" {
            self.tokens.until(&["}"])?;
            self.tokens.next()?;
        }
        Ok(head)
    }

    fn enumeration(&mut self, scope: &str) -> Parsed<()> {
        let (_, name, mut values) = (self.tokens.next()?, self.tokens.next()?, Vec::new());
        self.tokens.expect("{")?;
        while !self.tokens.take("}") {
            if self.tokens.peek(1) == Some("=") {
                let (name, _) = (self.tokens.next()?, self.tokens.next()?);
                values.push((self.tokens.integer()?, name.to_owned()));
            }
            self.statement()?;
        }
        self.declared.types.entry(join(scope, name)).or_insert(Type::Enum(values));
        Ok(())
    }

    fn message(&mut self, scope: &str) -> Parsed<usize> {
        let (_, name) = (self.tokens.next()?, self.tokens.next()?);
        let message = self.declared.declare(scope, name);
        self.body(message, None).map(|()| message)
    }

    /// Of a message, or of a `oneof` in it.
    fn body(&mut self, message: usize, choice: Option<usize>) -> Parsed<()> {
        self.depth += 1;
        if self.depth > DEEPEST {
            return Err(format!("it is nested more than {DEEPEST} levels deep"));
        }
        self.tokens.expect("{")?;
        let scope = self.declared.messages[message].name.clone();
        while !self.tokens.take("}") {
            match (self.tokens.peek(0), self.tokens.peek(2) == Some("{")) {
                (Some("message"), true) => {
                    let nested = self.message(&scope)?;
                    self.declared.messages[message].nested.push(nested);
                }
                (Some("enum"), true) => self.enumeration(&scope)?,
                (Some("oneof"), true) => {
                    self.tokens.until(&["{"])?;
                    self.body(message, Some(self.declared.messages[message].fields.len()))?;
                }
                (Some("option" | "reserved" | "extensions" | "extend" | ";"), _) => drop(self.statement()?),
                _ => {
                    let field = self.field(message, &scope, choice)?;
                    self.declared.messages[message].fields.push(field);
                }
            }
        }
        self.depth -= 1;
        Ok(())
    }

    fn field(&mut self, message: usize, scope: &str, choice: Option<usize>) -> Parsed<FieldType> {
        let is_optional = self.tokens.take("optional") || self.tokens.take("required");
        let count = if self.tokens.take("repeated") { Count::List } else { Count::One };
        let has_presence = self.has_presence || is_optional || choice.is_some();
        let mut field = FieldType { count, has_presence, choice, ..FieldType::default() };
        field.type_name = self.tokens.next()?.to_owned();
        if field.type_name == "map" && self.tokens.take("<") {
            (field.type_name, field.count) = (self.pair(scope)?, Count::Map);
        }
        field.name = self.tokens.next()?.to_owned();
        self.tokens.expect("=")?;
        field.number = self.tokens.integer()?;
        self.options(&mut field)?;
        if self.tokens.peek(0) != Some("{") {
            return self.tokens.expect(";").map(|()| field);
        }
        let group = self.declared.declare(scope, &field.name);
        self.declared.messages[message].nested.push(group);
        self.body(group, None)?;
        Ok(FieldType { name: field.name.to_lowercase(), type_name: field.name, ..field })
    }

    /// Declares the message for a map's pairs, and gives its name, which no file could use.
    fn pair(&mut self, scope: &str) -> Parsed<String> {
        let name = format!("#{}", self.declared.messages.len());
        let pair = self.declared.declare(scope, &name);
        for (number, end) in [(1, ","), (2, ">")] {
            let type_name = self.tokens.next()?.to_owned();
            self.declared.messages[pair].fields.push(FieldType { number, type_name, ..FieldType::default() });
            self.tokens.expect(end)?;
        }
        Ok(name)
    }

    fn options(&mut self, field: &mut FieldType) -> Parsed<()> {
        let mut has_more = self.tokens.take("[");
        while has_more {
            match &self.tokens.until(&[",", "]"])?[..] {
                ["default", "=", value @ ..] => {
                    field.default = value.iter().map(|&it| it.to_owned()).collect()
                }
                ["features.field_presence", "=", value] => field.has_presence = *value != "IMPLICIT",
                _ => {}
            }
            has_more = self.tokens.next()? == ",";
        }
        Ok(())
    }
}
