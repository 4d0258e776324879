//! A prefix of a bucket as a [`Store`].
//!
//! Bodies are not hashed for the signature. The store checks a CRC-32 instead, at a small part of the cost.

mod request;

use std::fmt::{self, Write};

use aws_sdk_s3::config::RequestChecksumCalculation;
use bytes::Bytes;
use http::Method;
use percent_encoding::utf8_percent_encode;
use request::{Request, checksum, element, explain, explain_completion};
use sluicebox_aws::{Aws, Failure, Reply};
use sluicebox_record::{Attempt, Description, Fingerprint, Precondition, Store, StoreError, Upload};

use crate::clients::{Clients, RESERVED};
use crate::{Location, Prefix};

const LONGEST_KEY: usize = 1024;
const FINGERPRINT: &str = "x-amz-meta-sluicebox-crc32";
const CHECKSUM: &str = "x-amz-checksum-crc32";

/// Server-side encryption.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encryption {
    /// With keys that S3 keeps.
    Aes256,
    /// With a KMS key.
    Kms,
    /// With a KMS key, in two layers.
    KmsDsse,
}

/// How objects are written. What is not set is left to the bucket.
#[derive(Clone, Debug, Default)]
pub struct WriteOptions {
    /// The encryption of all objects.
    pub encryption: Option<Encryption>,
    /// The id, alias or ARN of its KMS key.
    pub kms_key: Option<String>,
    /// The storage class of the objects that hold records, such as `STANDARD_IA`.
    pub storage_class: Option<String>,
}

/// Writes under one prefix of a bucket.
pub struct S3Store {
    clients: Clients,
    location: Location,
    options: WriteOptions,
    /// Some stores refuse them, which the SDK has a setting for.
    sends_checksums: bool,
}

impl S3Store {
    /// Writes to `location` with `aws`'s credentials.
    pub fn new(aws: &Aws, location: Location, options: WriteOptions) -> Self {
        let sends_checksums =
            aws.sdk.request_checksum_calculation() != Some(RequestChecksumCalculation::WhenRequired);
        Self { clients: Clients::new(aws), location, options, sends_checksums }
    }

    fn creating<'a>(&'a self, method: Method, key: &'a str, description: Description) -> Request<'a> {
        let WriteOptions { encryption, kms_key, storage_class } = &self.options;
        let encryption = encryption.map(|encryption| match encryption {
            Encryption::Aes256 => "AES256",
            Encryption::Kms => "aws:kms",
            Encryption::KmsDsse => "aws:kms:dsse",
        });
        Request::new(self, method, key)
            .header("content-type", Some(description.content_type))
            .header(FINGERPRINT, description.checksum.map(|checksum| format!("{checksum:08x}")))
            .header("x-amz-server-side-encryption", encryption)
            .header("x-amz-server-side-encryption-aws-kms-key-id", kms_key.as_ref())
            .header("x-amz-storage-class", storage_class.as_ref().filter(|_| description.is_data))
    }

    /// The reply to a HEAD has no body to say what is wrong, so a GET asks.
    async fn diagnose(&self, key: &str, failure: Failure) -> StoreError {
        let again = Request::new(self, Method::GET, key).header("range", Some("bytes=0-0")).send().await;
        match again {
            Err(told) if told.status == failure.status => explain(told),
            _ => StoreError::Outage(failure.to_string()),
        }
    }
}

impl Store for S3Store {
    fn url(&self, key: &str) -> String {
        format!("s3://{}/{}{key}", self.location.bucket, self.location.prefix)
    }

    fn longest_key(&self) -> usize {
        LONGEST_KEY.saturating_sub(self.location.prefix.len())
    }

    fn get<'a>(&'a self, key: &'a str) -> Attempt<'a, Option<(Bytes, String)>> {
        Box::pin(async move {
            match Request::new(self, Method::GET, key).send().await {
                Ok((reply, body)) => Ok(Some((body, etag(&reply)?))),
                Err(failure) if failure.code == "NoSuchKey" => Ok(None),
                Err(failure) => Err(explain(failure)),
            }
        })
    }

    fn head<'a>(&'a self, key: &'a str) -> Attempt<'a, Option<Fingerprint>> {
        Box::pin(async move {
            let reply = match Request::new(self, Method::HEAD, key).send().await {
                Ok((reply, _)) => reply,
                Err(failure) if failure.status == Some(404) => return Ok(None),
                Err(failure) if failure.is_outage() => return Err(explain(failure)),
                Err(failure) => return Err(self.diagnose(key, failure).await),
            };
            let size = reply.header("content-length").and_then(|size| size.parse().ok());
            let checksum = reply.header(FINGERPRINT).and_then(|hex| u32::from_str_radix(hex, 16).ok());
            Ok(Some(Fingerprint { size: size.ok_or_else(|| lacks("a length"))?, checksum }))
        })
    }

    fn put<'a>(
        &'a self,
        key: &'a str,
        body: &'a [Bytes],
        description: Description,
        precondition: Precondition<'a>,
    ) -> Attempt<'a, String> {
        Box::pin(async move {
            let request = self.creating(Method::PUT, key, description).body(body);
            let request = match precondition {
                Precondition::None => request,
                Precondition::Absent => request.header("if-none-match", Some("*")),
                Precondition::Version(etag) => request.header("if-match", Some(format!("\"{etag}\""))),
            };
            let request = request.header(CHECKSUM, self.sends_checksums.then(|| checksum(body)));
            etag(&request.send().await.map_err(explain)?.0)
        })
    }

    fn delete<'a>(&'a self, key: &'a str) -> Attempt<'a, ()> {
        Box::pin(
            async move { Request::new(self, Method::DELETE, key).send().await.map(drop).map_err(explain) },
        )
    }

    fn list<'a>(&'a self, folder: &'a str) -> Attempt<'a, Vec<String>> {
        let Location { bucket, prefix } = &self.location;
        let folder = Prefix { bucket: bucket.clone(), key: format!("{prefix}{folder}") };
        Box::pin(async move {
            let (mut keys, mut next) = (Vec::new(), Vec::new());
            loop {
                let page = self.clients.list_objects(&folder, &next).await.map_err(explain)?;
                keys.extend(
                    page.rows.iter().filter_map(|row| row.key.strip_prefix(prefix)).map(str::to_owned),
                );
                if page.next.is_empty() {
                    return Ok(keys);
                }
                next = page.next;
            }
        })
    }

    fn create_upload<'a>(
        &'a self,
        key: &'a str,
        _: &'a str,
        description: Description,
    ) -> Attempt<'a, Upload> {
        Box::pin(async move {
            let request = self.creating(Method::POST, key, description).query("uploads").body(&[]);
            let request = request.header("x-amz-checksum-algorithm", self.sends_checksums.then_some("CRC32"));
            let (_, reply) = request.send().await.map_err(explain)?;
            let id = element(&reply, "UploadId").ok_or_else(|| lacks("an upload id"))?;
            Ok(Upload { key: key.to_owned(), id })
        })
    }

    fn upload_part<'a>(
        &'a self,
        upload: &'a Upload,
        number: u32,
        _: u64,
        body: &'a [Bytes],
    ) -> Attempt<'a, String> {
        Box::pin(async move {
            let checksum = self.sends_checksums.then(|| checksum(body));
            let query = format!("partNumber={number}&{}", naming(upload));
            let request = Request::new(self, Method::PUT, &upload.key).query(&query).body(body);
            let (reply, _) = request.header(CHECKSUM, checksum.as_ref()).send().await.map_err(explain)?;
            let etag = etag(&reply)?;
            Ok(checksum.map_or_else(|| etag.clone(), |checksum| format!("{etag} {checksum}")))
        })
    }

    fn complete<'a>(
        &'a self,
        upload: &'a Upload,
        receipts: &'a [String],
        create_only: bool,
    ) -> Attempt<'a, ()> {
        Box::pin(async move {
            let body = [Bytes::from(completion(receipts))];
            let request = Request::new(self, Method::POST, &upload.key).query(&naming(upload)).body(&body);
            let request = request.header("content-type", Some("application/xml"));
            let request = request.header("if-none-match", create_only.then_some("*"));
            let (_, reply) = request.send().await.map_err(explain_completion)?;
            // The status is sent before the work is done.
            let confirmed = String::from_utf8_lossy(&reply).contains("<CompleteMultipartUploadResult");
            confirmed.then_some(()).ok_or_else(|| lacks("a result"))
        })
    }

    fn abort<'a>(&'a self, upload: &'a Upload) -> Attempt<'a, ()> {
        Box::pin(async move {
            let request = Request::new(self, Method::DELETE, &upload.key).query(&naming(upload));
            match request.send().await.map_err(explain) {
                Ok(_) | Err(StoreError::NoUpload) => Ok(()),
                Err(error) => Err(error),
            }
        })
    }
}

impl fmt::Debug for S3Store {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.url(""))
    }
}

fn naming(upload: &Upload) -> String {
    format!("uploadId={}", utf8_percent_encode(&upload.id, RESERVED))
}

fn etag(reply: &Reply) -> Result<String, StoreError> {
    reply.header("etag").map(|etag| etag.trim_matches('"').to_owned()).ok_or_else(|| lacks("an ETag"))
}

fn lacks(what: &str) -> StoreError {
    StoreError::Outage(format!("the store's reply lacks {what}"))
}

/// A receipt is a part's ETag, and then its checksum if it has one. Markers store them.
fn completion(receipts: &[String]) -> String {
    let mut xml =
        String::from(r#"<CompleteMultipartUpload xmlns="http://s3.amazonaws.com/doc/2006-03-01/">"#);
    for (number, receipt) in (1..).zip(receipts) {
        let (etag, checksum) = match receipt.split_once(' ') {
            Some((etag, checksum)) => (etag, format!("<ChecksumCRC32>{checksum}</ChecksumCRC32>")),
            None => (receipt.as_str(), String::new()),
        };
        let _ =
            write!(xml, "<Part><PartNumber>{number}</PartNumber><ETag>\"{etag}\"</ETag>{checksum}</Part>");
    }
    xml + "</CompleteMultipartUpload>"
}
