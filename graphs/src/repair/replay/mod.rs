//! Sending what dead letters stand for, by reading their objects again.
//!
//! A letter may lack its bytes, or hold them as they were before shaping, so only its position is used.
//! This process does the work, as the one worker of a fleet whose ledger says what has been replayed.

mod sieve;
mod stored;
mod task;

use std::collections::BTreeMap;
use std::num::NonZeroU16;
use std::sync::Arc;
use std::time::Duration;

use sluicebox_aws::Aws;
use sluicebox_kafka::{Fleet, FleetError, FleetOptions, Snapshot, Work};
use sluicebox_record::{MIB, ObjectId};
use sluicebox_s3::Notified;
pub(super) use stored::Part;
use stored::{Extent, Order, Tried};

use super::letters::{Letters, Remedy};
use super::{Letter, LetterFilter, Maintenance};
use crate::bounded::work_through;
use crate::config::Plan;
use crate::copy::{self, Copier};
use crate::exactly_once::Operation;
use crate::{Counter, RunError};

/// Letters are gathered by object up to this many bytes, and worked off before more are read.
const ROUND: usize = 4 * MIB;
/// Well within what a topic takes by default.
const ORDER: usize = 256 << 10;
/// Each record is compared with each part of its order that is more than one record.
const STRETCHES: usize = 64;

/// What a replay has done so far.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Replayed {
    /// Letters that it has dealt with. Several for the same input count as one.
    pub letters: Counter,
    /// Records delivered.
    pub records: Counter,
    /// New letters, for what has failed again.
    pub failed: Counter,
    /// Letters whose objects were handed to the workers, which go on where they stopped.
    pub handed_over: Counter,
    /// Letters that stay as they are. A warning has said why.
    pub left: Counter,
}

/// What has been replayed. There is no ledger before the first replay.
pub(super) struct Replays(Option<Snapshot>);

impl Replays {
    /// Whether a letter for `part`, with these `replays`, has been dealt with.
    pub(super) fn has(&self, object: &ObjectId, part: &Part, replays: u32) -> Result<bool, FleetError> {
        Ok(replays < Tried::read(self.entry(object, &part.name(object))?.as_deref()).replays)
    }

    /// How replays have changed the number of the object's letters.
    pub(super) fn balance(&self, object: &ObjectId) -> Result<i64, FleetError> {
        self.entry(object, &stored::balance_name(object)).map(stored::read_balance)
    }

    fn entry(&self, object: &ObjectId, name: &str) -> Result<Option<String>, FleetError> {
        self.0.as_ref().map_or(Ok(None), |snapshot| snapshot.entry(&stored::subject(object), name))
    }
}

impl Maintenance {
    /// Sends what the letters that `filter` takes stand for, unless it has been sent. After `stop` it
    /// commits what is in hand, and the next replay goes on from there.
    pub async fn replay(
        &self,
        filter: &LetterFilter,
        tally: &Arc<Replayed>,
        stop: impl Future<Output = ()>,
    ) -> Result<(), RunError> {
        self.refuse_stream(
            "while the stream has a letter's record, send it with `sluicebox cp kinesis://STREAM TO --provenance \
             --where \"header.sluicebox.sequence-number == 'NUMBER'\"`",
        )?;
        let mut stop = std::pin::pin!(stop);
        let prepare = async {
            let letters = self.letters(filter).await?;
            let Some(options) = self.hand_over(&letters, tally).await? else { return Ok(None) };
            Ok::<_, RunError>(Some((letters, self.setting.first_contact(self.connect(options)).await??)))
        };
        let prepared = tokio::select! {
            prepared = prepare => prepared?,
            () = &mut stop => return Err(RunError::Interrupted),
        };
        let Some((letters, (fleet, copier))) = prepared else { return Ok(()) };
        let feed = async {
            let mut round = Round::default();
            let gather = async |letter: Letter| {
                if let Remedy::Read(object, part, operation) = letter.remedy
                    && round.add(object, operation, part, letter.letter.rejection.replays) >= ROUND
                {
                    std::mem::take(&mut round).submit(&fleet).await?;
                    fleet.settled().await;
                }
                Ok(())
            };
            letters.for_each(gather).await?;
            round.submit(&fleet).await
        };
        let tasks = task::work(&fleet, copier, tally.clone());
        work_through((&fleet, tasks), feed, (stop, self.drain_timeout), &self.control).await
    }

    /// Deals with the letters that take no reading here. Gives the fleet for the others, if there are any.
    async fn hand_over(
        &self,
        letters: &Letters<'_>,
        tally: &Replayed,
    ) -> Result<Option<FleetOptions>, RunError> {
        let (mut workers, mut batch, mut needs_reading) = (None, Vec::new(), false);
        if let Some(fleet) = letters.fleet.as_ref().zip(letters.ledger.as_ref()) {
            workers = Some(self.workers(Some(fleet)).await?);
        }
        let visit = async |Letter { letter, remedy, .. }| {
            match (remedy, &mut workers) {
                (Remedy::Resume(id), Some(workers)) => {
                    batch.push(Notified { id, ..Notified::default() });
                    tally.handed_over.add(1);
                    workers.hand_if_full(&mut batch).await?;
                }
                (Remedy::None(why), _) => {
                    tally.left.add(1);
                    tracing::warn!("{letter}; this letter stays, because {why}");
                }
                _ => needs_reading = true,
            }
            Ok(())
        };
        letters.for_each(visit).await?;
        if let Some(workers) = &mut workers {
            workers.hand(batch).await?;
        }
        Ok(self.replay_fleet().filter(|_| needs_reading))
    }

    async fn connect(&self, options: FleetOptions) -> Result<(Fleet, Arc<Copier>), RunError> {
        let (plan, setting) = (Plan { s3: self.reading(), ..self.plan.clone() }, &self.setting);
        let stores = copy::stores(&plan, &Aws::load_anywhere(plan.access.as_deref()).await, setting).await?;
        let copier = Copier::connect(&plan, &stores, false, setting).await?;
        Ok((
            Fleet::open(&self.kafka.cluster, options, copier.topics(), &setting.health).await?,
            copier.into(),
        ))
    }

    /// Absent if the pipeline stores no letters.
    pub(super) fn replay_fleet(&self) -> Option<FleetOptions> {
        let pipeline =
            self.plan.name.replace(|it: char| !(it.is_ascii_alphanumeric() || ".-".contains(it)), "_");
        Some(FleetOptions {
            name: format!("{}.{pipeline}.replay", self.kafka.dead_letter_topic.as_ref()?),
            create_with: Some(NonZeroU16::MIN),
            retention: Duration::MAX,
            scratch: self.scratch.clone(),
            standing: Vec::new(),
            feeder: None,
            family: None,
        })
    }

    pub(super) async fn replays(&self) -> Result<Replays, RunError> {
        let Some(options) = self.replay_fleet() else { return Ok(Replays(None)) };
        match self.look_at(&options).await? {
            Err(FleetError::NoLedger(_)) => Ok(Replays(None)),
            fleet => Ok(Replays(Some(fleet?.snapshot().await?))),
        }
    }
}

/// Parts by object, each with the highest `replays` of its letters.
#[derive(Default)]
struct Round {
    objects: BTreeMap<String, Wanted>,
    bytes: usize,
}

struct Wanted {
    object: ObjectId,
    operation: Option<Operation>,
    parts: BTreeMap<Part, u32>,
}

impl Round {
    /// Gives the round's size.
    fn add(&mut self, object: ObjectId, operation: Option<Operation>, part: Part, replays: u32) -> usize {
        let Wanted { parts, .. } = self.objects.entry(stored::json(&object)).or_insert_with_key(|name| {
            self.bytes += 2 * name.len();
            Wanted { object, operation, parts: BTreeMap::new() }
        });
        self.bytes += size_of::<Part>() + part.0.0.as_ref().map_or(0, String::len);
        let highest = parts.entry(part).or_default();
        *highest = replays.max(*highest);
        self.bytes
    }

    async fn submit(self, fleet: &Fleet) -> Result<(), RunError> {
        let submit = async |work: &[Work]| {
            fleet.submit(work).await.map_err(|error| RunError::Refused(error.to_string()))
        };
        let (mut batch, mut bytes) = (Vec::new(), 0);
        for work in self.objects.into_values().flat_map(orders) {
            bytes += work.order.len();
            batch.push(work);
            if bytes >= ORDER {
                submit(&std::mem::take(&mut batch)).await?;
                bytes = 0;
            }
        }
        submit(&batch).await
    }
}

fn orders(Wanted { object, operation, parts }: Wanted) -> Vec<Work> {
    let (mut orders, mut bytes, mut stretches) = (vec![Vec::new()], 0, 0);
    for part in parts {
        if bytes >= ORDER || stretches >= STRETCHES {
            orders.push(Vec::new());
            (bytes, stretches) = (0, 0);
        }
        bytes += stored::json(&part).len();
        stretches += usize::from(part.0.1 != Extent::Record);
        orders.last_mut().expect("it starts with one").push(part);
    }
    orders.into_iter().map(|parts| Order { object: object.clone(), parts, operation }.work()).collect()
}
