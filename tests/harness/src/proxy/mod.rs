//! Proxies that inject the faults which the test servers will not produce on demand.
//!
//! ```no_run
//! use sluicebox_harness::Services;
//! use sluicebox_harness::proxy::{Fault, HttpProxy, Rule};
//!
//! let s3 = HttpProxy::start(&Services::from_env().aws.s3);
//! s3.add(Rule::new(Fault::ResetAfter(60_000)).when(|it| it.is_get_of("a.log")).times(1));
//! // Give the worker `s3.url()` as its S3 endpoint.
//! ```

mod body;
mod fault;
mod http;
mod request;
mod tcp;
mod throttle;

pub use fault::{Fault, Rule, RuleHandle};
pub use http::HttpProxy;
pub use request::Request;
pub use tcp::TcpProxy;
pub use throttle::Throttle;
