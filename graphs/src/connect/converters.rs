//! Connect's converters, and the Schema Registry that they name.

use super::options::Options;
use super::remark::Remark;
use super::text::Text;
use super::translate::Translation;

/// What a converter takes a topic's bytes for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Encoding {
    String,
    Bytes,
    Json,
    /// `{"schema": .., "payload": ..}`, which is what `JsonConverter` means by default.
    JsonWithSchema,
    JsonSchema,
    Avro,
    Protobuf,
}

pub(super) struct Converter {
    pub(super) encoding: Encoding,
    pub(super) class: Text,
}

impl Translation<'_> {
    /// The converter of the `key` or the `value`, if a file names one. `writes` is for a source.
    pub(super) fn converter(&mut self, part: &str, writes: bool) -> Result<Option<Converter>, Remark> {
        let Some((class, mut options)) = self.converter_settings(part) else { return Ok(None) };
        let has_schemas = options.flag("schemas.enable")? != Some(false);
        let encoding = match class.class()? {
            "StringConverter" => Encoding::String,
            "ByteArrayConverter" => Encoding::Bytes,
            "JsonConverter" if has_schemas => Encoding::JsonWithSchema,
            "JsonConverter" => Encoding::Json,
            "JsonSchemaConverter" => Encoding::JsonSchema,
            "AvroConverter" if class.raw().starts_with("io.confluent.") => Encoding::Avro,
            "ProtobufConverter" if class.raw().starts_with("io.confluent.") => Encoding::Protobuf,
            _ => {
                return Err(class.remark(format!(
                    "`{class}` is not supported; Kafka's String, ByteArray and Json converters are, and \
                     Confluent's Avro, Protobuf and JsonSchema converters"
                )));
            }
        };
        let charset = options.take_any(&["converter.encoding", "encoding"]);
        if let Some(charset) = charset.filter(|charset| !charset.is("UTF-8") && !charset.is("UTF8")) {
            return Err(charset.remark("only `UTF-8` is supported"));
        }
        if matches!(encoding, Encoding::Avro | Encoding::Protobuf) {
            self.registry(&class, &mut options)?;
            if writes {
                refuse_other_subjects(&mut options)?;
            }
        }
        self.pass_over_rest(options);
        Ok(Some(Converter { encoding, class }))
    }

    /// For a part of the records that nothing looks at.
    pub(super) fn skip_converter(&mut self, part: &str) {
        self.converter_settings(part);
    }

    /// Headers stay as the topic has them, which is what these three come to.
    pub(super) fn header_converter(&mut self) -> Result<(), Remark> {
        let Some((class, options)) = self.converter_settings("header") else { return Ok(()) };
        if !matches!(class.class()?, "SimpleHeaderConverter" | "StringConverter" | "ByteArrayConverter") {
            return Err(class.remark(format!("`{class}` is not supported for headers")));
        }
        self.pass_over_rest(options);
        Ok(())
    }

    /// A converter has the options of the file that names its class, and no others.
    fn converter_settings(&mut self, part: &str) -> Option<(Text, Options)> {
        let (key, prefix) = (format!("{part}.converter"), format!("{part}.converter."));
        let own = self.connector.under(&prefix);
        if let Some(class) = self.connector.take(&key) {
            return Some((class, own));
        }
        for (_, option) in own.into_values() {
            self.notes
                .add(&option, format!("this is ignored, as by Connect, without `{key}` in the same file"));
        }
        Some((self.worker.take(&key)?, self.worker.under(&prefix)))
    }

    fn pass_over_rest(&mut self, options: Options) {
        self.notes.idle.extend(options.into_values().map(|(_, option)| option.key().to_owned()));
    }

    fn registry(&mut self, class: &Text, options: &mut Options) -> Result<(), Remark> {
        let missing = || class.remark(format!("this needs `{}.schema.registry.url`", class.key()));
        let urls = options.take("schema.registry.url").map(|urls| urls.items()).unwrap_or_default();
        let url = urls.first().ok_or_else(missing)?;
        if urls.len() > 1 {
            self.notes.add(url, "only the first of these addresses is used");
        }
        let (registry, notes) = (&mut self.document.registry, &mut self.notes);
        if registry.origin("url").is_some_and(|other| other.raw() != url.raw()) {
            return Err(url.remark("keys and values have to use the same Schema Registry"));
        }
        registry.set_template("url", notes.url("REGISTRY_URL", url), url);
        for store in ["truststore", "keystore"] {
            let why =
                "the registry's certificate is checked against the system's authorities, and none is sent";
            options.refuse(&format!("schema.registry.ssl.{store}.location"), why)?;
        }
        let source = options.take("basic.auth.credentials.source");
        source.map(|source| source.choice(&[("USER_INFO", ()), ("URL", ())])).transpose()?;
        if let Some(user) =
            options.take_any(&["basic.auth.user.info", "schema.registry.basic.auth.user.info"])
        {
            let parts = user.unknown_part().map(|part| (part.clone(), part));
            let (name, password) =
                user.split_once(':').or(parts).ok_or_else(|| user.remark("expected `USER:PASSWORD`"))?;
            registry.set_template("username", notes.secret("REGISTRY_USERNAME", &name), &name);
            registry.set_template("password", notes.secret("REGISTRY_PASSWORD", &password), &password);
        }
        let source = options.take("bearer.auth.credentials.source");
        source.map(|source| source.choice(&[("STATIC_TOKEN", ())])).transpose()?;
        if let Some(token) = options.take("bearer.auth.token") {
            registry.set_template("token", notes.secret("REGISTRY_TOKEN", &token), &token);
        }
        Ok(())
    }
}

/// A source registers each file's schema under its topic's name.
fn refuse_other_subjects(options: &mut Options) -> Result<(), Remark> {
    let strategy = options.take("value.subject.name.strategy");
    let others = [
        strategy.filter(|strategy| !strategy.raw().ends_with(".TopicNameStrategy")),
        options.take_if("auto.register.schemas", false)?,
        options.take_if("use.latest.version", true)?,
        options.take("use.schema.id"),
    ];
    let why = "this is not supported: each file's schema is registered as `TOPIC-value`; remove it, and set \
               `sluicebox.sink.subject` or `sluicebox.sink.schema_file` if need be";
    others.into_iter().flatten().next().map_or(Ok(()), |setting| Err(setting.remark(why)))
}
