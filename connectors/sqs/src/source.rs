//! The source: it receives on demand, and outlives its outlet to keep every lease alive.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use sluicebox_aws::Failure;
use sluicebox_engine::{
    AsyncCallback, CancelCause, Context, GraphStage, Outlet, Source, StageResult, TimerKey,
};
use sluicebox_record::{Backoff, Impact};
use tokio::time::Instant;

use crate::calls::{BATCH, Fate, Received};
use crate::keeper::{Keeper, Renewal};
use crate::lease::Receipt;
use crate::{Lease, Message, Queue};

const TICK: TimerKey = "tick";
const TICK_PERIOD: Duration = Duration::from_millis(200);
const MOST_POLLS: usize = 16;
/// Above this size messages are polled for one batch at a time, which bounds their memory.
const USUAL_BODY: usize = 16 << 10;
/// How often one message is taken while only part of the work is known to fail.
const TRICKLE: Duration = Duration::from_secs(30);

impl Queue {
    /// Emits the queue's messages. It polls only when downstream waits and the pipeline is healthy,
    /// so a worker takes no more than it can start, and an outage uses up no receive counts.
    ///
    /// It never completes by itself and retries for ever. A drain stops receiving, hands back the
    /// messages that are not [started](Lease::start), and completes.
    pub fn source(&self) -> Source<Message> {
        let queue = self.clone();
        Source::from_stage("sqs", |output| Receive {
            output,
            queue,
            visibility: None,
            ended: None,
            keeper: Keeper::default(),
            ready: VecDeque::new(),
            polls: 0,
            changes: 0,
            backlog: false,
            recently_ended: 0,
            backoff: Backoff::default(),
            not_before: Instant::now(),
            last_poll: Instant::now(),
        })
    }
}

struct Receive {
    output: Outlet<Message>,
    queue: Queue,
    /// Known once the queue has answered.
    visibility: Option<Duration>,
    ended: Option<AsyncCallback<Arc<Receipt>>>,
    keeper: Keeper,
    ready: VecDeque<Message>,
    /// Requests in flight.
    polls: usize,
    changes: usize,
    /// Whether the last reply suggested that more ordinary messages wait.
    backlog: bool,
    /// Leases that ended lately; halved at each tick.
    recently_ended: usize,
    backoff: Backoff,
    not_before: Instant,
    last_poll: Instant,
}

impl Receive {
    fn poll_on_demand(&mut self, ctx: &mut Context<Self>) {
        // More polls only as fast as work ends, so that a worker with slow objects hoards none.
        let width = if self.backlog { (1 + self.recently_ended / (2 * BATCH)).min(MOST_POLLS) } else { 1 };
        while self.output.is_available() && self.polls < width && self.not_before <= Instant::now() {
            let most = match self.queue.pipeline.impact() {
                None | Some(Impact::Report) => BATCH,
                Some(Impact::Trickle) if self.last_poll.elapsed() >= TRICKLE => 1,
                Some(Impact::Trickle | Impact::Halt) => return,
            };
            let (queue, known) = (self.queue.client.clone(), self.visibility);
            (self.polls, self.last_poll) = (self.polls + 1, Instant::now());
            let poll = async move {
                let visibility = match known {
                    Some(visibility) => visibility,
                    None => queue.visibility_timeout().await?,
                };
                Ok((visibility, queue.receive(most, visibility).await?))
            };
            ctx.spawn(poll, Self::on_reply);
        }
    }

    fn on_reply(
        &mut self,
        reply: Result<(Duration, Vec<Received>), Failure>,
        _: &mut Context<Self>,
    ) -> StageResult {
        self.polls -= 1;
        self.backlog = reply.as_ref().is_ok_and(|(_, messages)| {
            !messages.is_empty() && messages.iter().all(|message| message.body.len() <= USUAL_BODY)
        });
        match reply {
            Ok((visibility, messages)) => {
                self.queue.receiving.working();
                (self.visibility, self.backoff) = (Some(visibility), Backoff::default());
                let fresh: Vec<_> = messages.into_iter().filter_map(|message| self.lease(message)).collect();
                self.ready.extend(fresh);
            }
            Err(failure) => {
                self.queue
                    .receiving
                    .failing(format_args!("cannot receive from {}: {failure}", self.queue.client.url));
                self.not_before = Instant::now() + self.backoff.next_delay();
            }
        }
        Ok(())
    }

    fn lease(&mut self, message: Received) -> Option<Message> {
        let sent = message.sent();
        let receipt = self.keeper.receive(message.message_id, message.receipt_handle, sent)?;
        Some(Message { body: message.body, lease: Lease::new(receipt, self.ended.clone()?) })
    }

    fn renew(&mut self, renewals: Vec<Renewal>, visibility: Duration, ctx: &mut Context<Self>) {
        let (ids, changes): (Vec<_>, _) =
            renewals.into_iter().map(|due| (due.id, (due.handle, due.visibility))).unzip();
        self.change_visibility(changes, ctx, move |stage, index| {
            stage.keeper.retry(&ids[index], visibility, (visibility / 12).min(Duration::from_secs(5)));
        });
    }

    /// Calls `on_failed` with the index of each change that may succeed if it is repeated.
    fn change_visibility(
        &mut self,
        changes: Vec<(String, Duration)>,
        ctx: &mut Context<Self>,
        on_failed: impl Fn(&mut Self, usize) + 'static,
    ) {
        let (queue, count) = (self.queue.client.clone(), changes.len());
        self.changes += 1;
        ctx.spawn(async move { queue.change_visibility(changes).await }, move |stage, reply, _| {
            stage.changes -= 1;
            let Queue { client, renewing, .. } = &stage.queue;
            let fates = reply.inspect(|_| renewing.working()).unwrap_or_else(|failure| {
                renewing.failing(format_args!("cannot change visibility in {}: {failure}", client.url));
                vec![Fate::Failed; count]
            });
            for (index, fate) in fates.into_iter().enumerate() {
                match fate {
                    Fate::Done => {}
                    Fate::Failed => on_failed(stage, index),
                    Fate::Refused(code) => tracing::info!(
                        code,
                        "a lease has lapsed; unless it was just deleted, its message will come again"
                    ),
                }
            }
            Ok(())
        });
    }

    /// A release that fails is not repeated: the message reappears by itself.
    fn release(&mut self, ctx: &mut Context<Self>) {
        for handles in self.keeper.take_released().chunks(BATCH) {
            let changes = handles.iter().map(|handle| (handle.clone(), Duration::ZERO)).collect();
            self.change_visibility(changes, ctx, |_, _| {});
        }
    }

    fn wind_down(&mut self, ctx: &mut Context<Self>) {
        self.keeper.withdraw_waiting();
        self.ready.clear();
        self.release(ctx);
        if self.keeper.is_empty() && self.polls + self.changes == 0 {
            ctx.complete_stage();
        }
    }
}

impl GraphStage for Receive {
    fn pre_start(&mut self, ctx: &mut Context<Self>) -> StageResult {
        ctx.set_keep_going(true);
        ctx.schedule_with_fixed_delay(TICK, TICK_PERIOD);
        self.ended = Some(ctx.async_callback(|stage, receipt: Arc<Receipt>, _| {
            stage.keeper.end(&receipt);
            stage.recently_ended += 1;
            Ok(())
        }));
        Ok(())
    }

    fn on_pull(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        if self.output.is_available()
            && let Some(message) = self.ready.pop_front()
        {
            self.output.push(message);
        }
        self.poll_on_demand(ctx);
        Ok(())
    }

    // Runs after every reply, ended lease and tick.
    fn on_wake(&mut self, ctx: &mut Context<Self>) -> StageResult {
        if self.output.is_closed() {
            self.wind_down(ctx);
        }
        self.on_pull(0, ctx)
    }

    fn on_timer(&mut self, _: TimerKey, ctx: &mut Context<Self>) -> StageResult {
        self.recently_ended /= 2;
        self.queue.pipeline.note_oldest_message(self.keeper.oldest());
        self.release(ctx);
        if let Some(visibility) = self.visibility {
            let mut due = self.keeper.take_due(visibility);
            while !due.is_empty() {
                self.renew(due.split_off(due.len().saturating_sub(BATCH)), visibility, ctx);
            }
        }
        if self.keeper.is_empty() {
            self.queue.renewing.working();
        }
        Ok(())
    }

    fn on_drain(&mut self, ctx: &mut Context<Self>) -> StageResult {
        self.output.complete();
        self.on_wake(ctx)
    }

    fn on_downstream_finish(&mut self, _: usize, _: CancelCause, ctx: &mut Context<Self>) -> StageResult {
        self.on_wake(ctx)
    }
}
