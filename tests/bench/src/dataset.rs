//! Generated objects, made once and then found in the bucket.

use std::thread;

use crc_fast::CrcAlgorithm;
use sluicebox_harness::{Object, Tally};

use crate::packing::Packing;
use crate::store::{self, Upload};

const UPLOADERS: usize = 4;

/// Objects numbered from 0, each of the same number of lines.
pub struct Dataset {
    pub objects: Vec<Object>,
    pub lines_per_object: u32,
    pub packing: Packing,
}

impl Dataset {
    /// Finds the objects, generating those that no earlier invocation has left.
    pub fn new(count: u32, lines_per_object: u32, packing: Packing) -> Self {
        let series = Series::new(lines_per_object, packing);
        let keys: Vec<String> = (0..count).map(|number| series.key(number)).collect();
        let mut stored = store::list(&series.prefix);
        let missing: Vec<u32> =
            (0..count).filter(|number| !stored.contains_key(&keys[*number as usize])).collect();
        if !missing.is_empty() {
            eprintln!("generating {} x {lines_per_object} lines", missing.len());
            series.generate_all(&missing);
            stored = store::list(&series.prefix);
        }
        Self { objects: keys.iter().map(|key| stored[key].clone()).collect(), lines_per_object, packing }
    }

    pub fn records(&self) -> u64 {
        self.objects.len() as u64 * u64::from(self.lines_per_object)
    }

    /// A tally that expects every line.
    pub fn tally(&self) -> Tally {
        Tally::new(self.objects.iter().map(|_| self.lines_per_object)).of(self.packing.delivered())
    }
}

/// All objects of one length and packing. Datasets of different counts share them.
struct Series {
    lines_per_object: u32,
    packing: Packing,
    /// Holds a fingerprint of the generator, so that objects of an older one are not reused.
    prefix: String,
}

impl Series {
    fn new(lines_per_object: u32, packing: Packing) -> Self {
        let generator = crc_fast::checksum(CrcAlgorithm::Crc32Iscsi, &packing.to_vec(0, 20));
        Self { lines_per_object, packing, prefix: format!("{generator:08x}/{lines_per_object}/") }
    }

    fn key(&self, number: u32) -> String {
        format!("{}{number:06}.{}", self.prefix, self.packing.suffix())
    }

    fn generate_all(&self, numbers: &[u32]) {
        thread::scope(|scope| {
            for share in numbers.chunks(numbers.len().div_ceil(UPLOADERS)) {
                scope.spawn(move || share.iter().for_each(|number| self.generate(*number)));
            }
        });
    }

    fn generate(&self, number: u32) {
        let mut upload = Upload::new(self.key(number));
        self.packing.write(number, self.lines_per_object, &mut upload).expect("write an object");
        upload.finish();
    }
}
