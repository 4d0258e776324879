//! A custom source stage: prints the Fibonacci numbers that fit in 64 bits, one a line.

use std::io::{self, ErrorKind, Write};

use sluicebox_engine::{Context, GraphStage, Outlet, Sink, Source, StageResult, StreamError};

struct Fibonacci {
    output: Outlet<u64>,
    current: u64,
    /// Absent once it would overflow.
    next: Option<u64>,
}

impl GraphStage for Fibonacci {
    fn on_pull(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        self.output.push(self.current);
        match self.next {
            Some(next) => (self.current, self.next) = (next, self.current.checked_add(next)),
            None => ctx.complete_stage(),
        }
        Ok(())
    }
}

#[tokio::main]
async fn main() -> Result<(), StreamError> {
    let numbers = Source::from_stage("fibonacci", |output| Fibonacci { output, current: 0, next: Some(1) });
    match numbers.start_with(Sink::try_for_each(|number| writeln!(io::stdout(), "{number}"))).await {
        // A reader such as `head` has seen enough.
        Err(error)
            if error
                .downcast_ref()
                .is_some_and(|error: &io::Error| error.kind() == ErrorKind::BrokenPipe) =>
        {
            Ok(())
        }
        result => result,
    }
}
