//! Where the server is and how to sign in, from a URL as libpq reads it.

use std::error::Error;
use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode};

use crate::Remedy;
use crate::tls::{Tls, Verify};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// A server that has vanished is given up after about this long.
const DEAD_AFTER: Duration = Duration::from_secs(60);
const EXAMPLE: &str = "write it as `postgres://user:password@host:5432/database`";

/// A server, a database on it, and the credentials. It displays without the credentials.
#[derive(Clone)]
pub struct Server {
    pub(crate) config: Config,
    pub(crate) tls: Tls,
}

impl Server {
    /// Uses `password`, unless there is one already.
    pub fn or_password(mut self, password: Option<&str>) -> Self {
        if let Some(password) = password.filter(|_| self.config.get_password().is_none()) {
            self.config.password(password);
        }
        self
    }

    /// For reaching one of its hosts and signing in.
    pub(crate) fn patience(&self) -> Duration {
        let hosts = self.config.get_hosts().len().max(1) as u32;
        self.config.get_connect_timeout().unwrap_or(&CONNECT_TIMEOUT).saturating_mul(hosts + 1)
    }

    fn is_local(&self) -> bool {
        let is_local = |host: &Host| match host {
            Host::Tcp(name) => name == "localhost" || name.parse().is_ok_and(|it: IpAddr| it.is_loopback()),
            Host::Unix(_) => true,
        };
        self.config.get_hosts().iter().all(is_local)
            && self.config.get_hostaddrs().iter().all(IpAddr::is_loopback)
    }

    fn with_mode(mut self, mode: Option<&str>) -> Result<Self, Remedy> {
        let has_root = self.tls.root.is_some();
        let default = if self.is_local() && !has_root { "prefer" } else { "verify-full" };
        let (mode, verify) = match mode.unwrap_or(default) {
            "disable" => (SslMode::Disable, Verify::Nothing),
            "allow" | "prefer" => (SslMode::Prefer, Verify::Nothing),
            "require" if !has_root => (SslMode::Require, Verify::Nothing),
            "require" | "verify-ca" if self.tls.root_file().is_none() => {
                let problem = "anyone can get a certificate that the system's authorities have signed";
                return Err(Remedy::new(
                    problem,
                    "name a file in `sslrootcert`, or use `sslmode=verify-full`",
                ));
            }
            "require" | "verify-ca" => (SslMode::Require, Verify::Authority),
            "verify-full" => (SslMode::Require, Verify::AuthorityAndName),
            _ => {
                let fix = "use disable, allow, prefer, require, verify-ca or verify-full";
                return Err(Remedy::new("the URL's `sslmode` is unknown", fix));
            }
        };
        self.config.ssl_mode(mode);
        self.tls.verify = verify;
        Ok(self)
    }
}

impl FromStr for Server {
    type Err = Remedy;

    /// An error repeats no part of `url`.
    fn from_str(url: &str) -> Result<Self, Remedy> {
        if !["postgres://", "postgresql://"].iter().any(|scheme| url.starts_with(scheme)) {
            return Err(Remedy::new("this is no URL of PostgreSQL", EXAMPLE));
        }
        // Part of a password could be taken for the host, which is shown.
        if url.rsplit_once('@').is_some_and(|(before, _)| before.contains(['@', '?'])) {
            let fix = "write `@` as `%40` and `?` as `%3F`, or give the password in `password`";
            return Err(Remedy::new("it is unclear where the URL's password ends", fix));
        }
        let (start, query) = url.split_once('?').unwrap_or((url, ""));
        let (mut tls, mut mode, mut others) = (Tls::default(), None, Vec::new());
        for parameter in query.split('&').filter(|parameter| !parameter.is_empty()) {
            let (name, value) = parameter.split_once('=').unwrap_or((parameter, ""));
            let value = Some(percent_decode_str(value).decode_utf8_lossy().into_owned());
            match name {
                "sslmode" => mode = value,
                "sslrootcert" => tls.root = value,
                "sslcert" => tls.certificate = value,
                "sslkey" => tls.key = value,
                _ => others.push(parameter),
            }
        }
        let config = with_defaults(format!("{start}?{}", others.join("&")).parse().map_err(invalid)?);
        if config.get_hosts().is_empty() {
            return Err(Remedy::new("the URL names no host", EXAMPLE));
        }
        if tls.certificate.is_some() != tls.key.is_some() {
            return Err(Remedy::new("the URL has only one of `sslcert` and `sslkey`", "give both"));
        }
        Self { config, tls }.with_mode(mode.as_deref())
    }
}

fn invalid(error: tokio_postgres::Error) -> Remedy {
    match error.source().map(ToString::to_string) {
        // It names one of a fixed set of options, and not the value.
        Some(cause) if cause.starts_with("invalid value") => {
            Remedy::new(format!("the URL has an {cause}"), EXAMPLE)
        }
        _ => Remedy::new("the URL has a parameter that is unknown or has no value", "remove it"),
    }
}

fn with_defaults(mut config: Config) -> Config {
    if config.get_application_name().is_none() {
        config.application_name("sluicebox");
    }
    if config.get_connect_timeout().is_none() {
        config.connect_timeout(CONNECT_TIMEOUT);
    }
    if config.get_keepalives_idle() == Config::new().get_keepalives_idle() {
        config.keepalives_idle(DEAD_AFTER / 2).keepalives_interval(DEAD_AFTER / 6).keepalives_retries(3);
    }
    if config.get_tcp_user_timeout().is_none() {
        config.tcp_user_timeout(DEAD_AFTER);
    }
    config
}

impl fmt::Display for Server {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let hosts = self.config.get_hosts().iter().map(|host| match host {
            Host::Tcp(name) => name.clone(),
            Host::Unix(folder) => folder.display().to_string(),
        });
        let port = self.config.get_ports().first().unwrap_or(&5432);
        write!(formatter, "PostgreSQL at {}:{port}", Vec::from_iter(hosts).join(","))
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}
