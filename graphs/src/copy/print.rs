//! Standard output as a destination.

use std::io::{self, Write};

use sluicebox_engine::Flow;
use sluicebox_formats::Envelope;
use sluicebox_kafka::Delivered;
use sluicebox_record::{Decoded, ObjectId, Rejection};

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
        for (index, record) in batch.records().enumerate() {
            match envelope {
                Some(envelope) => envelope.json(&batch, index, object.as_ref(), &mut text),
                None if batch.labels().is_some_and(|labels| labels.get(index).is_tombstone()) => {
                    tombstones += 1;
                    continue;
                }
                None => text.extend_from_slice(record),
            }
            text.push(b'\n');
        }
        io::stdout().write_all(&text)?;
        Ok(Ok(Delivered { records: batch.len() as u64 - tombstones, skipped: batch.skipped() + tombstones }))
    })
}
