//! The actor that hosts one interpreter.

use std::pin::{Pin, pin};
use std::rc::Rc;
use std::task::{self, Poll};

use actix::dev::channel::{AddressReceiver, channel};
use actix::{Actor, ActorContext, ActorFuture, Addr, AsyncContext, Context, Handler, Message};
use futures::channel::oneshot;

use super::run::Member;
use crate::StreamError;
use crate::interpreter::{Interpreter, Pause, PlannedStage};
use crate::snapshot::IslandReport;

pub(super) struct Island {
    interpreter: Interpreter,
    _member: Rc<Member>,
}

pub(super) type Mailbox = AddressReceiver<Island>;

/// Made ahead of the actor, so that commands can wait for it.
pub(super) fn mailbox() -> (Addr<Island>, Mailbox) {
    let (sender, mailbox) = channel(0);
    (Addr::new(sender), mailbox)
}

pub(super) fn start(stages: Vec<PlannedStage>, member: Member, mailbox: Mailbox) {
    member.seat.arbiter().spawn_fn(move || {
        let shuffle_seed = member.seat.pool.trial.as_ref().and_then(|trial| trial.shuffle_seed);
        let member = Rc::new(member);
        let interpreter = Interpreter::new(stages, member.clone(), shuffle_seed);
        let mut ctx = Context::with_receiver(mailbox);
        ctx.spawn(Interpret);
        ctx.run(Island { interpreter, _member: member });
    });
}

impl Actor for Island {
    type Context = Context<Self>;
}

pub(super) enum Command {
    Drain,
    Abort(StreamError),
    Report(oneshot::Sender<IslandReport>),
}

impl Message for Command {
    type Result = ();
}

impl Handler<Command> for Island {
    type Result = ();

    // actix polls the actor's futures after its mailbox, so the interpreter runs next.
    fn handle(&mut self, command: Command, _: &mut Context<Self>) {
        match command {
            Command::Drain => self.interpreter.drain(),
            Command::Abort(error) => self.interpreter.abort(&error),
            // Whoever asked may have stopped waiting.
            Command::Report(reply) => drop(reply.send(self.interpreter.report())),
        }
    }
}

/// Runs the interpreter. A future, because a message to self would never yield the thread.
struct Interpret;

impl ActorFuture<Island> for Interpret {
    type Output = ();

    fn poll(
        self: Pin<&mut Self>,
        island: &mut Island,
        ctx: &mut Context<Island>,
        cx: &mut task::Context<'_>,
    ) -> Poll<()> {
        match island.interpreter.run(cx.waker()) {
            Pause::Idle => Poll::Pending,
            // Unlike a plain wake, this lets the runtime poll its sockets and timers first.
            Pause::Yielded => pin!(tokio::task::yield_now()).poll(cx),
            Pause::Finished => {
                ctx.stop();
                Poll::Ready(())
            }
        }
    }
}
