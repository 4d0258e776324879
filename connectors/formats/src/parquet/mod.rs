//! Parquet rows as JSON.
//!
//! The [`footer`] gives a [`plan`] and the row groups. In a [`group`], each [`column`] loads its
//! [`pages`] one at a time and spells the next values as JSON in a [`strip`]. [`rows`] joins the strips.
//!
//! The `parquet` crate reads the schema. Its page and column readers are not used, because they
//! allocate whatever a damaged page asks for, and cannot pause inside a row to wait for a range.

mod bits;
mod codec;
mod column;
mod delta;
mod footer;
mod group;
mod header;
mod kind;
mod pages;
mod plan;
mod rows;
mod store;
mod strip;
mod thrift;
mod values;

use std::mem;

use sluicebox_record::{BatchBuilder, Cause, Decoded, Position, Rejection};

use self::footer::{Footer, FooterSearch};
use self::group::Group;
use self::store::Store;
use crate::reader::{Input, Limit, Reader, Records, Step, Stop};

/// Reads a Parquet file from an input that has a `size`.
pub(crate) fn reader(limit: Limit) -> Records {
    Box::new(Parquet {
        store: Store::new(limit),
        search: FooterSearch::default(),
        footer: None,
        group: None,
        next: Position::START,
        batch: BatchBuilder::default(),
        deferred: None,
    })
}

/// What is wrong with a file's bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Damage(&'static str);

impl Damage {
    const SHORT: Self = Self("data ends too early");
}

impl From<Damage> for Stop {
    fn from(Damage(what): Damage) -> Self {
        Rejection::new(Cause::Corrupt, format!("the Parquet file is damaged: {what}")).into()
    }
}

fn unsupported(message: &str) -> Stop {
    Rejection::new(Cause::UnsupportedFormat, message).into()
}

struct Parquet {
    store: Store,
    search: FooterSearch,
    footer: Option<Footer>,
    group: Option<Group>,
    /// The first row after the groups that are done with.
    next: Position,
    batch: BatchBuilder,
    /// What to report after the rows that came before it.
    deferred: Option<Result<Step<Decoded>, Rejection>>,
}

impl Parquet {
    /// Adds rows to the batch until there is something else to report.
    fn advance(&mut self, input: &mut Input) -> Result<Step<Decoded>, Stop> {
        let footer = match &mut self.footer {
            Some(footer) => footer,
            None => self.footer.insert(self.search.read(&mut self.store, input)?),
        };
        loop {
            self.store.take_turn()?;
            let group = match &mut self.group {
                Some(group) => group,
                None => match footer.next_group()? {
                    Some(layout) => self.group.insert(Group::new(layout, self.next.line, &mut self.store)),
                    None => {
                        input.ended = true;
                        return Ok(Step::NeedInput);
                    }
                },
            };
            let failure = match group.read(&footer.plan, &mut self.store, input, &mut self.batch) {
                Ok(Some(step)) => return Ok(step),
                Ok(None) => None,
                Err(Stop::Failed(rejection)) => Some(group.give_up(rejection)),
                Err(stop) => return Err(stop),
            };
            (self.next, self.group) = (group.end(), None);
            if let Some(rejection) = failure {
                return Ok(Step::Emit(Err(rejection)));
            }
        }
    }
}

impl Reader for Parquet {
    type Out = Decoded;

    fn step(&mut self, input: &mut Input) -> Result<Step<Decoded>, Rejection> {
        if let Some(deferred) = mem::take(&mut self.deferred) {
            return deferred;
        }
        let next = self.advance(input).or_else(Stop::into_step);
        self.batch.abandon();
        let (Some(batch), Some(footer)) = (self.batch.take(), &self.footer) else { return next };
        self.deferred = (!matches!(next, Ok(Step::Yield))).then_some(next);
        Ok(Step::Emit(Ok(batch.with_schema(footer.plan.avro.clone()))))
    }

    fn reject(&mut self, rejection: Rejection) -> Result<Decoded, Rejection> {
        Ok(Err(rejection.at(self.group.as_ref().map_or(self.next, Group::position))))
    }
}
