//! The faults. They come one at a time, in shuffled rounds, so that every kind comes equally often.

use std::collections::BTreeMap;
use std::fmt;
use std::thread::sleep;
use std::time::Duration;

use fastrand::Rng;
use parking_lot::Mutex;
use sluicebox_harness::proxy::{Fault, HttpProxy, Rule, TcpProxy};
use sluicebox_harness::{PrivateBroker, Worker};

use crate::clock::{Clock, minutes_and_seconds};
use crate::site::Site;

/// The mean length of a fault, and of the calm after it. Some outlast a group's session of 20 s.
const MEAN_SPELL: Duration = Duration::from_secs(14);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    S3Flaky,
    S3Down,
    S3Forbidden,
    SqsFlaky,
    SqsDown,
    KafkaStalled,
    KafkaRepliesStalled,
    KafkaCut,
    KafkaRestarted,
    SiblingKilled,
    SiblingFrozen,
    SiblingDrained,
}

const KINDS: [Kind; 12] = [
    Kind::S3Flaky,
    Kind::S3Down,
    Kind::S3Forbidden,
    Kind::SqsFlaky,
    Kind::SqsDown,
    Kind::KafkaStalled,
    Kind::KafkaRepliesStalled,
    Kind::KafkaCut,
    Kind::KafkaRestarted,
    Kind::SiblingKilled,
    Kind::SiblingFrozen,
    Kind::SiblingDrained,
];

pub struct Chaos<'a> {
    site: &'a Site,
    broker: &'a mut PrivateBroker,
    sibling: Worker,
    random: Rng,
    counts: BTreeMap<Kind, u32>,
    failures: Vec<String>,
}

impl<'a> Chaos<'a> {
    pub fn new(site: &'a Site, broker: &'a mut PrivateBroker, random: Rng) -> Self {
        Self { site, broker, sibling: site.worker(), random, counts: BTreeMap::new(), failures: Vec::new() }
    }

    /// Injects faults until the run ends, and leaves none in force.
    pub fn run(&mut self, clock: &Clock) {
        // A short run has short faults, so that it sees a whole round.
        let mean = MEAN_SPELL.min(clock.length / (3 * KINDS.len() as u32));
        let mut round = Vec::new();
        while clock.is_running() {
            let Some(kind) = round.pop() else {
                round.extend(KINDS);
                self.random.shuffle(&mut round);
                continue;
            };
            let [length, calm] = [(); 2].map(|()| mean.mul_f64(0.2 + 1.6 * self.random.f64()));
            eprintln!("{} {kind:?} for {length:.0?}", minutes_and_seconds(clock.elapsed()));
            self.inject(kind, length);
            *self.counts.entry(kind).or_default() += 1;
            sleep(calm);
        }
    }

    /// Stops the sibling, and says what went wrong with it or with those before it.
    pub fn finish(&mut self) -> Vec<String> {
        self.drain_sibling();
        std::mem::take(&mut self.failures)
    }

    fn inject(&mut self, kind: Kind, length: Duration) {
        let Site { s3, sqs, .. } = self.site;
        match kind {
            Kind::S3Flaky => {
                let at = self.random.u64(..2000);
                let bodies = [Fault::ResetAfter(at), Fault::CutAfter(at), Fault::SilentAfter(at)];
                afflict(s3, self.flaky(Fault::s3_error(503, "SlowDown"), &bodies), length);
            }
            Kind::S3Down => afflict(s3, Rule::new(Fault::s3_error(500, "InternalError")), length),
            Kind::S3Forbidden => afflict(s3, Rule::new(Fault::s3_error(403, "AccessDenied")), length),
            Kind::SqsFlaky => {
                afflict(sqs, self.flaky(Fault::sqs_error(400, "RequestThrottled"), &[]), length)
            }
            Kind::SqsDown => afflict(sqs, Rule::new(Fault::Reset), length),
            Kind::KafkaStalled => self.break_link(TcpProxy::stall, length),
            Kind::KafkaRepliesStalled => self.break_link(TcpProxy::stall_replies, length),
            Kind::KafkaCut => self.break_link(TcpProxy::cut, length),
            Kind::KafkaRestarted => {
                self.broker.kill();
                sleep(length);
                self.broker.restart();
            }
            Kind::SiblingKilled => {
                let crash = self.sibling.exit_status();
                self.failures.extend(crash.map(|status| format!("a worker ended by itself with {status}")));
                self.sibling.signal("KILL");
                self.replace_sibling_after(length);
            }
            Kind::SiblingFrozen => {
                self.sibling.signal("STOP");
                sleep(length);
                self.sibling.signal("CONT");
            }
            Kind::SiblingDrained => {
                self.drain_sibling();
                self.replace_sibling_after(length);
            }
        }
    }

    /// A rule under which every other request suffers a refusal, a broken connection or one of `more`.
    fn flaky(&mut self, refusal: Fault, more: &[Fault]) -> Rule {
        let faults = [&[refusal, Fault::Reset, Fault::LoseReply, Fault::Delay(Duration::from_secs(2))], more];
        let (faults, luck) = (faults.concat(), Mutex::new(self.random.fork()));
        Rule::from_fn(move |_| faults.get(luck.lock().usize(..2 * faults.len())).cloned())
    }

    fn break_link(&self, how: fn(&TcpProxy), length: Duration) {
        how(&self.broker.proxy);
        sleep(length);
        self.broker.proxy.restore();
    }

    fn drain_sibling(&mut self) {
        self.failures.extend(crate::stop(&mut self.sibling));
    }

    fn replace_sibling_after(&mut self, absence: Duration) {
        sleep(absence);
        self.sibling = self.site.worker();
        // Before this line, SIGTERM would end it without a drain.
        self.sibling.wait_for_log("pipeline started");
    }
}

fn afflict(proxy: &HttpProxy, rule: Rule, length: Duration) {
    let rule = proxy.add(rule);
    sleep(length);
    rule.lift();
}

impl fmt::Display for Chaos<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let counts = Vec::from_iter(self.counts.iter().map(|(kind, count)| format!("{count} {kind:?}")));
        write!(f, "faults   {}", counts.join(", "))
    }
}
