//! Credentials for direct requests, fetched again before they expire.

use std::time::{Duration, SystemTime};

use aws_credential_types::provider::{ProvideCredentials, SharedCredentialsProvider};
use aws_smithy_runtime_api::client::identity::Identity;
use parking_lot::Mutex;

use crate::Failure;

/// Credentials are replaced this long before they expire; those with no expiry, this often.
const MARGIN: Duration = Duration::from_secs(5 * 60);
/// The least time between two fetches, so that a failing provider meets no storm.
const PAUSE: Duration = Duration::from_secs(2);

pub(crate) struct Credentials {
    provider: Option<SharedCredentialsProvider>,
    /// The last outcome, and when to fetch again.
    cached: Mutex<Option<(Result<Identity, Failure>, SystemTime)>>,
    fetching: tokio::sync::Mutex<()>,
}

impl Credentials {
    pub(crate) fn new(provider: Option<SharedCredentialsProvider>) -> Self {
        Self { provider, cached: Mutex::default(), fetching: Default::default() }
    }

    pub(crate) async fn get(&self, now: SystemTime) -> Result<Identity, Failure> {
        match self.fresh(now) {
            Some(outcome) => outcome,
            None => Box::pin(self.refresh(now)).await,
        }
    }

    fn fresh(&self, now: SystemTime) -> Option<Result<Identity, Failure>> {
        self.cached.lock().as_ref().filter(|(_, due)| now < *due).map(|(outcome, _)| outcome.clone())
    }

    fn unexpired(&self, now: SystemTime) -> Option<Identity> {
        let identity = self.cached.lock().as_ref()?.0.clone().ok()?;
        identity.expiration().is_none_or(|expiry| now < expiry).then_some(identity)
    }

    async fn refresh(&self, now: SystemTime) -> Result<Identity, Failure> {
        // While one request fetches, the others go on with the old credentials if they can.
        let _turn = match (self.fetching.try_lock(), self.unexpired(now)) {
            (Ok(turn), _) => turn,
            (Err(_), Some(old)) => return Ok(old),
            (Err(_), None) => self.fetching.lock().await,
        };
        if let Some(outcome) = self.fresh(now) {
            return outcome;
        }
        let provider =
            self.provider.as_ref().ok_or_else(|| Failure::described("no AWS credentials are configured"))?;
        let (outcome, wait) = match provider.provide_credentials().await {
            Ok(credentials) => {
                let left = credentials.expiry().map(|expiry| expiry.duration_since(now).unwrap_or_default());
                let wait = left.map_or(MARGIN, |left| left.saturating_sub(MARGIN).max(left / 2));
                (Ok(credentials.into()), wait)
            }
            Err(error) => (self.unexpired(now).ok_or_else(|| Failure::transport(&error)), PAUSE),
        };
        *self.cached.lock() = Some((outcome.clone(), now + wait.max(PAUSE)));
        outcome
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;
    use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

    use aws_credential_types::credential_fn::provide_credentials_fn;
    use aws_credential_types::provider::error::CredentialsError;

    use super::*;

    #[tokio::test]
    async fn credentials_are_renewed_early_and_outlast_a_failing_provider() {
        let minute = |minutes: u64| SystemTime::UNIX_EPOCH + Duration::from_secs(60 * minutes);
        let fetches = Arc::new(AtomicU64::new(0));
        let counter = fetches.clone();
        let provider = provide_credentials_fn(move || {
            std::future::ready(match counter.fetch_add(1, SeqCst) {
                1 | 2 => Err(CredentialsError::provider_error("down")),
                n => Ok(aws_credential_types::Credentials::new(
                    "id",
                    "key",
                    None,
                    Some(minute(60 * (n + 1))),
                    "test",
                )),
            })
        });
        let credentials = Credentials::new(Some(SharedCredentialsProvider::new(provider)));
        for (now, expiry, fetched) in [
            (0, Some(60), 1),
            (54, Some(60), 1),
            (56, Some(60), 2),
            (61, None, 3),
            (61, None, 3),
            (62, Some(240), 4),
        ] {
            let got = credentials.get(minute(now)).await.ok().and_then(|identity| identity.expiration());
            assert_eq!((got, fetches.load(SeqCst)), (expiry.map(minute), fetched), "at minute {now}");
        }
    }
}
