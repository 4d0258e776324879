//! Keeping, of an object that is read again, only the parts that had failed.

use std::collections::BTreeSet;
use std::mem;

use sluicebox_record::{Decoded, Position, Rejection};

use super::stored::{Extent, Part, Place, Tried, is_interruption};

#[derive(Default)]
pub(super) struct Sieve {
    records: BTreeSet<Place>,
    stretches: Vec<Stretch>,
    /// The parts that have wholly passed, since this was last taken.
    passed: Vec<Part>,
    /// The last frame, if it was a fault that is no record.
    pub(super) fault: Option<Rejection>,
}

/// A part that is more than one record.
struct Stretch {
    part: Part,
    replays: u32,
    /// Frames before this place are not wanted.
    next: Place,
    has_moved: bool,
    /// Whether reading has come to the member of `next`, and to `next` itself.
    is_near: bool,
    is_reached: bool,
}

impl Sieve {
    pub(super) fn add(&mut self, part: Part, Tried { replays, next }: Tried) {
        if part.1 == Extent::Record {
            self.records.insert(part.0);
        } else {
            let next = next.unwrap_or_else(|| part.0.clone());
            let is_reached = next == Place::START;
            self.stretches.push(Stretch {
                part,
                replays,
                next,
                has_moved: false,
                is_near: false,
                is_reached,
            });
        }
    }

    /// How many parts have yet to pass.
    pub(super) fn left(&self) -> usize {
        self.records.len() + self.stretches.len()
    }

    /// Whether all of the object is wanted, from its start.
    pub(super) fn wants_all(&self) -> bool {
        self.stretches.iter().any(|it| it.part == Part::WHOLE && it.next == Place::START)
    }

    /// Whether everything from here on is wanted.
    pub(super) fn wants_rest(&self) -> bool {
        self.stretches.iter().any(Stretch::is_rest)
    }

    /// Notes that a new letter stands for everything from here on.
    pub(super) fn give_up_rest(&mut self) {
        self.passed.extend(self.stretches.extract_if(.., |it| it.is_rest()).map(|it| it.part));
    }

    /// Whether `fault` is no part of any stretch's input, so that reading cannot go on.
    pub(super) fn is_halted_by(&self, fault: &Rejection) -> bool {
        let is_lasting = !fault.is_record() && fault.rows.is_none();
        let any = |test: fn(&Stretch, &Rejection) -> bool| self.stretches.iter().any(|it| test(it, fault));
        // A new letter must stand for no more than the old ones.
        let ends_too_much =
            fault.ends_archive.is_some() && any(Stretch::is_around) && !any(Stretch::is_around_archive);
        is_interruption(fault)
            || ends_too_much
            || (is_lasting && (any(Stretch::has_among_rows) || any(Stretch::is_cut_off_by)))
    }

    /// What is wanted of `frame`.
    pub(super) fn sift(&mut self, frame: Decoded) -> Option<Decoded> {
        self.fault = frame.as_ref().err().filter(|fault| !fault.is_record()).cloned();
        match frame {
            Ok(batch) => {
                let mut place = Place(batch.member().map(str::to_owned), 0, 0);
                let wanted = (0..batch.len()).filter(|&index| {
                    Position { line: place.1, offset: place.2 } = batch.position(index);
                    self.wants(&place, true)
                });
                let wanted = Vec::from_iter(wanted);
                (!wanted.is_empty()).then(|| Ok(batch.select(wanted)))
            }
            Err(fault) => {
                let Position { line, offset } = fault.position?;
                let place = Place(fault.member.as_deref().map(str::to_owned), line, offset);
                self.wants(&place, fault.is_record()).then_some(Err(fault))
            }
        }
    }

    fn wants(&mut self, place: &Place, is_record: bool) -> bool {
        let mut is_wanted = is_record && self.records.remove(place);
        if is_wanted {
            self.passed.push(Part(place.clone(), Extent::Record));
        }
        let over = self.stretches.extract_if(.., |stretch| {
            if !stretch.reaches(place) {
                return false;
            }
            if !stretch.holds(place, is_record) {
                return true;
            }
            is_wanted = true;
            stretch.next.0.clone_from(&place.0);
            // A record may start where a fault is.
            (stretch.next.1, stretch.next.2, stretch.has_moved) =
                (place.1, place.2 + u64::from(is_record), true);
            false
        });
        self.passed.extend(over.map(|stretch| stretch.part));
        is_wanted
    }

    /// Notes that the object has been read as far as it can be.
    pub(super) fn end(&mut self) {
        let is_clean = self.fault.is_none();
        let over = self.stretches.extract_if(.., |it| it.is_reached || (it.is_near && is_clean));
        self.passed.extend(over.map(|stretch| stretch.part));
    }

    pub(super) fn take_passed(&mut self) -> Vec<Part> {
        mem::take(&mut self.passed)
    }

    /// The stretches that have got on since this was last called.
    pub(super) fn take_moved(&mut self) -> impl Iterator<Item = (&Part, Tried)> {
        self.stretches.iter_mut().filter_map(|it| {
            mem::take(&mut it.has_moved)
                .then(|| (&it.part, Tried { replays: it.replays, next: Some(it.next.clone()) }))
        })
    }
}

impl Stretch {
    fn is_rest(&self) -> bool {
        self.is_reached && self.part.1 == Extent::Rest
    }

    fn is_around(&self, fault: &Rejection) -> bool {
        (self.is_reached || self.next.0.as_deref() == fault.member.as_deref())
            && is_within(fault.member.as_deref(), self.part.bound())
    }

    fn is_around_archive(&self, fault: &Rejection) -> bool {
        let archive = fault.ended_archive().filter(|path| !path.is_empty());
        self.is_around(fault) && is_within(archive, self.part.bound())
    }

    fn has_among_rows(&self, fault: &Rejection) -> bool {
        let Part(Place(member, first, _), Extent::Rows(rows)) = &self.part else { return false };
        let inside = fault.position.is_some_and(|at| (*first..first + u64::from(*rows)).contains(&at.line));
        inside && member.as_deref() == fault.member.as_deref()
    }

    /// Whether `fault` ends its member before its start, so that the next member would seem to come after it.
    fn is_cut_off_by(&self, fault: &Rejection) -> bool {
        let Place(Some(member), line, offset) = &self.next else { return false };
        let is_earlier = fault.position.is_some_and(|at| (at.line, at.offset) < (*line, *offset));
        !self.is_reached && is_earlier && fault.member.as_deref() == Some(member.as_str())
    }

    /// Members have no order but that in which they come.
    fn reaches(&mut self, place: &Place) -> bool {
        if !self.is_reached {
            let Place(member, line, offset) = &self.next;
            let is_first = (*line, *offset) == (Place::START.1, Place::START.2);
            self.is_reached = match place.0 == *member {
                true => (place.1, place.2) >= (*line, *offset),
                false => self.is_near || (is_first && is_within(place.0.as_deref(), member.as_deref())),
            };
            self.is_near |= place.0 == *member;
        }
        self.is_reached
    }

    fn holds(&self, place: &Place, is_record: bool) -> bool {
        let Part(Place(member, first, _), extent) = &self.part;
        match *extent {
            Extent::Rows(rows) => {
                place.0 == *member && (place.1 < first + u64::from(rows) || (!is_record && place.1 == *first))
            }
            Extent::Member | Extent::Archive(_) => is_within(place.0.as_deref(), self.part.bound()),
            Extent::Rest | Extent::Record => true,
        }
    }
}

/// Whether `path` is `member`, or a member of that. No path stands for the object.
fn is_within(path: Option<&str>, member: Option<&str>) -> bool {
    let Some(member) = member else { return true };
    let rest = path.and_then(|path| path.strip_prefix(member));
    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}
