//! What every reader has to do with any object.
//!
//! An input is three bytes, which choose the settings, the size limit and the chunks, and then the
//! object. An object's first bytes are gathered to recognise it, so a short one would reach its
//! reader in one chunk. Half of the inputs therefore get a harmless lead in front.

use std::ops::Range;
use std::sync::{Arc, LazyLock};

use bytes::Bytes;
use futures::executor::block_on;
use futures::stream::{self, LocalBoxStream, StreamExt};
use parking_lot::Mutex;
use sluicebox_engine::{Materializer, Sink, Source};
use sluicebox_formats::{RandomAccess, ReadSettings, records};
use sluicebox_record::{MIB, Pool, Rejection};

use crate::outcome::{Outcome, is_json};
use crate::{BUDGET, Target};

static ENGINE: LazyLock<Materializer> = LazyLock::new(|| Materializer::new("fuzz", 1).unwrap());

/// Below this, the byte for the size limit is that limit.
const SMALL_LIMITS: u8 = 128;
/// The bit of the byte for the chunks that asks for the lead.
const WITH_LEAD: u8 = 128;
/// What Kafka accepts by default.
const USUAL_LIMIT: usize = MIB;
/// Chunks grow with the object, so that a run takes no more than about this many.
const MOST_CHUNKS: usize = 256;

/// More than the bytes that are gathered, and a multiple of each size of length prefix.
pub const LEAD_SIZE: usize = 272;

/// A simpler reader of the same format. It panics if it knows that the outcome is wrong.
type Model = fn(&ReadSettings, &[u8], &Outcome);

/// A format's target, as it is put together.
pub struct Reading {
    variants: Vec<ReadSettings>,
    lead: Vec<u8>,
    gives_json: bool,
    model: Model,
    repair: fn(&mut [u8]),
}

impl Reading {
    pub fn of<S: Into<ReadSettings>>(variants: impl IntoIterator<Item = S>) -> Self {
        let variants = variants.into_iter().map(Into::into).collect();
        Self {
            variants,
            lead: vec![b'\n'; LEAD_SIZE],
            gives_json: false,
            model: |_, _, _| (),
            repair: |_| (),
        }
    }

    /// Replaces the lead of blank lines.
    pub fn led_by(self, lead: impl Into<Vec<u8>>) -> Self {
        Self { lead: lead.into(), ..self }
    }

    pub fn giving_json(self) -> Self {
        Self { gives_json: true, ..self }
    }

    pub fn modelled_by(self, model: Model) -> Self {
        Self { model, ..self }
    }

    /// Mends checksums first, which would otherwise stop nearly every mutation.
    pub fn repaired_by(self, repair: fn(&mut [u8])) -> Self {
        Self { repair, ..self }
    }

    /// The seeds are each object with each variant of the settings.
    pub fn seeded(self, objects: &[impl AsRef<[u8]>]) -> Target {
        let heads = (0..self.variants.len() as u8)
            .flat_map(|variant| [0, WITH_LEAD].map(|cuts| [variant, u8::MAX, cuts]));
        let seeds =
            heads.flat_map(|head| objects.iter().map(move |object| [&head, object.as_ref()].concat()));
        Target::new(seeds, move |input| self.check(input))
    }

    fn check(&self, input: &[u8]) {
        let Some((&[variant, limit, cuts], object)) = input.split_first_chunk() else { return };
        let settings = Arc::new(ReadSettings {
            max_record_size: if limit < SMALL_LIMITS { usize::from(limit) + 1 } else { USUAL_LIMIT },
            ..self.variants[usize::from(variant) % self.variants.len()].clone()
        });
        let mut object = if cuts & WITH_LEAD == 0 { object.to_vec() } else { [&self.lead, object].concat() };
        (self.repair)(&mut object);
        let object = Bytes::from(object);

        let whole = read(&settings, Stored { object: object.clone(), cuts: None });
        whole.assert_same(&read(&settings, Stored { object: object.clone(), cuts: Some(cuts) }));
        for record in whole.records() {
            assert!(record.value.len() <= settings.max_record_size, "above the limit: {record:?}");
            assert!(!self.gives_json || is_json(&record.value), "not JSON: {record:?}");
        }
        let lines = whole.records().filter(|it| it.member.is_none()).map(|it| it.position.line);
        assert!(lines.is_sorted(), "positions go backwards: {whole:?}");
        if whole.is_whole() {
            (self.model)(&settings, &object, &whole);
        }
    }
}

fn read(settings: &Arc<ReadSettings>, stored: Stored) -> Outcome {
    let memory = Pool::new(BUDGET).account();
    let chunks = Source::from_iter(stored.chunks(0..stored.object.len()));
    let outcome = Arc::new(Mutex::new(Outcome::default()));
    let collected = outcome.clone();
    let (done, control) = chunks
        .via(records("object", settings, Some(Arc::new(stored)), &memory))
        .take_while(move |element| collected.lock().add(element))
        .to_mat(Sink::ignore(), |_, done| done)
        .run_controlled(&ENGINE);
    block_on(done).expect("bad input is a rejection, and the stream fails only if a stage panics");
    block_on(control.terminated());
    assert_eq!(memory.required(), 0, "memory was not given back");
    std::mem::take(&mut outcome.lock())
}

struct Stored {
    object: Bytes,
    /// Seeds the sizes of chunks. Without it there is one chunk.
    cuts: Option<u8>,
}

impl Stored {
    fn chunks(&self, range: Range<usize>) -> Vec<Bytes> {
        let mut rest = self.object.slice(range);
        let mut sizes = self.cuts.map(|cuts| {
            let largest = (1 << (cuts % 8)).max(2 * rest.len() / MOST_CHUNKS);
            (fastrand::Rng::with_seed(cuts.into()), largest)
        });
        let next = || {
            let size = sizes.as_mut().map_or(usize::MAX, |(rng, largest)| rng.usize(1..=*largest));
            (!rest.is_empty()).then(|| rest.split_to(size.min(rest.len())))
        };
        std::iter::from_fn(next).collect()
    }
}

impl RandomAccess for Stored {
    fn size(&self) -> Option<u64> {
        Some(self.object.len() as u64)
    }

    fn read(&self, range: Range<u64>) -> LocalBoxStream<'static, Result<Bytes, Rejection>> {
        stream::iter(self.chunks(range.start as usize..range.end as usize)).map(Ok).boxed_local()
    }
}
