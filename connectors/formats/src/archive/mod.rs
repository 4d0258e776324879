//! The members of zip and tar archives.

mod directory;
mod member;
mod tar;
mod verify;
mod zip;

use bytes::Bytes;
use sluicebox_record::{Cause, Decoded, Position, RecordBatch, Rejection};

use crate::object::Object;
use crate::reader::{Records, Step};

/// How many archives, one inside the other, are opened.
const MAX_DEPTH: usize = 3;
/// Every batch and dead letter of a member carries its path.
const MAX_PATH: usize = 4096;

/// Reads a zip archive from an input that has a `size`.
pub(crate) fn zip(object: Object) -> Result<Records, Rejection> {
    Ok(Box::new(zip::Zip::new(within_depth(object)?)))
}

pub(crate) fn tar(object: Object) -> Result<Records, Rejection> {
    Ok(Box::new(tar::Tar::new(within_depth(object)?)))
}

fn within_depth(object: Object) -> Result<Object, Rejection> {
    if object.archives < MAX_DEPTH {
        return Ok(object);
    }
    let message = format!("archives are nested more than {MAX_DEPTH} deep; unpack the outer ones");
    Err(Rejection::new(Cause::TooDeep, message))
}

/// Whether `path` is a folder, or a file that macOS or Windows adds on its own.
fn is_litter(path: &[u8]) -> bool {
    let mut parts = path.rsplit(|&byte| byte == b'/' || byte == b'\\');
    let name = parts.next().unwrap_or_default();
    let is_named = |known: &str| name.eq_ignore_ascii_case(known.as_bytes());
    (name.is_empty() && !path.is_empty())
        || name.starts_with(b"._")
        || [".DS_Store", "Thumbs.db", "desktop.ini"].into_iter().any(is_named)
        || parts.any(|folder| folder == b"__MACOSX")
}

/// Counts an entry that is no file of the user's.
fn skipped() -> Step<Decoded> {
    Step::Emit(Ok(RecordBatch::new(Bytes::new(), Vec::new(), Position::START, 1)))
}

fn damaged(archive: &str, what: &str) -> Rejection {
    Rejection::new(Cause::Corrupt, format!("the {archive} archive is damaged: {what}"))
}
