//! The options that say how a Kafka cluster is signed in to and trusted.

use schemars::{JsonSchema, Schema};
use serde::Deserialize;

use crate::config::values::{At, RoleArn};

// `auth = "aws-iam"` stands for `auth = { type = "aws-iam" }`; see `prepare`.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(
    deny_unknown_fields,
    expecting = "a table such as `{ type = \"scram\", username = .., password = .. }`"
)]
#[schemars(transform = or("string"))]
pub(crate) struct AuthOptions {
    #[serde(rename = "type")]
    pub(crate) kind: At<AuthKind>,
    /// For `plain` and `scram`: the user, or API key.
    pub(crate) username: Option<At<String>>,
    /// For `plain` and `scram`: the password, or API secret, such as `${KAFKA_PASSWORD}` or
    /// `${file:/run/secrets/kafka}`.
    pub(crate) password: Option<At<String>>,
    /// For `scram`: its hash. Default: `sha-512`.
    pub(crate) hash: Option<At<ScramHash>>,
    /// For `aws-iam`: the cluster's region. Default: the one in the brokers' names, else the SDK's.
    pub(crate) region: Option<At<String>>,
    /// For `aws-iam`: the ARN of a role to sign in as.
    pub(crate) role: Option<At<RoleArn>>,
    /// The external id that the trust policy of `role` asks for.
    pub(crate) external_id: Option<At<String>>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum AuthKind {
    None,
    Plain,
    Scram,
    Mtls,
    AwsIam,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
pub(crate) enum ScramHash {
    #[serde(rename = "sha-256")]
    Sha256,
    #[serde(rename = "sha-512")]
    Sha512,
}

// `tls = false` stands for `tls = { enabled = false }`; see `prepare`.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "`true`, `false` or a table such as `{ ca = \"ca.pem\" }`")]
#[schemars(transform = or("boolean"))]
pub(crate) struct TlsOptions {
    /// With `false` nothing is encrypted, not even a password. Default: `true`.
    pub(crate) enabled: Option<At<bool>>,
    /// The authorities to trust: a PEM file, or its text. Default: the system's.
    pub(crate) ca: Option<At<String>>,
    /// The client's certificate and its chain: a PEM file, or its text.
    pub(crate) certificate: Option<At<String>>,
    /// That certificate's private key: a PEM file, or its text.
    pub(crate) key: Option<At<String>>,
    /// The password of an encrypted `key`.
    pub(crate) key_password: Option<At<String>>,
    /// Whether a broker's certificate has to name its host. Default: `true`.
    pub(crate) verify_hostname: Option<At<bool>>,
}

/// Lets a table's schema take its short form too.
fn or(short: &'static str) -> impl Fn(&mut Schema) {
    move |schema| {
        schema.insert("type".into(), vec!["object", short].into());
    }
}
