//! What the AWS connectors share: credentials, roles, regions, timeouts, and what an error means.
//!
//! The few requests that are made for every object go through [`Direct`], which signs and sends
//! them with the SDK's own parts. The SDK's general request pipeline costs several times the rest
//! of the work on a small object, so it serves the rare requests and says where the others go.

mod access;
mod config;
mod connection;
mod credentials;
mod direct;
mod endpoint;
mod failure;
mod msk;

pub use access::{Access, BucketTerms, Role};
pub use aws_config::{Region, SdkConfig};
pub use config::{Aws, NoRegion};
pub use connection::{Connection, Keys};
pub use direct::{Direct, Reply};
pub use endpoint::{Endpoint, EndpointProbe};
pub use failure::Failure;
pub use msk::{MskSigner, msk_region};
