//! The last stage of reading an object.

use std::sync::Arc;

use sluicebox_engine::{Context, Flow, GraphStage, Inlet, Outlet, StageResult, StreamError};
use sluicebox_record::{Cause, Decoded, Rejection};

use super::count;
use crate::Counters;

/// A fault of ours while decoding one object must not bring that object back for ever.
pub(crate) fn internal(error: &StreamError) -> Rejection {
    Rejection::new(Cause::Internal, error.to_string())
}

/// Counts the records as read, and ends with a rejection if upstream fails. Each object pays for every
/// stage of its graph, so this is one.
pub(super) fn flow(counters: Arc<Counters>) -> Flow<Decoded, Decoded> {
    Flow::from_stage("tally", |input, output| Tally { input, output, counters })
}

struct Tally {
    input: Inlet<Decoded>,
    output: Outlet<Decoded>,
    counters: Arc<Counters>,
}

impl Tally {
    fn emit(&self, decoded: Decoded) {
        self.counters.records_read.add(count(&decoded));
        self.output.emit(decoded);
    }
}

impl GraphStage for Tally {
    fn on_push(&mut self, _: usize, _: &mut Context<Self>) -> StageResult {
        self.emit(self.input.grab());
        Ok(())
    }

    fn on_upstream_failure(&mut self, _: usize, error: StreamError, ctx: &mut Context<Self>) -> StageResult {
        self.emit(Err(internal(&error)));
        ctx.complete_stage();
        Ok(())
    }
}
