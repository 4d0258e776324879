//! Named settings that are taken one by one, so that what is left can be reported.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;

use super::remark::{Remark, suggestion};
use super::text::Text;

/// A file's keys, those under one prefix, or a statement's properties.
#[derive(Clone, Default)]
pub(super) struct Options {
    /// What to point at for each name, and its value.
    left: BTreeMap<String, (Text, Text)>,
    asked: BTreeSet<String>,
}

/// What a translation has to tell.
#[derive(Default)]
pub(super) struct Notes {
    pub(super) notices: Vec<Remark>,
    /// The settings that tune what Sluicebox does not have.
    pub(super) idle: BTreeSet<String>,
    /// The variables that stand for secrets.
    pub(super) secrets: BTreeMap<String, Text>,
}

impl Notes {
    pub(super) fn add(&mut self, text: &Text, message: impl Display) {
        self.notices.push(text.remark(message));
    }

    /// As [`Text::choice`], but an unknown value counts as none, as in Lenses.
    pub(super) fn lenient<T: Clone>(
        &mut self,
        text: Option<&Text>,
        choices: &[(&str, T)],
    ) -> Result<Option<T>, Remark> {
        let Some(text) = text else { return Ok(None) };
        text.plain()?;
        let chosen = text.choice(choices).ok();
        if chosen.is_none() {
            self.add(text, format!("this value is ignored, as by Lenses; {}", text.expected(choices)));
        }
        Ok(chosen)
    }

    /// A TOML string that does not show `text`: its references, or else the variable `SLUICEBOX_name`.
    pub(super) fn secret(&mut self, name: &str, text: &Text) -> String {
        if text.is_all_references() {
            return text.template();
        }
        let name = format!("SLUICEBOX_{name}");
        let template = format!("${{{name}}}");
        self.secrets.insert(name, text.clone());
        template
    }

    /// A TOML string for a URL, which may hold a password.
    pub(super) fn url(&mut self, name: &str, text: &Text) -> String {
        if text.raw().contains('@') { self.secret(name, text) } else { text.template() }
    }
}

impl Options {
    /// Of two with one name, the last counts.
    pub(super) fn insert(&mut self, name: String, label: Text, value: Text, notes: &mut Notes) {
        if let Some((earlier, _)) = self.left.insert(name, (label, value)) {
            notes.add(&earlier, "this is set again further on, and only the last value counts");
        }
    }

    /// A statement's properties, whose names are in any letter case.
    pub(super) fn of_properties(properties: &[(Text, Text)], notes: &mut Notes) -> Result<Self, Remark> {
        let mut options = Self::default();
        for (name, value) in properties {
            options.insert(name.plain()?.trim().to_lowercase(), name.clone(), value.clone(), notes);
        }
        Ok(options)
    }

    /// A value as it stands, though it be blank.
    pub(super) fn take_verbatim(&mut self, name: &str) -> Option<Text> {
        self.asked.insert(name.to_owned());
        self.left.remove(name).map(|(_, value)| value)
    }

    pub(super) fn take(&mut self, name: &str) -> Option<Text> {
        self.take_verbatim(name).map(|value| value.trimmed()).filter(|value| !value.raw().is_empty())
    }

    /// The first of `names` that is set. The others are its older spellings.
    pub(super) fn take_any(&mut self, names: &[&str]) -> Option<Text> {
        Vec::from_iter(names.iter().filter_map(|name| self.take(name))).into_iter().next()
    }

    pub(super) fn flag(&mut self, name: &str) -> Result<Option<bool>, Remark> {
        self.take(name).as_ref().map(Text::boolean).transpose()
    }

    /// The setting, if it is there and has this value.
    pub(super) fn take_if(&mut self, name: &str, value: bool) -> Result<Option<Text>, Remark> {
        let Some(text) = self.take(name) else { return Ok(None) };
        Ok((text.boolean()? == value).then_some(text))
    }

    /// Refuses the setting, if it is there.
    pub(super) fn refuse(&mut self, name: &str, why: &str) -> Result<(), Remark> {
        self.take(name).map_or(Ok(()), |text| Err(text.remark(format!("`{name}` is not supported: {why}"))))
    }

    /// Takes those that `new_name` has a name for.
    pub(super) fn extract(&mut self, new_name: impl Fn(&str) -> Option<&str>) -> Self {
        let taken = self.left.extract_if(.., |name, _| new_name(name).is_some());
        let left = taken.filter_map(|(name, entry)| Some((new_name(&name)?.to_owned(), entry))).collect();
        Self { left, asked: BTreeSet::new() }
    }

    /// Takes those under `prefix`, and names them without it.
    pub(super) fn under(&mut self, prefix: &str) -> Self {
        self.extract(|name| name.strip_prefix(prefix))
    }

    /// Adds `others`, which win.
    pub(super) fn overlay(&mut self, others: Self) {
        self.left.extend(others.left);
    }

    /// Takes settings that have no effect. A name that ends in a dot stands for all under it.
    pub(super) fn pass_over(&mut self, names: &[&str], notes: &mut Notes) {
        self.asked.extend(names.iter().map(|&name| name.to_owned()));
        let covers =
            |name: &str| names.iter().any(|it| name == *it || it.ends_with('.') && name.starts_with(it));
        let taken = self.left.extract_if(.., |name, _| covers(name));
        notes
            .idle
            .extend(taken.map(|(name, (label, _))| if label.is_kcql() { name } else { label.key().into() }));
    }

    pub(super) fn into_values(self) -> impl Iterator<Item = (String, Text)> {
        self.left.into_iter().map(|(name, (_, value))| (name, value))
    }

    /// Names each that nothing took, as no setting of `owner`.
    pub(super) fn finish(self, owner: &str, notes: &mut Notes) {
        for (name, (label, _)) in &self.left {
            let hint = suggestion(name, self.asked.iter().map(String::as_str));
            let subject = if label.is_kcql() { format!("`{label}`") } else { "this".into() };
            notes.add(label, format!("{subject} is no setting of {owner}, and is ignored{hint}"));
        }
    }
}
