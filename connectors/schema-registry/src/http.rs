//! One request, repeated until the registry gives a real answer.

use std::error::Error;
use std::time::Duration;

use parking_lot::Mutex;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::header::{ACCEPT, CONTENT_TYPE};
use reqwest::{Client, RequestBuilder, StatusCode, Url, redirect};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use sluicebox_record::{Backoff, Health, Impact, ServiceHealth};

use crate::options::{Credentials, origin};
use crate::{InvalidRegistry, Refusal, Registry, RegistryOptions};

const MEDIA_TYPE: &str = "application/vnd.schemaregistry.v1+json";
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
const TIMEOUT: Duration = Duration::from_secs(20);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const LONGEST_REPLY: usize = 16 << 20;
const LONGEST_REASON: usize = 1000;
/// Failures in a row that are an ordinary hiccup, not yet an outage.
const HICCUPS: u32 = 2;
/// The registry's codes for a missing subject, version and schema. Any other 404 is a wrong URL.
const NOT_FOUND: [u32; 3] = [40401, 40402, 40403];
/// Its code for being read-only, which is no fault of the schema.
const READ_ONLY: u32 = 42205;

pub(crate) struct Http {
    client: Client,
    pub(crate) base: Url,
    credentials: Credentials,
    health: ServiceHealth,
    /// How many requests are waiting out an outage.
    waiting: Mutex<usize>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Complaint {
    error_code: u32,
    message: String,
}

/// Why an attempt has to be repeated.
enum Setback {
    Outage(String),
    /// It is no fault of a record either, but only a person can mend it.
    Denied(StatusCode),
}

impl<Text: Into<String>> From<Text> for Setback {
    fn from(problem: Text) -> Self {
        Self::Outage(problem.into())
    }
}

/// An answer, nothing if there is no such thing, or a refusal.
type Answer<T> = Result<Option<T>, Refusal>;

impl Http {
    pub(crate) fn new(options: RegistryOptions, health: &Health) -> Result<Self, InvalidRegistry> {
        let (base, credentials) = options.resolve()?;
        // Requests are rare and come from any thread, so no connection is kept.
        let mut client = Client::builder().pool_max_idle_per_host(0).redirect(redirect::Policy::none());
        if base.scheme() == "http" {
            // Plain HTTP has to work on a machine with no certificates.
            client = client.tls_certs_only([]);
        }
        let client = client.connect_timeout(CONNECT_TIMEOUT).timeout(TIMEOUT).build();
        let client =
            client.map_err(|error| InvalidRegistry(format!("cannot set up TLS: {}", causes(error))))?;
        let health = health.service(Registry::SERVICE, Impact::Halt);
        Ok(Self { client, base, credentials, health, waiting: Mutex::default() })
    }

    /// Gets `path`, or posts `body` to it.
    pub(crate) async fn call<T: DeserializeOwned>(&self, path: &[&str], body: Option<String>) -> Answer<T> {
        let (mut backoff, mut failures, mut outage) = (Backoff::default(), 0, None);
        loop {
            let problem = match self.attempt(path, body.clone()).await {
                Ok(answer) => return answer,
                Err(problem) => problem,
            };
            failures += 1;
            if failures > HICCUPS {
                outage.get_or_insert_with(|| Outage::join(self));
                let origin = origin(&self.base);
                match problem {
                    Setback::Outage(problem) => self.health.failing(format_args!("{origin}: {problem}")),
                    Setback::Denied(status) => self.health.refused(format_args!(
                        "{origin}: {status}; check the credentials in `[schema_registry]`, and their access to \
                         the subject"
                    )),
                }
            }
            backoff.wait().await;
        }
    }

    /// Gets `path` if that works at once. For what not every registry offers.
    pub(crate) async fn try_get<T: DeserializeOwned>(&self, path: &[&str]) -> Option<T> {
        self.attempt(path, None).await.ok()?.ok()?
    }

    async fn attempt<T: DeserializeOwned>(
        &self,
        path: &[&str],
        body: Option<String>,
    ) -> Result<Answer<T>, Setback> {
        let posting = body.is_some();
        let mut response = self.request(path, body).send().await.map_err(causes)?;
        let (status, mut reply) = (response.status(), Vec::new());
        while let Some(chunk) = response.chunk().await.map_err(causes)? {
            reply.extend_from_slice(&chunk);
            if reply.len() > LONGEST_REPLY {
                return Err("the reply is too long to be a registry's; check `url`".into());
            }
        }
        if status.is_success() {
            let answer = serde_json::from_slice(&reply).map(|answer| Ok(Some(answer)));
            return answer.map_err(|_| "the reply is not a registry's; check `url`".into());
        }
        let complaint: Complaint = serde_json::from_slice(&reply).unwrap_or_default();
        match (status.as_u16(), complaint.error_code) {
            (404, code) if !posting && NOT_FOUND.contains(&code) => Ok(Ok(None)),
            (422, READ_ONLY) => Err("it is read-only".into()),
            (409, _) => Ok(Err(Refusal::Incompatible(self.reason(status, complaint)))),
            (413 | 422, _) => Ok(Err(Refusal::Invalid(self.reason(status, complaint)))),
            (401 | 403, _) => Err(Setback::Denied(status)),
            (300..=407, _) => Err(format!("{status}; check `url`").into()),
            _ => Err(status.to_string().into()),
        }
    }

    fn request(&self, path: &[&str], body: Option<String>) -> RequestBuilder {
        let segments = path.iter().map(|segment| format!("/{}", utf8_percent_encode(segment, RESERVED)));
        let mut url = self.base.clone();
        url.set_path(&format!("{}{}", self.base.path().trim_end_matches('/'), String::from_iter(segments)));
        let request = match body {
            Some(body) => self.client.post(url).header(CONTENT_TYPE, MEDIA_TYPE).body(body),
            None => self.client.get(url),
        };
        let request = request.header(ACCEPT, format!("{MEDIA_TYPE}, application/json"));
        match &self.credentials {
            Credentials::None => request,
            Credentials::Basic { username, password } => request.basic_auth(username, password.as_ref()),
            Credentials::Bearer(token) => request.bearer_auth(token),
        }
    }

    /// The registry's own words, less any secret that it echoes.
    fn reason(&self, status: StatusCode, Complaint { message, .. }: Complaint) -> String {
        let message = match &self.credentials {
            _ if message.is_empty() => status.to_string(),
            Credentials::Basic { password: Some(secret), .. } | Credentials::Bearer(secret) => {
                message.replace(secret, "***")
            }
            _ => message,
        };
        message.chars().take(LONGEST_REASON).collect()
    }
}

/// A request's part in an outage. The report ends with the last of them, also if that is dropped,
/// because nothing else would ask again.
struct Outage<'a>(&'a Http);

impl<'a> Outage<'a> {
    fn join(http: &'a Http) -> Self {
        *http.waiting.lock() += 1;
        Self(http)
    }
}

impl Drop for Outage<'_> {
    fn drop(&mut self) {
        let mut waiting = self.0.waiting.lock();
        *waiting -= 1;
        if *waiting == 0 {
            self.0.health.working();
        }
    }
}

fn causes(error: reqwest::Error) -> String {
    let error = error.without_url();
    let chain = std::iter::successors(Some(&error as &dyn Error), |&error| error.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
