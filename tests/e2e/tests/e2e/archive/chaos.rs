//! Three workers, partitioned by the wall clock and flushing on a timer, under seeded faults.
//!
//! `SLUICEBOX_CHAOS_SEEDS=1,2,3` runs other seeds, and longer.

use std::sync::Mutex;
use std::thread::sleep;

use sluicebox_harness::proxy::{Fault, Rule};
use sluicebox_harness::{Worker, wait_until};

use super::{Archive, all, is_part, millis};

const PARTITIONS: i32 = 6;
const SINK: &str =
    "partition_by = [\"value.text\", \"wallclock:%H-%M-%S\"]\nflush = { interval = \"700ms\", count = 15 }";

#[test]
fn every_offset_is_in_exactly_one_object() {
    match std::env::var("SLUICEBOX_CHAOS_SEEDS") {
        Ok(seeds) => seeds.split(',').for_each(|seed| run(seed.parse().unwrap(), 3)),
        Err(_) => run(0, 1),
    }
}

struct Chaos {
    archive: Archive,
    random: fastrand::Rng,
    produced: u64,
}

fn run(seed: u64, rounds: u32) {
    let mut chaos =
        Chaos { archive: Archive::new(PARTITIONS), random: fastrand::Rng::with_seed(seed), produced: 0 };
    let luck = Mutex::new(chaos.random.fork());
    let faults = chaos.archive.s3.add(Rule::from_fn(move |_| {
        let mut luck = luck.lock().unwrap();
        let faults =
            [Fault::s3_error(503, "SlowDown"), Fault::LoseReply, Fault::Delay(millis(luck.u64(..400)))];
        faults.get(luck.usize(..40)).cloned()
    }));
    let mut workers = [(); 3].map(|()| chaos.worker());
    for _ in 0..rounds {
        chaos.random.shuffle(&mut workers);
        chaos.round(&mut workers);
    }
    faults.lift();
    chaos.settle();
    workers.iter_mut().for_each(|worker| _ = worker.stop());

    let (stored, expected) = (chaos.archive.stored(), all(0..PARTITIONS, 0..chaos.produced));
    let repeated = stored.windows(2).filter(|pair| pair[0] == pair[1]).count();
    assert!(
        stored == expected,
        "seed {seed}: {} of {} stored, {repeated} twice",
        stored.len(),
        expected.len()
    );
}

impl Chaos {
    fn worker(&self) -> Worker {
        let mut worker = self.archive.worker("", SINK);
        worker.wait_for_log("pipeline started");
        worker
    }

    /// Freezes one worker amid an upload, kills another and replaces the third. The frozen one wakes
    /// only after the others have stored what it holds.
    fn round(&mut self, [frozen, killed, replaced]: &mut [Worker; 3]) {
        self.produce_for(5);
        self.settle();
        let held = self.archive.s3.add(Rule::new(Fault::Hold).when(is_part));
        self.produce_for(4);
        wait_until("uploads are under way", || held.hits() >= PARTITIONS as u64);
        frozen.signal("STOP");
        held.lift();
        let ticks = self.random.u32(..4);
        self.produce_for(ticks);
        killed.signal("KILL");
        *killed = self.worker();
        self.produce_for(4);
        self.settle();
        frozen.signal("CONT");
        self.produce_for(4);
        replaced.stop();
        *replaced = self.worker();
        self.produce_for(3);
    }

    fn produce_for(&mut self, ticks: u32) {
        for _ in 0..ticks {
            let offsets = self.produced..self.produced + self.random.u64(1..20);
            for partition in 0..PARTITIONS {
                self.archive.produce_with(partition, offsets.clone(), |n| (n % 5 == 0).to_string());
            }
            self.produced = offsets.end;
            sleep(millis(self.random.u64(..200)));
        }
    }

    fn settle(&self) {
        for partition in 0..PARTITIONS {
            wait_until("all is committed", || self.archive.has_reached(partition, self.produced));
        }
    }
}
