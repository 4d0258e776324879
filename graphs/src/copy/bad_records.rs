//! Bounding the harm of a bad object: `max_bad_records` and `validate = "object"`.

use sluicebox_engine::{Context, Flow, GraphStage, Inlet, Outlet, StageResult};
use sluicebox_record::{Cause, Decoded, Label, RecordBatch, Rejection};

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
                    "the object has more than {} bad records, so nothing from this one on is delivered: {}",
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
/// bad records. With key and headers, a record may have `max_size` bytes.
pub(super) fn first_fault(tolerated: u64, max_size: usize) -> Flow<Decoded, Rejection> {
    let mut seen = 0;
    Flow::identity()
        .map_concat(move |decoded: Decoded| {
            decoded.map_or_else(|bad| vec![bad], |batch| oversized(&batch, max_size))
        })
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

fn oversized(batch: &RecordBatch, max_size: usize) -> Vec<Rejection> {
    let label_size = |label: Label<'_>| {
        let headers = label.headers().map(|(name, value)| name.len() + value.map_or(0, <[u8]>::len));
        label.key().map_or(0, <[u8]>::len) + headers.sum::<usize>()
    };
    let mut labels = batch.labels().into_iter().flat_map(|labels| labels.iter().map(label_size));
    let sizes = batch.records().map(|record| record.len() + labels.next().unwrap_or(0));
    let reject = |(index, size)| {
        let message =
            format!("a record of {size} bytes, with its key and headers, is above the limit of {max_size}");
        batch.reject(index, Cause::RecordTooLarge, message)
    };
    sizes.enumerate().filter(|&(_, size)| size > max_size).map(reject).collect()
}
