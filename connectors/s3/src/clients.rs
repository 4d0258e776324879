//! A cached client for each region, and the region of each bucket.

use std::collections::HashMap;
use std::thread::{self, ThreadId};

use aws_sdk_s3::Client;
use aws_sdk_s3::config::{Builder, ResponseChecksumValidation};
use parking_lot::Mutex;
use sluicebox_aws::{Failure, Region, SdkConfig};

use crate::notification::is_name;

pub(crate) struct Clients {
    template: Builder,
    cache: Mutex<Cache>,
}

#[derive(Default)]
struct Cache {
    /// Buckets that are not in the configured region.
    regions: HashMap<String, Region>,
    /// A connection is driven by the thread that opened it, so each thread has a pool of its own.
    clients: HashMap<(ThreadId, Option<Region>), Client>,
}

impl Clients {
    pub(crate) fn new(aws: &SdkConfig) -> Self {
        // Other stores seldom have a host name for each bucket.
        let other_store = aws.endpoint_url().is_some() || std::env::var_os("AWS_ENDPOINT_URL_S3").is_some();
        let template = Builder::from(aws)
            .force_path_style(other_store)
            // A checksum covers only an unbroken, whole body, and comes after its records have left.
            .response_checksum_validation(ResponseChecksumValidation::WhenRequired);
        Self { template, cache: Mutex::default() }
    }

    /// The client for `bucket`, and the region that it asks unless that is the configured one.
    pub(crate) fn for_bucket(&self, bucket: &str) -> (Client, Option<Region>) {
        let mut cache = self.cache.lock();
        let region = cache.regions.get(bucket).cloned();
        let client = cache.clients.entry((thread::current().id(), region.clone())).or_insert_with(|| {
            let config = self.template.clone();
            Client::from_conf(match region.clone() {
                Some(region) => config.region(region).build(),
                None => config.build(),
            })
        });
        (client.clone(), region)
    }

    /// Learns where `bucket` is from a request that went to `asked`. Returns whether it is elsewhere.
    pub(crate) fn redirect(
        &self,
        bucket: &str,
        asked: Option<Region>,
        failure: &Failure,
        hint: Option<&str>,
    ) -> bool {
        let misdirected = matches!(
            failure.code.as_str(),
            "PermanentRedirect" | "IllegalLocationConstraintException" | "AuthorizationHeaderMalformed"
        );
        let named =
            failure.bucket_region.as_deref().filter(|_| matches!(failure.status, Some(301 | 307 | 400)));
        let region = named.or(hint.filter(|_| misdirected)).filter(|region| is_name(region));
        let Some(region) = region.filter(|region| asked.is_none_or(|asked| asked.as_ref() != *region)) else {
            return false;
        };
        self.cache.lock().regions.insert(bucket.to_owned(), Region::new(region.to_owned()));
        true
    }
}
