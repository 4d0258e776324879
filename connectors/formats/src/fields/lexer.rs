//! Cutting a condition into tokens.

use super::number::Decimal;

/// Those that begin like another come first.
const SYMBOLS: &[&str] =
    &["==", "!=", "<>", "<=", ">=", "&&", "||", "=", "<", ">", "!", "(", ")", "[", "]", ","];

/// What is wrong with a condition, and at which byte.
pub(super) struct Mistake {
    pub(super) offset: usize,
    pub(super) message: String,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Token<'a> {
    /// A symbol, a keyword or a field.
    Word(&'a str),
    String(String),
    Number(&'a str),
    End,
}

/// Each token with its offset. The last is [`Token::End`].
pub(super) fn tokens(text: &str) -> Result<Vec<(usize, Token<'_>)>, Mistake> {
    let (mut tokens, mut rest) = (Vec::new(), text.trim_start());
    while !rest.is_empty() {
        let offset = text.len() - rest.len();
        let (token, length) = token(rest).map_err(|message| Mistake { offset, message })?;
        tokens.push((offset, token));
        rest = rest[length..].trim_start();
    }
    tokens.push((text.len(), Token::End));
    Ok(tokens)
}

fn token(text: &str) -> Result<(Token<'_>, usize), String> {
    if let Some(symbol) = SYMBOLS.iter().find(|symbol| text.starts_with(**symbol)) {
        return Ok((Token::Word(symbol), symbol.len()));
    }
    if text.starts_with(['"', '\'']) {
        let length = quoted_length(text)?;
        return Ok((Token::String(unescape(&text[1..length - 1])), length));
    }
    let word = &text[..word_length(text)?];
    match word.bytes().next() {
        None => Err(format!("`{}` means nothing here", text.chars().next().unwrap_or_default())),
        Some(_) if Decimal::parse(word.as_bytes()).is_some() => Ok((Token::Number(word), word.len())),
        Some(b'0'..=b'9' | b'-' | b'+') => Err(format!("`{word}` is not a number; put text in quotes")),
        Some(_) => Ok((Token::Word(word), word.len())),
    }
}

/// A field's name takes in its quoted parts and its indexes.
fn word_length(text: &str) -> Result<usize, String> {
    let (mut length, mut in_brackets) = (0, false);
    while let Some(character) = text[length..].chars().next() {
        let before = &text[..length];
        length += match character {
            '"' | '\'' | '`' if before.ends_with('[') => quoted_length(&text[length..])?,
            '"' | '`' if before.ends_with('.') => quoted_length(&text[length..])?,
            '[' if before.eq_ignore_ascii_case("in") => break,
            '[' | ']' if in_brackets == (character == ']') => {
                in_brackets = !in_brackets;
                1
            }
            _ if character.is_alphanumeric() || "_-+.@$#:/?".contains(character) => character.len_utf8(),
            _ => break,
        };
    }
    Ok(length)
}

fn quoted_length(text: &str) -> Result<usize, String> {
    let (bytes, mut at) = (text.as_bytes(), 1);
    while let Some(&byte) = bytes.get(at) {
        if byte == bytes[0] {
            return Ok(at + 1);
        }
        at += if byte == b'\\' { 2 } else { 1 };
    }
    Err("a quote is not closed".into())
}

/// A backslash before anything else stays, so that a pattern's `\d` needs no second one.
fn unescape(text: &str) -> String {
    let (mut plain, mut characters) = (String::new(), text.chars());
    while let Some(character) = characters.next() {
        match if character == '\\' { characters.next() } else { None } {
            None => plain.push(character),
            Some(itself @ ('\\' | '"' | '\'')) => plain.push(itself),
            Some('n') => plain.push('\n'),
            Some('r') => plain.push('\r'),
            Some('t') => plain.push('\t'),
            Some(other) => plain.extend(['\\', other]),
        }
    }
    plain
}
