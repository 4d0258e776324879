//! Few statements for changes of several shapes, such that each key ends as if they had come one by one.

use std::collections::{BTreeMap, HashMap, HashSet};

use crate::rows::DELETE;

/// One row's key and shape.
pub(crate) type Change = (i64, u32);

/// The positions of `changes`, statement by statement. Those that a later one undoes are left out. If the
/// last does not always win, as `by_version`, only a delete undoes anything.
pub(crate) fn statements(changes: &[Change], by_version: bool) -> Vec<Vec<usize>> {
    let mut later = HashSet::with_capacity(changes.len());
    let mut counts = |&(key, shape): &Change| {
        !later.contains(&(key, DELETE)) && (later.insert((key, shape)) || by_version)
    };
    let kept = Vec::from_iter((0..changes.len()).rev().filter(|&position| counts(&changes[position])));
    let (mut latest, mut groups) = (HashMap::with_capacity(kept.len()), BTreeMap::<_, Vec<usize>>::new());
    for position in kept.into_iter().rev() {
        let (key, shape) = changes[position];
        // A delete is now the first change of its key, so round 0 has them all.
        let step = latest.entry(key).or_insert((usize::from(shape != DELETE), shape));
        if step.1 != shape {
            *step = (step.0 + 1, shape);
        }
        groups.entry(*step).or_default().push(position);
    }
    groups.into_values().collect()
}

/// The same with every change in its place. A statement cannot write a row twice.
pub(crate) fn runs(changes: &[Change]) -> Vec<Vec<usize>> {
    let (mut runs, mut keys) = (Vec::<Vec<usize>>::new(), HashSet::new());
    for (position, &(key, shape)) in changes.iter().enumerate() {
        match runs.last_mut() {
            Some(run) if changes[run[0]].1 == shape && !keys.contains(&key) => run.push(position),
            _ => {
                keys.clear();
                runs.push(vec![position]);
            }
        }
        keys.insert(key);
    }
    runs
}

#[cfg(test)]
mod tests {
    use super::*;

    /// For each key and shape, the position of the change that wrote last, and its place among the shapes.
    fn outcome(changes: &[Change], order: impl Iterator<Item = usize>) -> BTreeMap<i64, Vec<usize>> {
        let mut rows = BTreeMap::<_, Vec<usize>>::new();
        for position in order {
            let (key, shape) = changes[position];
            let row = rows.entry(key).or_default();
            row.retain(|&earlier| shape != DELETE && changes[earlier].1 != shape);
            row.push(position);
        }
        rows
    }

    #[test]
    fn each_key_ends_as_if_its_changes_had_come_one_by_one() {
        let mut random = fastrand::Rng::with_seed(1);
        for round in 0..2000 {
            let changes =
                Vec::from_iter((0..random.usize(..30)).map(|_| (random.i64(0..4), random.u32(..4))));
            let groups = statements(&changes, round % 2 == 0);
            assert!(groups.iter().all(|group| group.iter().all(|&it| changes[it].1 == changes[group[0]].1)));
            assert_eq!(outcome(&changes, groups.into_iter().flatten()), outcome(&changes, 0..changes.len()));
        }
    }
}
