//! A `.proto` file's text as words, strings and marks.

use std::sync::LazyLock;

use regex::Regex;

static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?s)//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|[-+.0-9A-Z_a-z]+|\S"#;
    Regex::new(pattern).expect("the pattern is valid")
});

pub(super) type Parsed<T> = Result<T, String>;

/// The tokens that are left, the next one last.
pub(super) struct Tokens<'a>(Vec<&'a str>);

impl<'a> Tokens<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        let all = TOKEN.find_iter(text.trim_start_matches('\u{FEFF}')).map(|found| found.as_str());
        let mut tokens: Vec<_> = all.filter(|it| !it.starts_with("//") && !it.starts_with("/*")).collect();
        tokens.reverse();
        Self(tokens)
    }

    pub(super) fn peek(&self, ahead: usize) -> Option<&'a str> {
        self.0.iter().rev().nth(ahead).copied()
    }

    pub(super) fn next(&mut self) -> Parsed<&'a str> {
        self.0.pop().ok_or_else(|| "it ends in the middle of a definition".into())
    }

    pub(super) fn take(&mut self, wanted: &str) -> bool {
        self.0.pop_if(|token| *token == wanted).is_some()
    }

    pub(super) fn expect(&mut self, wanted: &str) -> Parsed<()> {
        let found = self.next()?;
        if found == wanted { Ok(()) } else { Err(format!("it has `{found}` in place of `{wanted}`")) }
    }

    pub(super) fn integer<T: TryFrom<i128>>(&mut self) -> Parsed<T> {
        let found = self.next()?;
        integer(found)
            .and_then(|it| it.try_into().ok())
            .ok_or_else(|| format!("`{found}` is no fitting number"))
    }

    /// The tokens up to one of `ends` outside brackets, which is left.
    pub(super) fn until(&mut self, ends: &[&str]) -> Parsed<Vec<&'a str>> {
        let (mut passed, mut depth) = (Vec::new(), 0usize);
        while depth > 0 || !self.peek(0).is_some_and(|token| ends.contains(&token)) {
            let token = self.next()?;
            depth += usize::from(matches!(token, "{" | "[" | "("));
            depth = depth.saturating_sub(usize::from(matches!(token, "}" | "]" | ")")));
            passed.push(token);
        }
        Ok(passed)
    }
}

pub(super) fn integer(text: &str) -> Option<i128> {
    let (sign, digits) = text.strip_prefix('-').map_or((1, text), |digits| (-1, digits));
    let (digits, radix) = match digits.strip_prefix("0x").or(digits.strip_prefix("0X")) {
        Some(hexadecimal) => (hexadecimal, 16),
        None => (digits, if digits.starts_with('0') { 8 } else { 10 }),
    };
    Some(sign * i128::from(u64::from_str_radix(digits, radix).ok()?))
}

/// The bytes that a quoted token stands for.
pub(super) fn unquoted(token: &str) -> Option<Vec<u8>> {
    let (mut rest, mut bytes) = (token.strip_prefix(['"', '\''])?.strip_suffix(['"', '\''])?, Vec::new());
    while let Some((plain, escape)) = rest.split_once('\\') {
        bytes.extend_from_slice(plain.as_bytes());
        let letter = *escape.as_bytes().first()?;
        let (start, most, radix) = match letter {
            b'0'..=b'7' => (0, 3, 8),
            b'x' | b'X' => (1, 2, 16),
            b'u' => (1, 4, 16),
            b'U' => (1, 8, 16),
            _ => {
                bytes.push(b"abtnvfr".iter().position(|&it| it == letter).map_or(letter, |at| 7 + at as u8));
                rest = escape.get(1..)?;
                continue;
            }
        };
        let end = start + escape[start..].chars().take(most).take_while(|it| it.is_digit(radix)).count();
        let code = u32::from_str_radix(&escape[start..end], radix).ok()?;
        match most {
            ..4 => bytes.push(code as u8),
            _ => bytes.extend_from_slice(char::from_u32(code)?.encode_utf8(&mut [0; 4]).as_bytes()),
        }
        rest = &escape[end..];
    }
    bytes.extend_from_slice(rest.as_bytes());
    Some(bytes)
}
