//! A setting's value or a part of it, which knows where it stands and which references it came from.

use std::fmt::{self, Display};
use std::ops::Range;
use std::rc::Rc;

use super::KCQL;
use super::references::{Reference, Resolved};
use super::remark::{Excerpt, Place, Remark, suggestion};

/// It displays as the file has it, with references unresolved.
#[derive(Clone)]
pub(super) struct Text {
    whole: Rc<(Place, Resolved)>,
    span: Range<usize>,
}

impl Text {
    pub(super) fn new(place: Place, resolved: Resolved) -> Self {
        Self { span: 0..resolved.value.len(), whole: Rc::new((place, resolved)) }
    }

    /// As if `key` were set to a reference to `variable`, which has this value or lacks one for this reason.
    pub(super) fn of_variable(key: &str, variable: &str, value: Result<String, String>) -> Self {
        let (missing, value) = (value.clone().err(), value.unwrap_or_else(|_| variable.into()));
        let (written, name) = (format!("${{env:{variable}}}"), variable.into());
        let references = vec![Reference { span: 0..value.len(), written, name, missing }];
        Self::new(
            Place { key: key.into(), ..Place::default() },
            Resolved { value, references, has_stray: false },
        )
    }

    /// Another value in the same place.
    pub(super) fn rewritten(&self, value: String) -> Self {
        Self::new(self.whole.0.clone(), Resolved { value, ..Resolved::default() })
    }

    /// If it is a reference without a value: something to stand for a part of that value.
    pub(super) fn unknown_part(&self) -> Option<Self> {
        let missing = self.references().find(|it| it.missing.is_some() && it.span == self.span)?;
        Some(Self { whole: self.whole.clone(), span: missing.span.start..missing.span.end.checked_sub(1)? })
    }

    pub(super) fn is_kcql(&self) -> bool {
        self.key() == KCQL
    }

    pub(super) fn key(&self) -> &str {
        &self.whole.0.key
    }

    /// Its characters, to find its parts by. A reference without a value is some word.
    pub(super) fn raw(&self) -> &str {
        &self.whole.1.value[self.span.clone()]
    }

    /// Its characters, where their meaning decides the translation.
    pub(super) fn plain(&self) -> Result<&str, Remark> {
        let missing = self.references().find_map(|reference| reference.missing.as_ref());
        missing.map_or(Ok(self.raw()), |why| Err(self.remark(why)))
    }

    /// The part at `range` of [`raw`](Self::raw).
    pub(super) fn slice(&self, range: Range<usize>) -> Self {
        Self { whole: self.whole.clone(), span: self.span.start + range.start..self.span.start + range.end }
    }

    /// From its start to the end of `last`.
    pub(super) fn through(&self, last: &Self) -> Self {
        Self { whole: self.whole.clone(), span: self.span.start..last.span.end }
    }

    pub(super) fn trimmed_of(&self, is_trimmed: impl Fn(char) -> bool) -> Self {
        let rest = self.raw().trim_start_matches(&is_trimmed);
        let start = self.span.len() - rest.len();
        self.slice(start..start + rest.trim_end_matches(&is_trimmed).len())
    }

    pub(super) fn trimmed(&self) -> Self {
        self.trimmed_of(char::is_whitespace)
    }

    pub(super) fn split_once(&self, separator: char) -> Option<(Self, Self)> {
        let at = self.raw().find(separator)?;
        Some((self.slice(0..at), self.slice(at + separator.len_utf8()..self.span.len())))
    }

    pub(super) fn split(&self, separator: char) -> Vec<Self> {
        let (mut parts, mut rest) = (Vec::new(), self.clone());
        while let Some((part, after)) = rest.split_once(separator) {
            parts.push(part);
            rest = after;
        }
        parts.push(rest);
        parts
    }

    /// The items of a list with commas.
    pub(super) fn items(&self) -> Vec<Self> {
        self.split(',').iter().map(Self::trimmed).filter(|item| !item.raw().is_empty()).collect()
    }

    pub(super) fn is(&self, word: &str) -> bool {
        self.raw().eq_ignore_ascii_case(word)
    }

    pub(super) fn boolean(&self) -> Result<bool, Remark> {
        self.choice(&[("true", true), ("false", false)])
    }

    pub(super) fn number(&self) -> Result<i64, Remark> {
        self.plain()?.trim().parse().map_err(|_| self.remark("expected a whole number"))
    }

    /// What it stands for among `choices`, in any letter case.
    pub(super) fn choice<T: Clone>(&self, choices: &[(&str, T)]) -> Result<T, Remark> {
        self.plain()?;
        let trimmed = self.trimmed();
        let chosen = choices.iter().find(|(name, _)| trimmed.is(name));
        chosen.map(|(_, meaning)| meaning.clone()).ok_or_else(|| self.remark(self.expected(choices)))
    }

    pub(super) fn expected<T>(&self, choices: &[(&str, T)]) -> String {
        let names = Vec::from_iter(choices.iter().map(|(name, _)| *name));
        format!("expected one of `{}`{}", names.join("`, `"), suggestion(self.raw(), names.iter().copied()))
    }

    /// The last word of a Java class's name.
    pub(super) fn class(&self) -> Result<&str, Remark> {
        Ok(self.plain()?.rsplit('.').next().unwrap_or_default())
    }

    pub(super) fn remark(&self, message: impl Display) -> Remark {
        let (place, Resolved { value, .. }) = &*self.whole;
        let excerpt = self.is_kcql().then(|| {
            let widen =
                |span: Range<usize>, it: &Reference| span.start.min(it.span.start)..span.end.max(it.span.end);
            let Range { start, end } = self.references().fold(self.span.clone(), widen);
            let [before, marked, after] = [0..start, start..end, end..value.len()]
                .map(|span| Self { whole: self.whole.clone(), span }.to_string());
            Excerpt::new(&before, &marked, &after)
        });
        Remark::at(place, excerpt, message)
    }

    /// A TOML string for it, which keeps each reference that it holds whole.
    pub(super) fn template(&self) -> String {
        let (mut template, mut at) = (String::new(), self.span.start);
        for reference in self.references().filter(|reference| self.holds(reference)) {
            let before = &self.whole.1.value[at..reference.span.start];
            // A `$` would escape the reference after it, so it is written as the default of no variable.
            let rest = before.trim_end_matches('$');
            template += &(literal(rest) + &"${:-$}".repeat(before.len() - rest.len()));
            template += &format!("${{{}}}", reference.name);
            at = reference.span.end;
        }
        template + &literal(&self.whole.1.value[at..self.span.end])
    }

    /// Whether [`template`](Self::template) shows nothing of it.
    pub(super) fn is_all_references(&self) -> bool {
        let held = self.references().filter(|reference| self.holds(reference));
        held.map(|reference| reference.span.len()).sum::<usize>() == self.span.len()
    }

    fn holds(&self, reference: &Reference) -> bool {
        self.span.start <= reference.span.start && reference.span.end <= self.span.end
    }

    fn references(&self) -> impl Iterator<Item = &Reference> {
        let overlaps = |it: &&Reference| it.span.start < self.span.end && self.span.start < it.span.end;
        self.whole.1.references.iter().filter(overlaps)
    }
}

impl Display for Text {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (value, mut at) = (&self.whole.1.value, self.span.start);
        for reference in self.references() {
            write!(formatter, "{}{}", &value[at..reference.span.start.max(at)], reference.written)?;
            at = reference.span.end.min(self.span.end);
        }
        formatter.write_str(&value[at..self.span.end])
    }
}

/// A TOML string in which nothing of `text` is taken for a reference.
pub(super) fn literal(text: &str) -> String {
    text.replace("${", "$${")
}
