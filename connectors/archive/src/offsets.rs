//! A set of offsets, at a byte or two for each run of consecutive ones.

use std::ops::Range;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::{Buf, Bytes};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// Offsets in ascending order.
///
/// Markers store it, in base64. Each run is a LEB128 number: twice its distance from the end of the
/// last run, plus one if it is longer than one offset. In that case its length follows.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Offsets {
    encoded: Vec<u8>,
    encoded_end: u64,
    /// The last run, which may still grow.
    last: Range<u64>,
}

impl Offsets {
    /// Adds offsets that do not start before the last run does.
    pub(crate) fn push(&mut self, run: Range<u64>) {
        if run.is_empty() {
        } else if self.last.is_empty() {
            self.last = run;
        } else if run.start <= self.last.end {
            self.last.end = self.last.end.max(run.end);
        } else {
            encode(&self.last, self.encoded_end, &mut self.encoded);
            (self.encoded_end, self.last) = (self.last.end, run);
        }
    }

    pub(crate) fn union<'a>(sets: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut runs = Vec::from_iter(sets.into_iter().flat_map(Self::runs));
        runs.sort_unstable_by_key(|run| run.start);
        runs.into_iter().collect()
    }

    /// The offsets that lie in `range`.
    pub(crate) fn within(&self, range: Range<u64>) -> Self {
        self.runs().map(|run| run.start.max(range.start)..run.end.min(range.end)).collect()
    }

    pub(crate) fn runs(&self) -> Runs {
        Runs { rest: self.to_bytes().into(), end: 0 }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.last.is_empty()
    }

    /// The bytes that it takes in memory, and about as many in a marker.
    pub(crate) fn size(&self) -> usize {
        self.encoded.capacity()
    }

    fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = self.encoded.clone();
        if !self.is_empty() {
            encode(&self.last, self.encoded_end, &mut bytes);
        }
        bytes
    }
}

fn encode(run: &Range<u64>, last_end: u64, output: &mut Vec<u8>) {
    let length = Some(run.end - run.start).filter(|&length| length > 1);
    for mut number in [(run.start - last_end) << 1 | u64::from(length.is_some())].into_iter().chain(length) {
        while number >= 0x80 {
            output.push(number as u8 | 0x80);
            number >>= 7;
        }
        output.push(number as u8);
    }
}

impl FromIterator<Range<u64>> for Offsets {
    fn from_iter<I: IntoIterator<Item = Range<u64>>>(runs: I) -> Self {
        let mut offsets = Self::default();
        runs.into_iter().for_each(|run| offsets.push(run));
        offsets
    }
}

impl From<Range<u64>> for Offsets {
    fn from(last: Range<u64>) -> Self {
        Self { last, ..Self::default() }
    }
}

/// The runs of a set, in order.
#[derive(Clone, Debug)]
pub(crate) struct Runs {
    rest: Bytes,
    end: u64,
}

impl Runs {
    fn number(&mut self) -> Option<u64> {
        let mut number = 0;
        for shift in (0..64).step_by(7) {
            let byte = self.rest.try_get_u8().ok()?;
            number |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(number);
            }
        }
        None
    }
}

impl Iterator for Runs {
    type Item = Range<u64>;

    fn next(&mut self) -> Option<Range<u64>> {
        let head = self.number()?;
        let length = if head & 1 == 1 { self.number()? } else { 1 };
        let start = self.end.checked_add(head >> 1)?;
        self.end = start.checked_add(length)?;
        Some(start..self.end)
    }
}

impl Serialize for Offsets {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&BASE64_STANDARD.encode(self.to_bytes()))
    }
}

impl<'de> Deserialize<'de> for Offsets {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let bytes = Bytes::from(
            BASE64_STANDARD.decode(String::deserialize(deserializer)?).map_err(de::Error::custom)?,
        );
        let offsets = Self::from_iter(Runs { rest: bytes.clone(), end: 0 });
        (offsets.to_bytes() == bytes).then_some(offsets).ok_or_else(|| de::Error::custom("damaged offsets"))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn sets_survive_storage_union_and_cutting() {
        for seed in 0..200 {
            let mut random = fastrand::Rng::with_seed(seed);
            let base = random.u64(..1 << 62) >> random.u32(..63);
            let mut draw = || BTreeSet::from_iter((0..random.usize(..300)).map(|_| base + random.u64(..400)));
            let (a, b) = (draw(), draw());
            let stored = [&a, &b].map(|set| {
                let offsets = Offsets::from_iter(set.iter().map(|&offset| offset..offset + 1));
                serde_json::from_str::<Offsets>(&serde_json::to_string(&offsets).unwrap()).unwrap()
            });
            let middle = base + 100..base + 300;
            let expected = a.union(&b).copied().filter(|offset| middle.contains(offset));
            assert!(
                Offsets::union(&stored).within(middle.clone()).runs().flatten().eq(expected),
                "seed {seed}"
            );
        }
    }

    #[test]
    fn a_set_that_is_cut_short_is_refused() {
        assert!(serde_json::from_str::<Offsets>("\"Aw==\"").is_err());
    }
}
