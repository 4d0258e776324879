//! Avro's names, which are far stricter than JSON's keys.

use std::collections::HashMap;

/// The property of a field that holds its JSON key, where that is not its name.
pub(in crate::avro) const KEY_PROPERTY: &str = "sluicebox.key";

/// `raw` with an underscore for each character that Avro forbids, and one before a leading digit.
pub(in crate::avro) fn legal(raw: &str) -> String {
    let lead = raw.chars().next().is_none_or(|first| first.is_ascii_digit()).then_some('_');
    lead.into_iter().chain(raw.chars().map(|it| if it.is_ascii_alphanumeric() { it } else { '_' })).collect()
}

/// The names that are taken in one scope, each with the last number that was put after it.
#[derive(Default)]
pub(in crate::avro) struct Taken(HashMap<String, usize>);

impl Taken {
    /// `wanted`, or the first of `wanted_2`, `wanted_3` and so on that is free.
    pub(in crate::avro) fn claim(&mut self, wanted: String) -> String {
        let mut name = wanted.clone();
        while self.0.contains_key(&name) {
            let number = self.0.entry(wanted.clone()).and_modify(|number| *number += 1).or_default();
            name = format!("{wanted}_{number}");
        }
        self.0.insert(name.clone(), 1);
        name
    }

    /// A name for each of `keys`. Those that are legal as they stand choose first.
    pub(in crate::avro) fn claim_all(&mut self, keys: &[&str]) -> Vec<String> {
        let mut names = Vec::from_iter(keys.iter().map(|key| legal(key)));
        let (unchanged, changed): (Vec<_>, Vec<_>) = (0..keys.len()).partition(|&at| names[at] == keys[at]);
        for at in unchanged.into_iter().chain(changed) {
            names[at] = self.claim(std::mem::take(&mut names[at]));
        }
        names
    }
}
