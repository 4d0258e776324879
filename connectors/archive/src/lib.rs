//! Writes a log's partitions to files in a [`Store`](sluicebox_record::Store), exactly once.
//!
//! Each partition has a *marker* in the store, changed only by conditional writes, that says which
//! offsets are stored. [`Archive::claim`] takes it, which fences the last owner, and the [`Claim`]'s
//! [`flow`](Claim::flow) does the rest:
//!
//! 1. Rows collect in open files, in memory or on scratch disk (`files`, `space`).
//! 2. A closed file goes up as an upload that is left incomplete, so readers cannot see it (`upload`).
//! 3. One write of the marker commits the offsets and names the uploads. They are then completed,
//!    by this owner or by the next (`owner`).
//!
//! What a file holds may therefore depend on timers and clocks: a replay never has to cut the same
//! files again.

mod archive;
mod committer;
mod destination;
mod error;
mod files;
mod lenses;
mod marker;
mod markers;
mod names;
mod offsets;
mod owner;
mod probe;
mod space;
mod stage;
mod upload;

pub use archive::{Archive, Claim, Flush, Settings};
pub use committer::Committed;
pub use destination::Destination;
pub use error::{ArchiveError, Gap, Problem};
pub use lenses::{FolderEnds, LensesIndex};
pub use marker::{Beginning, Identity, Log};
pub use markers::{Markers, Moved, Repair, Standing};
pub use probe::probe;
pub use stage::Report;
