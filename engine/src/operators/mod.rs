//! Linear operators, one family to a file. Each is a method of both sources and flows.

mod accumulate;
mod batch;
mod boundary;
mod buffer;
mod flat_map;
mod grouped_within;
mod idle;
mod inline;
mod kill_switch;
mod map;
mod map_async;
mod map_concat;
mod prefix_and_tail;
mod recover;
mod substreams;
mod take;
mod throttle;
mod watch;

pub use buffer::Overflow;
pub(crate) use flat_map::Confluence;
pub use inline::{Inline, InlineStep};
pub use kill_switch::KillSwitch;
pub use throttle::Rate;
