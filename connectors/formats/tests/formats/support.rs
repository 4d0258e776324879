//! Reading bytes through the public flow.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock};

use bytes::Bytes;
use futures::stream::{self, LocalBoxStream, StreamExt};
use proptest::test_runner::{Config, RngSeed};
use sluicebox_engine::{Materializer, Sink, Source};
use sluicebox_formats::{Format, RandomAccess, ReadSettings, records};
use sluicebox_record::{Budget, Cause, Decoded, MIB, Position, Rejection};

static ENGINE: LazyLock<Materializer> = LazyLock::new(|| Materializer::new("test", 1).unwrap());

/// All that an object gave, apart from how it was batched.
#[derive(Debug, Default, PartialEq)]
pub struct Read {
    pub records: Vec<Vec<u8>>,
    pub rejections: Vec<Rejection>,
    pub skipped: u64,
    pub positions: Vec<Position>,
}

impl Read {
    pub fn causes(&self) -> Vec<Cause> {
        self.rejections.iter().map(|rejection| rejection.cause).collect()
    }

    pub fn texts(&self) -> Vec<&str> {
        self.records.iter().map(|record| str::from_utf8(record).unwrap()).collect()
    }
}

impl FromIterator<Decoded> for Read {
    fn from_iter<I: IntoIterator<Item = Decoded>>(elements: I) -> Self {
        let mut read = Self::default();
        for element in elements {
            match element {
                Ok(batch) => {
                    read.records.extend(batch.records().map(<[u8]>::to_vec));
                    read.positions.extend((0..batch.len()).map(|index| batch.position(index)));
                    read.skipped += batch.skipped();
                }
                Err(rejection) => read.rejections.push(rejection),
            }
        }
        read
    }
}

struct Stored {
    object: Bytes,
    chunk: usize,
}

impl Stored {
    fn chunks(&self, range: Range<usize>) -> Vec<Bytes> {
        self.object[range].chunks(self.chunk).map(|chunk| self.object.slice_ref(chunk)).collect()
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

/// The elements of `object`, fed in pieces of `chunk` bytes within a budget of `memory`.
pub fn decode(
    name: &str,
    settings: &ReadSettings,
    object: &[u8],
    chunk: usize,
    memory: usize,
) -> Vec<Decoded> {
    let memory = Budget::new(memory).decoding.account();
    let stored = Arc::new(Stored { object: Bytes::copy_from_slice(object), chunk });
    let chunks = Source::from_iter(stored.chunks(0..object.len()));
    let decoded = chunks.via(records(name, &Arc::new(settings.clone()), Some(stored), &memory));
    let (elements, control) = decoded.to_mat(Sink::seq(), |_, elements| elements).run_controlled(&ENGINE);
    let elements = futures::executor::block_on(elements).unwrap();
    futures::executor::block_on(control.terminated());
    assert_eq!(memory.required(), 0, "all memory is given back");
    elements
}

pub fn read_with(name: &str, settings: &ReadSettings, object: &[u8], chunk: usize) -> Read {
    decode(name, settings, object, chunk, 256 * MIB).into_iter().collect()
}

/// Reads `object` whole and in pieces of several sizes, and demands one result.
#[track_caller]
pub fn read(format: &Format, object: impl AsRef<[u8]>) -> Read {
    read_as(&format.clone().into(), object)
}

/// Like [`read`], with other settings than the defaults.
#[track_caller]
pub fn read_as(settings: &ReadSettings, object: impl AsRef<[u8]>) -> Read {
    let object = object.as_ref();
    let whole = read_with("object", settings, object, usize::MAX);
    for chunk in [1, 7, 1000].into_iter().filter(|chunk| object.len() / chunk < 20_000) {
        assert_eq!(read_with("object", settings, object, chunk), whole, "in chunks of {chunk}");
    }
    // An object's first bytes are gathered to recognise it, which would hide a short one's chunks.
    if object.len() < 1000 {
        let padded = [&[b'\n'; 300], object].concat();
        let [whole, cut] = [usize::MAX, 1].map(|chunk| read_with("object", settings, &padded, chunk));
        assert_eq!(cut, whole, "after blank lines, byte by byte");
    }
    whole
}

pub fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// A file that other people's software wrote, if `SLUICEBOX_SAMPLES` says where they are.
pub fn sample(path: &str) -> Option<Vec<u8>> {
    let Some(folder) = std::env::var_os("SLUICEBOX_SAMPLES") else {
        eprintln!("skipped {path}: SLUICEBOX_SAMPLES is not set");
        return None;
    };
    Some(std::fs::read(PathBuf::from(folder).join(path)).unwrap())
}
