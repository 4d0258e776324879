//! Faults, and the rules that say which requests suffer them.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use tokio::sync::watch;

use super::Request;

/// What happens to a request. The faults of all matching rules add up.
#[derive(Clone, Debug)]
pub enum Fault {
    /// The request waits this long before it goes on.
    Delay(Duration),
    /// The request waits until the rule is lifted.
    Hold,
    /// The reply's body flows at no more than this many bytes a second.
    RateCap(u64),
    /// The connection is reset, and the server never sees the request.
    Reset,
    /// The server carries the request out, and then the connection is reset.
    LoseReply,
    /// The connection is reset after this many bytes of the reply's body.
    ResetAfter(u64),
    /// The connection is closed in good order after this many bytes of the reply's body.
    CutAfter(u64),
    /// The connection stays open and silent after this many bytes of the reply's body.
    SilentAfter(u64),
    /// The proxy answers in the server's place.
    Reply {
        /// The status code.
        status: u16,
        /// The headers.
        headers: Vec<(&'static str, String)>,
        /// The body.
        body: String,
    },
}

impl Fault {
    /// An error in the words of S3, such as 403 `AccessDenied` or 503 `SlowDown`.
    pub fn s3_error(status: u16, code: &str) -> Self {
        Self::Reply {
            status,
            headers: vec![("content-type", "application/xml".to_owned())],
            body: format!("<Error><Code>{code}</Code><Message>injected fault</Message></Error>"),
        }
    }

    /// An error in the words of SQS, such as 403 `AccessDenied` or 400 `RequestThrottled`.
    pub fn sqs_error(status: u16, code: &str) -> Self {
        let body = format!(r#"{{"__type":"com.amazonaws.sqs#{code}","message":"injected fault"}}"#);
        Self::sqs_reply(status, body)
    }

    /// A reply of SQS with this JSON body.
    pub fn sqs_reply(status: u16, body: String) -> Self {
        let headers = vec![("content-type", "application/x-amz-json-1.0".to_owned())];
        Self::Reply { status, headers, body }
    }

    /// What S3 answers when a bucket of `region` is asked for elsewhere.
    pub fn moved_to_region(region: &str) -> Self {
        let mut fault = Self::s3_error(301, "PermanentRedirect");
        if let Self::Reply { headers, .. } = &mut fault {
            headers.push(("x-amz-bucket-region", region.to_owned()));
        }
        fault
    }
}

type Chooser = dyn Fn(&Request) -> Option<Fault> + Send + Sync;

/// A fault and the requests that suffer it.
pub struct Rule {
    choose: Box<Chooser>,
    limit: u64,
    hits: AtomicU64,
    lifted: watch::Sender<bool>,
}

impl Rule {
    /// Every request suffers `fault`.
    pub fn new(fault: Fault) -> Self {
        Self::from_fn(move |_| Some(fault.clone()))
    }

    /// Each request suffers the fault, if any, that `choose` gives for it.
    pub fn from_fn(choose: impl Fn(&Request) -> Option<Fault> + Send + Sync + 'static) -> Self {
        Self {
            choose: Box::new(choose),
            limit: u64::MAX,
            hits: AtomicU64::new(0),
            lifted: watch::Sender::new(false),
        }
    }

    /// Only requests that match.
    pub fn when(self, matches: impl Fn(&Request) -> bool + Send + Sync + 'static) -> Self {
        let choose = self.choose;
        Self { choose: Box::new(move |request| matches(request).then(|| choose(request))?), ..self }
    }

    /// Only the first `limit` requests that match.
    pub fn times(self, limit: u64) -> Self {
        Self { limit, ..self }
    }
}

/// A rule in force. Dropping the handle leaves it in force.
#[derive(Clone)]
pub struct RuleHandle(pub(super) Arc<Rule>);

impl RuleHandle {
    /// How many requests have suffered the fault.
    pub fn hits(&self) -> u64 {
        self.0.hits.load(Ordering::Relaxed).min(self.0.limit)
    }

    /// Ends the rule, and lets the requests that it holds go on.
    pub fn lift(&self) {
        self.0.lifted.send_replace(true);
    }

    pub(super) async fn lifted(&self) {
        let _ = self.0.lifted.subscribe().wait_for(|lifted| *lifted).await;
    }

    pub(super) fn fault_for(&self, request: &Request) -> Option<Fault> {
        if *self.0.lifted.borrow() {
            return None;
        }
        let fault = (self.0.choose)(request)?;
        (self.0.hits.fetch_add(1, Ordering::Relaxed) < self.0.limit).then_some(fault)
    }
}
