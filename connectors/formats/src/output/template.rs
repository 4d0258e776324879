//! Templates for the keys of files.
//!
//! Two files must never share a name, since one with the bytes of the other would be taken for a
//! repeat. So a template has to name the topic, the partition and an offset, such that they can be told apart.

use std::iter::repeat_n;
use std::str::FromStr;

use sluicebox_record::TopicPartition;

use crate::InvalidSetting;

/// The folders of an archive that hold no records: ours, and the Lenses connector's.
pub const RESERVED_FOLDERS: [&str; 4] = ["_sluicebox", "_dead-letters", ".indexes", ".temp-upload"];
const LONGEST_TEMPLATE: usize = 200;
const WIDEST_PADDING: usize = 64;
const LONGEST_TOPIC: usize = 249;
const LONGEST_NUMBER: usize = 20;

/// A file's key less its extension, such as `{topic}/{partition}/{last:012}`.
#[derive(Clone, Debug)]
pub struct KeyTemplate(Vec<Piece>);

/// What a key may say about its file.
#[derive(Clone, Copy, Debug)]
pub struct FileFacts<'a> {
    /// Where its records come from.
    pub source: &'a TopicPartition,
    /// The [`folder`](super::Group::folder) of its rows.
    pub folder: &'a str,
    /// The offsets of its first and last record.
    pub offsets: (u64, u64),
    /// The earliest and latest of their timestamps, if they have any.
    pub times: Option<(i64, i64)>,
}

#[derive(Clone, Debug, PartialEq)]
enum Piece {
    Text(String),
    Topic,
    Folders,
    Number(Number, Padding),
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Number {
    Partition,
    First,
    Last,
    MinTime,
    MaxTime,
}

/// How a number is filled up: `012`, `#>12` or `#<12`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Padding {
    fill: char,
    width: usize,
    on_right: bool,
}

impl KeyTemplate {
    /// The key for `file`.
    pub fn render(&self, file: FileFacts<'_>) -> String {
        let (mut key, (earliest, latest)) = (String::new(), file.times.unwrap_or((-1, -1)));
        for piece in &self.0 {
            match *piece {
                Piece::Text(ref text) => key.push_str(text),
                Piece::Topic => key.push_str(&file.source.topic),
                Piece::Folders => key.push_str(file.folder),
                Piece::Number(Number::Partition, padding) => key += &padding.apply(file.source.partition),
                Piece::Number(Number::First, padding) => key += &padding.apply(file.offsets.0),
                Piece::Number(Number::Last, padding) => key += &padding.apply(file.offsets.1),
                Piece::Number(Number::MinTime, padding) => key += &padding.apply(earliest),
                Piece::Number(Number::MaxTime, padding) => key += &padding.apply(latest),
            }
        }
        key
    }

    /// Whether keys depend on the records' timestamps.
    pub fn has_times(&self) -> bool {
        self.has(Number::MinTime) || self.has(Number::MaxTime)
    }

    /// The most bytes that a key has beside its folders.
    pub fn longest(&self) -> usize {
        let longest = |piece: &Piece| match piece {
            Piece::Text(text) => text.len(),
            Piece::Topic => LONGEST_TOPIC,
            Piece::Folders => 0,
            Piece::Number(_, padding) => padding.width.max(LONGEST_NUMBER),
        };
        self.0.iter().map(longest).sum()
    }

    pub(super) fn has_folders(&self) -> bool {
        self.0.contains(&Piece::Folders)
    }

    fn has(&self, wanted: Number) -> bool {
        self.0.iter().any(|piece| matches!(piece, Piece::Number(number, _) if *number == wanted))
    }

    fn check(&self) -> Result<(), String> {
        let count = |wanted| self.0.iter().filter(|piece| **piece == wanted).count();
        let has_offset = self.has(Number::First) || self.has(Number::Last);
        if count(Piece::Topic) == 0 || !self.has(Number::Partition) || !has_offset {
            return Err(
                "files would share names; it needs `{topic}`, `{partition}`, and `{first}` or `{last}`"
                    .into(),
            );
        }
        let separates = |piece: &Piece| matches!(piece, Piece::Text(text) if text.contains(|it: char| !it.is_ascii_digit()));
        let is_value = |piece: &&Piece| matches!(piece, Piece::Topic | Piece::Number(..));
        if self.0.split(separates).any(|run| run.iter().filter(is_value).count() > 1) {
            return Err(
                "files would share names; put a character that is no digit between placeholders".into()
            );
        }
        let ends_folder = |piece: &Piece| matches!(piece, Piece::Text(text) if text.ends_with('/'));
        let is_misplaced = self.0.windows(2).any(|pair| pair[1] == Piece::Folders && !ends_folder(&pair[0]));
        if count(Piece::Folders) > 1 || is_misplaced {
            return Err("`{folders}` may come once, at the start or after a `/`".into());
        }
        self.check_levels()
    }

    fn check_levels(&self) -> Result<(), String> {
        let source = TopicPartition { topic: "topic".into(), partition: 0 };
        let key = self.render(FileFacts { source: &source, folder: "", offsets: (0, 0), times: None });
        if key.contains(|it: char| it.is_control() || it == '\\') {
            return Err("a key has no control characters or backslashes".into());
        }
        match key.split('/').find(|level| is_only_dots(level) || RESERVED_FOLDERS.contains(level)) {
            Some("") => Err("a `/` may only stand between two names".into()),
            Some(level) => Err(format!("no folder may be named `{level}`")),
            None => Ok(()),
        }
    }
}

pub(super) fn is_only_dots(name: &str) -> bool {
    name.bytes().all(|byte| byte == b'.')
}

impl FromStr for KeyTemplate {
    type Err = InvalidSetting;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text.len() > LONGEST_TEMPLATE {
            return Err(InvalidSetting(format!("a template has at most {LONGEST_TEMPLATE} bytes")));
        }
        let template = pieces(text).map(Self).and_then(|template| template.check().map(|()| template));
        template.map_err(|problem| {
            InvalidSetting(format!("`{}` cannot name files: {problem}", text.escape_debug()))
        })
    }
}

fn pieces(text: &str) -> Result<Vec<Piece>, String> {
    let (mut pieces, mut rest) = (Vec::new(), text.chars());
    while let Some(character) = rest.next() {
        match character {
            '{' | '}' if rest.as_str().starts_with(character) => _ = rest.next(),
            '{' => {
                let (inside, after) = rest.as_str().split_once('}').ok_or("a `{` is not closed")?;
                pieces.push(placeholder(inside)?);
                rest = after.chars();
                continue;
            }
            '}' => return Err("write `}}` for a brace".into()),
            _ => {}
        }
        match pieces.last_mut() {
            Some(Piece::Text(text)) => text.push(character),
            _ => pieces.push(Piece::Text(character.into())),
        }
    }
    Ok(pieces)
}

fn placeholder(text: &str) -> Result<Piece, String> {
    let (name, padding) = text.split_once(':').map_or((text, None), |(name, padding)| (name, Some(padding)));
    let number = match (name, padding) {
        ("topic", None) => return Ok(Piece::Topic),
        ("folders", None) => return Ok(Piece::Folders),
        ("partition", _) => Number::Partition,
        ("first", _) => Number::First,
        ("last", _) => Number::Last,
        ("min_time", _) => Number::MinTime,
        ("max_time", _) => Number::MaxTime,
        _ => {
            return Err(format!(
                "`{{{text}}}` is not `topic`, `folders`, `partition`, `first`, `last`, `min_time` or `max_time`"
            ));
        }
    };
    Ok(Piece::Number(number, padding.map(str::parse).transpose()?.unwrap_or_default()))
}

impl Padding {
    pub(super) fn apply(self, number: impl ToString) -> String {
        let digits = number.to_string();
        let fill = String::from_iter(repeat_n(self.fill, self.width.saturating_sub(digits.len())));
        if self.on_right { digits + &fill } else { fill + &digits }
    }
}

impl FromStr for Padding {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (fill, on_right, width) = match *text.as_bytes() {
            [fill @ b'!'..=b'~', side @ (b'<' | b'>'), ..] => (char::from(fill), side == b'<', &text[2..]),
            [b'0', ..] => ('0', false, text),
            _ => ('0', false, ""),
        };
        let width = width.parse().ok().filter(|width| *width <= WIDEST_PADDING && !"/\\".contains(fill));
        let wrong =
            || format!("`{text}` is no padding such as `012`, `#>12` or `#<12`, of up to {WIDEST_PADDING}");
        if fill.is_ascii_digit() && (on_right || fill != '0') {
            let (other, side) =
                if on_right { (format!("1{fill}"), "right") } else { (format!("{fill}1"), "left") };
            return Err(format!(
                "`{fill}` on the {side} would give 1 and {other} one name; pad with `0` on the left"
            ));
        }
        Ok(Self { fill, width: width.ok_or_else(wrong)?, on_right })
    }
}
