//! Cutting KCQL into tokens.

use crate::connect::remark::Remark;
use crate::connect::text::Text;

/// A quote, and those that may close it. Word processors curl quotes, and not always the right way.
const QUOTES: &[(&[char], &[char])] = &[
    (&['\''], &['\'']),
    (&['`'], &['`']),
    (&['"'], &['"']),
    (&['‘', '’'], &['’', '‘', '\'']),
    (&['“', '”'], &['”', '“', '"']),
];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    /// A keyword, a name or a number.
    Word,
    Quoted,
    Symbol,
    End,
}

#[derive(Clone)]
pub(super) struct Token {
    pub(super) kind: Kind,
    /// Without its quotes.
    pub(super) text: Text,
    /// Whether no blank parts it from the token before.
    pub(super) is_joined: bool,
}

impl Token {
    /// Whether it is this keyword or symbol.
    pub(super) fn is(&self, word: &str) -> bool {
        self.kind != Kind::Quoted && self.text.is(word)
    }

    pub(super) fn is_name(&self) -> bool {
        matches!(self.kind, Kind::Word | Kind::Quoted)
    }
}

/// The last token is [`Kind::End`].
pub(super) fn tokens(text: &Text) -> Result<Vec<Token>, Remark> {
    let (all, mut tokens, mut end) = (text.raw(), Vec::new(), 0);
    loop {
        let rest = all[end..].trim_start();
        let start = all.len() - rest.len();
        let is_joined = start == end;
        let Some(first) = rest.chars().next() else {
            tokens.push(Token { kind: Kind::End, text: text.slice(end..end), is_joined });
            return Ok(tokens);
        };
        let second = start + first.len_utf8();
        let wrong = |message| text.slice(start..second).remark(message);
        let (kind, span, after) = match QUOTES.iter().find(|(opening, _)| opening.contains(&first)) {
            Some((_, closing)) => {
                let closing = all[second..].match_indices(*closing).next();
                let (length, quote) = closing.ok_or_else(|| wrong("this quote is not closed"))?;
                (Kind::Quoted, second..second + length, quote.len())
            }
            None if "*,()=;".contains(first) => (Kind::Symbol, start..second, 0),
            None if is_bare(first) => {
                (Kind::Word, start..start + rest.find(|it| !is_bare(it)).unwrap_or(rest.len()), 0)
            }
            None => return Err(wrong("this character means nothing here; put the name in back-ticks")),
        };
        end = span.end + after;
        tokens.push(Token { kind, text: text.slice(span), is_joined });
    }
}

fn is_bare(character: char) -> bool {
    character.is_alphanumeric() || "_-+/{}:.".contains(character)
}
