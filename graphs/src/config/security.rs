//! From the options for signing in to the settings of Kafka's and AWS's clients.

use std::sync::Arc;

use sluicebox_aws::{Access, BucketTerms, MskSigner, Role, msk_region};
use sluicebox_kafka::{Mechanism, Pem, Sasl, Security, Tls, Token, Tokens};

use super::error::Problem;
use super::options::{AuthKind, AuthOptions, AwsOptions, ScramHash, TlsOptions};
use super::values::{AccountId, At, RoleArn};

/// How a cluster is signed in to with IAM.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct MskAccess {
    pub(crate) region: Option<String>,
    pub(crate) role: Option<Role>,
}

/// The options of one table that say how AWS is used.
pub(super) struct AccessOptions<'a> {
    pub(super) role: Option<&'a RoleArn>,
    pub(super) external_id: &'a Option<At<String>>,
    pub(super) requester_pays: &'a Option<At<bool>>,
    pub(super) bucket_owner: &'a Option<At<AccountId>>,
}

/// The [`AccessOptions`] of a table that has all four.
macro_rules! access_options {
    ($table:expr, $role:expr) => {
        $crate::config::security::AccessOptions {
            role: $role,
            external_id: &$table.external_id,
            requester_pays: &$table.requester_pays,
            bucket_owner: &$table.bucket_owner,
        }
    };
}
pub(super) use access_options;

impl AccessOptions<'_> {
    /// What they leave open is as in `outer`. Nothing, if all is at its default.
    pub(super) fn over(&self, outer: Option<&Access>) -> Result<Option<Arc<Access>>, Problem> {
        let outer = outer.cloned().unwrap_or_default();
        let terms = BucketTerms {
            requester_pays: self.requester_pays.as_deref().copied().unwrap_or(outer.terms.requester_pays),
            owner: self.bucket_owner.as_ref().map(|owner| owner.0.clone()).or(outer.terms.owner),
        };
        let access = Access { role: role(self.role, self.external_id)?.or(outer.role), terms, ..outer };
        Ok((access != Access::default()).then(|| access.into()))
    }

    /// For a source or sink, which may have an `aws` of its own.
    pub(super) fn with(&self, aws: Option<&AwsOptions>) -> Result<Option<Arc<Access>>, Problem> {
        let connection = aws.map(AwsOptions::connection).transpose()?.unwrap_or_default();
        self.over(Some(&Access { connection, ..Access::default() }))
    }
}

fn role(arn: Option<&RoleArn>, external_id: &Option<At<String>>) -> Result<Option<Role>, Problem> {
    match (arn, external_id) {
        (None, Some(id)) => Err(Problem::at(id, "`external_id` needs a `role` beside it")),
        _ => Ok(arn.map(|arn| Role { arn: arn.0.clone(), external_id: external_id.as_deref().cloned() })),
    }
}

/// TLS is on with any way to sign in, unless it is turned off in so many words.
pub(super) fn kafka_security(
    brokers: &str,
    auth: Option<&AuthOptions>,
    options: Option<&TlsOptions>,
) -> Result<(Security, Option<MskAccess>), Problem> {
    auth.map(AuthOptions::refuse_idle_options).transpose()?;
    let Some(auth) = auth.filter(|auth| *auth.kind != AuthKind::None) else {
        return Ok((Security { tls: options.map_or(Ok(None), TlsOptions::settings)?, sasl: None }, None));
    };
    let tls = options.map_or(Ok(Some(Tls::default())), TlsOptions::settings)?;
    let mut msk = None;
    let sasl = match *auth.kind {
        AuthKind::Plain => Some(auth.password(Mechanism::Plain)?),
        AuthKind::Scram => Some(auth.password(match auth.hash.as_deref() {
            Some(ScramHash::Sha256) => Mechanism::ScramSha256,
            Some(ScramHash::Sha512) | None => Mechanism::ScramSha512,
        })?),
        AuthKind::AwsIam => {
            let region =
                auth.region.as_deref().map(String::as_str).or(msk_region(brokers)).map(str::to_owned);
            let role = role(auth.role.as_deref(), &auth.external_id)?;
            Some(Sasl::Bearer(msk.insert(MskAccess { region, role }).tokens()))
        }
        AuthKind::Mtls | AuthKind::None => None,
    };
    Ok((Security { tls, sasl }, msk))
}

impl MskAccess {
    fn tokens(&self) -> Tokens {
        let access = Access { role: self.role.clone(), ..Access::default() };
        let signer = Arc::new(MskSigner::new(self.region.clone(), access));
        Tokens::new(move || {
            let signer = signer.clone();
            async move {
                let (value, expires) = signer.token().await.map_err(|failure| failure.to_string())?;
                Ok(Token { value, expires })
            }
        })
    }
}

impl AuthOptions {
    fn password(&self, mechanism: Mechanism) -> Result<Sasl, Problem> {
        let given = |name, value: &Option<At<String>>| match value {
            Some(value) if value.is_empty() => Err(Problem::at(value, format!("`{name}` is empty"))),
            Some(value) => Ok(String::clone(value)),
            None => Err(Problem::at(
                &self.kind,
                format!("`{name}` is missing; write `auth = {{ type = .., username = .., password = .. }}`"),
            )),
        };
        let (username, password) = (given("username", &self.username)?, given("password", &self.password)?);
        Ok(Sasl::Password { mechanism, username, password })
    }

    fn refuse_idle_options(&self) -> Result<(), Problem> {
        use AuthKind::{AwsIam, Plain, Scram};
        let span = |text: &Option<At<String>>| text.as_ref().map(At::span);
        let uses: [(_, &[_], _); 3] = [
            (span(&self.username).or(span(&self.password)), &[Plain, Scram], "`plain` and `scram`"),
            (self.hash.as_ref().map(At::span), &[Scram], "`scram`"),
            (
                span(&self.region).or(span(&self.external_id)).or(self.role.as_ref().map(At::span)),
                &[AwsIam],
                "`aws-iam`",
            ),
        ];
        let mut idle = uses.into_iter().filter(|(_, kinds, _)| !kinds.contains(&*self.kind));
        let idle = idle.find_map(|(place, _, kinds)| Some((place?, kinds)));
        idle.map_or(Ok(()), |(place, kinds)| {
            Err(Problem::in_span(place, format!("this option is for {kinds}")))
        })
    }
}

impl TlsOptions {
    fn settings(&self) -> Result<Option<Tls>, Problem> {
        if self.enabled.as_deref() == Some(&false) {
            return Ok(None);
        }
        let identity = match (&self.certificate, &self.key) {
            (Some(certificate), Some(key)) => Some((pem(certificate), pem(key))),
            (Some(half), None) | (None, Some(half)) => {
                return Err(Problem::at(half, "`certificate` and `key` go together; set both"));
            }
            (None, None) => None,
        };
        Ok(Some(Tls {
            ca: self.ca.as_ref().map(pem),
            identity,
            key_password: self.key_password.as_deref().cloned(),
            any_hostname: self.verify_hostname.as_deref() == Some(&false),
        }))
    }
}

fn pem(value: &At<String>) -> Pem {
    if value.contains("-----BEGIN") {
        Pem::Text(String::clone(value))
    } else {
        Pem::File(value.as_str().into())
    }
}
