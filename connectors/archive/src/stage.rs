//! The stage that runs one partition: it fills files while it commits earlier ones.

use std::sync::Arc;
use std::time::Duration;

use sluicebox_engine::{Context, GraphStage, Inlet, Outlet, StageResult, StreamError, TimerKey};
use sluicebox_record::Consumed;
use tokio::sync::watch;
use tokio::time::Instant;

use crate::Committed;
use crate::committer::Committer;
use crate::files::{Files, Shipment};
use crate::space::{Level, Tenant};

const DEADLINE: TimerKey = "deadline";
const IDLE: TimerKey = "idle";
/// How often a marker that nothing is committed through is advanced, or else checked.
const LONGEST_IDLE: Duration = Duration::from_secs(15);

/// What a partition has done.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Report {
    /// Records that were not stored yet have gone into files or dead letters.
    Taken {
        /// How many.
        records: u64,
        /// How many more were tombstones, which the format has no place for.
        tombstones: u64,
    },
    /// Files have become visible, or the offset has moved without any.
    Committed(Committed),
}

pub(crate) struct Archiving {
    input: Inlet<Consumed>,
    output: Outlet<Report>,
    tenant: Arc<Tenant>,
    /// Away while it takes a stretch.
    files: Option<Box<Files>>,
    /// Away while it talks to the store.
    committer: Option<Box<Committer>>,
    idle_period: Duration,
    is_idle_due: bool,
    deadline: Option<Instant>,
    /// What was read is committed before this is passed on: the log may no longer have it.
    upstream_failure: Option<StreamError>,
}

impl Archiving {
    pub(crate) fn new(
        (input, output): (Inlet<Consumed>, Outlet<Report>),
        tenant: Arc<Tenant>,
        files: Files,
        committer: Committer,
        interval: Duration,
    ) -> Self {
        Self {
            input,
            output,
            tenant,
            files: Some(Box::new(files)),
            committer: Some(Box::new(committer)),
            idle_period: interval.clamp(Duration::from_secs(1), LONGEST_IDLE),
            is_idle_due: false,
            deadline: None,
            upstream_failure: None,
        }
    }

    /// Does whatever is possible now. Every event ends here.
    fn advance(&mut self, ctx: &mut Context<Self>) -> StageResult {
        let Some(mut files) = self.files.take() else { return Ok(()) };
        let is_ending = self.input.is_exhausted();
        if is_ending {
            files.close_all()
        } else {
            files.close_due()
        }
        let has_spilled = files.spill();
        if has_spilled {
            ctx.spawn(tokio::task::yield_now(), |stage, (), ctx| stage.advance(ctx));
        }
        if let Some(committer) = self.committer.take() {
            let mut shipment = files.ship(is_ending || self.is_idle_due);
            if shipment.is_none() && !has_spilled && self.tenant.must_leave() {
                files.close_largest();
                shipment = files.ship(false);
            }
            let is_idle_due = std::mem::take(&mut self.is_idle_due);
            if shipment.is_none() && is_ending {
                ctx.end_stage(self.upstream_failure.take().map_or(Ok(()), Err));
                return Ok(());
            } else if shipment.is_some() || is_idle_due {
                self.send(committer, shipment, ctx);
            } else {
                self.committer = Some(committer);
            }
        }
        self.set_deadline(files.deadline(), ctx);
        let has_room = self.tenant.level() < Level::Full && !files.is_backlogged();
        if !has_room || self.output.is_backpressuring() {
            self.files = Some(files);
        } else if let Some(consumed) = self.input.try_grab() {
            Self::take(files, consumed, ctx);
        } else {
            self.input.pull_if_idle();
            self.files = Some(files);
        }
        Ok(())
    }

    fn take(mut files: Box<Files>, consumed: Consumed, ctx: &mut Context<Self>) {
        let add = async move { files.add(consumed).await.map(|report| (files, report)) };
        ctx.spawn(add, |stage, added, ctx| {
            let (files, report) = added?;
            stage.files = Some(files);
            stage.output.emit(report);
            stage.advance(ctx)
        });
    }

    /// Without a shipment, only checks the marker.
    fn send(&mut self, mut committer: Box<Committer>, shipment: Option<Shipment>, ctx: &mut Context<Self>) {
        let send = async move {
            let committed = match shipment {
                Some(shipment) => committer.ship(shipment).await,
                None => committer.verify().await.map(|()| None),
            };
            committed.map(|committed| (committer, committed))
        };
        ctx.spawn(send, |stage, sent, ctx| {
            let (committer, committed) = sent?;
            stage.committer = Some(committer);
            stage.output.emit_all(committed.map(Report::Committed));
            ctx.schedule_once(IDLE, stage.idle_period);
            stage.advance(ctx)
        });
    }

    /// A deadline that has passed is waiting for the committer, whose return is an event of its own.
    fn set_deadline(&mut self, deadline: Option<Instant>, ctx: &mut Context<Self>) {
        if let Some(changed) = deadline.filter(|_| deadline != self.deadline) {
            ctx.schedule_once(DEADLINE, changed.saturating_duration_since(Instant::now()));
        }
        self.deadline = deadline;
    }

    fn watch_space(mut changes: watch::Receiver<()>, ctx: &mut Context<Self>) {
        let changed = async move { changes.changed().await.map(|()| changes) };
        ctx.spawn(changed, |stage, changes, ctx| {
            Self::watch_space(changes?, ctx);
            stage.advance(ctx)
        });
    }
}

impl GraphStage for Archiving {
    fn pre_start(&mut self, ctx: &mut Context<Self>) -> StageResult {
        Self::watch_space(self.tenant.changes(), ctx);
        ctx.schedule_once(IDLE, self.idle_period);
        self.advance(ctx)
    }

    fn on_push(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        self.advance(ctx)
    }

    fn on_pull(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        self.advance(ctx)
    }

    fn on_upstream_finish(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        self.advance(ctx)
    }

    fn on_upstream_failure(&mut self, _: usize, error: StreamError, ctx: &mut Context<Self>) -> StageResult {
        self.upstream_failure = Some(error);
        self.advance(ctx)
    }

    fn on_timer(&mut self, key: TimerKey, ctx: &mut Context<Self>) -> StageResult {
        self.is_idle_due |= key == IDLE;
        self.advance(ctx)
    }
}
