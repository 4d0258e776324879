//! Avro's names, which are far stricter than JSON's keys.
//!
//! A name follows from its key alone as far as possible, so that it means the same in every run's files.

use std::collections::HashMap;

/// The property of a field that holds its JSON key, where that is not its name.
pub(in crate::avro) const KEY_PROPERTY: &str = "sluicebox.key";

/// `raw` with an underscore for the ASCII that Avro forbids and before a leading digit, and the rest escaped.
pub(in crate::avro) fn legal(raw: &str) -> String {
    let mut name = String::from_iter(raw.chars().next().is_none_or(|it| it.is_ascii_digit()).then_some('_'));
    for unit in raw.encode_utf16() {
        match u8::try_from(unit) {
            Ok(byte) if byte.is_ascii_alphanumeric() => name.push(byte.into()),
            Ok(byte) if byte.is_ascii() => name.push('_'),
            _ => name += &format!("_u{unit:04X}"),
        }
    }
    name
}

/// What follows the name of `key` if another key wants that name too.
pub(crate) fn suffix(key: &str) -> String {
    format!("_{:08x}", crc32fast::hash(key.as_bytes()))
}

/// The names that are taken in one scope.
#[derive(Default)]
pub(crate) struct Taken {
    /// Each with the last number that was put after it.
    names: HashMap<String, usize>,
    ignores_case: bool,
}

impl Taken {
    pub(crate) fn new(ignores_case: bool) -> Self {
        Self { names: HashMap::new(), ignores_case }
    }

    /// `wanted`, or the first of `wanted_2`, `wanted_3` and so on that is free.
    pub(in crate::avro) fn claim(&mut self, wanted: String) -> String {
        let mut name = wanted.clone();
        while self.names.contains_key(&self.folded(&name)) {
            let number = self.names.entry(self.folded(&wanted)).and_modify(|it| *it += 1).or_default();
            name = format!("{wanted}_{number}");
        }
        self.names.insert(self.folded(&name), 1);
        name
    }

    /// A name for each of `keys`. Of those whose `plain` names collide, one that is spelled just so keeps
    /// it if it is free, and the others get their [`suffix`].
    pub(crate) fn claim_all(&mut self, keys: &[&str], plain: fn(&str) -> String) -> Vec<String> {
        let mut names = Vec::from_iter(keys.iter().map(|key| plain(key)));
        let mut wanted = HashMap::<_, usize>::new();
        names.iter().for_each(|name| *wanted.entry(self.folded(name)).or_default() += 1);
        let (keeping, yielding): (Vec<_>, Vec<_>) = (0..keys.len()).partition(|&at| {
            let name = self.folded(&names[at]);
            !self.names.contains_key(&name) && (wanted[&name] == 1 || name == keys[at])
        });
        yielding.iter().for_each(|&at| names[at] += &suffix(keys[at]));
        for at in keeping.into_iter().chain(yielding) {
            names[at] = self.claim(std::mem::take(&mut names[at]));
        }
        names
    }

    fn folded(&self, name: &str) -> String {
        if self.ignores_case { name.to_lowercase() } else { name.into() }
    }
}
