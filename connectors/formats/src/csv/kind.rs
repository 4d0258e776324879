//! What a cell seems to hold. This only finds the header: no value is converted.

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Empty,
    Text,
    Number,
    Year,
    Percentage,
    Date,
    Address,
}

impl Kind {
    pub(super) fn of(text: &[u8]) -> Self {
        let text = text.trim_ascii();
        let Some(first) = text.first() else { return Self::Empty };
        let unsigned = &text[usize::from(matches!(first, b'-' | b'+' | b'$'))..];
        let is_dot = |byte: &&u8| **byte == b'.';
        match unsigned.split_at(unsigned.iter().take_while(|byte| byte.is_ascii_digit()).count()) {
            ([b'1', b'9', _, _] | [b'2', b'0', _, _], []) => Self::Year,
            ([_, ..], [b'-' | b'/' | b':', ..]) => Self::Date,
            ([_] | [_, _], rest @ [b'.', _, _, b'.', ..]) if rest.iter().filter(is_dot).count() == 2 => {
                Self::Date
            }
            ([_, ..], [b'%'] | [b'.' | b',', .., b'%']) => Self::Percentage,
            ([_, ..], [] | [b'.' | b',' | b';' | b'|' | b'\t' | b'%', ..]) => Self::Number,
            _ if memchr::memchr(b'@', text).is_some_and(|at| at > 0 && text[at..].contains(&b'.')) => {
                Self::Address
            }
            _ => Self::Text,
        }
    }

    /// Whether it is more often data than a name.
    pub(super) fn is_value(self) -> bool {
        !matches!(self, Self::Empty | Self::Text)
    }

    /// Whether one column may well hold both.
    pub(super) fn matches(self, other: Self) -> bool {
        self == other || [self, other].iter().all(|kind| matches!(kind, Self::Number | Self::Year))
    }
}
