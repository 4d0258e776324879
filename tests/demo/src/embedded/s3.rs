//! PUT, and GET with ranges. Objects are written once, so preconditions always hold.

use std::collections::HashMap;
use std::future::ready;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use hyper::http::request::Parts;
use hyper::{Method, Response};
use parking_lot::Mutex;
use sluicebox_harness::server::Server;

use super::{Reply, header, serve};

struct Object {
    etag: String,
    body: Bytes,
}

pub fn start() -> Server {
    let objects = Arc::new(Mutex::new(HashMap::new()));
    serve(move |head, body| ready(answer(&mut objects.lock(), &head, body)))
}

fn answer(objects: &mut HashMap<String, Object>, head: &Parts, body: Bytes) -> Reply {
    let path = head.uri.path();
    match (&head.method, objects.get(path)) {
        (&Method::PUT, None) => {
            let etag = format!("\"{:032x}\"", objects.len());
            let reply = Response::builder().header("etag", &etag).body(Bytes::new());
            objects.insert(path.to_owned(), Object { etag, body });
            reply
        }
        (&Method::GET | &Method::HEAD, Some(object)) => get(object, head),
        (&Method::GET | &Method::HEAD, None) => error(404, "NoSuchKey"),
        _ => error(501, "NotImplemented"),
    }
}

fn get(object: &Object, head: &Parts) -> Reply {
    let size = object.body.len();
    let reply = Response::builder().header("etag", &object.etag);
    match requested_range(head, size) {
        None => reply.body(object.body.clone()),
        Some(range) if range.is_empty() => error(416, "InvalidRange"),
        Some(range) => reply
            .status(206)
            .header("content-range", format!("bytes {}-{}/{size}", range.start, range.end - 1))
            .body(object.body.slice(range)),
    }
}

fn requested_range(head: &Parts, size: usize) -> Option<Range<usize>> {
    let (first, last) = header(head, "range")?.strip_prefix("bytes=")?.split_once('-')?;
    let end = last.parse().map_or(size, |last: usize| last.saturating_add(1).min(size));
    Some(first.parse().ok()?..end)
}

fn error(status: u16, code: &str) -> Reply {
    Response::builder().status(status).body(format!("<Error><Code>{code}</Code></Error>").into())
}
