//! How connections are encrypted and signed in, as librdkafka's properties, and what their failures mean.

use std::fs::File;
use std::path::PathBuf;
use std::{env, fmt};

use crate::Tokens;

/// Each PEM property, less its last word, and the option that sets it.
const PEM_OPTIONS: [(&str, &str); 3] =
    [("ssl.ca", "`tls.ca`"), ("ssl.certificate", "`tls.certificate`"), ("ssl.key", "`tls.key`")];

/// Words in librdkafka's errors that show a refusal, and what to do about it. The first match counts.
const REFUSALS: &[(&str, &str)] = &[
    ("mechanism handshake failed", "the listener does not offer this way to sign in; check `auth`"),
    ("SASL authentication", "the broker refuses the credentials; check `auth`"),
    (
        "certificate verify failed",
        "the broker's certificate is not trusted, has expired or names another host; check `tls.ca` and `brokers`",
    ),
    ("certificate required", CLIENT_CERTIFICATE),
    ("bad certificate", CLIENT_CERTIFICATE),
    ("certificate unknown", CLIENT_CERTIFICATE),
    ("certificate expired", CLIENT_CERTIFICATE),
    ("unknown ca", CLIENT_CERTIFICATE),
];
/// The same for failures that an outage may cause too.
const SUSPICIONS: &[(&str, &str)] = &[
    (
        "Failed to acquire SASL OAUTHBEARER token",
        "there is no token to sign in with; check the AWS credentials",
    ),
    (
        "connecting to a PLAINTEXT broker listener?",
        "the broker hung up; if this listener has no TLS, set `tls = false`",
    ),
];
const CLIENT_CERTIFICATE: &str =
    "the broker wants a client certificate that it trusts; check `tls.certificate`";

/// How a cluster is signed in to and trusted. The default is neither.
#[derive(Clone, Debug, Default)]
pub struct Security {
    /// Without it nothing is encrypted, not even a password.
    pub tls: Option<Tls>,
    /// Without it the client is known by its certificate, or not at all.
    pub sasl: Option<Sasl>,
}

/// The settings of TLS.
#[derive(Clone, Default)]
pub struct Tls {
    /// The authorities to trust, in place of the system's.
    pub ca: Option<Pem>,
    /// The client's certificate and its private key.
    pub identity: Option<(Pem, Pem)>,
    /// The password of that key.
    pub key_password: Option<String>,
    /// Whether to accept a certificate that names another host.
    pub any_hostname: bool,
}

/// Certificates or a key.
#[derive(Clone)]
pub enum Pem {
    /// In this file, which each new client reads.
    File(PathBuf),
    /// In this text.
    Text(String),
}

/// A way to sign in.
#[derive(Clone)]
pub enum Sasl {
    /// With a name and a password.
    Password {
        /// How the password is proved.
        mechanism: Mechanism,
        /// The name.
        username: String,
        /// The password.
        password: String,
    },
    /// With tokens that expire (OAUTHBEARER).
    Bearer(Tokens),
}

/// How a password is proved.
#[derive(Clone, Copy, Debug)]
pub enum Mechanism {
    /// By sending it.
    Plain,
    /// By SCRAM-SHA-256.
    ScramSha256,
    /// By SCRAM-SHA-512.
    ScramSha512,
}

impl Security {
    pub(crate) fn properties(&self) -> Vec<(String, String)> {
        let protocol = match (&self.sasl, &self.tls) {
            (None, None) => "plaintext",
            (None, Some(_)) => "ssl",
            (Some(_), None) => "sasl_plaintext",
            (Some(_), Some(_)) => "sasl_ssl",
        };
        let mut properties = vec![property("security.protocol", protocol)];
        properties.extend(self.sasl.iter().flat_map(Sasl::properties));
        properties.extend(self.tls.iter().flat_map(Tls::properties));
        properties
    }

    pub(crate) fn tokens(&self) -> Option<Tokens> {
        if let Some(Sasl::Bearer(tokens)) = &self.sasl { Some(tokens.clone()) } else { None }
    }
}

impl Tls {
    fn properties(&self) -> Vec<(String, String)> {
        let (certificate, key) = self.identity.clone().unzip();
        let pems = PEM_OPTIONS.into_iter().zip([self.ca.clone(), certificate, key]);
        let pems = pems.filter_map(|((stem, _), pem)| match pem? {
            Pem::File(path) => Some(property(&format!("{stem}.location"), &path.to_string_lossy())),
            Pem::Text(text) => Some(property(&format!("{stem}.pem"), text.trim())),
        });
        pems.chain(self.key_password.as_ref().map(|password| property("ssl.key.password", password)))
            .chain(self.any_hostname.then(|| property("ssl.endpoint.identification.algorithm", "none")))
            .collect()
    }
}

impl Sasl {
    fn properties(&self) -> Vec<(String, String)> {
        let Self::Password { mechanism, username, password } = self else {
            return vec![property("sasl.mechanisms", "OAUTHBEARER")];
        };
        let mechanism = match mechanism {
            Mechanism::Plain => "PLAIN",
            Mechanism::ScramSha256 => "SCRAM-SHA-256",
            Mechanism::ScramSha512 => "SCRAM-SHA-512",
        };
        vec![
            property("sasl.mechanisms", mechanism),
            property("sasl.username", username),
            property("sasl.password", password),
        ]
    }
}

impl fmt::Debug for Tls {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Tls").finish_non_exhaustive()
    }
}

impl fmt::Debug for Sasl {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Password { mechanism, .. } => mechanism.fmt(formatter),
            Self::Bearer(_) => formatter.write_str("Bearer"),
        }
    }
}

fn property(name: &str, value: &str) -> (String, String) {
    (name.to_owned(), value.to_owned())
}

/// The value of `ssl.ca.location` that finds the system's authorities. The OpenSSL that is built in
/// would look where it was built.
pub(crate) fn system_authorities() -> String {
    let mut named = ["SSL_CERT_FILE", "SSL_CERT_DIR"].into_iter().filter_map(|name| env::var(name).ok());
    named.find(|path| File::open(path).is_ok()).unwrap_or_else(|| "probe".into())
}

/// Says in the options' terms why OpenSSL would not start. It quotes no path, which may be a misplaced key.
pub(crate) fn explain_start(problem: String, config: &rdkafka::ClientConfig) -> String {
    if problem.contains("key values mismatch") {
        return "`tls.key` is not the key of `tls.certificate`".into();
    }
    let Some((stem, option)) =
        PEM_OPTIONS.into_iter().find(|(stem, _)| problem.contains(&format!("{stem}.")))
    else {
        return problem;
    };
    match config.get(&format!("{stem}.location")).map(File::open) {
        Some(Err(error)) => format!("the file that {option} names cannot be read: {error}"),
        _ if stem == "ssl.key" => format!("{option} is no PEM key, or `tls.key_password` does not open it"),
        _ => format!("{option} holds no PEM certificate"),
    }
}

/// What to do about a connection's failure, if its cause lies in these settings.
pub(crate) fn advice(failure: &str) -> Option<&'static str> {
    // A listener that expects more than the client offers says nothing, so only the moment tells.
    let hung_up_in = |state| failure.contains("/bootstrap: Disconnected") && failure.contains(state);
    if hung_up_in("state APIVERSION_QUERY") && !failure.contains("ssl://") {
        return Some("the broker hung up; if this listener has TLS, set `tls = true`");
    }
    if hung_up_in("state UP") && !failure.contains("sasl_") {
        return Some("the broker hung up; if this listener wants a sign-in, set `auth`");
    }
    look_up(SUSPICIONS, failure).or_else(|| refusal(failure))
}

/// What to do about a connection's failure, if one side has turned the other away.
pub(crate) fn refusal(failure: &str) -> Option<&'static str> {
    // That marks an error of the client's own, such as a connection lost halfway through a sign-in.
    look_up(REFUSALS, failure).filter(|_| !failure.contains("Local: "))
}

fn look_up(table: &[(&str, &'static str)], failure: &str) -> Option<&'static str> {
    table.iter().find(|(words, _)| failure.contains(words)).map(|found| found.1)
}
