//! Just enough of S3 and SQS for one bucket and one queue, in memory and without signatures.
//!
//! Emulator crates would add minutes to the first build and, through Cargo's feature unification,
//! change how the product's own dependencies are compiled.

pub mod s3;
pub mod sqs;

use std::io;

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::http::request::Parts;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use sluicebox_harness::server::Server;

type Reply = hyper::http::Result<Response<Bytes>>;

fn serve<F>(answer: impl Fn(Parts, Bytes) -> F + Clone + Send + Sync + 'static) -> Server
where
    F: Future<Output = Reply> + Send,
{
    Server::start(move |stream| {
        let answer = answer.clone();
        async move {
            let service = service_fn(|request: Request<Incoming>| async {
                let (head, body) = request.into_parts();
                let body = body.collect().await.map_err(io::Error::other)?.to_bytes();
                let reply = answer(head, body).await.map_err(io::Error::other)?;
                io::Result::Ok(reply.map(Full::new))
            });
            // A client that hangs up is no concern of the server's.
            let _ = http1::Builder::new().serve_connection(TokioIo::new(stream), service).await;
        }
    })
}

fn header<'a>(head: &'a Parts, name: &str) -> Option<&'a str> {
    head.headers.get(name)?.to_str().ok()
}
