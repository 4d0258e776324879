//! Keeps every client of a cluster supplied with a fresh token.
//!
//! librdkafka asks for tokens through a client's queue, which some of ours never poll and others must
//! not block. So a thread fetches each token once, and hands it to all of them unasked.

use std::ffi::CString;
use std::sync::{Arc, Weak};
use std::time::{Duration, SystemTime, UNIX_EPOCH};
use std::{io, ptr, thread};

use futures::FutureExt;
use futures::future::LocalBoxFuture;
use parking_lot::Mutex;
use rdkafka::bindings::{rd_kafka_oauthbearer_set_token, rd_kafka_oauthbearer_set_token_failure};
use rdkafka::types::RDKafka;
use sluicebox_record::Backoff;

const SHORTEST_WAIT: Duration = Duration::from_secs(1);
const FETCH_TIMEOUT: Duration = Duration::from_secs(30);

/// A bearer token.
pub struct Token {
    /// Its text.
    pub value: String,
    /// When brokers stop accepting it.
    pub expires: SystemTime,
}

type Fetch = dyn Fn() -> LocalBoxFuture<'static, Result<Token, String>> + Send + Sync;

/// A supply of tokens. Clones share it.
#[derive(Clone)]
pub struct Tokens(Arc<Shared>);

struct Shared {
    fetch: Box<Fetch>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    is_started: bool,
    token: Option<Token>,
    /// Why the last fetch failed.
    failure: Option<String>,
    clients: Vec<Handle>,
}

/// A client that is alive, because its [`Subscription`] is.
#[derive(Clone, Copy, PartialEq)]
struct Handle(*mut RDKafka);

// SAFETY: librdkafka's clients may be used from any thread.
unsafe impl Send for Handle {}
// SAFETY: as above, also at the same time.
unsafe impl Sync for Handle {}

/// A client gets tokens until this is dropped.
pub(crate) struct Subscription(Tokens, Handle);

impl Tokens {
    /// `fetch` runs on a Tokio runtime of its own: first when a client is made, and then halfway through
    /// each token's life. After a failure, whose text is logged, it is tried again.
    pub fn new<F>(fetch: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<Token, String>> + 'static,
    {
        Self(Arc::new(Shared { fetch: Box::new(move || fetch().boxed_local()), state: Mutex::default() }))
    }

    /// # Safety
    /// `client` outlives the subscription.
    pub(crate) unsafe fn subscribe(&self, client: *mut RDKafka) -> io::Result<Subscription> {
        let (mut state, client) = (self.0.state.lock(), Handle(client));
        if !state.is_started {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
            let shared = Arc::downgrade(&self.0);
            thread::Builder::new()
                .name("kafka-tokens".into())
                .spawn(move || runtime.block_on(renew(shared)))?;
            state.is_started = true;
        }
        state.clients.push(client);
        state.tell(client);
        Ok(Subscription(self.clone(), client))
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        self.0.0.state.lock().clients.retain(|client| *client != self.1);
    }
}

impl State {
    fn tell(&self, Handle(client): Handle) {
        let text = |text: &str| CString::new(text).unwrap_or_default();
        if let Some(Token { value, expires }) = &self.token {
            let expires = expires.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as i64;
            let (value, principal, mut refusal) = (text(value), c"sluicebox", [0; 128]);
            // SAFETY: the client is alive while the state is locked, the texts are copied, and the buffer
            // has this length. A token that is refused has expired, which `failure` explains.
            unsafe {
                let (no_extensions, room) = (ptr::null_mut(), refusal.len());
                let (value, principal, refusal) = (value.as_ptr(), principal.as_ptr(), refusal.as_mut_ptr());
                rd_kafka_oauthbearer_set_token(
                    client,
                    value,
                    expires,
                    principal,
                    no_extensions,
                    0,
                    refusal,
                    room,
                );
            }
        }
        if let Some(failure) = &self.failure {
            // SAFETY: as above. The client keeps its token, and reports this as one of its errors.
            unsafe { rd_kafka_oauthbearer_set_token_failure(client, text(failure).as_ptr()) };
        }
    }
}

/// Runs until the supply is dropped.
async fn renew(supply: Weak<Shared>) {
    let (mut backoff, mut attempt) = (Backoff::default(), 0);
    while let Some(shared) = supply.upgrade() {
        let fetched = tokio::time::timeout(FETCH_TIMEOUT, (shared.fetch)()).await;
        let fetched = fetched.unwrap_or_else(|_| Err(format!("none came within {FETCH_TIMEOUT:?}")));
        let fetched = fetched.and_then(|token| match token.expires.duration_since(SystemTime::now()) {
            Ok(life) => Ok((token, life)),
            Err(_) => Err("the newest one has expired already".to_owned()),
        });
        let wait = {
            let mut state = shared.state.lock();
            let wait = match fetched {
                Ok((token, life)) => {
                    (state.token, state.failure, backoff, attempt) =
                        (Some(token), None, Backoff::default(), 0);
                    life / 2
                }
                Err(failure) => {
                    // librdkafka reports a failure only if its text is new.
                    attempt += 1;
                    state.failure = Some(format!("{failure} (attempt {attempt})"));
                    backoff.next_delay()
                }
            };
            state.clients.iter().for_each(|&client| state.tell(client));
            wait
        };
        drop(shared);
        tokio::time::sleep(wait.max(SHORTEST_WAIT)).await;
    }
}
