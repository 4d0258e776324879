//! Bounding the harm of a bad object: `max_bad_records` and `validate = "object"`.

use sluicebox_engine::{Context, Flow, GraphStage, Inlet, Outlet, StageResult};
use sluicebox_record::{Cause, Decoded, Rejection};

/// Whether reading goes on after it, so that there could be a flood of them.
fn is_local(rejection: &Rejection) -> bool {
    rejection.is_record() || rejection.member.is_some()
}

/// Counts an object's bad records. The one past the limit stands for the rest of the object.
pub(crate) struct BadRecords {
    most: u64,
    seen: u64,
}

impl BadRecords {
    pub(crate) fn new(most: Option<u64>, seen: u64) -> Self {
        let most = most.unwrap_or(u64::MAX);
        // The limit may have been lowered since they were seen.
        Self { most, seen: seen.min(most) }
    }

    pub(crate) fn seen(&self) -> u64 {
        self.seen
    }

    pub(crate) fn are_too_many(&self) -> bool {
        self.seen > self.most
    }

    /// Gives nothing once there are too many.
    pub(crate) fn pass(&mut self, element: Decoded) -> Option<Decoded> {
        if self.are_too_many() {
            return None;
        }
        self.seen += u64::from(element.as_ref().is_err_and(is_local));
        Some(match element {
            Err(last) if self.are_too_many() => {
                let message = format!(
                    "the object has more bad records than the {} allowed, so nothing from this one on is delivered: {}",
                    self.most, last.message
                );
                Err(Rejection { cause: Cause::TooManyBadRecords, message, size: None, data: None, ..last })
            }
            element => element,
        })
    }
}

/// Passes `most` bad records, and ends the stream with the next.
pub(super) fn at_most(most: u64) -> Flow<Decoded, Decoded> {
    let bad = move || BadRecords::new(Some(most), 0);
    Flow::from_stage("max_bad_records", move |input, output| AtMost { input, output, bad: bad() })
}

struct AtMost {
    input: Inlet<Decoded>,
    output: Outlet<Decoded>,
    bad: BadRecords,
}

impl GraphStage for AtMost {
    fn on_push(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        self.output.emit_all(self.bad.pass(self.input.grab()));
        if self.bad.are_too_many() {
            ctx.complete_stage();
        }
        Ok(())
    }
}

/// Emits one rejection for the whole object, unless it can be read to its end with at most `tolerated`
/// bad records.
pub(super) fn first_fault(tolerated: u64) -> Flow<Decoded, Rejection> {
    let mut seen = 0;
    Flow::identity()
        .collect(|decoded: Decoded| decoded.err())
        .filter(move |rejection| {
            seen += 1;
            seen > tolerated || !rejection.is_record()
        })
        .take(1)
        .map(|fault| {
            let message = format!("nothing of the object is delivered: {}", fault.message);
            Rejection { message, whole_object: true, size: None, ..fault }
        })
}
