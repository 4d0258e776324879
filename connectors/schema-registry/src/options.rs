//! Where the registry is, and the credentials for it.

use std::fmt;

use percent_encoding::percent_decode_str;
use reqwest::Url;

/// How to reach a registry. `Debug` shows no secret.
#[derive(Clone, Default)]
pub struct RegistryOptions {
    /// The base URL, which may hold a user and a password.
    pub url: String,
    /// The user for basic authentication.
    pub username: Option<String>,
    /// That user's password.
    pub password: Option<String>,
    /// A bearer token, in place of a user.
    pub token: Option<String>,
}

/// The options cannot work. The message quotes none of them.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct InvalidRegistry(pub(crate) String);

pub(crate) enum Credentials {
    None,
    Basic { username: String, password: Option<String> },
    Bearer(String),
}

impl RegistryOptions {
    /// The URL without its user and password, and the credentials from wherever they are given.
    pub(crate) fn resolve(self) -> Result<(Url, Credentials), InvalidRegistry> {
        let invalid = |problem: &str| InvalidRegistry(problem.to_owned());
        let mut url = parse(&self.url).ok_or_else(|| {
            invalid("`url` must be like https://host:8081, with any `/`, `?` or `#` in a password escaped")
        })?;
        // An unset variable with an empty default stands for no credentials.
        let given = |text: Option<String>| text.filter(|text| !text.is_empty());
        let decode = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let username = given(self.username).or_else(|| given(Some(decode(url.username()))));
        let password = given(self.password).or_else(|| url.password().map(decode));
        let _ = (url.set_username(""), url.set_password(None));
        let credentials = match (username, password, given(self.token)) {
            (None, None, None) => Credentials::None,
            (Some(username), password, None) => Credentials::Basic { username, password },
            (None, Some(_), None) => return Err(invalid("`password` needs a `username`")),
            (None, None, Some(token)) if token.trim().bytes().all(|byte| byte.is_ascii_graphic()) => {
                Credentials::Bearer(token.trim().to_owned())
            }
            (None, None, Some(_)) => return Err(invalid("`token` must be printable ASCII with no spaces")),
            _ => return Err(invalid("set either `token`, or `username` and `password`")),
        };
        Ok((url, credentials))
    }
}

/// An `@` after the host means that a password was taken for the host and the path.
fn parse(text: &str) -> Option<Url> {
    let url = Url::parse(text).ok()?;
    let misread =
        [Some(url.path()), url.query(), url.fragment()].into_iter().flatten().any(|it| it.contains('@'));
    (matches!(url.scheme(), "http" | "https") && !misread).then_some(url)
}

/// The scheme, host and port. Every other part of a URL may hold a secret.
pub(crate) fn origin(url: &Url) -> String {
    url.origin().ascii_serialization()
}

impl fmt::Debug for RegistryOptions {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let url = parse(&self.url).as_ref().map(origin);
        formatter.debug_struct("RegistryOptions").field("url", &url).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(url: &str) -> RegistryOptions {
        RegistryOptions { url: url.into(), ..RegistryOptions::default() }
    }

    #[test]
    fn credentials_move_out_of_the_url() {
        let (url, credentials) = at("https://me:p%40ss@host/base").resolve().unwrap();
        assert_eq!(url.as_str(), "https://host/base");
        let Credentials::Basic { username, password } = credentials else { panic!("not basic") };
        assert_eq!((username.as_str(), password.as_deref()), ("me", Some("p@ss")));
    }

    #[test]
    fn no_secret_is_shown_wherever_it_is_written() {
        let urls = ["http://me:hush@host", "http://host/?key=hush", "me:hush@host", "http://hush:1/2@host"];
        for url in urls {
            let secret = || Some("hush".to_owned());
            let options = RegistryOptions { password: secret(), token: secret(), ..at(url) };
            let shown = format!("{options:?} {}", options.clone().resolve().err().unwrap());
            assert!(!shown.contains("hush"), "{shown}");
        }
    }
}
