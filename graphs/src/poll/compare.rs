//! What has happened to one key, given what was last seen of it and what a listing shows.

use sluicebox_s3::Version;

use super::stored::Seen;
use crate::exactly_once::Operation;

/// What holds for a whole listing.
#[derive(Clone, Copy)]
pub(super) struct Rules {
    /// A key that is new is taken as it stands, without its past.
    pub(super) is_snapshot: bool,
    pub(super) since: Option<i64>,
    /// Whether objects from before `since` are noted, so that their updates and deletions are recognised.
    pub(super) notes_old: bool,
}

/// A version to note, and to queue if it has an operation.
#[derive(Debug, PartialEq)]
pub(super) struct Difference {
    /// In the listing's versions.
    pub(super) index: usize,
    pub(super) operation: Option<Operation>,
    /// Whether it has been queued before.
    pub(super) again: bool,
}

impl Rules {
    /// The differences, oldest first. `versions` are newest first, and there is at least one.
    pub(super) fn compare(self, seen: Option<&Seen>, versions: &[Version]) -> Vec<Difference> {
        let count = match seen {
            None if self.is_snapshot => 1,
            None => versions.len(),
            Some(seen) => match versions.iter().position(|version| seen.is(version)) {
                Some(0) => return Vec::from_iter(self.unchanged(seen)),
                Some(newer) => newer,
                // It was overwritten, or removed for good. What is current is news even if it is older.
                None => versions.iter().take_while(|it| it.modified > seen.modified).count().max(1),
            },
        };
        let is_followed = seen.is_some_and(|seen| seen.operation.is_some());
        let (mut existed, mut differences) = (seen.is_some_and(|seen| !seen.is_deletion), Vec::new());
        for (index, version) in versions[..count].iter().enumerate().rev() {
            let operation = match (version.is_deletion, existed) {
                (true, true) => Some(Operation::Delete),
                (true, false) => None,
                (false, true) => Some(Operation::Update),
                (false, false) => Some(self.first_operation()),
            };
            let operation = operation.filter(|_| is_followed || self.is_recent(version.modified));
            if operation.is_some() || (index == 0 && self.notes_old) {
                differences.push(Difference { index, operation, again: false });
            }
            existed = !version.is_deletion;
        }
        differences
    }

    fn unchanged(self, seen: &Seen) -> Option<Difference> {
        let operation = match seen.operation {
            Some(operation) if seen.is_doubted => operation,
            // `since` has been moved back.
            None if !seen.is_deletion && self.is_recent(seen.modified) => self.first_operation(),
            _ => return None,
        };
        Some(Difference { index: 0, operation: Some(operation), again: seen.is_doubted })
    }

    fn first_operation(self) -> Operation {
        if self.is_snapshot { Operation::Snapshot } else { Operation::Create }
    }

    fn is_recent(self, modified: i64) -> bool {
        self.since.is_none_or(|since| modified >= since)
    }
}

#[cfg(test)]
mod tests {
    use Operation::{Create, Delete, Snapshot, Update};

    use super::*;

    const POLLING: Rules = Rules { is_snapshot: false, since: None, notes_old: true };

    /// A digit is a version written in that second, and `x` a delete marker in the second of the one before.
    fn history(oldest_first: &str) -> Vec<Version> {
        let mut modified = 0;
        let versions = oldest_first.chars().enumerate().map(|(id, what)| {
            modified = what.to_digit(10).map_or(modified, |second| i64::from(second) * 1000);
            Version { id: Some(id.to_string()), modified, is_deletion: what == 'x', ..Version::default() }
        });
        Vec::from_iter(versions).into_iter().rev().collect()
    }

    fn operations(rules: Rules, seen: Option<&Seen>, now: &str) -> Vec<Option<Operation>> {
        rules.compare(seen, &history(now)).iter().map(|difference| difference.operation).collect()
    }

    fn seen(before: &str) -> Seen {
        Seen::of(&history(before)[0], Some(Create))
    }

    #[test]
    fn a_snapshot_takes_only_what_is_current() {
        let snapshot = Rules { is_snapshot: true, ..POLLING };
        assert_eq!(operations(snapshot, None, "1x2"), [Some(Snapshot)]);
        assert_eq!(operations(snapshot, None, "12x"), [None]);
    }

    #[test]
    fn versions_of_one_second_are_told_apart_wherever_the_last_poll_fell() {
        let all = [Create, Update, Delete, Create, Delete].map(Some);
        assert_eq!(operations(POLLING, None, "11x1x"), all);
        for done in 1..=5 {
            assert_eq!(operations(POLLING, Some(&seen(&"11x1x"[..done])), "11x1x"), all[done..]);
        }
    }

    #[test]
    fn an_older_version_that_is_current_again_is_a_change() {
        assert_eq!(operations(POLLING, Some(&seen("123")), "12"), [Some(Update)]);
        assert_eq!(operations(POLLING, Some(&seen("1x")), "1"), [Some(Create)]);
    }

    #[test]
    fn since_hides_only_what_came_before() {
        let since = Rules { since: Some(3000), ..POLLING };
        assert_eq!(operations(since, None, "123x"), [Some(Update), Some(Delete)]);
        assert_eq!(operations(since, None, "12"), [None]);
        assert_eq!(operations(Rules { notes_old: false, ..since }, None, "2"), []);
        let passed_over = Seen { operation: None, ..seen("2") };
        assert_eq!(operations(since, Some(&passed_over), "2"), []);
        assert_eq!(operations(POLLING, Some(&passed_over), "2"), [Some(Create)]);
    }
}
