//! Generated objects, made once and then found in the bucket.

use std::io::Write;
use std::thread;

use crc_fast::CrcAlgorithm;
use flate2::Compression;
use flate2::write::GzEncoder;
use sluicebox_harness::{Object, Tally, logs};

use crate::store::{self, Upload};

const LINES_PER_WRITE: u32 = 10_000;
const UPLOADERS: usize = 4;

/// How objects are stored.
#[derive(Clone, Copy)]
pub enum Packing {
    Plain,
    /// One member, at level 6.
    Gzip,
}

/// Objects numbered from 0, each of the same number of lines.
pub struct Dataset {
    pub objects: Vec<Object>,
    pub lines_per_object: u32,
}

impl Dataset {
    /// Finds the objects, generating those that no earlier invocation has left.
    pub fn new(count: u32, lines_per_object: u32, packing: Packing) -> Self {
        let series = Series { lines_per_object, packing };
        let keys: Vec<String> = (0..count).map(|number| series.key(number)).collect();
        let mut stored = store::list(&series.prefix());
        let missing: Vec<u32> =
            (0..count).filter(|number| !stored.contains_key(&keys[*number as usize])).collect();
        if !missing.is_empty() {
            eprintln!("generating {} x {lines_per_object} lines", missing.len());
            series.generate_all(&missing);
            stored = store::list(&series.prefix());
        }
        Self { objects: keys.iter().map(|key| stored[key].clone()).collect(), lines_per_object }
    }

    pub fn records(&self) -> u64 {
        self.objects.len() as u64 * u64::from(self.lines_per_object)
    }

    /// A tally that expects every line.
    pub fn tally(&self) -> Tally {
        Tally::new(self.objects.iter().map(|_| self.lines_per_object))
    }
}

/// All objects of one length and packing. Datasets of different counts share them.
struct Series {
    lines_per_object: u32,
    packing: Packing,
}

impl Series {
    /// Holds a fingerprint of the generator, so that objects of an older one are not reused.
    fn prefix(&self) -> String {
        let generator = crc_fast::checksum(CrcAlgorithm::Crc32Iscsi, &logs::lines(0, 100));
        format!("{generator:08x}/{}/", self.lines_per_object)
    }

    fn key(&self, number: u32) -> String {
        let suffix = match self.packing {
            Packing::Plain => "log",
            Packing::Gzip => "log.gz",
        };
        format!("{}{number:06}.{suffix}", self.prefix())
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
        match self.packing {
            Packing::Plain => self.write_lines(number, &mut upload),
            Packing::Gzip => {
                let mut encoder = GzEncoder::new(&mut upload, Compression::new(6));
                self.write_lines(number, &mut encoder);
                encoder.finish().expect("write an object");
            }
        }
        upload.finish();
    }

    fn write_lines(&self, number: u32, out: &mut impl Write) {
        for start in (0..self.lines_per_object).step_by(LINES_PER_WRITE as usize) {
            let end = self.lines_per_object.min(start + LINES_PER_WRITE);
            let lines = logs::line_range(number, start..end);
            out.write_all(&lines).expect("write an object");
        }
    }
}
