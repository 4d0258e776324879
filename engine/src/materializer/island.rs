//! The actor that hosts one interpreter.

use std::pin::{Pin, pin};
use std::rc::Rc;
use std::task::{self, Poll, Waker};
use std::{iter, mem};

use actix::dev::channel::channel;
use actix::{Actor, ActorContext, ActorFuture, Addr, AsyncContext, Context, Handler, Message};
use futures::channel::oneshot;

use super::run::Member;
use crate::StreamError;
use crate::interpreter::{Interpreter, Pause, PlannedStage};
use crate::snapshot::IslandReport;

/// An island on its way to its thread.
pub(super) struct Launch {
    pub(super) stages: Vec<PlannedStage>,
    pub(super) member: Member,
}

impl Launch {
    /// Builds the island and runs its first slice. One that ends within that needs no actor.
    /// Returns whether that leaves the thread without islands.
    pub(super) fn run(self) -> bool {
        let (shuffle_seed, member) = (self.member.seat.shuffle_seed(), Rc::new(self.member));
        let interpreter = Interpreter::new(self.stages, member.clone(), shuffle_seed);
        let mut island = Island { interpreter, member, told: Vec::new() };
        island.member.take_commands().into_iter().for_each(|command| island.obey(command));
        // The actor's first poll picks up whatever is woken in between.
        let must_yield = match island.interpreter.run(Waker::noop()) {
            Pause::Finished => return island.member.seat.is_alone(),
            Pause::Idle => false,
            Pause::Yielded => true,
        };
        let (sender, mailbox) = channel(0);
        island.member.move_in(Addr::new(sender));
        let mut ctx = Context::with_receiver(mailbox);
        ctx.spawn(Interpret { must_yield });
        ctx.run(island);
        false
    }
}

pub(super) struct Island {
    interpreter: Interpreter,
    member: Rc<Member>,
    /// How much of each count of its traffic the observer has been told.
    told: Vec<u64>,
}

impl Island {
    fn obey(&mut self, command: Command) {
        match command {
            Command::Drain => self.interpreter.drain(),
            Command::Abort(error) => self.interpreter.abort(&error),
            Command::Report(reply) => {
                self.tell_observer();
                self.told = self.interpreter.traffic().map(|(_, _, elements)| elements).collect();
                // Whoever asked may have stopped waiting.
                drop(reply.send(self.interpreter.report()));
            }
        }
    }

    fn tell_observer(&self) {
        let Some(observer) = self.member.observer() else { return };
        let traffic = self.interpreter.traffic().zip(self.told.iter().chain(iter::repeat(&0)));
        observer.add(traffic.map(|((from, to, elements), told)| (from, to, elements - told)));
    }
}

impl Drop for Island {
    fn drop(&mut self) {
        self.tell_observer();
    }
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
        self.obey(command);
    }
}

/// Runs the interpreter. A future, because a message to self would never yield the thread.
struct Interpret {
    /// Whether the slice before the actor started was used up.
    must_yield: bool,
}

impl ActorFuture<Island> for Interpret {
    type Output = ();

    fn poll(
        mut self: Pin<&mut Self>,
        island: &mut Island,
        ctx: &mut Context<Island>,
        cx: &mut task::Context<'_>,
    ) -> Poll<()> {
        let must_yield = mem::take(&mut self.must_yield);
        match if must_yield { Pause::Yielded } else { island.interpreter.run(cx.waker()) } {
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
