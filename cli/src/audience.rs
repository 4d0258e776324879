//! Who may see names on the HTTP port. It has no authentication, and probes and scrapes need it open.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use hyper::Uri;
use hyper::header::HeaderValue;
use sluicebox_graphs::report::{Logged, Status};

const WITHHELD: &str = "(withheld: ask on the worker's own machine, or set `http_public = true`)";

/// Whether a request from `peer`, with this `Host` header, is of somebody on this machine.
///
/// A sidecar proxy connects from another loopback address, and a web page whose name has been pointed at
/// loopback states that name.
pub(crate) fn is_local(peer: IpAddr, host: Option<&HeaderValue>) -> bool {
    let peer = peer.to_canonical();
    (peer == Ipv4Addr::LOCALHOST || peer == Ipv6Addr::LOCALHOST) && host.is_none_or(names_this_machine)
}

fn names_this_machine(host: &HeaderValue) -> bool {
    let Ok(uri) = Uri::try_from(host.as_bytes()) else { return false };
    let name = uri.host().unwrap_or_default().trim_matches(['[', ']']);
    name == "localhost" || name.parse::<IpAddr>().is_ok_and(|it| it.is_loopback() || it.is_unspecified())
}

/// Takes out all that can name an object or quote a server. What is left is what the metrics tell.
pub(crate) fn withhold_names(status: &mut Status) {
    for pipeline in &mut status.pipelines {
        let problems = pipeline.services.iter_mut().filter_map(|service| service.problem.as_mut());
        let objects = pipeline.oldest_objects.iter_mut().map(|it| &mut it.object);
        problems.chain(objects).for_each(|text| *text = WITHHELD.into());
    }
    status.errors.truncate(1);
    for Logged { message, fields, .. } in &mut status.errors {
        *message = WITHHELD.into();
        fields.clear();
    }
}

/// In place of the causes that `/readyz` gives.
pub(crate) fn not_ready() -> String {
    format!("not ready {WITHHELD}")
}
