//! A stage that checks the protocol at its place in a chain.

use std::sync::{Arc, Mutex};

use sluicebox_engine::*;

#[derive(Default)]
struct Record {
    stops: usize,
    /// Recorded, not asserted: the engine would turn a panic into a failure that nobody may see.
    unasked: usize,
}

#[derive(Clone, Default)]
pub struct Spies(Arc<Mutex<Vec<Record>>>);

impl Spies {
    pub fn spy(&self) -> Flow<u64, u64> {
        let spies = self.clone();
        Flow::from_stage("spy", |input, output| {
            let mut records = spies.0.lock().unwrap();
            records.push(Record::default());
            let number = records.len() - 1;
            drop(records);
            Spy { input, output, spies, number, asked: false }
        })
    }

    pub fn assert_each_stopped_once(&self) {
        for record in self.0.lock().unwrap().iter() {
            assert_eq!((record.stops, record.unasked), (1, 0));
        }
    }
}

struct Spy {
    input: Inlet<u64>,
    output: Outlet<u64>,
    spies: Spies,
    number: usize,
    asked: bool,
}

impl GraphStage for Spy {
    fn on_pull(&mut self, _: usize, _: &mut Context<Self>) -> StageResult {
        self.asked = true;
        self.input.pull();
        Ok(())
    }

    fn on_push(&mut self, _: usize, _: &mut Context<Self>) -> StageResult {
        self.spies.0.lock().unwrap()[self.number].unasked += usize::from(!std::mem::take(&mut self.asked));
        self.output.push(self.input.grab());
        Ok(())
    }

    fn post_stop(self, _: Result<(), StreamError>) {
        self.spies.0.lock().unwrap()[self.number].stops += 1;
    }
}
