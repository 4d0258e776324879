//! The keys, timestamps and headers of a batch's records.

use std::ops::Range;
use std::sync::Arc;

/// Where some bytes lie in the labels' buffer. Null has no place.
type Place = Option<Range<u32>>;

#[derive(Clone, Debug, Default)]
struct Row {
    key: Place,
    timestamp: Option<i64>,
    headers: Range<u32>,
    partition: Option<i32>,
    tombstone: bool,
}

#[derive(Debug, Default)]
struct Store {
    buffer: Vec<u8>,
    headers: Vec<(Range<u32>, Place)>,
}

impl Store {
    #[inline]
    fn get(&self, range: &Range<u32>) -> &[u8] {
        &self.buffer[range.start as usize..range.end as usize]
    }

    /// Names and many values repeat from record to record, so the last record's place is tried first.
    #[inline]
    fn put(&mut self, bytes: &[u8], last: Place) -> Range<u32> {
        // Comparing all of what was just written stalls the processor, and one byte tells most apart.
        let is_same = |known: &[u8]| known.last() == bytes.last() && known == bytes;
        if let Some(same) = last.filter(|last| is_same(self.get(last))) {
            return same;
        }
        let start = self.buffer.len() as u32;
        self.buffer.extend_from_slice(bytes);
        start..u32::try_from(self.buffer.len()).expect("a batch's labels are smaller than 4 GiB")
    }
}

/// One [`Label`] for each record of a batch, in one buffer.
#[derive(Clone, Debug)]
pub struct Labels {
    store: Arc<Store>,
    rows: Vec<Row>,
}

impl Labels {
    /// Each record's label, in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Label<'_>> {
        self.rows.iter().map(|row| Label { store: &self.store, row })
    }

    /// The label of the record at `index`.
    #[inline]
    pub fn get(&self, index: usize) -> Label<'_> {
        Label { store: &self.store, row: &self.rows[index] }
    }

    /// The bytes that they keep in memory.
    pub fn size(&self) -> usize {
        self.store.buffer.len() + size_of_val(&self.store.headers[..]) + size_of_val(&self.rows[..])
    }

    /// The same labels in a buffer that holds no others.
    pub(crate) fn copied(&self) -> Self {
        let mut copy = LabelsBuilder::default();
        for label in self.iter() {
            copy.push_copy(label, label.key());
        }
        copy.finish()
    }

    pub(crate) fn select(&self, indexes: &[usize]) -> Self {
        Self {
            store: self.store.clone(),
            rows: indexes.iter().map(|&index| self.rows[index].clone()).collect(),
        }
    }
}

/// What goes with one record's value.
#[derive(Clone, Copy, Debug)]
pub struct Label<'a> {
    store: &'a Store,
    row: &'a Row,
}

impl<'a> Label<'a> {
    /// The key, unless it is null.
    pub fn key(self) -> Option<&'a [u8]> {
        self.row.key.as_ref().map(|key| self.store.get(key))
    }

    /// Milliseconds since 1970, if the record has a time of its own.
    pub fn timestamp(self) -> Option<i64> {
        self.row.timestamp
    }

    /// Whether the record's value is null. Its bytes in the batch are then empty.
    pub fn is_tombstone(self) -> bool {
        self.row.tombstone
    }

    /// The partition that the record must go to, if that is not left to its key.
    pub fn target_partition(self) -> Option<i32> {
        self.row.partition
    }

    /// The headers' names and values, in order. A name need not be UTF-8, and a value may be null.
    pub fn headers(self) -> impl ExactSizeIterator<Item = (&'a [u8], Option<&'a [u8]>)> {
        let Range { start, end } = self.row.headers;
        let headers = self.store.headers[start as usize..end as usize].iter();
        headers.map(|(name, value)| (self.store.get(name), value.as_ref().map(|value| self.store.get(value))))
    }

    /// The bytes of the key and headers, with `per_header` more for each header.
    pub fn size(self, per_header: usize) -> usize {
        let length = |bytes: Option<&[u8]>| bytes.map_or(0, <[u8]>::len);
        let headers = self.headers().map(|(name, value)| name.len() + length(value) + per_header);
        length(self.key()) + headers.sum::<usize>()
    }
}

/// Makes [`Labels`], record by record: its headers, then [`push`](Self::push).
#[derive(Debug, Default)]
pub struct LabelsBuilder {
    store: Store,
    rows: Vec<Row>,
}

impl LabelsBuilder {
    /// A builder with room for this many records.
    pub fn with_capacity(records: usize) -> Self {
        Self { rows: Vec::with_capacity(records), ..Self::default() }
    }

    /// Adds a header to the record that is pushed next.
    pub fn header(&mut self, name: &[u8], value: Option<&[u8]>) {
        let count = self.rows.last().map_or(0, |row| row.headers.len());
        let (last_name, last_value) =
            self.store.headers.get(self.store.headers.len() - count).cloned().unzip();
        let header =
            (self.store.put(name, last_name), value.map(|value| self.store.put(value, last_value.flatten())));
        self.store.headers.push(header);
    }

    /// Ends a record's label.
    #[inline]
    pub fn push(&mut self, key: Option<&[u8]>, timestamp: Option<i64>) {
        let headers = self.rows.last().map_or(0, |row| row.headers.end)..self.store.headers.len() as u32;
        let last_key = self.rows.last().and_then(|row| row.key.clone());
        let key = key.map(|key| self.store.put(key, last_key));
        self.rows.push(Row { key, timestamp, headers, partition: None, tombstone: false });
    }

    /// Pushes all of `label`, with `key` in place of its own.
    pub fn push_copy(&mut self, label: Label<'_>, key: Option<&[u8]>) {
        label.headers().for_each(|(name, value)| self.header(name, value));
        self.push(key, label.timestamp());
        let row = self.last();
        (row.partition, row.tombstone) = (label.row.partition, label.row.tombstone);
    }

    /// Notes that the value of the record just pushed is null.
    ///
    /// # Panics
    /// If none was pushed.
    pub fn mark_tombstone(&mut self) {
        self.last().tombstone = true;
    }

    /// Notes that the record just pushed must go to `partition`.
    ///
    /// # Panics
    /// If none was pushed.
    pub fn direct_to(&mut self, partition: i32) {
        self.last().partition = Some(partition);
    }

    fn last(&mut self) -> &mut Row {
        self.rows.last_mut().expect("a label was pushed")
    }

    /// The labels pushed.
    pub fn finish(self) -> Labels {
        Labels { store: Arc::new(self.store), rows: self.rows }
    }
}
