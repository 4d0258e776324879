//! One member, read as an object of its own. Its failure ends only itself.

use std::sync::Arc;

use sluicebox_record::{Cause, Decoded, Position, Rejection};

use super::MAX_PATH;
use crate::reader::{Input, Limit, Reader, Records, Step};

/// A member's path, which is only ever text.
#[derive(Clone)]
pub(super) struct Path {
    pub(super) text: Arc<str>,
    too_long: bool,
}

impl Path {
    pub(super) fn new(bytes: &[u8]) -> Self {
        let text = String::from_utf8_lossy(&bytes[..bytes.len().min(MAX_PATH)]).into();
        Self { text, too_long: bytes.len() > MAX_PATH }
    }

    /// The dead letter for the whole member, if there is a `problem` or the path is one.
    pub(super) fn refuse(&self, problem: Option<&str>) -> Option<Step<Decoded>> {
        let too_long = || format!("the member's path is longer than {MAX_PATH} bytes; shorten it");
        let message = problem.map(str::to_owned).or_else(|| self.too_long.then(too_long))?;
        Some(self.reject(Rejection::new(Cause::UnsupportedFormat, message)))
    }

    pub(super) fn reject(&self, rejection: Rejection) -> Step<Decoded> {
        Step::Emit(Err(rejection.at(Position::START).inside(&self.text)))
    }
}

pub(super) enum Progress {
    Step(Step<Decoded>),
    /// With its last element, if it has failed.
    Ended(Option<Decoded>),
}

pub(super) struct Member {
    path: Arc<str>,
    reader: Records,
    limit: Limit,
    input: Input,
    /// Whether the reader has asked for more input.
    hungry: bool,
    /// How many of its stored bytes are still in the archive.
    pub(super) unread: u64,
}

impl Member {
    pub(super) fn new(path: Path, reader: Records, size: u64, limit: Limit) -> Self {
        Self { path: path.text, reader, limit, input: Input::default(), hungry: true, unread: size }
    }

    /// The archive holds `held` bytes of memory itself.
    pub(super) fn step(&mut self, archive: &mut Input, held: usize) -> Progress {
        if self.hungry && !self.feed(archive) {
            let cut = || Rejection::new(Cause::Corrupt, "the archive is cut short inside this member");
            return if archive.ended { self.fail(cut()) } else { Progress::Step(Step::NeedInput) };
        }
        Progress::Step(match self.reader.step(&mut self.input) {
            Ok(Step::Emit(element)) => Step::Emit(self.mark(element)),
            Ok(Step::NeedInput) if self.input.ended => return Progress::Ended(None),
            Ok(Step::NeedInput) => {
                self.hungry = true;
                Step::Yield
            }
            Ok(Step::NeedMemory(bytes, purpose)) => {
                let total = bytes.saturating_add(held);
                if let Err(rejection) = self.limit.check_memory(total, purpose) {
                    return self.fail(rejection);
                }
                Step::NeedMemory(total, purpose)
            }
            Ok(step) => step,
            Err(rejection) => return self.fail(rejection),
        })
    }

    /// Whether it cannot go on without more of the archive.
    pub(super) fn is_starved(&self) -> bool {
        self.hungry && self.unread > 0
    }

    /// The archive's last element, when it fails inside this member.
    pub(super) fn end_archive(&mut self, rejection: Rejection) -> Decoded {
        self.reject(rejection).map_err(|rejection| Rejection { ends_archive: Some(0), ..rejection })
    }

    /// The member's last element.
    fn reject(&mut self, rejection: Rejection) -> Decoded {
        let element = self.reader.reject(rejection).unwrap_or_else(Err);
        self.mark(element)
    }

    /// Returns whether the reader has something new to act on.
    fn feed(&mut self, archive: &mut Input) -> bool {
        let length = self.unread.min(archive.bytes.len() as u64);
        if length == 0 && self.unread > 0 {
            return false;
        }
        self.input.append(archive.bytes.split_to(length as usize));
        self.unread -= length;
        (self.input.ended, self.hungry) = (self.unread == 0, false);
        true
    }

    fn fail(&mut self, rejection: Rejection) -> Progress {
        Progress::Ended(Some(self.reject(rejection)))
    }

    fn mark(&self, element: Decoded) -> Decoded {
        element.map(|batch| batch.inside(&self.path)).map_err(|rejection| rejection.inside(&self.path))
    }
}
