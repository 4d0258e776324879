//! Parsing a condition. `not` binds tightest, then `and`, then `or`.

use std::cmp::Ordering;

use memchr::memmem::Finder;
use regex::bytes::Regex;

use super::Field;
use super::choices::Choices;
use super::condition::{Condition, Literal, Operand, Test};
use super::lexer::{self, Mistake, Token};
use crate::json::cursor::Kind;

/// How deep parentheses and `not` may be nested.
const MAX_DEPTH: usize = 64;
/// A list up to this long is searched faster than a fingerprint is taken.
const SHORT_LIST: usize = 4;
const OPERATORS: &str = "an operator such as `==`, `<`, `in`, `contains`, `starts_with` or `matches`";

type Parsed<T> = Result<T, Mistake>;

pub(super) fn parse(text: &str) -> Parsed<Condition> {
    let mut parser = Parser { tokens: lexer::tokens(text)?, at: 0, fields: Vec::new() };
    let test = parser.any(0)?;
    if *parser.token() != Token::End {
        return Err(parser.expected("`and`, `or` or the end"));
    }
    Ok(Condition { fields: parser.fields, test })
}

struct Parser<'a> {
    tokens: Vec<(usize, Token<'a>)>,
    at: usize,
    fields: Vec<Field>,
}

impl<'a> Parser<'a> {
    fn any(&mut self, depth: usize) -> Parsed<Test> {
        self.separated(&["or", "||"], |parser| parser.all(depth)).map(|tests| joined(tests, Test::Any))
    }

    fn all(&mut self, depth: usize) -> Parsed<Test> {
        self.separated(&["and", "&&"], |parser| parser.single(depth)).map(|tests| joined(tests, Test::All))
    }

    fn single(&mut self, depth: usize) -> Parsed<Test> {
        if depth > MAX_DEPTH {
            Err(self.mistake(format!("it is nested more than {MAX_DEPTH} deep")))
        } else if self.take(&["not", "!"]) {
            self.single(depth + 1).map(not)
        } else if self.take(&["("]) {
            let test = self.any(depth + 1)?;
            self.demand(")").map(|()| test)
        } else if self.take(&["exists"]) {
            self.demand("(")?;
            let slot = self.field("a field")?;
            self.demand(")").map(|()| Test::Exists(slot))
        } else {
            self.comparison()
        }
    }

    fn comparison(&mut self) -> Parsed<Test> {
        let (start, known_fields) = (self.tokens[self.at].0, self.fields.len());
        let left = self.operand()?;
        let test = if *self.token() == Token::End || self.is(&["and", "&&", "or", "||", ")"]) {
            Test::Equals(left, vec![Operand::Literal(Literal { kind: Kind::Boolean, text: "true".into() })])
        } else if self.take(&["not"]) {
            not(self.operator(left)?)
        } else {
            self.operator(left)?
        };
        if self.fields.len() == known_fields {
            return Err(Mistake {
                offset: start,
                message: "this names no field; a field has no quotes around it".into(),
            });
        }
        Ok(test)
    }

    fn operator(&mut self, left: Operand) -> Parsed<Test> {
        let (Token::Word(word), unknown) = (self.token().clone(), self.expected(OPERATORS)) else {
            return Err(self.expected(OPERATORS));
        };
        self.at += 1;
        Ok(match &*word.to_ascii_lowercase() {
            "==" | "=" => Test::Equals(left, vec![self.operand()?]),
            "!=" | "<>" => not(Test::Equals(left, vec![self.operand()?])),
            "<" => Test::Order(left, Ordering::is_lt, self.operand()?),
            "<=" => Test::Order(left, Ordering::is_le, self.operand()?),
            ">" => Test::Order(left, Ordering::is_gt, self.operand()?),
            ">=" => Test::Order(left, Ordering::is_ge, self.operand()?),
            "in" => one_of(left, self.list()?),
            "contains" => {
                let part = self.demand_literal()?;
                let finder = Box::new(Finder::new(&part.text).into_owned());
                Test::Contains(left, part, finder)
            }
            "starts_with" => Test::StartsWith(left, self.demand_literal()?),
            "ends_with" => Test::EndsWith(left, self.demand_literal()?),
            "matches" => Test::Matches(left, self.pattern()?),
            _ => return Err(unknown),
        })
    }

    fn list(&mut self) -> Parsed<Vec<Operand>> {
        let closer = if self.take(&["("]) { ")" } else { self.demand("[").map(|()| "]")? };
        let items = self.separated(&[","], Self::operand)?;
        self.demand(closer).map(|()| items)
    }

    fn pattern(&mut self) -> Parsed<Regex> {
        let Token::String(pattern) = self.token() else { return Err(self.expected("a pattern in quotes")) };
        let pattern = Regex::new(pattern).map_err(|error| self.mistake(error.to_string()))?;
        self.at += 1;
        Ok(pattern)
    }

    fn operand(&mut self) -> Parsed<Operand> {
        match self.literal() {
            Some(literal) => Ok(Operand::Literal(literal)),
            None => {
                self.field("a field, a number, text in quotes, `true`, `false` or `null`").map(Operand::Slot)
            }
        }
    }

    fn field(&mut self, wanted: &str) -> Parsed<usize> {
        let name = match *self.token() {
            Token::Word(name) if !name.starts_with(|first| "=!<>&|()[],".contains(first)) => name,
            _ => return Err(self.expected(wanted)),
        };
        let field: Field =
            name.parse().map_err(|error| self.mistake(format!("{error}; text goes in quotes")))?;
        field.refuse_optional().map_err(|message| self.mistake(message))?;
        self.fields.push(field);
        self.at += 1;
        Ok(self.fields.len() - 1)
    }

    fn literal(&mut self) -> Option<Literal> {
        let (kind, text) = match self.token() {
            Token::String(text) => (Kind::String, text.clone()),
            Token::Number(text) => (Kind::Number, (*text).to_owned()),
            Token::Word(word) if self.is(&["true", "false"]) => (Kind::Boolean, word.to_ascii_lowercase()),
            Token::Word(word) if self.is(&["null"]) => (Kind::Null, word.to_ascii_lowercase()),
            _ => return None,
        };
        self.at += 1;
        Some(Literal { kind, text })
    }

    fn demand_literal(&mut self) -> Parsed<Literal> {
        self.literal().ok_or_else(|| self.expected("text in quotes"))
    }

    fn separated<T>(&mut self, separators: &[&str], item: impl Fn(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.take(separators) {
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn token(&self) -> &Token<'a> {
        &self.tokens[self.at].1
    }

    fn is(&self, words: &[&str]) -> bool {
        matches!(self.token(), Token::Word(found) if words.iter().any(|word| word.eq_ignore_ascii_case(found)))
    }

    fn take(&mut self, words: &[&str]) -> bool {
        let found = self.is(words);
        self.at += usize::from(found);
        found
    }

    fn demand(&mut self, word: &str) -> Parsed<()> {
        if self.take(&[word]) { Ok(()) } else { Err(self.expected(&format!("`{word}`"))) }
    }

    fn expected(&self, what: &str) -> Mistake {
        self.mistake(format!("expected {what}"))
    }

    fn mistake(&self, message: String) -> Mistake {
        Mistake { offset: self.tokens[self.at].0, message }
    }
}

fn one_of(left: Operand, list: Vec<Operand>) -> Test {
    let literal = |item: &Operand| match item {
        Operand::Literal(literal) => Some(literal.clone()),
        Operand::Slot(_) => None,
    };
    match list.iter().map(literal).collect() {
        Some(literals) if list.len() > SHORT_LIST => Test::OneOf(left, Choices::new(literals)),
        _ => Test::Equals(left, list),
    }
}

fn not(test: Test) -> Test {
    Test::Not(Box::new(test))
}

fn joined(tests: Vec<Test>, join: fn(Vec<Test>) -> Test) -> Test {
    <[Test; 1]>::try_from(tests).map_or_else(join, |[only]| only)
}
