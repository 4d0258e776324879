//! The keys of everything under an archive's prefix.
//!
//! What is not data lies in a folder that starts with `_`, which query engines pass over, and has an
//! extension that no data has, so that a glob passes over it too.

use sluicebox_formats::{FileFacts, KeyTemplate, Output};
use sluicebox_record::TopicPartition;

const DEAD_LETTERS: &str = "_dead-letters/";
/// What file systems, and the stores that are built on them, allow for one level.
const LONGEST_NAME: usize = 255;
/// Leaves room for the highest edition that is likely.
const EDITION_ROOM: usize = "-v9999".len();

pub(crate) fn probe() -> String {
    format!("_sluicebox/{:016x}.probe", fastrand::u64(..))
}

pub(crate) fn marker(TopicPartition { topic, partition }: &TopicPartition) -> String {
    format!("_sluicebox/markers/{topic}/{partition}.marker")
}

/// Whose uploads are whose, for a store that keeps them apart. A topic's name may be too long for that.
pub(crate) fn owner(TopicPartition { topic, partition }: &TopicPartition) -> String {
    format!("{topic:.200}-{:08x}-{partition}", crc32fast::hash(topic.as_bytes()))
}

/// A file's key, less the edition that tells it from an earlier file of the same offsets.
pub(crate) struct Name {
    stem: String,
    extension: String,
}

impl Name {
    pub(crate) fn data(output: &Output, file: FileFacts<'_>, extension: &str) -> Self {
        match output.file_name() {
            Some(template) => Self { stem: template.render(file), extension: extension.to_owned() },
            None => Self::usual(
                file.source,
                output.is_partitioned().then_some(file.folder),
                file.offsets,
                extension,
            ),
        }
    }

    /// Offsets are padded, so that the order of keys is the order of offsets. `folder` is absent
    /// unless records are sorted into folders.
    fn usual(source: &TopicPartition, folder: Option<&str>, offsets: (u64, u64), extension: &str) -> Self {
        let (TopicPartition { topic, partition }, (first, last)) = (source, offsets);
        let stem = match folder {
            Some(folder) => format!("{topic}/{folder}{partition}-{first:020}-{last:020}"),
            None => format!("{topic}/{partition}/{first:020}-{last:020}"),
        };
        Self { stem, extension: extension.to_owned() }
    }

    pub(crate) fn dead_letters(source: &TopicPartition, offsets: (u64, u64)) -> Self {
        Self::aside(source, offsets, ".ndjson")
    }

    /// For a file whose own name the store has refused.
    pub(crate) fn refused(source: &TopicPartition, offsets: (u64, u64), extension: &str) -> Self {
        Self::aside(source, offsets, &format!("{}.refused", extension.replace('.', "-")))
    }

    fn aside(source: &TopicPartition, offsets: (u64, u64), extension: &str) -> Self {
        let name = Self::usual(source, None, offsets, extension);
        Self { stem: format!("{DEAD_LETTERS}{}", name.stem), ..name }
    }

    pub(crate) fn key(&self, edition: u32) -> String {
        let Self { stem, extension } = self;
        if edition == 1 { format!("{stem}{extension}") } else { format!("{stem}-v{edition}{extension}") }
    }

    /// Spares most folders the cost of building a name to [check](Self::fault).
    pub(crate) fn may_be_faulty(output: &Output, folder: &str, longest_key: usize) -> bool {
        // A topic's name, and a file's or its end.
        let rest = output.file_name().map_or(250, KeyTemplate::longest) + 100;
        let is_odd = |name: &str| name.bytes().all(|byte| byte == b'.');
        let is_long = folder.len() > LONGEST_NAME.min(longest_key.saturating_sub(rest));
        is_long || folder.split_terminator('/').any(is_odd)
    }

    /// Why some stores would refuse the key, if they would.
    pub(crate) fn fault(&self, longest_key: usize) -> Option<&'static str> {
        let levels = || self.stem.split('/');
        if self.stem.len() + EDITION_ROOM + self.extension.len() > longest_key {
            Some("its folders make a key of more than 1,024 bytes")
        } else if levels().any(|name| name.len() > LONGEST_NAME) {
            Some("one of its folders would have a name of more than 255 bytes")
        } else if levels().any(|name| matches!(name, "" | "." | "..")) {
            Some("one of its folders would have no name, or only dots")
        } else {
            None
        }
    }
}
