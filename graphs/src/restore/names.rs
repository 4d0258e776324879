//! What a file's name tells: in our layouts, and in those of the Lenses connector.

use sluicebox_formats::RESERVED_FOLDERS;

const DEAD_LETTERS: &str = "_dead-letters";
/// We pad offsets to this many digits.
const OFFSET_DIGITS: usize = 20;

/// Whether `key` lies in a folder that holds no records, and that `asked` does not name.
pub(crate) fn is_aside(key: &str, asked: &str) -> bool {
    let mut folders = key.rsplit('/').skip(1);
    folders.any(|folder| RESERVED_FOLDERS.contains(&folder) && !asked.split('/').any(|it| it == folder))
}

/// The topic whose dead letters are at `path`, if any are.
pub(super) fn dead_letters_of(path: &str) -> Option<&str> {
    let mut folders = path.rsplit('/').skip(2);
    folders.next().filter(|_| folders.next() == Some(DEAD_LETTERS))
}

/// A file that holds a stretch of one partition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct FileName<'a> {
    pub(super) topic: Option<&'a str>,
    /// Up to the `/` after the topic's name, if the layout shows where that is.
    pub(super) topic_folder: Option<&'a str>,
    pub(crate) partition: i32,
    /// Lenses states only the last offset.
    pub(super) first: Option<u64>,
    pub(super) last: u64,
}

impl<'a> FileName<'a> {
    /// The offset of the file's last record, if the name is one of ours.
    pub(crate) fn promised_end(self) -> Option<u64> {
        self.first.map(|_| self.last)
    }

    pub(crate) fn parse(key: &'a str) -> Option<Self> {
        let (folder, file) = key.rsplit_once('/').unwrap_or(("", key));
        let unplaced = |partition: &str, first, last| {
            let partition = number(partition)?.try_into().ok()?;
            Some(Self { topic: None, topic_folder: None, partition, first, last })
        };
        let in_partition_folder = |first, last| {
            let (above, partition) = folder.rsplit_once('/').unwrap_or(("", folder));
            let topic = above.rsplit('/').next().filter(|topic| !topic.is_empty());
            let topic_folder = topic.map(|_| &key[..=above.len()]);
            Some(Self { topic, topic_folder, ..unplaced(partition, first, last)? })
        };
        if let Some((topic, place)) = file.split_once('(') {
            let (partition, last) = place.split_once(')')?.0.split_once('_')?;
            return Some(Self { topic: Some(topic), ..unplaced(partition, None, leading_number(last)?)? });
        }
        let parts = Vec::from_iter(file.split('.').next()?.split('-'));
        let offset = |at: usize| number(parts.get(at).filter(|it| it.len() == OFFSET_DIGITS)?);
        match (offset(0), offset(1), offset(2)) {
            (Some(first), Some(last), _) => in_partition_folder(Some(first), last),
            (None, Some(first), Some(last)) => unplaced(parts[0], Some(first), last),
            _ => in_partition_folder(None, leading_number(file)?),
        }
    }
}

fn number(text: &str) -> Option<u64> {
    text.bytes().all(|byte| byte.is_ascii_digit()).then(|| text.parse().ok())?
}

fn leading_number(text: &str) -> Option<u64> {
    number(text.split(|it: char| !it.is_ascii_digit()).next()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_layout_gives_its_partition_and_offsets() {
        let ours = format!("{:020}-{:020}", 7, 41);
        for (key, topic, first) in [
            (format!("p/sales/3/{ours}.json.zst"), Some("sales"), Some(7)),
            (format!("p/sales/3/{ours}-v2.avro"), Some("sales"), Some(7)),
            (format!("p/sales/city=Oslo/5/3-{ours}.parquet"), None, Some(7)),
            ("sales/3/000000000041_1700000000000_1700000009000.json".into(), Some("sales"), None),
            ("p/sales/3/41.gz".into(), Some("sales"), None),
            ("city=Oslo/eu.sales-1(3_000000000041).json".into(), Some("eu.sales-1"), None),
        ] {
            let name = FileName::parse(&key).unwrap();
            assert_eq!((name.topic, name.partition, name.first, name.last), (topic, 3, first, 41), "{key}");
        }
        assert_eq!(["dump.json", "a/41.json", "3/copy (1).json"].map(FileName::parse), [None; 3]);
    }

    #[test]
    fn a_folder_that_is_no_data_is_read_only_by_its_name() {
        assert!(is_aside("p/_dead-letters/t/0/a.ndjson", "s3://b/p"));
        assert!(!is_aside("p/_dead-letters/t/0/a.ndjson", "s3://b/p/_dead-letters"));
        assert!(!is_aside("p/_sluicebox", ""));
    }
}
