//! What the subjects share.

pub mod codecs;
mod command;
mod dead_letter;
mod job;
pub mod watch;

use std::time::Duration;

pub use command::Outcome;
pub use dead_letter::DeadLetter;
pub use job::Job;

pub const MIB: u64 = 1 << 20;

/// Gives the product time to do something that it must not. Too short a time can only miss a fault.
pub fn leave_alone(seconds: u64) {
    std::thread::sleep(Duration::from_secs(seconds));
}

/// Letters and digits that no codec shrinks by much.
pub fn noise(length: usize) -> String {
    let mut rng = fastrand::Rng::with_seed(length as u64);
    (0..length).map(|_| rng.alphanumeric()).collect()
}
