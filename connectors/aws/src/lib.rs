//! What the AWS connectors share: credentials, roles, regions, timeouts, and what an error means.

mod config;
mod failure;

pub use aws_config::{Region, SdkConfig};
pub use config::{NoRegion, load};
pub use failure::Failure;
