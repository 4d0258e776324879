//! The protocol and the open files, against a store in memory, in virtual time.

mod faults;
mod files;
mod repair;
mod store;
mod support;
