//! Counting lost, repeated and damaged lines.

use std::fmt;

use rdkafka::Message;

use crate::Topic;
use crate::logs::{self, Shape};

/// Compares records, byte for byte, with the generated lines that should have arrived.
pub struct Tally {
    /// For each object, for each line, whether it has arrived.
    arrived: Vec<Vec<bool>>,
    shape: Shape,
    keyed_by_user: bool,
    expected_line: Vec<u8>,
    /// Lines that have not arrived.
    pub lost: u64,
    /// Arrivals of a line after its first.
    pub duplicates: u64,
    /// Records that are no expected line.
    pub foreign: u64,
}

impl Tally {
    /// Expects objects numbered from 0, with these numbers of lines.
    pub fn new(lines_per_object: impl IntoIterator<Item = u32>) -> Self {
        let objects = lines_per_object.into_iter();
        let arrived: Vec<_> = objects.map(|lines| vec![false; lines as usize]).collect();
        Self {
            lost: arrived.iter().map(|lines| lines.len() as u64).sum(),
            arrived,
            shape: Shape::Line,
            keyed_by_user: false,
            expected_line: Vec::new(),
            duplicates: 0,
            foreign: 0,
        }
    }

    /// Expects the lines in this shape.
    pub fn of(self, shape: Shape) -> Self {
        Self { shape, ..self }
    }

    /// Whether [`read`](Self::read) counts a record as foreign unless its key is its `user`.
    pub fn keyed_by_user(self, keyed_by_user: bool) -> Self {
        Self { keyed_by_user, ..self }
    }

    /// Counts one record.
    pub fn add(&mut self, value: &[u8]) {
        match self.slot(value).map(|arrived| std::mem::replace(arrived, true)) {
            Some(false) => self.lost -= 1,
            Some(true) => self.duplicates += 1,
            None => self.foreign += 1,
        }
    }

    fn slot(&mut self, value: &[u8]) -> Option<&mut bool> {
        let (object, line) = self.shape.identify(value)?;
        self.expected_line.clear();
        self.shape.write(object, line, &mut self.expected_line);
        let slot = self.arrived.get_mut(object as usize)?.get_mut(line as usize)?;
        (value == self.expected_line).then_some(slot)
    }

    /// Counts every record now in `topic`.
    pub fn read(mut self, topic: &Topic) -> Self {
        topic.read(|record| match record.payload().unwrap_or_default() {
            value if self.keyed_by_user && record.key() != logs::user(value) => self.foreign += 1,
            value => self.add(value),
        });
        self
    }

    /// How many different lines of one object have arrived.
    pub fn arrived_from(&self, object: u32) -> usize {
        self.arrived[object as usize].iter().filter(|arrived| **arrived).count()
    }

    /// Panics unless every line arrived, and nothing else.
    #[track_caller]
    pub fn assert_at_least_once(&self) {
        assert!(self.lost == 0 && self.foreign == 0, "{self}");
    }

    /// Panics unless every line arrived once, and nothing else.
    #[track_caller]
    pub fn assert_exactly_once(&self) {
        self.assert_at_least_once();
        assert!(self.duplicates == 0, "{self}");
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} lost, {} duplicated, {} foreign", self.lost, self.duplicates, self.foreign)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tells_loss_repeats_and_damage_apart() {
        let plain = logs::lines(0, 4);
        let lines: Vec<&[u8]> = plain.split(|byte| *byte == b'\n').collect();
        let mut tally = Tally::new([3]);
        for value in [lines[0], lines[0], &lines[1][..100], lines[3], b"other"] {
            tally.add(value);
        }
        assert_eq!(tally.to_string(), "2 lost, 1 duplicated, 3 foreign");
    }
}
