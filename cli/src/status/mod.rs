//! `sluicebox status`.

mod text;

use std::error::Error;
use std::time::Duration;

use reqwest::{Client, Url, redirect};
use sluicebox_graphs::report::Status;

use crate::{Failure, http, print, runtime};

pub(crate) const HELP: &str = "Examples:
  sluicebox status
  sluicebox status http://10.0.3.7:9464

Exit status: 0 ready; 1 not ready, or no answer; 2 wrong usage.";

const PATIENCE: Duration = Duration::from_secs(20);
const LARGEST_REPLY: usize = 64 << 20;

pub(crate) fn status(address: Option<&str>) -> Result<(), Failure> {
    let url = status_url(address.unwrap_or(&http::DEFAULT_ADDRESS.to_string()))?;
    let status = runtime::block_on(async { fetch(&url).await.map_err(|error| unanswered(&url, &*error)) })?;
    print(text::describe(&status).as_bytes())?;
    if status.ready { Ok(()) } else { Err(Failure::Other("the worker is not ready".into())) }
}

fn status_url(address: &str) -> Result<Url, Failure> {
    let scheme = if address.contains("://") { "" } else { "http://" };
    let url =
        Url::parse(&format!("{scheme}{address}")).ok().filter(|it| matches!(it.scheme(), "http" | "https"));
    let mut url = url.ok_or_else(|| {
        Failure::Configuration(format!(
            "expected a worker's address, such as http://{}",
            http::DEFAULT_ADDRESS
        ))
    })?;
    let folder = url.path().trim_end_matches('/');
    url.set_path(&format!("{}/status", folder.strip_suffix("/status").unwrap_or(folder)));
    Ok(url)
}

async fn fetch(url: &Url) -> Result<Status, Box<dyn Error>> {
    let mut client = Client::builder().no_proxy().redirect(redirect::Policy::none()).timeout(PATIENCE);
    if url.scheme() == "http" {
        // Plain HTTP has to work on a machine with no certificates.
        client = client.tls_certs_only([]);
    }
    let mut reply = client.build()?.get(url.clone()).send().await.map_err(reqwest::Error::without_url)?;
    if !reply.status().is_success() {
        return Err(format!("it answered {}", reply.status()).into());
    }
    let mut body = Vec::new();
    while let Some(chunk) = reply.chunk().await.map_err(reqwest::Error::without_url)? {
        body.extend_from_slice(&chunk);
        if body.len() > LARGEST_REPLY {
            return Err("its answer is too long to be a status".into());
        }
    }
    serde_json::from_slice(&body)
        .map_err(|error| format!("its answer is no status of this release: {error}").into())
}

/// Names only the origin, as the rest of the URL may hold a password.
fn unanswered(url: &Url, error: &(dyn Error + 'static)) -> Failure {
    let cause = std::iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error);
    let (origin, cause) = (url.origin().ascii_serialization(), text::printable(&cause.to_string()));
    Failure::Other(format!("no worker at {origin}: {cause}; give the address that its `http` setting names"))
}
