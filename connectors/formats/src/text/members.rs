//! What the readers that turn fields into JSON members share.

use std::collections::{HashMap, HashSet};

/// Copying this many bytes takes two instructions, where a copy of any length is a call.
const SHORT: usize = 32;

/// Bytes that are written once for each record.
pub(crate) struct Snippet {
    padded: Vec<u8>,
    length: usize,
}

impl Snippet {
    pub(crate) fn new(mut bytes: Vec<u8>) -> Self {
        let length = bytes.len();
        bytes.resize(length.max(SHORT), 0);
        Self { padded: bytes, length }
    }

    pub(crate) fn len(&self) -> usize {
        self.length
    }

    #[inline(always)]
    pub(crate) fn append_to(&self, output: &mut Vec<u8>) {
        Self::append_start(output, &self.padded, self.length);
    }

    /// Appends the first `length` of `bytes`.
    #[inline(always)]
    pub(crate) fn append_start(output: &mut Vec<u8>, bytes: &[u8], length: usize) {
        match bytes.first_chunk::<SHORT>() {
            Some(short) if length <= SHORT && output.capacity() - output.len() >= SHORT => {
                let end = output.len() + length;
                output.extend_from_slice(short);
                output.truncate(end);
            }
            _ => output.extend_from_slice(&bytes[..length]),
        }
    }
}

/// Calls an empty name `column_N` and a repeated one `NAME_2`, without taking a name that is given.
pub(crate) fn unique_names(names: Vec<String>) -> Vec<String> {
    let mut taken: HashSet<String> = names.iter().cloned().collect();
    if taken.len() == names.len() && names.iter().all(|name| !name.trim().is_empty()) {
        return names;
    }
    let mut uses = HashMap::<String, usize>::new();
    let unique = |(index, name): (usize, String)| {
        let is_given = !name.trim().is_empty();
        let stem = if is_given { name } else { format!("column_{}", index + 1) };
        if !is_given && taken.insert(stem.clone()) {
            return stem;
        }
        let count = uses.entry(stem.clone()).or_insert(1);
        if is_given && *count == 1 {
            *count = 2;
            return stem;
        }
        let numbered = |number| format!("{stem}_{number}");
        let mut number = (*count).max(2);
        while !taken.insert(numbered(number)) {
            number += 1;
        }
        if is_given {
            *count = number;
        }
        numbered(number)
    };
    names.into_iter().enumerate().map(unique).collect()
}
