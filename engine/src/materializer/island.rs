//! The actor that hosts one interpreter.

use std::pin::{Pin, pin};
use std::task::{self, Poll};

use actix::{Actor, ActorContext, ActorFuture, Addr, AsyncContext, Context, Handler, Message};

use super::control::Alive;
use super::pool::Seat;
use crate::StreamError;
use crate::interpreter::{Interpreter, Pause, PlannedStage};

pub(super) struct Island {
    interpreter: Interpreter,
    _seat: Seat,
    _alive: Alive,
}

pub(super) fn start(stages: Vec<PlannedStage>, seat: Seat, alive: Alive) -> Addr<Island> {
    Island::start_in_arbiter(&seat.arbiter(), move |ctx| {
        ctx.spawn(Interpret);
        Island { interpreter: Interpreter::new(stages), _seat: seat, _alive: alive }
    })
}

impl Actor for Island {
    type Context = Context<Self>;
}

pub(super) enum Command {
    Drain,
    Abort(StreamError),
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
