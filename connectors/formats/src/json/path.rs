//! Paths into JSON values, as settings spell them.

use crate::InvalidSetting;

/// One step of a path.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Segment {
    /// An object's member.
    Name(String),
    /// An array's item, from 0.
    Index(usize),
}

/// Parses a dotted path such as `a.b[0]."c.d"`. A name may be in double quotes or back-ticks, or written
/// `["c.d"]` or `['c.d']`; in quotes a backslash makes the next character plain. A leading `$.` or `.`
/// means nothing, and `$` or `.` alone is the empty path.
pub(crate) fn parse(text: &str) -> Result<Vec<Segment>, InvalidSetting> {
    segments(text).map_err(|problem| {
        InvalidSetting(format!("`{text}` is not a path such as `a.b[0].\"c.d\"`: {problem}"))
    })
}

fn segments(text: &str) -> Result<Vec<Segment>, &'static str> {
    if matches!(text, "$" | ".") {
        return Ok(Vec::new());
    }
    let mut rest = text.strip_prefix('$').filter(|rest| rest.starts_with(['.', '['])).unwrap_or(text);
    rest = rest.strip_prefix('.').unwrap_or(rest);
    let mut path = Vec::new();
    loop {
        path.push(segment(&mut rest)?);
        match rest.chars().next() {
            None => return Ok(path),
            Some('.') => rest = &rest[1..],
            Some('[') => {}
            Some(_) => return Err("a dot must come between names"),
        }
    }
}

fn segment(rest: &mut &str) -> Result<Segment, &'static str> {
    if let Some(inside) = rest.strip_prefix('[') {
        *rest = inside;
        let problem = "square brackets must hold an index or a quoted name";
        let segment = if inside.starts_with(['"', '\'', '`']) {
            Segment::Name(quoted(rest)?)
        } else {
            Segment::Index(until(rest, &[']']).parse().map_err(|_| problem)?)
        };
        *rest = rest.strip_prefix(']').ok_or(problem)?;
        return Ok(segment);
    }
    if rest.starts_with(['"', '`']) {
        return quoted(rest).map(Segment::Name);
    }
    match until(rest, &['.', '[']) {
        "" => Err("a name is missing"),
        name => Ok(Segment::Name(name.to_owned())),
    }
}

fn until<'a>(rest: &mut &'a str, stops: &[char]) -> &'a str {
    let before;
    (before, *rest) = rest.split_at(rest.find(stops).unwrap_or(rest.len()));
    before
}

fn quoted(rest: &mut &str) -> Result<String, &'static str> {
    let (mut characters, mut name) = (rest.chars(), String::new());
    let quote = characters.next();
    loop {
        match characters.next() {
            None => return Err("a quote is not closed"),
            Some('\\') => name.extend(characters.next()),
            closing if closing == quote => break,
            plain => name.extend(plain),
        }
    }
    *rest = characters.as_str();
    Ok(name)
}
