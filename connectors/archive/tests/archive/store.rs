//! A store in memory, and one worker's faulty way to it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use parking_lot::Mutex;
use sluicebox_record::{Attempt, Description, Fingerprint, Precondition, Store, StoreError, Upload};
use tokio::sync::watch;
use tokio::time::sleep;

#[derive(Debug, Default)]
pub struct Contents {
    pub objects: BTreeMap<String, Bytes>,
    pub uploads: BTreeMap<String, BTreeMap<u32, Bytes>>,
    pub marker_writes: usize,
    pub largest_marker: usize,
    pub ignores_conditions: bool,
    /// Names that hold this are refused.
    pub refuses: Option<&'static str>,
    uploads_begun: usize,
}

pub type Bucket = Arc<Mutex<Contents>>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    Outage,
    LostReply,
    /// The request seems to fail, and takes effect much later.
    Late,
    Slow(Duration),
    /// The worker halts before the request takes effect. If it is never thawed, it has crashed.
    HaltBefore,
    HaltAfter,
}

type Plan = dyn FnMut(&str, &str) -> Option<Fault> + Send;

pub struct Link {
    bucket: Bucket,
    plan: Mutex<Box<Plan>>,
    pub halted: watch::Sender<bool>,
}

impl std::fmt::Debug for Link {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("Link")
    }
}

impl Link {
    /// `plan` is given each request's operation and key, the probe's apart.
    pub fn new(bucket: &Bucket, plan: impl FnMut(&str, &str) -> Option<Fault> + Send + 'static) -> Arc<Self> {
        Arc::new(Self {
            bucket: bucket.clone(),
            plan: Mutex::new(Box::new(plan)),
            halted: watch::Sender::new(false),
        })
    }

    pub async fn until_halted(&self, halted: bool) {
        self.halted.subscribe().wait_for(|&it| it == halted).await.unwrap();
    }

    fn request<T: Send + 'static>(
        &self,
        operation: &'static str,
        key: &str,
        apply: impl FnOnce(&mut Contents, String) -> Result<T, StoreError> + Send + 'static,
    ) -> Attempt<'_, T> {
        let (key, bucket) = (key.to_owned(), self.bucket.clone());
        Box::pin(async move {
            sleep(Duration::from_millis(3)).await;
            self.until_halted(false).await;
            let fault = (!key.ends_with(".probe")).then(|| self.plan.lock()(operation, &key)).flatten();
            let apply = move || {
                let mut contents = bucket.lock();
                match contents.refuses {
                    Some(text) if key.contains(text) => Err(StoreError::BadName("refused".into())),
                    _ => apply(&mut contents, key),
                }
            };
            let outage = Err(StoreError::Outage("injected".into()));
            match fault {
                Some(Fault::Outage) => return outage,
                Some(Fault::LostReply) => {
                    drop(apply());
                    return outage;
                }
                Some(Fault::Late) => {
                    tokio::spawn(async move {
                        sleep(Duration::from_millis(700)).await;
                        drop(apply())
                    });
                    return outage;
                }
                Some(Fault::Slow(delay)) => sleep(delay).await,
                Some(Fault::HaltBefore) => _ = self.halted.send_replace(true),
                Some(Fault::HaltAfter) | None => {}
            }
            self.until_halted(false).await;
            let outcome = apply();
            if fault == Some(Fault::HaltAfter) {
                self.halted.send_replace(true);
            }
            self.until_halted(false).await;
            outcome
        })
    }
}

/// As on S3, equal bytes have equal versions.
fn version(body: &[u8]) -> String {
    format!("{:08x}", crc32fast::hash(body))
}

impl Store for Link {
    fn url(&self, key: &str) -> String {
        format!("memory:{key}")
    }

    fn longest_key(&self) -> usize {
        1024
    }

    fn get<'a>(&'a self, key: &'a str) -> Attempt<'a, Option<(Bytes, String)>> {
        self.request("get", key, |it, key| Ok(it.objects.get(&key).map(|body| (body.clone(), version(body)))))
    }

    fn head<'a>(&'a self, key: &'a str) -> Attempt<'a, Option<Fingerprint>> {
        let of =
            |body: &Bytes| Fingerprint { size: body.len() as u64, checksum: Some(crc32fast::hash(body)) };
        self.request("head", key, move |it, key| Ok(it.objects.get(&key).map(of)))
    }

    fn put<'a>(
        &'a self,
        key: &'a str,
        body: &'a [Bytes],
        _: Description,
        precondition: Precondition<'a>,
    ) -> Attempt<'a, String> {
        let body = Bytes::from(body.concat());
        let expected = match precondition {
            Precondition::None => None,
            Precondition::Absent => Some(None),
            Precondition::Version(version) => Some(Some(version.to_owned())),
        };
        self.request("put", key, move |it, key| {
            let found = it.objects.get(&key).map(|body| version(body));
            if expected.is_some_and(|expected| expected != found) && !it.ignores_conditions {
                return Err(StoreError::Precondition);
            }
            if key.ends_with(".marker") {
                (it.marker_writes, it.largest_marker) =
                    (it.marker_writes + 1, it.largest_marker.max(body.len()));
            }
            it.objects.insert(key, body.clone());
            Ok(version(&body))
        })
    }

    fn delete<'a>(&'a self, key: &'a str) -> Attempt<'a, ()> {
        self.request("delete", key, |it, key| {
            it.objects.remove(&key);
            Ok(())
        })
    }

    fn list<'a>(&'a self, folder: &'a str) -> Attempt<'a, Vec<String>> {
        self.request("list", folder, |it, folder| {
            Ok(it.objects.keys().filter(|key| key.starts_with(&folder)).cloned().collect())
        })
    }

    fn create_upload<'a>(&'a self, key: &'a str, _: &'a str, _: Description) -> Attempt<'a, Upload> {
        self.request("create", key, |it, key| {
            it.uploads_begun += 1;
            it.uploads.insert(it.uploads_begun.to_string(), BTreeMap::new());
            Ok(Upload { key, id: it.uploads_begun.to_string() })
        })
    }

    fn upload_part<'a>(
        &'a self,
        upload: &'a Upload,
        number: u32,
        _: u64,
        body: &'a [Bytes],
    ) -> Attempt<'a, String> {
        let (id, body) = (upload.id.clone(), Bytes::from(body.concat()));
        self.request("part", &upload.key, move |it, _| {
            it.uploads.get_mut(&id).ok_or(StoreError::NoUpload)?.insert(number, body.clone());
            Ok(version(&body))
        })
    }

    fn complete<'a>(
        &'a self,
        upload: &'a Upload,
        receipts: &'a [String],
        create_only: bool,
    ) -> Attempt<'a, ()> {
        let (id, receipts) = (upload.id.clone(), receipts.to_vec());
        self.request("complete", &upload.key, move |it, key| {
            let parts = Vec::from_iter(it.uploads.get(&id).ok_or(StoreError::NoUpload)?.values().cloned());
            assert!(parts.iter().map(|part| version(part)).eq(receipts));
            assert!(parts.iter().rev().skip(1).all(|part| part.len() >= 5 << 20));
            if create_only && it.objects.contains_key(&key) {
                return Err(StoreError::Precondition);
            }
            it.uploads.remove(&id);
            it.objects.insert(key, parts.concat().into());
            Ok(())
        })
    }

    fn abort<'a>(&'a self, upload: &'a Upload) -> Attempt<'a, ()> {
        let id = upload.id.clone();
        self.request("abort", &upload.key, move |it, _| {
            it.uploads.remove(&id);
            Ok(())
        })
    }
}
