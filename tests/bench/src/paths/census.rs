//! Whether a path's output is complete.

use anyhow::{Result, ensure};
use memchr::memmem::{self, Finder};
use rdkafka::Message;
use rdkafka::message::Headers;
use sluicebox_harness::Topic;
use sluicebox_harness::logs::Shape;

use super::{Case, Feature, Input, passes_filter};
use crate::packing::Events;

const NUMBER_DIGITS: usize = 9;
/// The generated times are all on 2026-01-01.
const EVENT_TIMES: std::ops::Range<i64> = 1_767_225_600_000..1_767_312_000_000;

/// Knows each record by its id, and compares its bytes where the generator can say what they are.
pub struct Census<'a> {
    case: &'a Case,
    seed: u32,
    id: Finder<'static>,
    is_due: Vec<bool>,
    /// How the reader gives a record, if that is known.
    shape: Option<Shape>,
    original: Vec<u8>,
    wrong: u64,
}

impl<'a> Census<'a> {
    pub fn new(case: &'a Case, input: &Input) -> Self {
        let (seed, mut original) = (input.seed, Vec::new());
        let is_due = |number| {
            original.clear();
            let is_filtered = case.has(Feature::Where) && {
                case.shape.write(seed, number, &mut original);
                !last_user(&original).is_some_and(passes_filter)
            };
            let is_cut = case.has(Feature::DeadLetters) && Events::is_cut(number);
            !is_filtered && !is_cut
        };
        let is_due = (0..input.records).map(is_due).collect();
        let id = Finder::new(&format!("{seed:06}-")).into_owned();
        Self { case, seed, id, is_due, shape: case.layout.delivered(case.shape), original, wrong: 0 }
    }

    /// Fails unless the lines of `printed` are the records that are due.
    pub fn of_lines(mut self, printed: &[u8]) -> Result<()> {
        // A record of several lines is known by the one with its id.
        let is_marker = |line: &&[u8]| matches!(*line, b"" | b"BEGIN" | b"END");
        for line in printed.split(|byte| *byte == b'\n').filter(|line| !is_marker(line)) {
            self.wrong += u64::from(self.tick(line).is_none());
        }
        self.conclude()
    }

    /// Fails unless `topic` holds the records that are due, with their labels.
    pub fn of_topic(mut self, topic: &Topic) -> Result<()> {
        let case = self.case;
        topic.read(|record| {
            let time = record.timestamp().to_millis().unwrap_or_default();
            let is_right = self.tick(record.payload().unwrap_or_default()).is_some()
                && record.key() == last_user(&self.original).filter(|_| case.is_keyed())
                && record.headers().map_or(0, Headers::count) == case.header_count()
                && EVENT_TIMES.contains(&time) == case.has(Feature::Timestamp);
            self.wrong += u64::from(!is_right);
        });
        self.conclude()
    }

    /// Ticks a record off, unless it is not due or has other bytes.
    fn tick(&mut self, record: &[u8]) -> Option<()> {
        let digits = record.get(self.id.find(record)? + self.id.needle().len()..)?.get(..NUMBER_DIGITS)?;
        let number: u32 = str::from_utf8(digits).ok()?.parse().ok()?;
        std::mem::take(self.is_due.get_mut(number as usize)?).then_some(())?;
        let Some(shape) = self.shape else { return Some(()) };
        self.original.clear();
        shape.write(self.seed, number, &mut self.original);
        let holds = |part: &[u8]| memmem::find(record, part).is_some();
        let holds_user = || last_user(&self.original).is_some_and(holds);
        let is_right = match self.case {
            case if case.has(Feature::Envelope) => {
                record.len() > self.original.len() && holds(&self.original)
            }
            case if case.has(Feature::EncodeAvro) => record.starts_with(&[0]) && holds_user(),
            case if case.has(Feature::Select) => !holds(b"\"time\"") && holds_user(),
            case if case.has(Feature::Drop) => record.ends_with(b"}") && !holds(b"\"user\""),
            _ => record == self.original,
        };
        is_right.then_some(())
    }

    fn conclude(self) -> Result<()> {
        let (lost, wrong) = (self.is_due.iter().filter(|is_due| **is_due).count(), self.wrong);
        ensure!(lost == 0 && wrong == 0, "{lost} lost, {wrong} repeated or wrong");
        Ok(())
    }
}

fn last_user(record: &[u8]) -> Option<&[u8]> {
    const NAME: &[u8] = br#""user":""#;
    record[memmem::rfind(record, NAME)? + NAME.len()..].split(|byte| *byte == b'"').next()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lost_repeated_or_changed_record_does_not_count() {
        let case = crate::paths::having(&["cat", "plain", "50b"].map(String::from)).unwrap()[0];
        let input = Input::new(case, 4).unwrap();
        let printed = String::from_iter(input.files.iter().map(|it| std::fs::read_to_string(it).unwrap()));
        let outcome =
            |text: &str| Census::new(case, &input).of_lines(text.as_bytes()).map_err(|it| it.to_string());
        let (first, rest) = printed.split_once('\n').unwrap();
        assert_eq!(outcome(&printed), Ok(()));
        assert_eq!(outcome(rest), Err("1 lost, 0 repeated or wrong".into()));
        assert_eq!(outcome(&format!("{printed}{first}")), Err("0 lost, 1 repeated or wrong".into()));
        assert_eq!(outcome(&format!("{first} \n{rest}")), Err("0 lost, 1 repeated or wrong".into()));
    }
}
