//! Three workers, partitioned by the wall clock and flushing on a timer, under seeded faults.
//!
//! `SLUICEBOX_CHAOS_SEEDS=1,2,3` runs other seeds, and longer.

use std::sync::Mutex;
use std::thread::sleep;

use sluicebox_harness::proxy::{Fault, HttpProxy, Rule};
use sluicebox_harness::{Services, Worker, wait_until};

use super::{Archive, all, is_completion, millis, spawn, through};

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

/// A worker, and its own faulty way to the store.
struct Member {
    worker: Worker,
    s3: HttpProxy,
}

fn run(seed: u64, rounds: u32) {
    let random = fastrand::Rng::with_seed(seed);
    let mut chaos = Chaos { archive: Archive::new(PARTITIONS), random, produced: 0 };
    let mut members = [(); 3].map(|()| chaos.member());
    for _ in 0..rounds {
        chaos.random.shuffle(&mut members);
        chaos.round(&mut members);
    }
    chaos.settle();
    members.iter_mut().for_each(|member| member.worker.signal("TERM"));
    members.iter_mut().for_each(|member| _ = member.worker.stopped());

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
    fn member(&mut self) -> Member {
        let (s3, luck) = (HttpProxy::start(&Services::from_env().aws.s3), Mutex::new(self.random.fork()));
        s3.add(Rule::from_fn(move |_| {
            let mut luck = luck.lock().unwrap();
            let delay = Fault::Delay(millis(luck.u64(..300)));
            [Fault::s3_error(503, "SlowDown"), Fault::LoseReply, delay].get(luck.usize(..40)).cloned()
        }));
        let mut worker = spawn(&self.archive.file("", SINK), &through(&s3));
        worker.wait_for_log("pipeline started");
        Member { worker, s3 }
    }

    /// Freezes one worker in the middle of a commit, kills another and replaces the third. The frozen
    /// one's commit reaches the store only after the others have stored its records again.
    fn round(&mut self, [frozen, killed, replaced]: &mut [Member; 3]) {
        self.produce_until(|| !frozen.s3.requests(is_completion).is_empty());
        let held =
            frozen.s3.add(Rule::new(Fault::Hold).when(|it| it.is("PUT") && it.key().ends_with(".marker")));
        self.produce_until(|| held.hits() > 0);
        frozen.worker.signal("STOP");
        self.produce_for(2);
        killed.worker.signal("KILL");
        *killed = self.member();
        self.produce_for(4);
        self.settle();
        held.lift();
        frozen.worker.signal("CONT");
        replaced.worker.stop();
        *replaced = self.member();
        self.produce_for(6);
    }

    fn produce_until(&mut self, condition: impl Fn() -> bool) {
        wait_until("the worker gets that far", || {
            self.produce_for(1);
            condition()
        });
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
