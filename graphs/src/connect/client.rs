//! The settings of Java's Kafka client, as `[kafka]`.

use std::ops::Range;

use super::BROKERS;
use super::document::Table;
use super::options::{Notes, Options};
use super::remark::Remark;
use super::text::Text;
use super::translate::Translation;

/// These mean the same to librdkafka.
const SHARED: &[&str] = &[
    "client.id",
    "client.rack",
    "compression.type",
    "linger.ms",
    "group.protocol",
    "session.timeout.ms",
    "heartbeat.interval.ms",
    "max.poll.interval.ms",
];

/// These would change the records or their partitions.
const REFUSED: &[&str] = &["partitioner.class", "ssl.engine.factory.class"];

#[derive(Clone)]
enum Mechanism {
    Plain,
    Scram(&'static str),
    Iam,
    Bearer,
}

impl Translation<'_> {
    /// Fills in `[kafka]` for a `consumer` or a `producer`, and takes the settings named in `own` for the caller.
    pub(super) fn client<const N: usize>(
        &mut self,
        role: &str,
        own: [&str; N],
    ) -> Result<[Option<Text>; N], Remark> {
        let mut client = self.worker.extract(of_connection);
        client.overlay(self.worker.under(&format!("{role}.")));
        client.overlay(self.connector.extract(of_connection));
        client.overlay(self.connector.under(&format!("{role}.override.")));
        let (kafka, notes) = (&mut self.document.kafka, &mut self.notes);

        let brokers = client.take("bootstrap.servers").unwrap_or_else(|| {
            let why = format!(
                "this is missing; add it, pass the worker's file with `--worker`, or set `{BROKERS}`"
            );
            Text::of_variable("bootstrap.servers", BROKERS, (self.lookup)(BROKERS).ok_or(why))
        });
        kafka.copy("brokers", &brokers);
        security(&mut client, kafka, notes)?;
        for name in REFUSED {
            client.refuse(name, "Java classes cannot run here")?;
        }
        if let Some(ignoring) = client.take_if("partitioner.ignore.keys", true)? {
            return Err(ignoring.remark("this is not supported: a record's key decides its partition"));
        }
        let interceptors =
            client.take("interceptor.classes").map(|classes| classes.items()).unwrap_or_default();
        if let Some(class) = interceptors.iter().find(|class| !class.raw().contains(".Monitoring")) {
            return Err(class.remark(format!("`{class}` is not supported: Java classes cannot run here")));
        }
        for (name, value) in SHARED.iter().filter_map(|&name| Some((name, client.take(name)?))) {
            kafka.put(vec!["properties".into(), name.into()], value.template().into(), &value);
        }
        let own = own.map(|name| client.take(name));
        notes.idle.extend(
            client.into_values().map(|(_, value)| value).chain(interceptors).map(|it| it.key().into()),
        );
        Ok(own)
    }
}

fn of_connection(name: &str) -> Option<&str> {
    ["bootstrap.servers", "security.protocol", "sasl.", "ssl."]
        .iter()
        .any(|it| name.starts_with(it))
        .then_some(name)
}

fn security(client: &mut Options, kafka: &mut Table, notes: &mut Notes) -> Result<(), Remark> {
    let Some(protocol) = client.take("security.protocol") else { return Ok(()) };
    let (has_sasl, has_tls) = protocol.choice(&[
        ("PLAINTEXT", (false, false)),
        ("SSL", (false, true)),
        ("SASL_PLAINTEXT", (true, false)),
        ("SASL_SSL", (true, true)),
    ])?;
    if has_sasl || has_tls {
        kafka.set("tls.enabled", has_tls, &protocol);
    }
    if has_tls {
        trust(client, kafka)?;
        identity(client, kafka, notes)?;
    }
    if has_sasl { sasl(&protocol, client, kafka, notes) } else { Ok(()) }
}

fn sasl(protocol: &Text, client: &mut Options, kafka: &mut Table, notes: &mut Notes) -> Result<(), Remark> {
    let no_mechanism =
        || protocol.remark("this needs `sasl.mechanism`; its default, Kerberos, is not supported");
    let mechanism = client.take("sasl.mechanism").ok_or_else(no_mechanism)?;
    let handler =
        client.take_any(&["sasl.client.callback.handler.class", "sasl.login.callback.handler.class"]);
    let jaas = client.take("sasl.jaas.config");
    let (kind, hash) = match mechanism.choice(&[
        ("PLAIN", Mechanism::Plain),
        ("SCRAM-SHA-256", Mechanism::Scram("sha-256")),
        ("SCRAM-SHA-512", Mechanism::Scram("sha-512")),
        ("AWS_MSK_IAM", Mechanism::Iam),
        ("OAUTHBEARER", Mechanism::Bearer),
    ])? {
        Mechanism::Plain => ("plain", None),
        Mechanism::Scram(hash) => ("scram", Some(hash)),
        Mechanism::Bearer if !handler.is_some_and(|class| class.raw().contains(".IAMOAuthBearer")) => {
            return Err(mechanism.remark("`OAUTHBEARER` is supported only with the handlers for MSK's IAM"));
        }
        Mechanism::Iam | Mechanism::Bearer => {
            kafka.set("auth.type", "aws-iam", &mechanism);
            return jaas.map_or(Ok(()), |jaas| role(&jaas, kafka, notes));
        }
    };
    kafka.set("auth.type", kind, &mechanism);
    hash.inspect(|hash| kafka.set("auth.hash", *hash, &mechanism));
    let jaas = jaas.ok_or_else(|| mechanism.remark("this needs `sasl.jaas.config`"))?;
    for name in ["username", "password"] {
        let lacking = || jaas.remark(format!("expected `{name}=\"...\"` in it"));
        let value = jaas_option(&jaas, name).or_else(|| jaas.unknown_part()).ok_or_else(lacking)?;
        let variable = format!("KAFKA_{}", name.to_uppercase());
        kafka.set_template(&format!("auth.{name}"), notes.secret(&variable, &value), &value);
    }
    Ok(())
}

fn role(jaas: &Text, kafka: &mut Table, notes: &mut Notes) -> Result<(), Remark> {
    jaas.plain()?;
    if let Some(name) =
        ["awsProfileName", "awsRoleAccessKeyId"].iter().find(|it| jaas_option(jaas, it).is_some())
    {
        return Err(
            jaas.remark(format!("`{name}` is not supported: credentials come from the AWS SDK's chain"))
        );
    }
    jaas_option(jaas, "awsRoleArn").inspect(|role| kafka.copy("auth.role", role));
    if let Some(id) = jaas_option(jaas, "awsRoleExternalId") {
        kafka.set_template("auth.external_id", notes.secret("KAFKA_EXTERNAL_ID", &id), &id);
    }
    Ok(())
}

/// The value of `name` in `Module required name="value" other='value';`.
fn jaas_option(jaas: &Text, name: &str) -> Option<Text> {
    let (all, mut at) = (jaas.raw(), 0);
    loop {
        let equals = at + all[at..].find('=')?;
        let is_wanted = all[at..equals].split_whitespace().next_back() == Some(name);
        let start = all.len() - all[equals + 1..].trim_start().len();
        let (span, unescaped) = jaas_value(&all[start..])?;
        at = start + span.end;
        if is_wanted {
            let value = jaas.slice(start + span.start..at);
            return Some(if value.raw() == unescaped { value } else { value.rewritten(unescaped) });
        }
    }
}

/// Where the value at the start of `text` lies, less its quotes, and what it says.
fn jaas_value(text: &str) -> Option<(Range<usize>, String)> {
    let Some(quote) = text.chars().next().filter(|first| matches!(first, '"' | '\'')) else {
        let word = text.split(|character: char| character.is_whitespace() || character == ';').next()?;
        return Some((0..word.len(), word.into()));
    };
    let (mut characters, mut value) = (text.char_indices().skip(1), String::new());
    loop {
        match characters.next()? {
            (_, '\\') => value.push(characters.next()?.1),
            (end, character) if character == quote => return Some((1..end, value)),
            (_, character) => value.push(character),
        }
    }
}

fn trust(client: &mut Options, kafka: &mut Table) -> Result<(), Remark> {
    if let Some(algorithm) = client.take_verbatim("ssl.endpoint.identification.algorithm") {
        kafka.set("tls.verify_hostname", !algorithm.plain()?.trim().is_empty(), &algorithm);
    }
    let is_pem = client.take("ssl.truststore.type").is_some_and(|kind| kind.is("PEM"));
    match (client.take("ssl.truststore.certificates"), client.take("ssl.truststore.location")) {
        (Some(certificates), _) => kafka.copy("tls.ca", &pem(&certificates)),
        (None, Some(file)) if is_pem => kafka.copy("tls.ca", &file),
        (None, Some(file)) => {
            return Err(file.remark(
                "Java's trust stores are not supported; remove this if a public authority signed the brokers' \
                 certificates, or else name a file from `keytool -list -rfc` and set `ssl.truststore.type=PEM`",
            ));
        }
        (None, None) => {}
    }
    Ok(())
}

fn identity(client: &mut Options, kafka: &mut Table, notes: &mut Notes) -> Result<(), Remark> {
    let [kind, file, key, chain] = ["type", "location", "key", "certificate.chain"]
        .map(|name| client.take(&format!("ssl.keystore.{name}")));
    let is = |name| kind.as_ref().is_some_and(|kind| kind.is(name));
    let (certificate, key_template, key) = match (key.zip(chain), file) {
        (Some((key, chain)), _) => (pem(&chain), notes.secret("KAFKA_KEY", &pem(&key)), key),
        (None, Some(file)) if is("PEM") => (file.clone(), file.template(), file),
        (None, Some(file)) if is("PKCS12") => {
            let path = |name: &str| vec!["properties".into(), name.into()];
            kafka.put(path("ssl.keystore.location"), file.template().into(), &file);
            if let Some(password) = client.take("ssl.keystore.password") {
                let template = notes.secret("KAFKA_KEYSTORE_PASSWORD", &password);
                kafka.put(path("ssl.keystore.password"), template.into(), &password);
            }
            return Ok(());
        }
        (None, Some(file)) => {
            return Err(file.remark(
                "JKS is not supported; convert it with `keytool -importkeystore -deststoretype PKCS12`, and set \
                 `ssl.keystore.type=PKCS12`",
            ));
        }
        (None, None) => return Ok(()),
    };
    kafka.copy("tls.certificate", &certificate);
    kafka.set_template("tls.key", key_template, &key);
    if let Some(password) = client.take("ssl.key.password") {
        kafka.set_template("tls.key_password", notes.secret("KAFKA_KEY_PASSWORD", &password), &password);
    }
    Ok(())
}

/// A properties file joins the lines of PEM, which Java does not mind and OpenSSL does.
fn pem(text: &Text) -> Text {
    if text.raw().contains('\n') || !text.raw().contains("-----") {
        return text.clone();
    }
    let lines = text.raw().split("-----").enumerate().flat_map(|(index, part)| match index % 2 {
        0 => part.split_whitespace().map(|line| format!("{line}\n")).collect(),
        _ => vec![format!("-----{part}-----\n")],
    });
    text.rewritten(lines.collect())
}
