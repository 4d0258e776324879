//! The calls, and what is remembered of their answers.

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use sluicebox_record::Health;
use tokio::time::Instant;

use crate::cache::Cache;
use crate::http::Http;
use crate::options::origin;
use crate::{InvalidRegistry, RegistryOptions};

/// A refusal is asked about again after this long, in case the subject's rules have been changed.
const REFUSAL_LASTS: Duration = Duration::from_secs(30);
const MOST_REFERENCES: usize = 1000;

/// A registered schema.
#[derive(Clone, Debug, Deserialize, PartialEq, Eq)]
pub struct Schema {
    /// Its text.
    #[serde(rename = "schema")]
    pub text: String,
    /// `AVRO`, `JSON` or `PROTOBUF`.
    #[serde(rename = "schemaType", default = "avro")]
    pub kind: String,
    /// The schemas whose types it uses.
    #[serde(default)]
    pub references: Vec<Reference>,
}

fn avro() -> String {
    "AVRO".into()
}

/// Where a type that a schema uses is defined.
#[derive(Clone, Debug, Deserialize, PartialEq, Eq, Serialize)]
pub struct Reference {
    /// What the schema calls it.
    pub name: String,
    /// The subject that defines it.
    pub subject: String,
    /// The version of that subject.
    pub version: u32,
}

/// One version of a subject.
#[derive(Clone, Debug, Deserialize, PartialEq, Eq)]
pub struct Version {
    /// The schema's id, which records carry.
    pub id: u32,
    /// Its number within the subject, from 1.
    #[serde(rename = "version")]
    pub number: u32,
    /// The schema.
    #[serde(flatten)]
    pub schema: Schema,
}

/// The registry works, and says no. Asking again would not help.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    /// The schema breaks the subject's compatibility rule.
    #[error("the registry finds the schema incompatible with the subject's earlier ones: {0}")]
    Incompatible(String),
    /// The schema or the subject's name is not valid.
    #[error("the registry finds the schema or subject invalid: {0}")]
    Invalid(String),
}

/// A connection to a registry. Clones share its caches.
#[derive(Clone)]
pub struct Registry(Arc<Shared>);

/// The registry's answer, and when it came.
type Registration = (Result<u32, Refusal>, Instant);

struct Shared {
    http: Http,
    /// Held during a registration, so that many objects with one schema make one request.
    registering: tokio::sync::Mutex<()>,
    registered: Cache<(String, Arc<str>), Registration>,
    by_id: Cache<u32, Arc<Schema>>,
}

impl Registry {
    /// The name under which it reports to [`Health`].
    pub const SERVICE: &str = "schema registry";

    /// Checks the options. It makes no request.
    pub fn new(options: RegistryOptions, health: &Health) -> Result<Self, InvalidRegistry> {
        let http = Http::new(options, health)?;
        let (registering, registered, by_id) = Default::default();
        Ok(Self(Arc::new(Shared { http, registering, registered, by_id })))
    }

    /// The id of an Avro schema, which becomes a version of `subject` unless it is one.
    pub async fn register(&self, subject: &str, schema: &Arc<str>) -> Result<u32, Refusal> {
        if let Some(known) = self.registered(subject, schema) {
            return known;
        }
        let _turn = self.0.registering.lock().await;
        if let Some(known) = self.registered(subject, schema) {
            return known;
        }
        let answer =
            self.add(subject, &Schema { text: schema.to_string(), kind: avro(), references: vec![] }).await;
        let key = (subject.to_owned(), schema.clone());
        self.0.registered.insert(key, (answer.clone(), Instant::now()), schema.len());
        answer
    }

    /// Like [`register`](Self::register), for a schema of any type. This is asked anew each time.
    pub async fn add(&self, subject: &str, schema: &Schema) -> Result<u32, Refusal> {
        #[derive(Deserialize)]
        struct Registered {
            id: u32,
        }

        let mut body = serde_json::json!({ "schema": schema.text });
        if schema.kind != avro() {
            body["schemaType"] = schema.kind.as_str().into();
        }
        if !schema.references.is_empty() {
            body["references"] = serde_json::json!(schema.references);
        }
        let path = ["subjects", subject, "versions"];
        let answer = self.0.http.call::<Registered>(&path, Some(body.to_string())).await?;
        answer.map(|it| it.id).ok_or_else(|| missing("the subject"))
    }

    /// The subjects and versions that the schema with this id is. None if the registry does not tell.
    pub async fn uses(&self, id: u32) -> Vec<(String, u32)> {
        #[derive(Deserialize)]
        struct Use {
            subject: String,
            version: u32,
        }

        let uses = self.0.http.try_get::<Vec<Use>>(&["schemas", "ids", &id.to_string(), "versions"]).await;
        uses.into_iter().flatten().map(|it| (it.subject, it.version)).collect()
    }

    /// Which version of `subject` the schema with this id is.
    pub async fn version_of(&self, subject: &str, id: u32) -> Result<u32, Refusal> {
        for number in (1..=self.latest(subject).await?.map_or(0, |latest| latest.number)).rev() {
            if self.version(subject, number).await?.is_some_and(|version| version.id == id) {
                return Ok(number);
            }
        }
        Err(missing("the version that was registered"))
    }

    /// What [`register`](Self::register) would answer without a request.
    pub fn registered(&self, subject: &str, schema: &Arc<str>) -> Option<Result<u32, Refusal>> {
        let (answer, when) = self.0.registered.get(&(subject.to_owned(), schema.clone()))?;
        (answer.is_ok() || when.elapsed() < REFUSAL_LASTS).then_some(answer)
    }

    /// The newest version of `subject`, if it has any. This is asked anew each time.
    pub async fn latest(&self, subject: &str) -> Result<Option<Version>, Refusal> {
        self.0.http.call(&["subjects", subject, "versions", "latest"], None).await
    }

    /// One version of `subject`, if it exists.
    pub async fn version(&self, subject: &str, number: u32) -> Result<Option<Version>, Refusal> {
        self.0.http.call(&["subjects", subject, "versions", &number.to_string()], None).await
    }

    /// The schema with this id, if there is one.
    pub async fn schema(&self, id: u32) -> Result<Option<Arc<Schema>>, Refusal> {
        if let Some(known) = self.0.by_id.get(&id) {
            return Ok(Some(known));
        }
        let schema = self.0.http.call::<Schema>(&["schemas", "ids", &id.to_string()], None).await?;
        Ok(schema.map(Arc::new).inspect(|schema| self.0.by_id.insert(id, schema.clone(), schema.text.len())))
    }

    /// The texts of all that `schema` refers to, directly or not, each once.
    pub async fn referenced(&self, schema: &Schema) -> Result<Vec<String>, Refusal> {
        Ok(self.dependencies(schema).await?.into_iter().map(|(_, schema)| schema.text).collect())
    }

    /// Like [`referenced`](Self::referenced), with all that is known of each.
    pub async fn dependencies(&self, schema: &Schema) -> Result<Vec<(Reference, Schema)>, Refusal> {
        let (mut wanted, mut seen, mut all) = (schema.references.clone(), HashSet::new(), Vec::new());
        while let Some(Reference { name, subject, version }) = wanted.pop() {
            if !seen.insert((subject.clone(), version)) {
                continue;
            }
            if seen.len() > MOST_REFERENCES {
                return Err(Refusal::Invalid(format!("it refers to more than {MOST_REFERENCES} others")));
            }
            let found = self.version(&subject, version).await?.ok_or_else(|| missing(&name))?.schema;
            wanted.extend_from_slice(&found.references);
            all.push((Reference { name, subject, version }, found));
        }
        Ok(all)
    }
}

fn missing(what: &str) -> Refusal {
    Refusal::Invalid(format!("{what} does not exist"))
}

impl fmt::Debug for Registry {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Registry").field(&origin(&self.0.http.base)).finish()
    }
}
