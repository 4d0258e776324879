//! Three workers under seeded faults. A seed fixes the objects, the faults and their order, not the timing.
//!
//! `SLUICEBOX_CHAOS_SEEDS=1,2,3` runs other seeds. Several run at once, and share a broker and its restart.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use sluicebox_harness::proxy::{Fault, HttpProxy, Rule};
use sluicebox_harness::{
    AwsEndpoints, Object, PipelineFile, PrivateBroker, Services, Tally, Worker, logs, wait_until,
};

use super::{ABORTED, IMPATIENT, Once, delivered, size_from};
use crate::support::{Job, noise};

/// Well past the session's end.
const FREEZE: Duration = Duration::from_secs(9);
/// An object then lasts for several commits.
const BYTES_PER_SECOND: u64 = 16_000;
const REFUSED: &str = "refused";

#[derive(Clone, Copy, Debug)]
enum Mishap {
    Kill,
    Freeze,
    ScaleUp,
    ScaleDown,
    Refusal,
}

const MISHAPS: [Mishap; 5] =
    [Mishap::Kill, Mishap::Freeze, Mishap::ScaleUp, Mishap::ScaleDown, Mishap::Refusal];

#[test]
fn every_record_arrives_exactly_once_and_without_the_ledger_some_twice() {
    let seeds = std::env::var("SLUICEBOX_CHAOS_SEEDS").unwrap_or_else(|_| "0".into());
    let mut runs = Vec::from_iter(seeds.split(',').map(|seed| (seed.parse().unwrap(), true)));
    runs.push((runs[0].0, false));
    let (mut broker, mut failed) = (PrivateBroker::start(), Vec::new());
    for wave in runs.chunks(size_from("SLUICEBOX_CHAOS_AT_ONCE", 9) as usize) {
        let mut wave =
            Vec::from_iter(wave.iter().map(|&(seed, is_exact)| Chaos::new(&broker, seed, is_exact)));
        let (storm, mishaps) = (Storm::default(), wave.len() * MISHAPS.len());
        let restart_after = wave[0].random.usize(mishaps / 3..mishaps);
        thread::scope(|scope| {
            let runs = Vec::from_iter(wave.into_iter().map(|chaos| scope.spawn(|| chaos.passes(&storm))));
            wait_until("the time has come", || {
                storm.mishaps.load(Relaxed) >= restart_after || runs.iter().any(|run| run.is_finished())
            });
            storm.is_down.store(true, Relaxed);
            // A lone broker may omit the markers of a transaction that ends just as its partitions lose their
            // leader, and no client can make up for that. So the workers lose it a moment before it goes.
            broker.proxy.cut();
            sleep(Duration::from_secs(1));
            broker.stop();
            broker.restart();
            broker.proxy.restore();
            storm.has_restarted.store(true, Relaxed);
            failed.extend(runs.into_iter().filter_map(|run| run.join().unwrap().err()));
        });
    }
    assert!(failed.is_empty(), "these seeds failed: {failed:?}");
}

#[derive(Default)]
struct Storm {
    mishaps: AtomicUsize,
    is_down: AtomicBool,
    has_restarted: AtomicBool,
}

impl Storm {
    /// Objects would only pile up meanwhile.
    fn is_outage(&self) -> bool {
        self.is_down.load(Relaxed) && !self.has_restarted.load(Relaxed)
    }
}

struct Chaos {
    seed: u64,
    is_exact: bool,
    random: fastrand::Rng,
    members: Vec<Member>,
    frozen: Option<(Member, Instant)>,
    /// Those that were killed or told to stop.
    former: Vec<Member>,
    /// By their numbers, with how many lines each has.
    objects: Vec<(Object, u32)>,
    /// Notifications that are yet to come again.
    repeats: Vec<Object>,
    has_versions: bool,
    file: PipelineFile,
    once: Once,
}

/// A worker, and its own slow way to the store.
struct Member {
    worker: Worker,
    s3: HttpProxy,
}

impl Chaos {
    fn new(broker: &PrivateBroker, seed: u64, is_exact: bool) -> Self {
        let (once, has_versions) = (Once::of(Job::on(broker)), seed % 2 == 1);
        once.topic.configure("max.message.bytes", "20000");
        has_versions.then(|| once.bucket.keep_versions());
        let file = if is_exact { once.file_with(6, IMPATIENT) } else { once.job.file() };
        let (members, frozen, former, objects, repeats) = Default::default();
        let (file, random) = (file.source("max_record_size = '100KiB'"), fastrand::Rng::with_seed(seed));
        Self { seed, is_exact, random, members, frozen, former, objects, repeats, has_versions, file, once }
    }

    fn passes(mut self, storm: &Storm) -> Result<(), u64> {
        let seed = self.seed;
        let run = move || {
            self.suffer(storm);
            self.verify();
        };
        catch_unwind(AssertUnwindSafe(run))
            .map_err(|_| seed)
            .inspect_err(|_| eprintln!("seed {seed}: FAILED"))
    }

    fn suffer(&mut self, storm: &Storm) {
        let mut mishaps = MISHAPS;
        self.random.shuffle(&mut mishaps);
        let victims = mishaps.map(|_| self.random.usize(..6));
        (0..3).for_each(|_| self.scale_up());
        for (mishap, victim) in mishaps.into_iter().zip(victims) {
            let victim = victim % self.members.len();
            self.feed_until_reading(storm, victim);
            self.strike(mishap, victim);
            storm.mishaps.fetch_add(1, Relaxed);
        }
        self.feed_until(storm, |chaos| chaos.frozen.is_none() && storm.has_restarted.load(Relaxed));
        (0..self.members.len()).for_each(|member| self.feed_until_reading(storm, member));
        self.once.queue.announce(&self.repeats);
    }

    fn strike(&mut self, mishap: Mishap, victim: usize) {
        match mishap {
            Mishap::Kill => {
                self.remove(victim, "KILL");
                self.scale_up();
            }
            Mishap::Freeze => {
                self.members[victim].worker.signal("STOP");
                self.frozen = Some((self.members.remove(victim), Instant::now()));
            }
            Mishap::ScaleUp => self.scale_up(),
            Mishap::ScaleDown => self.remove(victim, "TERM"),
            Mishap::Refusal => self.put(REFUSED.into(), format!("{}\n", noise(30_000)).as_bytes()),
        }
    }

    fn scale_up(&mut self) {
        let aws = &Services::from_env().aws;
        let s3 = HttpProxy::start(&aws.s3);
        s3.add(Rule::new(Fault::RateCap(BYTES_PER_SECOND)));
        let worker = Worker::spawn(&self.file, &AwsEndpoints { s3: s3.url(), ..aws.clone() });
        self.members.push(Member { worker, s3 });
    }

    fn remove(&mut self, victim: usize, signal: &str) {
        self.members[victim].worker.signal(signal);
        self.former.push(self.members.remove(victim));
    }

    /// Goes on until a moment after `member` has begun another object.
    fn feed_until_reading(&mut self, storm: &Storm, member: usize) {
        let requests = |chaos: &Self| chaos.members[member].s3.requests(|_| true).len();
        let before = requests(self);
        self.feed_until(storm, |chaos| requests(chaos) > before);
        sleep(Duration::from_millis(self.random.u64(..1000)));
    }

    fn feed_until(&mut self, storm: &Storm, condition: impl Fn(&Self) -> bool) {
        let mut due = Instant::now();
        wait_until("the workers get that far", || {
            if let Some((mut member, _)) = self.frozen.take_if(|(_, since)| since.elapsed() >= FREEZE) {
                member.worker.signal("CONT");
                self.members.push(member);
            }
            self.members.iter_mut().for_each(|it| assert_eq!(it.worker.exit_status(), None));
            if Instant::now() >= due && !storm.is_outage() {
                self.feed();
                due = Instant::now() + Duration::from_millis(self.random.u64(200..1000));
            }
            condition(self)
        });
    }

    /// Stores an object, often over a recent one, and may repeat an earlier notification.
    fn feed(&mut self) {
        let recent = self.objects.iter().rev().nth(self.random.usize(..4)).map(|(it, _)| it.key.clone());
        let key = recent.filter(|key| key != REFUSED && self.random.u8(..4) == 0);
        self.put(key.unwrap_or_else(|| self.objects.len().to_string()), b"");
        if !self.repeats.is_empty() {
            let repeat = self.repeats.swap_remove(self.random.usize(..self.repeats.len()));
            self.once.queue.announce([&repeat]);
        }
    }

    fn put(&mut self, key: String, ending: &[u8]) {
        let lines = self.random.u32(1..150);
        let body = [&logs::lines(self.objects.len() as u32, lines), ending].concat();
        let object = self.once.drop_object(&key, body);
        self.repeats.extend(std::iter::repeat_n(object.clone(), self.random.usize(..3)));
        self.objects.push((object, lines));
    }

    fn verify(mut self) {
        let Self { once, seed, is_exact, .. } = &self;
        wait_until("all is done", || if *is_exact { once.is_settled() } else { once.queue.is_empty() });
        let (seed, mut workers) = (*seed, Vec::from_iter(self.members.iter_mut().map(|it| &mut it.worker)));
        workers.iter_mut().for_each(|worker| worker.signal("TERM"));
        workers.iter_mut().for_each(|worker| _ = worker.stopped());
        let stopped = self.former.iter_mut().map(|it| it.worker.wait()).filter(|status| status.success());
        assert_eq!(stopped.count(), 1, "the worker that was told to stop did so");
        if !self.is_exact {
            let tally = Tally::new(self.objects.iter().map(|(_, lines)| *lines)).read(&self.once.topic);
            eprintln!("seed {seed}, at least once: {} duplicates", tally.duplicates);
            return assert!(tally.duplicates > 0);
        }
        // Nothing may be left that a reader would see only later.
        wait_until("no transaction is open", || self.once.is_settled());
        let lines = self.expected_lines();
        let tally = Tally::new(lines.iter().copied()).read(&self.once.topic);
        assert!(
            tally.lost + tally.duplicates + tally.foreign == 0,
            "seed {seed}, {}: {tally}",
            self.once.topic.name
        );
        let workers = self.members.iter().chain(&self.former).map(|it| &it.worker);
        let aborts: usize = workers.map(|worker| worker.output().matches(ABORTED).count()).sum();
        let (objects, records) = (lines.len(), lines.iter().sum::<u32>());
        eprintln!("seed {seed}: passed with {objects} objects, {records} records, {aborts} aborts");
    }

    /// Without versions, an object that was overwritten may have one dead letter, which says where it ends.
    fn expected_lines(&self) -> Vec<u32> {
        let mut letters = self.once.dead_letters();
        let lines = self.objects.iter().enumerate().map(|(number, (object, lines))| {
            let is_lost =
                !self.has_versions && self.objects[number + 1..].iter().any(|it| it.0.key == object.key);
            let letter = letters.iter().position(|letter| {
                let etag = letter.object.as_ref().and_then(|it| it.etag.as_ref());
                is_lost && letter.cause == "object-changed" && etag == Some(&object.etag)
            });
            letter.map_or(*lines, |index| delivered(&letters.remove(index)))
        });
        let lines = lines.collect();
        let rest = Vec::from_iter(letters.iter().map(|it| (it.key(), it.cause.as_str())));
        assert_eq!(rest, [(REFUSED, "record-refused")], "seed {}", self.seed);
        lines
    }
}
