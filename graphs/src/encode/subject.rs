//! The schema of records that come with none: the subject's latest, or one that is inferred.
//!
//! A worker keeps its schema for as long as records fit it, and only ever widens the latest version,
//! so workers cannot undo each other's changes.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use sluicebox_formats::{AvroSchema, InferredSchema, Mismatch};
use sluicebox_record::{Decoded, RecordBatch};
use sluicebox_schema_registry::{Refusal, Registry, Version};
use tokio::time::Instant;

use super::{Compiled, Registered, Unusable, refuse};

/// While records do not fit somebody else's schema, this is how often a newer one is looked for.
const LOOK_AGAIN: Duration = Duration::from_secs(2);
/// How often a widening starts over because other workers have registered meanwhile.
const ROUNDS: usize = 16;
/// After a refusal, how many of a batch's changes are offered one by one.
const SEPARATE_CHANGES: usize = 8;

pub(super) struct Subject {
    registry: Registry,
    name: String,
    current: Mutex<Arc<Current>>,
    /// Held while the schema changes, with the time when the latest version was last asked for.
    changing: tokio::sync::Mutex<Option<Instant>>,
}

enum Current {
    /// The subject has no version, as far as we know.
    Empty,
    Ours(Registered, InferredSchema),
    Theirs(Registered),
    Unusable(Unusable),
}

/// Why the record at an index is left out of the schema.
type Reasons = HashMap<usize, String>;

impl Subject {
    pub(super) fn new(registry: Registry, name: String) -> Self {
        Self { registry, name, current: Mutex::new(Arc::new(Current::Empty)), changing: Default::default() }
    }

    pub(super) async fn register(&self, schema: Compiled) -> Result<Registered, Unusable> {
        let schema = schema?;
        let id = self.registry.register(&self.name, schema.text()).await.map_err(|it| self.refused(&it))?;
        Ok(Registered { id, schema })
    }

    pub(super) async fn encode(&self, batch: RecordBatch) -> Vec<Decoded> {
        let (mut current, mut reasons, mut rounds) = (self.current(), Reasons::new(), 0);
        // A new schema may have new misfits: a long that fitted, once its field has become a double.
        let attempt = loop {
            let attempt = current.registered().map(|schema| schema.encode(&batch));
            let misfits = match &attempt {
                Some(attempt) => attempt.misfits.iter().map(|(index, _)| *index).collect(),
                None => Vec::from_iter(0..batch.len()),
            };
            rounds += 1;
            if misfits.is_empty() || rounds == ROUNDS {
                break attempt;
            }
            self.adapt(&batch, &misfits, &mut reasons).await;
            if Arc::ptr_eq(&std::mem::replace(&mut current, self.current()), &current) {
                break attempt;
            }
        };
        match (attempt, &*current) {
            (_, Current::Unusable(why)) => refuse(batch, |_| why.clone()),
            (Some(attempt), Current::Theirs(_)) => attempt.finish(batch, |_| None),
            (Some(attempt), _) => attempt.finish(batch, |index| reasons.remove(&index)),
            (None, _) => refuse(batch, |index| {
                reasons.remove(&index).unwrap_or_else(|| "the subject has no schema".into())
            }),
        }
    }

    /// Looks for a schema that takes the `misfits`.
    async fn adapt(&self, batch: &RecordBatch, misfits: &[usize], reasons: &mut Reasons) {
        let mut looked = self.changing.lock().await;
        let stale = looked.is_none_or(|looked| looked.elapsed() >= LOOK_AGAIN);
        if stale && !matches!(*self.current(), Current::Ours(..)) {
            match self.registry.latest(&self.name).await {
                Ok(Some(latest)) => self.adopt(&latest).await,
                Ok(None) if matches!(*self.current(), Current::Empty) => {}
                Ok(None) => self.set(Current::Empty),
                Err(refusal) => self.set(Current::Unusable(self.refused(&refusal))),
            }
            *looked = Some(Instant::now());
        }
        let records = Vec::from_iter(batch.records());
        let misfits = Vec::from_iter(misfits.iter().map(|&index| (index, records[index])));
        let Err(refusal) = self.widen_for(&misfits, reasons, &mut 1).await else { return };
        // One change that the subject's rules forbid must not cost the others.
        let mut requests = SEPARATE_CHANGES;
        for misfit in misfits {
            let alone = self.widen_for(&[misfit], reasons, &mut requests).await;
            reasons.extend(alone.err().map(|own| (misfit.0, own.or(refusal.clone()).unwrap_or_default())));
        }
    }

    /// Widens our schema for these records, if it is ours. An error has no reason if `requests` ran out.
    async fn widen_for(
        &self,
        misfits: &[(usize, &[u8])],
        reasons: &mut Reasons,
        requests: &mut usize,
    ) -> Result<(), Option<Unusable>> {
        let (mut wanted, is_empty) = match &*self.current() {
            Current::Empty => (InferredSchema::default(), true),
            Current::Ours(_, ours) => (ours.clone(), false),
            Current::Theirs(_) | Current::Unusable(_) => return Ok(()),
        };
        let mut changed = false;
        for &(index, record) in misfits {
            match InferredSchema::of(record).and_then(|needed| wanted.widen(&needed)) {
                Ok(widened) => changed |= widened || is_empty,
                Err(mismatch) => drop(reasons.insert(index, mismatch.to_string())),
            }
        }
        if !changed {
            return Ok(());
        }
        if let Some(Err(refusal)) = self.registry.registered(&self.name, &wanted.text().into()) {
            return Err(Some(self.refused(&refusal)));
        }
        *requests = requests.checked_sub(1).ok_or(None)?;
        self.publish(wanted).await.map_err(Some)
    }

    /// Makes the latest version one that holds `wanted`, unless it turns out to be somebody else's.
    ///
    /// Registering is not atomic with reading the latest version. So that is read again afterwards,
    /// and what other workers registered in between is taken in too.
    async fn publish(&self, mut wanted: InferredSchema) -> Result<(), Unusable> {
        let (mut seen, mut outcome) = (None, Ok(()));
        let too_wide = |mismatch: Mismatch| mismatch.to_string();
        for _ in 0..ROUNDS {
            let latest = self.registry.latest(&self.name).await.map_err(|it| self.refused(&it))?;
            let number = latest.as_ref().map_or(0, |latest| latest.number);
            let mut wider = match &latest {
                _ if seen == Some(number) => break,
                None => InferredSchema::default(),
                Some(latest) => match InferredSchema::parse(&latest.schema.text) {
                    Some(ours) => ours,
                    None => {
                        self.adopt(latest).await;
                        return Ok(());
                    }
                },
            };
            for missed in seen.replace(number).map_or(0..0, |seen| seen + 1..number) {
                let missed = self.registry.version(&self.name, missed).await.ok().flatten();
                if let Some(missed) = missed.and_then(|missed| InferredSchema::parse(&missed.schema.text)) {
                    wanted.widen(&missed).map_err(too_wide)?;
                }
            }
            if let (false, Some(latest)) = (wider.widen(&wanted).map_err(too_wide)?, &latest) {
                self.adopt(latest).await;
                return Ok(());
            }
            let schema =
                wider.compile().map(Arc::new).map_err(|error| format!("the inferred schema is {error}"));
            outcome =
                self.register(schema).await.map(|registered| self.set(Current::Ours(registered, wider)));
            if let (Err(_), Some(latest)) = (&outcome, &latest) {
                // From the same base, the same change is known to be refused without a request.
                self.adopt(latest).await;
            }
        }
        outcome
    }

    async fn adopt(&self, latest: &Version) {
        if self.current().registered().is_none_or(|known| known.id != latest.id) {
            self.set(self.compile(latest).await.unwrap_or_else(Current::Unusable));
        }
    }

    async fn compile(&self, Version { id, schema, .. }: &Version) -> Result<Current, Unusable> {
        let unusable =
            |problem: &dyn std::fmt::Display| format!("the latest schema of `{}` is {problem}", self.name);
        if schema.kind != "AVRO" {
            return Err(unusable(&format_args!("{}, not Avro; set another `subject`", schema.kind)));
        }
        let registered = |schema| Registered { id: *id, schema: Arc::new(schema) };
        if let Some(ours) = InferredSchema::parse(&schema.text) {
            return Ok(Current::Ours(registered(ours.compile().map_err(|it| unusable(&it))?), ours));
        }
        let referenced = self.registry.referenced(schema).await.map_err(|it| self.refused(&it))?;
        Ok(Current::Theirs(registered(
            AvroSchema::parse(&schema.text, &referenced).map_err(|it| unusable(&it))?,
        )))
    }

    fn refused(&self, refusal: &Refusal) -> Unusable {
        format!("subject `{}`: {refusal}", self.name)
    }

    fn current(&self) -> Arc<Current> {
        self.current.lock().clone()
    }

    fn set(&self, current: Current) {
        *self.current.lock() = Arc::new(current);
    }
}

impl Current {
    fn registered(&self) -> Option<&Registered> {
        match self {
            Self::Ours(registered, _) | Self::Theirs(registered) => Some(registered),
            Self::Empty | Self::Unusable(_) => None,
        }
    }
}
