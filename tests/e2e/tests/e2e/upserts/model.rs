//! Random changes to a table, and what a map makes of them.

use std::collections::BTreeMap;

/// For each id, in order.
pub type Histories<T> = BTreeMap<u64, Vec<T>>;

/// Without a value, it deletes the row.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Change {
    pub id: u64,
    pub value: Option<u64>,
}

/// Values are few, so some changes repeat their row's, and some delete a row that is not there.
pub fn changes(seed: u64, count: usize, ids: u64) -> Vec<Change> {
    let mut random = fastrand::Rng::with_seed(seed);
    let change = |_| Change { id: random.u64(..ids), value: (random.u8(..4) > 0).then(|| random.u64(..6)) };
    (0..count).map(change).collect()
}

/// As an object's lines.
pub fn text(changes: &[Change]) -> String {
    let line = |&Change { id, value }: &Change| match value {
        Some(value) => format!("{{\"op\":\"u\",\"id\":{id},\"v\":{value}}}\n"),
        None => format!("{{ \"id\": {id}.0, \"op\": \"D\" }}\n"),
    };
    changes.iter().map(line).collect()
}

pub fn by_id<T>(items: impl IntoIterator<Item = (u64, T)>) -> Histories<T> {
    let mut histories = Histories::<T>::new();
    items.into_iter().for_each(|(id, item)| histories.entry(id).or_default().push(item));
    histories
}

pub fn histories(changes: &[Change]) -> Histories<Change> {
    by_id(changes.iter().map(|change| (change.id, *change)))
}

/// The last change to each id among each so many.
pub fn buffered(changes: &[Change], rows: usize) -> Vec<Change> {
    let last = |chunk: &[Change]| BTreeMap::from_iter(chunk.iter().map(|it| (it.id, *it))).into_values();
    changes.chunks(rows).flat_map(last).collect()
}

pub fn changelog(changes: &[Change]) -> Histories<(String, u64)> {
    let mut table = BTreeMap::new();
    by_id(changes.iter().flat_map(|&Change { id, value }| {
        let entries = match (table.insert(id, value).flatten(), value) {
            (None, Some(new)) => vec![("insert", new)],
            (Some(old), None) => vec![("delete", old)],
            (Some(old), Some(new)) if old != new => vec![("update-before", old), ("update-after", new)],
            _ => vec![],
        };
        entries.into_iter().map(move |(operation, value)| (id, (operation.to_owned(), value)))
    }))
}
