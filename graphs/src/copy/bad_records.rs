//! Bounding the harm of a bad object: `max_bad_records` and `validate = "object"`.

use sluicebox_engine::{Context, Flow, GraphStage, Inlet, Outlet, StageResult};
use sluicebox_record::{Cause, Decoded, Rejection};

/// Whether reading goes on after it, so that there could be a flood of them.
fn is_local(rejection: &Rejection) -> bool {
    rejection.is_record() || rejection.member.is_some()
}

/// Passes `most` bad records. The next one stands for the rest of the object, and ends the stream.
pub(super) fn at_most(most: u64) -> Flow<Decoded, Decoded> {
    Flow::from_stage("max_bad_records", move |input, output| AtMost { input, output, most, seen: 0 })
}

struct AtMost {
    input: Inlet<Decoded>,
    output: Outlet<Decoded>,
    most: u64,
    seen: u64,
}

impl GraphStage for AtMost {
    fn on_push(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        let element = self.input.grab();
        self.seen += u64::from(element.as_ref().is_err_and(is_local));
        match element {
            Err(last) if self.seen > self.most => {
                let message = format!(
                    "the object has more bad records than the {} allowed, so nothing from this one on is delivered: {}",
                    self.most, last.message
                );
                self.output.push(Err(Rejection {
                    cause: Cause::TooManyBadRecords,
                    message,
                    size: None,
                    data: None,
                    ..last
                }));
                ctx.complete_stage();
            }
            element => self.output.push(element),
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
