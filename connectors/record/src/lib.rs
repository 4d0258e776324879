//! The plain values that Sluicebox's connectors exchange: record batches, dead letters, the byte
//! budget and health, and their scratch files. Nothing here talks to a service.

mod backoff;
mod batch;
mod budget;
mod builder;
mod consumed;
mod dead_letter;
mod health;
mod labels;
mod object;
mod pool;
mod rejection;
mod scratch;
mod store;
mod time;
mod troubles;

pub use backoff::Backoff;
pub use batch::{Decoded, RecordBatch, Span};
pub use budget::{Budget, MIB};
pub use builder::BatchBuilder;
pub use consumed::{CHANGE_HEADER, Consumed, LOST_ROW_HEADER, TopicPartition};
pub use dead_letter::DeadLetter;
pub use health::{Health, Impact, ServiceHealth, ServiceReport};
pub use labels::{Label, Labels, LabelsBuilder};
pub use object::ObjectId;
pub use pool::{Account, Pool, Reservation};
pub use rejection::{Cause, Position, Rejection};
pub use scratch::scratch_file;
pub use store::{Attempt, Description, Fingerprint, Precondition, Store, StoreError, Upload};
pub use time::parse_time;
pub use troubles::{Trouble, Troubles};
