//! Brokers, security, AWS and converters.

use super::*;

const AVRO: &str =
    "value.converter=io.confluent.connect.avro.AvroConverter\nvalue.converter.schema.registry.url=http://r";

fn secured(lines: &str) -> File {
    sink("").worker(&format!("{WORKER}{lines}"))
}

fn sasl(mechanism: &str, jaas: &str) -> File {
    secured(&format!("security.protocol=SASL_SSL\nsasl.mechanism={mechanism}\nsasl.jaas.config={jaas}"))
}

#[test]
fn the_nearest_client_setting_wins() {
    let worker = "group.id=cluster\nconsumer.bootstrap.servers=c:1\nproducer.bootstrap.servers=p:1";
    secured(worker).accepted().has("kafka.brokers = 'c:1'\nsink.take_over.group = 'connect-s'").notes(&[]);
    source("").worker(worker).accepted().has("kafka.brokers = 'p:1'");
    secured(worker).with("bootstrap.servers=f:1").accepted().has("kafka.brokers = 'f:1'");
    secured(worker)
        .with("consumer.override.bootstrap.servers=o:1\nconsumer.override.group.id=g")
        .with("consumer.override.auto.offset.reset=latest\nconsumer.override.max.poll.records=5")
        .with("consumer.override.client.rack=a")
        .accepted()
        .has("kafka = { brokers = 'o:1', properties = { 'client.rack' = 'a' } }")
        .has("sink.take_over.group = 'g'\nsource.start = 'latest'")
        .notes(&["`consumer.override.max.poll.records`"]);
    sink("").worker("").refused(&["`bootstrap.servers`", "--worker", "KAFKA_BROKERS"]);
    source("")
        .with("producer.override.partitioner.class=a.B")
        .refused(&["`partitioner.class` is not supported"]);
    source("").with("producer.override.interceptor.classes=a.B").refused(&["`a.B` is not supported"]);
}

#[test]
fn sasl_is_translated_without_showing_a_password() {
    let variables = "kafka.auth.username = '${SLUICEBOX_KAFKA_USERNAME}'
        kafka.auth.password = '${SLUICEBOX_KAFKA_PASSWORD}'";
    let scram = sasl("SCRAM-SHA-256", r#"Module required password='hunter2 username=\\'' username = ann;"#)
        .accepted();
    scram
        .has(variables)
        .has("kafka.auth.type = 'scram'\nkafka.auth.hash = 'sha-256'\nkafka.tls.enabled = true");
    sasl("PLAIN", "${env:JAAS}").accepted().has(variables).has("kafka.auth.type = 'plain'");
    Translated::of(&sasl("PLAIN", "${env:UNSET}").translate().unwrap()).has(variables);
    sasl("PLAIN", "${env:UNSET}").refused(&["`sasl.jaas.config`", "`UNSET`"]);
    sasl("PLAIN", r#"M required username="a" password="${env:KEY}";"#)
        .accepted()
        .has("kafka.auth.password = '${KEY}'");
    sasl("AWS_MSK_IAM", r#"M required awsRoleArn="arn:aws:iam::1:role/a";"#)
        .accepted()
        .has("kafka.auth = { type = 'aws-iam', role = 'arn:aws:iam::1:role/a' }");
    sasl("PLAIN", "${env:JAAS}")
        .with("security.protocol=SASL_PLAINTEXT")
        .accepted()
        .has("kafka.tls.enabled = false");

    sasl("PLAIN", "M required password=\"hunter2").refused(&["expected `username"]);
    sasl("GSSAPI", "").refused(&["`sasl.mechanism`", "`PLAIN`"]);
    sasl("OAUTHBEARER", "").refused(&["only with the handlers"]);
}

#[test]
fn tls_takes_pem_and_pkcs12_but_not_jks() {
    let translated = |lines: &str| {
        Translated::of(&secured(&format!("security.protocol=SSL\n{lines}")).translate().unwrap())
    };
    translated(
        "ssl.truststore.type=PEM\nssl.truststore.location=ca.pem\nssl.endpoint.identification.algorithm=\n\
         ssl.keystore.type=PEM\nssl.keystore.location=me.pem",
    )
    .has("kafka.tls = { enabled = true, verify_hostname = false, ca = 'ca.pem', certificate = 'me.pem', key = 'me.pem' }");
    translated(
        "ssl.keystore.key=-----BEGIN K----- hunter2 -----END K-----\n\
         ssl.keystore.certificate.chain=-----BEGIN C----- ab \\\n cd-----END C-----",
    )
    .has(r#"kafka.tls.certificate = "-----BEGIN C-----\nab\ncd\n-----END C-----\n""#)
    .has("kafka.tls.key = '${SLUICEBOX_KAFKA_KEY}'");
    translated("ssl.keystore.type=PKCS12\nssl.keystore.location=me.p12\nssl.keystore.password=${env:KEY}")
        .has("kafka.properties = { 'ssl.keystore.location' = 'me.p12', 'ssl.keystore.password' = '${KEY}' }");
    for store in ["truststore", "keystore"] {
        secured(&format!("security.protocol=SSL\nssl.{store}.location=a.jks")).refused(&[store, "keytool"]);
    }
}

#[test]
fn aws_settings_follow_lenses() {
    let aws = |lines: &str| sink("").with(lines).accepted();
    aws("").has("no sink.aws");
    aws("aws.region=eu-west-1").has("sink.aws = { region = 'eu-west-1' }").notes(&[]);
    aws("connect.s3.custom.endpoint=http://127.0.0.1:9000")
        .has("sink.aws = { endpoint = 'http://127.0.0.1:9000' }");
    aws("connect.s3.custom.endpoint=https://s3.example.com/").has("sink.aws.path_style = false");
    aws("connect.s3.vhost.bucket=true").has("sink.aws.path_style = true");
    aws("connect.s3.vhost.bucket=true\nconnect.s3.path.style.access=false")
        .has("sink.aws.path_style = false");
    aws("connect.s3.aws.secret.key=hunter2").has("no sink.aws").notes(&["without `connect.s3.aws.auth.mode"]);
    source("").with("connect.s3.aws.region=a").accepted().has("source.aws.region = 'a'");
    sink("").with("connect.s3.aws.auth.mode=Credentials").refused(&["connect.s3.aws.access.key"]);
}

#[test]
fn a_sink_decodes_as_its_converters_do() {
    let url = "value.converter.schema.registry.url=http://r";
    for (class, option, decode) in [
        ("org.apache.kafka.connect.storage.StringConverter", "", "string"),
        ("org.apache.kafka.connect.converters.ByteArrayConverter", "", "bytes"),
        ("org.apache.kafka.connect.json.JsonConverter", "value.converter.schemas.enable=false", "json"),
        ("org.apache.kafka.connect.json.JsonConverter", "", "connect-json"),
        ("io.confluent.connect.json.JsonSchemaConverter", "", "json"),
        ("io.confluent.connect.avro.AvroConverter", url, "avro"),
        ("io.confluent.connect.protobuf.ProtobufConverter", url, "protobuf"),
    ] {
        let file = sink("").with(&format!("value.converter={class}\n{option}"));
        file.accepted().has(&format!("source.decode = '{decode}'")).notes(&[]);
    }
    sink("").with("key.converter=a.Unknown").accepted().has("source.decode_key = 'bytes'");
    sink("PARTITIONBY _key").accepted().has("source.decode_key = 'string'");
    sink("").with("value.converter.schemas.enable=false").accepted().notes(&["without `value.converter`"]);
    sink("").worker("bootstrap.servers=k:1").accepted().has("no source.decode").notes(&["`value.converter`"]);
    sink("").with("value.converter=a.LongConverter").refused(&["`a.LongConverter` is not supported"]);
    sink("PARTITIONBY _header.a").with("header.converter=a.JsonConverter").refused(&["for headers"]);
    sink("")
        .with("value.converter=io.confluent.AvroConverter")
        .refused(&["value.converter.schema.registry.url"]);
    sink("")
        .with(AVRO)
        .with("value.converter.basic.auth.user.info=ann:hunter2")
        .accepted()
        .has("schema_registry.url = 'http://r'\nschema_registry.password = '${SLUICEBOX_REGISTRY_PASSWORD}'");
}

#[test]
fn a_source_refuses_a_converter_that_it_cannot_match() {
    let json = "value.converter=JsonConverter\nvalue.converter.schemas.enable=false";
    source("STOREAS PARQUET").with(AVRO).accepted().has("sink.encode = 'avro'");
    source("STOREAS AVRO").with(json).accepted().has("no sink.encode").notes(&[]);
    source("").with(json).accepted().notes(&["wraps it in a JSON string"]);
    source("STOREAS TEXT").with(json).refused(&["`value.converter`", "cannot write"]);
    source("STOREAS TEXT").with(AVRO).refused(&["`value.converter`", "cannot write"]);
    source("").with("value.converter=JsonConverter").refused(&["value.converter.schemas.enable=false"]);
    source("STOREAS AVRO")
        .with(AVRO)
        .with("value.converter.use.latest.version=true")
        .refused(&["use.latest.version"]);
    source("PROPERTIES('store.envelope'=true)")
        .with(&AVRO.replace("value", "key"))
        .refused(&["`key.converter`"]);
}
