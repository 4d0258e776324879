//! Linear operators, one family to a file. Each is a method of both sources and flows.
//!
//! Unless it says otherwise, an operator backpressures when downstream does, completes when
//! upstream has and nothing is left to emit, and cancels when downstream does.

mod boundary;
mod grouped_within;
mod map;
mod map_async;
mod map_concat;
mod recover;
mod take;
