//! A Schema Registry in memory, with the REST calls that the product makes.

use std::collections::HashMap;
use std::sync::Arc;

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::header::AUTHORIZATION;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, Response};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use crate::server::Server;

/// It checks no compatibility: a test says what to refuse. For outages, put a proxy in front.
pub struct SchemaRegistry {
    server: Server,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    /// What was posted for each id, from 1.
    schemas: Vec<Value>,
    /// The id of each version.
    subjects: HashMap<String, Vec<usize>>,
    authorization: Option<String>,
    refused: Option<(u16, String)>,
}

impl SchemaRegistry {
    /// Starts an empty registry.
    pub fn start() -> Self {
        let state = Arc::new(Mutex::new(State::default()));
        let shared = state.clone();
        let server = Server::start(move |stream| {
            let state = shared.clone();
            let service = service_fn(move |request| answer(state.clone(), request));
            async move { drop(http1::Builder::new().serve_connection(TokioIo::new(stream), service).await) }
        });
        Self { server, state }
    }

    /// Its address.
    pub fn url(&self) -> String {
        self.server.url()
    }

    /// Answers 401 to every request without this `Authorization` header.
    pub fn demand(&self, authorization: &str) {
        self.state.lock().authorization = Some(authorization.into());
    }

    /// Answers `status` to the registration of any schema that contains `text`.
    pub fn refuse(&self, status: u16, text: &str) {
        self.state.lock().refused = Some((status, text.into()));
    }

    /// Registers a request's body, such as `{"schema": "..."}`, as somebody else would. Gives the id.
    pub fn add(&self, subject: &str, body: Value) -> u32 {
        self.state.lock().register(subject, body) as u32
    }

    /// The text of the schema with this id.
    pub fn schema(&self, id: u32) -> String {
        self.state.lock().schemas[id as usize - 1]["schema"].as_str().expect("a schema").into()
    }

    /// The text of each version of `subject`.
    pub fn versions(&self, subject: &str) -> Vec<String> {
        let ids = self.state.lock().subjects.get(subject).cloned().unwrap_or_default();
        ids.into_iter().map(|id| self.schema(id as u32)).collect()
    }
}

async fn answer(
    state: Arc<Mutex<State>>,
    request: Request<Incoming>,
) -> hyper::Result<Response<Full<Bytes>>> {
    let (head, body) = request.into_parts();
    let body: Value = serde_json::from_slice(&body.collect().await?.to_bytes()).unwrap_or_default();
    let path =
        Vec::from_iter(head.uri.path().split('/').map(|it| percent_decode_str(it).decode_utf8_lossy()));
    let path = Vec::from_iter(path.iter().skip(1).map(|segment| &**segment));
    let mut state = state.lock();
    let permitted = |wanted: &String| head.headers.get(AUTHORIZATION).is_some_and(|sent| sent == wanted);
    let answer = match (head.method, &path[..]) {
        _ if !state.authorization.as_ref().is_none_or(permitted) => Err((401, 401)),
        (Method::POST, ["subjects", subject, "versions"]) => state.post(subject, body),
        (Method::GET, ["subjects", subject, "versions", version]) => {
            state.version(subject, version).ok_or((404, 40401))
        }
        (Method::GET, ["schemas", "ids", id]) => id
            .parse()
            .ok()
            .and_then(|id: usize| state.schemas.get(id.checked_sub(1)?).cloned())
            .ok_or((404, 40403)),
        (Method::GET, ["schemas", "ids", id, "versions"]) => Ok(state.uses(id)),
        _ => Err((404, 404)),
    };
    let (status, body) = match answer {
        Ok(body) => (200, body),
        Err((status, code)) => (status, json!({ "error_code": code, "message": "the test says no" })),
    };
    Ok(Response::builder().status(status).body(body.to_string().into()).expect("a valid status"))
}

impl State {
    fn post(&mut self, subject: &str, body: Value) -> Result<Value, (u16, u32)> {
        let schema = body["schema"].as_str().ok_or((422, 42201))?;
        match &self.refused {
            Some((status, text)) if schema.contains(text) => Err((*status, (*status).into())),
            _ => Ok(json!({ "id": self.register(subject, body) })),
        }
    }

    fn register(&mut self, subject: &str, body: Value) -> usize {
        let id = 1 + self.schemas.iter().position(|known| *known == body).unwrap_or_else(|| {
            self.schemas.push(body);
            self.schemas.len() - 1
        });
        let versions = self.subjects.entry(subject.into()).or_default();
        versions.extend((!versions.contains(&id)).then_some(id));
        id
    }

    fn uses(&self, id: &str) -> Value {
        let uses = self.subjects.iter().filter_map(|(subject, ids)| {
            let version = 1 + ids.iter().position(|known| known.to_string() == id)?;
            Some(json!({ "subject": subject, "version": version }))
        });
        uses.collect()
    }

    fn version(&self, subject: &str, version: &str) -> Option<Value> {
        let versions = self.subjects.get(subject)?;
        let version = if version == "latest" { versions.len() } else { version.parse().ok()? };
        let id = *versions.get(version.checked_sub(1)?)?;
        let mut body = self.schemas[id - 1].clone();
        (body["subject"], body["version"], body["id"]) = (subject.into(), version.into(), id.into());
        Some(body)
    }
}
