//! From tokens to statements.

use super::lexer::{self, Kind, Token};
use super::{CLAUSES, Clause, Statement, Term};
use crate::connect::remark::{Remark, suggestion};
use crate::connect::text::Text;

const MOST_BYTES: usize = 128 << 10;
const MOST_STATEMENTS: usize = 256;
const MOST_ITEMS: usize = 64;

/// There is at least one statement. What Lenses would pass over in silence is added to `notices`.
pub(in crate::connect) fn parse(text: &Text, notices: &mut Vec<Remark>) -> Result<Vec<Statement>, Remark> {
    if text.raw().len() > MOST_BYTES {
        return Err(text.remark("the statements are longer than 128 KiB"));
    }
    let mut parser = Parser { tokens: lexer::tokens(text)?, at: 0, notices };
    let mut statements = vec![parser.statement()?];
    loop {
        while parser.accept(";") {}
        if parser.peek().kind == Kind::End {
            return Ok(statements);
        }
        if statements.len() == MOST_STATEMENTS {
            return Err(parser
                .peek()
                .text
                .remark(format!("a connector has at most {MOST_STATEMENTS} statements")));
        }
        statements.push(parser.statement()?);
    }
}

struct Parser<'a> {
    tokens: Vec<Token>,
    /// Never past [`Kind::End`].
    at: usize,
    notices: &'a mut Vec<Remark>,
}

impl Parser<'_> {
    fn statement(&mut self) -> Result<Statement, Remark> {
        if self.peek().kind == Kind::Quoted {
            return Err(self.expected("`INSERT`, without quotes around the statement"));
        }
        self.expect("INSERT")?;
        self.expect("INTO")?;
        let target = self.name("the bucket or topic to write to")?;
        self.expect("SELECT")?;
        self.projection()?;
        self.expect("FROM")?;
        let source =
            if self.peek().is("*") { self.advance().text } else { self.name("the topic or bucket to read")? };
        let mut statement =
            Statement { target, source, partition_by: vec![], properties: vec![], clauses: vec![] };
        while !self.is_at_end() {
            self.clause(&mut statement)?;
        }
        Ok(statement)
    }

    fn projection(&mut self) -> Result<(), Remark> {
        let (first, start) = (self.peek().clone(), self.at);
        while !(self.peek().is("FROM") || self.is_at_end()) {
            self.advance();
        }
        if self.at == start {
            return Err(self.expected("`*`"));
        }
        if !self.peek().is("FROM") && first.is("*") {
            self.at = start + 1;
        } else if self.at > start + 1 || !first.is("*") {
            self.notices
                .push(first.text.remark("the fields after SELECT are ignored, as by Lenses: all are kept"));
        }
        Ok(())
    }

    fn clause(&mut self, statement: &mut Statement) -> Result<(), Remark> {
        let Some(rank) = CLAUSES.iter().position(|keyword| self.peek().is(keyword)) else {
            let hint = match self.peek() {
                token if token.is("INSERT") => "; put `;` between statements".into(),
                token => suggestion(token.text.raw(), CLAUSES),
            };
            return Err(self.expected(&format!("a clause such as STOREAS or PROPERTIES, or the end{hint}")));
        };
        let (name, keyword) = (CLAUSES[rank], self.advance().text);
        let has = |name: &&str| statement.clauses.iter().any(|clause| clause.keyword.is(name));
        if has(&name) {
            return Err(keyword.remark(format!("{name} is given twice")));
        }
        if let Some(later) = CLAUSES[rank + 1..].iter().copied().find(has) {
            self.notices.push(keyword.remark(format!(
                "{name} belongs before {later}; Lenses ignores it and all that follows, but here they apply"
            )));
        }
        let mut value = keyword.clone();
        match name {
            "PARTITIONBY" => statement.partition_by = self.list(Self::term, |next| !is_clause(next))?,
            "PROPERTIES" => statement.properties = self.properties()?,
            "NOPARTITION" => {}
            _ => {
                self.accept("=");
                value = self.name(&format!("a value for {name}"))?;
            }
        }
        statement.clauses.push(Clause { keyword, value });
        Ok(())
    }

    fn term(&mut self) -> Result<Term, Remark> {
        if !self.peek().is_name() || is_clause(self.peek()) {
            return Err(self.expected("a field, such as `_value.region`"));
        }
        let (first, mut names, mut wants_name) = (self.peek().text.clone(), Vec::new(), true);
        loop {
            let Token { kind, text, .. } = self.advance();
            let parts = if kind == Kind::Word { text.split('.') } else { vec![text.clone()] };
            for (index, part) in parts.into_iter().enumerate() {
                let after_dot = index > 0;
                match (part.raw().is_empty() && kind == Kind::Word, wants_name, after_dot) {
                    (_, true, true) => return Err(part.remark("expected a name before the dot")),
                    (true, ..) => wants_name |= after_dot,
                    (false, false, false) => return Err(part.remark("expected a dot or a comma before this")),
                    (false, ..) => {
                        names.push(part);
                        wants_name = false;
                    }
                }
            }
            if !(self.peek().is_name() && self.peek().is_joined) {
                let term = Term { text: first.through(&text), names };
                return if wants_name { Err(self.expected("a name after the dot")) } else { Ok(term) };
            }
        }
    }

    fn properties(&mut self) -> Result<Vec<(Text, Text)>, Remark> {
        self.expect("(")?;
        if self.accept(")") {
            return Ok(Vec::new());
        }
        let property = |parser: &mut Self| {
            let name = parser.name("a property, such as 'flush.count'")?;
            parser.expect("=")?;
            Ok((name, parser.name("a value")?))
        };
        let properties = self.list(property, |_| true)?;
        if self.accept(")") { Ok(properties) } else { Err(self.expected("`,` or `)`")) }
    }

    /// Items with commas between them, and perhaps one after the last.
    fn list<T>(
        &mut self,
        item: impl Fn(&mut Self) -> Result<T, Remark>,
        starts_item: impl Fn(&Token) -> bool,
    ) -> Result<Vec<T>, Remark> {
        let mut items = vec![item(self)?];
        while self.accept(",") && self.peek().is_name() && starts_item(self.peek()) {
            if items.len() == MOST_ITEMS {
                return Err(self.peek().text.remark(format!("a list has at most {MOST_ITEMS} items")));
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn name(&mut self, what: &str) -> Result<Text, Remark> {
        if self.peek().is_name() { Ok(self.advance().text) } else { Err(self.expected(what)) }
    }

    fn expect(&mut self, word: &str) -> Result<(), Remark> {
        if self.accept(word) { Ok(()) } else { Err(self.expected(&format!("`{word}`"))) }
    }

    fn expected(&self, what: &str) -> Remark {
        let text = &self.peek().text;
        text.plain().err().unwrap_or_else(|| text.remark(format!("expected {what}")))
    }

    fn accept(&mut self, word: &str) -> bool {
        let is_there = self.peek().is(word);
        self.at += usize::from(is_there);
        is_there
    }

    fn is_at_end(&self) -> bool {
        self.peek().kind == Kind::End || self.peek().is(";")
    }

    fn peek(&self) -> &Token {
        &self.tokens[self.at]
    }

    fn advance(&mut self) -> Token {
        let token = self.peek().clone();
        self.at += usize::from(token.kind != Kind::End);
        token
    }
}

/// A field may well be called `batch` or `limit`, and a sink has no such clauses.
fn is_clause(token: &Token) -> bool {
    CLAUSES.iter().any(|keyword| token.is(keyword)) && !token.is("BATCH") && !token.is("LIMIT")
}
