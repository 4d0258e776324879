//! The keys that a source and a sink have in common.

use std::collections::BTreeSet;

use toml::Value;

use super::document::{Document, Table, escaped};
use super::kcql::{self, Statement};
use super::options::{Notes, Options};
use super::references::{Lookup, Providers, is_secret, variable_name};
use super::remark::{Place, Remark};
use super::text::Text;
use super::{ConnectorFiles, KCQL, files, sink, source};
use crate::catalogue;
use crate::config::{find_option, typed};

const MOST_KEYS: usize = 1000;

/// Settings of what Sluicebox does its own way, none of which changes what is written.
const IDLE: &[&str] = &[
    "tasks.max",
    "tasks.max.enforce",
    "config.action.reload",
    "errors.log.",
    "errors.retry.",
    "admin.override.",
    "consumer.override.",
    "producer.override.",
    "connect.s3.max.retries",
    "connect.s3.retry.interval",
    "connect.s3.http.",
    "connect.s3.pool.max.connections",
    "connect.s3.seek.max.files",
    "connect.s3.delete.mode",
    "connect.s3.log.metrics",
    "connect.progress.enabled",
];

/// A translation under way.
pub(super) struct Translation<'a> {
    pub(super) name: Text,
    pub(super) connector: Options,
    pub(super) worker: Options,
    pub(super) document: Document,
    pub(super) notes: Notes,
    pub(super) lookup: Lookup<'a>,
}

pub(super) fn translate(files: ConnectorFiles<'_>, lookup: Lookup<'_>) -> Result<(Document, Notes), Remark> {
    let mut notes = Notes::default();
    let (mut connector, worker) = load(files, lookup, &mut notes)?;
    let is_sink = is_sink(&mut connector)?;
    let name = connector.take("name").ok_or_else(|| {
        Remark::whole("`name` is missing; add the name that the connector has in Connect, since its position is kept under it")
    })?;
    let mut translation =
        Translation { name, connector, worker, document: Document::default(), notes, lookup };
    let statements = translation.statements()?;
    if is_sink {
        sink::translate(&mut translation, statements)?;
    } else {
        source::translate(&mut translation, statements)?;
    }
    translation.error_policy(is_sink)?;
    translation.own_options(if is_sink { ["kafka", "s3"] } else { ["s3", "kafka"] })?;
    sink::note_unstated_zone(&mut translation);

    let Translation { mut connector, document, mut notes, .. } = translation;
    let mut names = BTreeSet::new();
    if let Some(second) = document.pipelines.iter().find(|pipeline| !names.insert(&pipeline.name)) {
        return Err(second
            .origin
            .remark("an earlier statement reads this too; make it a connector of its own"));
    }
    connector.pass_over(IDLE, &mut notes);
    connector.finish(if is_sink { "the S3 sink" } else { "the S3 source" }, &mut notes);
    Ok((document, notes))
}

/// The connector's settings and the worker's.
fn load(
    files: ConnectorFiles<'_>,
    lookup: Lookup<'_>,
    notes: &mut Notes,
) -> Result<(Options, Options), Remark> {
    let mut entries = files::entries(files.worker.unwrap_or_default(), true)?;
    entries.extend(files::entries(files.connector, false)?);
    if entries.len() > MOST_KEYS {
        return Err(Remark::whole(format!("there are more than {MOST_KEYS} keys")));
    }
    let classes = entries.iter().filter_map(|entry| {
        let provider = entry.place.key.strip_prefix("config.providers.")?.strip_suffix(".class")?;
        Some((provider.to_owned(), entry.value.trim().to_owned()))
    });
    let providers = Providers { classes: classes.collect(), lookup };
    let (mut connector, mut worker) = (Options::default(), Options::default());
    for files::Entry { mut place, value, lost_backslash, is_bare } in entries {
        if place.line.is_some() && !place.in_worker && kcql::is_keyword(&place.key) {
            let why = format!(
                "this line is KCQL, but no part of `{KCQL}`; end the line before it with `\\`, and no blank after that"
            );
            return Err(Remark::at(&Place { key: String::new(), ..place }, None, why));
        }
        // Such a line may be the rest of a secret that lacks its backslash, so it is not shown.
        let is_padded_word = value.trim_matches(['=', ' ']).is_empty() && !place.key.contains('.');
        if (is_bare || is_padded_word) && place.line.is_some() {
            let place = Place { key: String::new(), ..place };
            notes.notices.push(Remark::at(&place, None, "this line sets nothing, and is ignored"));
            continue;
        }
        // Lenses reads its own keys in any letter case.
        if place.key.to_lowercase().starts_with("connect.s3.") {
            place.key = place.key.to_lowercase();
        }
        let resolved = providers.resolve(&place.key, &value);
        let (key, in_worker, has_stray) = (place.key.clone(), place.in_worker, resolved.has_stray);
        let text = Text::new(place, resolved);
        if has_stray && !in_worker {
            notes.add(&text, "a `${..}` in it names no provider that is declared, and stays as text");
        }
        if lost_backslash && !in_worker {
            notes
                .add(&text, "a properties file drops a single backslash, as in `\\d`; write two to keep one");
        }
        if in_worker { &mut worker } else { &mut connector }.insert(key, text.clone(), text, notes);
    }
    connector.under("config.providers");
    Ok((connector, worker))
}

fn is_sink(connector: &mut Options) -> Result<bool, Remark> {
    const CLASSES: &str = "`io.lenses.streamreactor.connect.aws.s3.sink.S3SinkConnector` or its \
                           `source.S3SourceConnector`";
    let missing = || {
        Remark::whole(format!(
            "`connector.class` is missing; expected properties or JSON (not YAML) with {CLASSES}"
        ))
    };
    let class = connector.take("connector.class").ok_or_else(missing)?;
    let is_of_lenses = class.plain()?.starts_with("io.lenses.") || !class.raw().contains('.');
    match class.class()? {
        "S3SinkConnector" | "S3Sink" if is_of_lenses => Ok(true),
        "S3SourceConnector" | "S3Source" if is_of_lenses => Ok(false),
        _ => Err(class.remark(format!("`{class}` is not supported; expected {CLASSES}"))),
    }
}

impl Translation<'_> {
    fn statements(&mut self) -> Result<Vec<Statement>, Remark> {
        for key in ["connect.s3.config.profiles", "connect.s3.kcql.builder"] {
            self.connector.refuse(key, "write what it holds as keys of this file")?;
        }
        let missing = || Remark::whole(format!("`{KCQL}` is missing"));
        let text = self.connector.take_verbatim(KCQL).ok_or_else(missing)?;
        kcql::parse(&text, &mut self.notes.notices)
    }

    /// The options that reach the bucket. The keys without `connect.s3.` are those of early releases.
    pub(super) fn aws(&mut self) -> Result<Table, Remark> {
        let (connector, notes, mut aws) = (&mut self.connector, &mut self.notes, Table::default());
        let mut take = |name: &str, old: &str| connector.take_any(&[&format!("connect.s3.{name}"), old]);
        if let Some(region) = take("aws.region", "aws.region") {
            aws.copy("aws.region", &region);
        }
        let endpoint = take("custom.endpoint", "aws.custom.endpoint");
        if let Some(endpoint) = &endpoint {
            aws.set_template("aws.endpoint", notes.url("S3_ENDPOINT", endpoint), endpoint);
        }
        // Despite its name, `vhost.bucket=true` asks for buckets by path.
        let by_path = take("vhost.bucket", "aws.vhost.bucket");
        if let Some(by_path) = take("path.style.access", "connect.s3.aws.path.style.access").or(by_path) {
            aws.set("aws.path_style", by_path.boolean()?, &by_path);
        } else if let Some(endpoint) = endpoint.filter(|endpoint| has_host_name(endpoint.raw())) {
            aws.set("aws.path_style", false, &endpoint);
        }
        let mode = take("aws.auth.mode", "aws.auth.mode");
        let keys = ["aws.access.key", "aws.secret.key"].map(|name| take(name, name));
        let has_keys = notes.lenient(mode.as_ref(), &[("Credentials", true), ("Default", false)])?;
        match (mode.filter(|_| has_keys == Some(true)), keys) {
            (Some(_), [Some(access), Some(secret)]) => {
                aws.set_template("aws.access_key", notes.secret("S3_ACCESS_KEY", &access), &access);
                aws.set_template("aws.secret_key", notes.secret("S3_SECRET_KEY", &secret), &secret);
            }
            (Some(mode), _) => {
                return Err(
                    mode.remark("this needs `connect.s3.aws.access.key` and `connect.s3.aws.secret.key`")
                );
            }
            (None, keys) => keys.iter().flatten().for_each(|key| {
                notes.add(
                    key,
                    "this is ignored, as by Lenses, without `connect.s3.aws.auth.mode=Credentials`",
                );
            }),
        }
        Ok(aws)
    }

    /// Every policy comes to the same, since neither an outage nor a bad record may lose anything.
    fn error_policy(&mut self, is_sink: bool) -> Result<(), Remark> {
        let letters = if is_sink { "a file under `_dead-letters/`" } else { "the topic `TOPIC.dead-letter`" };
        let message = format!("outages are always waited out, and a bad record always goes to {letters}");
        if let Some(policy) = self.connector.take("connect.s3.error.policy") {
            policy.choice(&[("THROW", ()), ("NOOP", ()), ("RETRY", ())])?;
            self.notes.add(&policy, &message);
        }
        for key in ["errors.tolerance", "errors.deadletterqueue.topic.name"] {
            self.connector.take(key).inspect(|setting| self.notes.add(setting, &message));
        }
        self.connector.pass_over(&["errors.deadletterqueue."], &mut self.notes);
        Ok(())
    }

    /// `sluicebox.NAME` sets any option of the pipeline file, as `--set NAME` does.
    fn own_options(&mut self, types: [&str; 2]) -> Result<(), Remark> {
        let mut own = self.worker.under("sluicebox.");
        own.overlay(self.connector.under("sluicebox."));
        let mut options = None;
        for (name, text) in own.into_values() {
            let (options, text) = (options.get_or_insert_with(catalogue), text.trimmed());
            let (path, kind) = find_option(&name, options, types);
            let is_secret = is_secret(&name) || text.raw().contains("PRIVATE KEY");
            let value = match typed(text.raw(), kind) {
                Value::String(_) if is_secret => self.notes.secret(&variable_name(&name), &text).into(),
                Value::String(_) => self.notes.url(&variable_name(&name), &text).into(),
                Value::Table(_) => return Err(text.remark("give each option of this table a key of its own")),
                _ => escaped(typed(text.plain()?, kind)),
            };
            let Document { top, kafka, registry, pipelines } = &mut self.document;
            let (tables, skipped): (Vec<&mut Table>, _) = match (path[0].as_str(), path.len()) {
                ("kafka", 2..) => (vec![kafka], 1),
                ("schema_registry", 2..) => (vec![registry], 1),
                ("source", 2..) => (pipelines.iter_mut().map(|it| &mut it.source).collect(), 1),
                ("sink", 2..) => (pipelines.iter_mut().map(|it| &mut it.sink).collect(), 1),
                ("kafka" | "schema_registry" | "source" | "sink" | "pipelines", _) => {
                    return Err(text.remark("expected an option's name, as in `sluicebox.source.since`"));
                }
                (first, _) if options.iter().any(|it| it.table.is_empty() && it.name == first) => {
                    (vec![top], 0)
                }
                _ => (pipelines.iter_mut().map(|it| &mut it.options).collect(), 0),
            };
            tables.into_iter().for_each(|table| table.put(path[skipped..].to_vec(), value.clone(), &text));
        }
        Ok(())
    }
}

/// Java's SDK puts the bucket before an endpoint's host, unless that is an IP address.
fn has_host_name(url: &str) -> bool {
    let host = url.rsplit("://").next().and_then(|rest| rest.split([':', '/']).next());
    host.is_some_and(|host| host.contains('.') && host.ends_with(char::is_alphabetic))
}

/// `bucket` or `bucket:prefix`.
pub(super) struct Location {
    pub(super) bucket: Text,
    prefix: Option<Text>,
}

impl Location {
    pub(super) fn parse(text: &Text) -> Result<Self, Remark> {
        let Some((bucket, prefix)) = text.split_once(':') else { return Ok(Self::new(text.clone(), None)) };
        if prefix.raw().contains(':') || bucket.is("s3") && prefix.raw().starts_with("//") {
            return Err(text.remark("expected `bucket` or `bucket:prefix`"));
        }
        Ok(Self::new(bucket, Some(prefix)))
    }

    pub(super) fn new(bucket: Text, prefix: Option<Text>) -> Self {
        let prefix = prefix.map(|prefix| prefix.trimmed_of(|character| character == '/'));
        Self { bucket, prefix: prefix.filter(|prefix| !prefix.raw().is_empty()) }
    }

    /// A TOML string for the prefix as a folder, which is empty for a whole bucket.
    pub(super) fn folder(&self) -> String {
        self.prefix.as_ref().map(|prefix| prefix.template() + "/").unwrap_or_default()
    }

    /// A TOML string for its URL.
    pub(super) fn url(&self) -> String {
        format!("s3://{}/{}", self.bucket.template(), self.folder())
    }
}
