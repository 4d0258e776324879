//! Counting an object's frames, which are its records and its faults, and passing over those that an earlier
//! reading has dealt with.
//!
//! A count means the same only while the object is cut up in the same way. The last frame's checksum shows
//! whether it is, whichever setting or release has changed.

use sluicebox_record::{Cause, Decoded, Rejection};

#[derive(Default)]
pub(crate) struct Cursor {
    /// Frames that have come by.
    seen: u64,
    /// How many had been dealt with, and the last one's checksum.
    earlier: (u64, u32),
}

/// Frames that are new, and the cursor after them.
pub(crate) struct Fresh {
    pub(crate) decoded: Decoded,
    pub(crate) frames: u64,
    /// Absent if `decoded` holds no frame.
    pub(crate) mark: Option<u32>,
}

impl Cursor {
    pub(crate) fn after(frames: u64, mark: u32) -> Self {
        Self { seen: 0, earlier: (frames, mark) }
    }

    pub(crate) fn is_skipping(&self) -> bool {
        self.seen < self.earlier.0
    }

    /// What is new of `decoded`, if anything. It fails if the frames are not what they were.
    pub(crate) fn advance(&mut self, decoded: Decoded) -> Result<Option<Fresh>, Box<Rejection>> {
        let count = decoded.as_ref().map_or(1, |batch| batch.len());
        let old = self.earlier.0.saturating_sub(self.seen).min(count as u64) as usize;
        if old > 0 && self.seen + old as u64 == self.earlier.0 && mark(&decoded, old - 1) != self.earlier.1 {
            return Err(cannot_resume().into());
        }
        self.seen += count as u64;
        let last = count.checked_sub(1).map(|last| mark(&decoded, last));
        let decoded = match decoded {
            _ if self.is_skipping() || (old > 0 && old == count) => return Ok(None),
            Ok(batch) if old > 0 => Ok(batch.select(old..count)),
            decoded => decoded,
        };
        Ok(Some(Fresh { decoded, frames: self.seen, mark: last }))
    }
}

pub(crate) fn cannot_resume() -> Rejection {
    let message = "the object no longer gives the records that it gave when its reading began; \
                   put back the settings for reading it, and replay this letter";
    Rejection::new(Cause::CannotResume, message)
}

fn mark(decoded: &Decoded, index: usize) -> u32 {
    let (position, bytes) = match decoded {
        Ok(batch) => (Some(batch.position(index)), batch.record(index)),
        Err(rejection) => (rejection.position, &[][..]),
    };
    let mut checksum = crc32fast::Hasher::new();
    checksum.update(&position.map_or(0, |position| position.line).to_le_bytes());
    checksum.update(bytes);
    checksum.finalize()
}

#[cfg(test)]
mod tests {
    use sluicebox_record::{BatchBuilder, Position};

    use super::*;

    /// Lines 1 to 30 in batches of `size`, of which every seventh is a fault.
    fn frames(size: usize, text: &str) -> Vec<Decoded> {
        let (mut frames, mut builder) = (Vec::new(), BatchBuilder::default());
        for line in 1..=30 {
            let position = Position { line, offset: line };
            if line % 7 == 0 {
                frames.extend(builder.take().map(Ok));
                frames.push(Err(Rejection::new(Cause::Malformed, "").at(position)));
            } else {
                builder.output().extend(text.bytes());
                builder.commit(position);
                frames.extend((line as usize).is_multiple_of(size).then(|| builder.take()).flatten().map(Ok));
            }
        }
        frames.into_iter().chain(builder.take().map(Ok)).collect()
    }

    fn fresh(mut cursor: Cursor, frames: Vec<Decoded>) -> Result<Vec<Fresh>, Box<Rejection>> {
        frames.into_iter().filter_map(|frame| cursor.advance(frame).transpose()).collect()
    }

    #[test]
    fn a_reading_goes_on_after_any_frame_however_it_is_batched() {
        for stop in fresh(Cursor::default(), frames(1, "a")).unwrap() {
            for size in 1..8 {
                let rest = fresh(Cursor::after(stop.frames, stop.mark.unwrap()), frames(size, "a")).unwrap();
                let lines = rest.iter().flat_map(|fresh| match &fresh.decoded {
                    Ok(batch) => (0..batch.len()).map(|index| batch.position(index).line).collect(),
                    Err(rejection) => vec![rejection.position.unwrap().line],
                });
                assert!(lines.eq(stop.frames + 1..=30));
            }
        }
    }

    /// Marks are stored, so another checksum would stop every half-read object at an upgrade.
    #[test]
    fn a_mark_is_the_crc_32_of_the_line_number_and_the_record() {
        assert_eq!(mark(&frames(4, "a")[0], 3), 0x8150_146C);
    }

    #[test]
    fn other_records_are_noticed() {
        let stop = &fresh(Cursor::default(), frames(4, "a")).unwrap()[0];
        let outcome = fresh(Cursor::after(stop.frames, stop.mark.unwrap()), frames(3, "b"));
        assert_eq!(outcome.err().map(|rejection| rejection.cause), Some(Cause::CannotResume));
    }
}
