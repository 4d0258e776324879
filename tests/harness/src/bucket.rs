//! Buckets and the objects in them.

use aws_sdk_s3::Client;
use aws_sdk_s3::operation::put_object::builders::PutObjectFluentBuilder;
use aws_sdk_s3::types::{
    BucketVersioningStatus, CompletedMultipartUpload, CompletedPart, VersioningConfiguration,
};
use bytes::Bytes;
use futures::{StreamExt, stream};

use crate::block_on;

const CONCURRENT_PUTS: usize = 8;

/// One version of an object, as a notification names it.
#[derive(Clone, Debug)]
pub struct Object {
    /// The name of its bucket.
    pub bucket: String,
    /// Its key, not encoded.
    pub key: String,
    /// Its stored size in bytes.
    pub size: u64,
    /// Its ETag, without quotes.
    pub etag: String,
    /// Its version id, if the bucket keeps versions.
    pub version: Option<String>,
}

/// A bucket that is deleted, with its objects, on drop.
pub struct Bucket {
    /// The bucket's name.
    pub name: String,
    client: Client,
}

impl Bucket {
    /// Creates the bucket `name`.
    pub fn create(client: &Client, name: &str) -> Self {
        block_on(client.create_bucket().bucket(name).send()).expect("create a bucket");
        Self { name: name.to_owned(), client: client.clone() }
    }

    /// Turns versioning on.
    pub fn keep_versions(&self) {
        let enabled = VersioningConfiguration::builder().status(BucketVersioningStatus::Enabled);
        let request = self.client.put_bucket_versioning().bucket(&self.name);
        block_on(request.versioning_configuration(enabled.build()).send()).expect("keep versions");
    }

    /// Stores an object.
    pub fn put(&self, key: &str, body: impl Into<Bytes>) -> Object {
        self.put_with(key, body, |request| request)
    }

    /// Stores an object with a request that `adjust` may add headers to.
    pub fn put_with(
        &self,
        key: &str,
        body: impl Into<Bytes>,
        adjust: impl FnOnce(PutObjectFluentBuilder) -> PutObjectFluentBuilder,
    ) -> Object {
        block_on(self.store(adjust(self.client.put_object()), key.to_owned(), body.into()))
    }

    /// Stores many objects, several at a time, and returns them in the order given.
    pub fn put_all<B: Into<Bytes>>(&self, objects: impl IntoIterator<Item = (String, B)>) -> Vec<Object> {
        let puts =
            stream::iter(objects).map(|(key, body)| self.store(self.client.put_object(), key, body.into()));
        block_on(puts.buffered(CONCURRENT_PUTS).collect())
    }

    async fn store(&self, request: PutObjectFluentBuilder, key: String, body: Bytes) -> Object {
        let size = body.len() as u64;
        let request = request.bucket(&self.name).key(&key).body(body.into());
        let reply = request.send().await.expect("put an object");
        Object {
            bucket: self.name.clone(),
            key,
            size,
            etag: reply.e_tag().unwrap_or_default().replace('"', ""),
            version: reply.version_id,
        }
    }

    /// Uploads `body` as the one part of an object, which appears when the result is called.
    pub fn begin_upload(&self, key: &str, body: impl Into<Bytes>) -> impl FnOnce() {
        let create = self.client.create_multipart_upload().bucket(&self.name).key(key);
        let id = block_on(create.send()).expect("begin an upload").upload_id;
        let part = self.client.upload_part().bucket(&self.name).key(key).set_upload_id(id.clone());
        let part = block_on(part.part_number(1).body(body.into().into()).send()).expect("upload a part");
        let part = CompletedPart::builder().part_number(1).set_e_tag(part.e_tag).build();
        let complete = self.client.complete_multipart_upload().bucket(&self.name).key(key).set_upload_id(id);
        let complete = complete.multipart_upload(CompletedMultipartUpload::builder().parts(part).build());
        move || drop(block_on(complete.send()).expect("complete an upload"))
    }

    /// The current bytes of an object.
    pub fn get(&self, key: &str) -> Bytes {
        let request = self.client.get_object().bucket(&self.name).key(key);
        let body = block_on(request.send()).expect("get an object").body;
        block_on(body.collect()).expect("read an object").into_bytes()
    }

    /// Deletes an object.
    pub fn delete(&self, key: &str) {
        let request = self.client.delete_object().bucket(&self.name).key(key);
        block_on(request.send()).expect("delete an object");
    }

    /// The keys of all current objects, in order.
    pub fn keys(&self) -> Vec<String> {
        let request = self.client.list_objects_v2().bucket(&self.name);
        let pages = block_on(request.into_paginator().send().try_collect()).expect("list objects");
        let objects = pages.into_iter().filter_map(|page| page.contents).flatten();
        objects.filter_map(|object| object.key).collect()
    }
}

impl Drop for Bucket {
    fn drop(&mut self) {
        let delete = self.client.delete_bucket().bucket(&self.name).customize();
        let with_contents = delete.mutate_request(|request| {
            request.headers_mut().insert("x-minio-force-delete", "true");
        });
        let _ = block_on(with_contents.send());
    }
}
