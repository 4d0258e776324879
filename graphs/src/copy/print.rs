//! Standard output as a destination.

use std::io::{self, Write};

use sluicebox_engine::Flow;
use sluicebox_formats::Envelope;
use sluicebox_kafka::Delivered;
use sluicebox_record::{Decoded, ObjectId, RecordBatch, Rejection};

/// Prints each record on a line, in an `envelope` that names its partition or else `object`. Without
/// one, tombstones are skipped. It fails with an [`io::Error`] if standard output does.
pub(crate) fn flow(
    envelope: Option<Envelope>,
    object: Option<ObjectId>,
) -> Flow<Decoded, Result<Delivered, Rejection>> {
    let mut text = Vec::new();
    Flow::identity().try_map(move |decoded: Decoded| {
        let batch = match decoded {
            Ok(batch) => batch,
            Err(rejection) => return Ok::<_, io::Error>(Err(rejection)),
        };
        text.clear();
        text.reserve(batch.buffer_size());
        let mut tombstones = 0;
        match envelope {
            Some(envelope) => envelope.json_lines(&batch, object.as_ref(), &mut text),
            None => tombstones = write_values(&batch, &mut text),
        }
        io::stdout().write_all(&text)?;
        Ok(Ok(Delivered { records: batch.len() as u64 - tombstones, skipped: batch.skipped() + tombstones }))
    })
}

/// Gives the number of tombstones, which it leaves out.
fn write_values(batch: &RecordBatch, text: &mut Vec<u8>) -> u64 {
    let mut tombstones = 0;
    for (index, record) in batch.records().enumerate() {
        if batch.labels().is_some_and(|labels| labels.get(index).is_tombstone()) {
            tombstones += 1;
        } else {
            text.extend_from_slice(record);
            text.push(b'\n');
        }
    }
    tombstones
}
