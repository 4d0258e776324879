//! The last warnings and errors of the log, for the status.

use std::collections::{BTreeMap, VecDeque};
use std::fmt::Debug;
use std::sync::Arc;

use jiff::Timestamp;
use parking_lot::Mutex;
use sluicebox_graphs::report::Logged;
use tracing::field::{Field, Visit};
use tracing::{Event, Subscriber};
use tracing_subscriber::layer::{Context, Layer};

const MOST: usize = 30;
/// A flood of dead letters must not hide the outage before it.
const MOST_ALIKE: usize = 10;
const LONGEST_FIELD: usize = 2000;

/// Keeps the events that it is given, newest first. Clones share them.
#[derive(Clone, Default)]
pub(crate) struct Recent(Arc<Mutex<VecDeque<Logged>>>);

impl Recent {
    pub(crate) fn all(&self) -> Vec<Logged> {
        self.0.lock().iter().cloned().collect()
    }
}

impl<S: Subscriber> Layer<S> for Recent {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let mut fields = Fields::default();
        event.record(&mut fields);
        let message = fields.0.remove("message").unwrap_or_default();
        let (mut kept, mut alike) = (self.0.lock(), 1);
        kept.retain(|older| {
            alike += usize::from(older.message == message);
            older.message != message || alike <= MOST_ALIKE
        });
        kept.truncate(MOST - 1);
        kept.push_front(Logged { time: Timestamp::now(), message, fields: fields.0 });
    }
}

#[derive(Default)]
struct Fields(BTreeMap<String, String>);

impl Visit for Fields {
    fn record_str(&mut self, field: &Field, value: &str) {
        self.0.insert(field.name().into(), value[..value.floor_char_boundary(LONGEST_FIELD)].into());
    }

    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        self.record_str(field, &format!("{value:?}"));
    }
}
