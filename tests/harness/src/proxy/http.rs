//! The proxy for S3, SQS and STS.

use std::error::Error;
use std::io::{self, ErrorKind};
use std::sync::Arc;

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::Response;
use hyper::body::Incoming;
use hyper::http::request::Parts;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::{TokioExecutor, TokioIo};
use parking_lot::Mutex;
use tokio::net::TcpStream;

use super::body::{Body, Break, Shape};
use super::{Fault, Request, Rule, RuleHandle};
use crate::server::Server;

/// Forwards HTTP requests unchanged, so that signatures hold, except where a [`Rule`] applies.
pub struct HttpProxy {
    server: Server,
    forwarder: Arc<Forwarder>,
}

impl HttpProxy {
    /// Starts a proxy in front of the server at `upstream_url`.
    pub fn start(upstream_url: &str) -> Self {
        let mut connector = HttpConnector::new();
        connector.set_nodelay(true);
        let forwarder = Arc::new(Forwarder {
            upstream_url: upstream_url.to_owned(),
            client: Client::builder(TokioExecutor::new()).build(connector),
            rules: Mutex::default(),
            log: Mutex::default(),
        });
        let shared = forwarder.clone();
        let server = Server::start(move |stream| shared.clone().serve(stream));
        Self { server, forwarder }
    }

    /// The URL to use in place of the server's.
    pub fn url(&self) -> String {
        self.server.url()
    }

    /// Puts a rule in force.
    pub fn add(&self, rule: Rule) -> RuleHandle {
        let handle = RuleHandle(Arc::new(rule));
        self.forwarder.rules.lock().push(handle.clone());
        handle
    }

    /// Closes the connections that are open now, as S3 does with idle ones.
    pub fn close_connections(&self) {
        self.server.close_connections();
    }

    /// The requests so far that match, in order of arrival.
    pub fn requests(&self, matches: impl Fn(&Request) -> bool) -> Vec<Request> {
        let log = self.forwarder.log.lock();
        log.iter().filter(|request| matches(request)).cloned().collect()
    }
}

struct Forwarder {
    upstream_url: String,
    client: Client<HttpConnector, Full<Bytes>>,
    rules: Mutex<Vec<RuleHandle>>,
    log: Mutex<Vec<Request>>,
}

impl Forwarder {
    async fn serve(self: Arc<Self>, mut stream: TcpStream) {
        let service = service_fn(|request| self.answer(request));
        let served = http1::Builder::new().serve_connection(TokioIo::new(&mut stream), service);
        if served.await.is_err_and(|error| asks_for_reset(&error)) {
            let _ = stream.set_zero_linger();
        }
    }

    async fn answer(&self, request: hyper::Request<Incoming>) -> io::Result<Response<Body>> {
        let (head, body) = request.into_parts();
        let body = body.collect().await.map_err(io::Error::other)?.to_bytes();
        let mut shape = Shape::default();
        let mut lose_reply = false;
        for (fault, rule) in self.admit(Request::new(&head, &body)) {
            let mut break_after = |bytes, how| shape.break_after = Some((bytes, how));
            match fault {
                Fault::Delay(delay) => tokio::time::sleep(delay).await,
                Fault::Hold => rule.lifted().await,
                Fault::Reset => return Err(ErrorKind::ConnectionReset.into()),
                Fault::LoseReply => lose_reply = true,
                Fault::ResetAfter(bytes) => break_after(bytes, Break::With(ErrorKind::ConnectionReset)),
                Fault::CutAfter(bytes) => break_after(bytes, Break::With(ErrorKind::UnexpectedEof)),
                Fault::SilentAfter(bytes) => break_after(bytes, Break::Silence),
                Fault::RateCap(rate) => shape.bytes_per_second = Some(rate),
                Fault::Reply { status, headers, body } => return reply(status, headers, body),
            }
        }
        let response = self.forward(head, body).await?;
        if lose_reply {
            return Err(ErrorKind::ConnectionReset.into());
        }
        Ok(response.map(|body| shape.apply(body)))
    }

    /// Logs a request and gives its faults.
    fn admit(&self, request: Request) -> Vec<(Fault, RuleHandle)> {
        let rules = self.rules.lock();
        let faults = rules.iter().filter_map(|rule| Some((rule.fault_for(&request)?, rule.clone())));
        let faults = faults.collect();
        self.log.lock().push(request);
        faults
    }

    async fn forward(&self, mut head: Parts, body: Bytes) -> io::Result<Response<Incoming>> {
        let target = head.uri.path_and_query().map_or("/", |it| it.as_str());
        let uri = format!("{}{target}", self.upstream_url);
        head.uri = uri.parse().map_err(io::Error::other)?;
        let request = hyper::Request::from_parts(head, Full::new(body));
        // It goes on if the client is killed, as MinIO destroys an upload whose completion is hung up on.
        tokio::spawn(self.client.request(request)).await?.map_err(io::Error::other)
    }
}

fn reply(status: u16, headers: Vec<(&str, String)>, body: String) -> io::Result<Response<Body>> {
    let mut response = Response::builder().status(status);
    for (name, value) in headers {
        response = response.header(name, value);
    }
    let body = Full::from(body).map_err(|never| match never {});
    response.body(body.boxed_unsync()).map_err(io::Error::other)
}

fn asks_for_reset(error: &hyper::Error) -> bool {
    let cause = error.source().and_then(|cause| cause.downcast_ref::<io::Error>());
    cause.is_some_and(|cause| cause.kind() == ErrorKind::ConnectionReset)
}
