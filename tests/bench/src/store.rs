//! The bucket that keeps generated objects for as long as the services are up.

use std::collections::HashMap;
use std::sync::LazyLock;
use std::{io, mem};

use aws_sdk_s3::Client;
use aws_sdk_s3::types::{CompletedMultipartUpload, CompletedPart};
use bytes::Bytes;
use sluicebox_harness::{Object, Services, block_on};

const BUCKET: &str = "sluicebox-bench";
const PART_SIZE: usize = 64 << 20;

fn s3() -> &'static Client {
    static WITH_BUCKET: LazyLock<&Client> = LazyLock::new(|| {
        let s3 = &Services::from_env().s3;
        if block_on(s3.head_bucket().bucket(BUCKET).send()).is_err() {
            block_on(s3.create_bucket().bucket(BUCKET).send()).expect("create a bucket");
        }
        s3
    });
    &WITH_BUCKET
}

/// The objects under `prefix`, by key.
pub fn list(prefix: &str) -> HashMap<String, Object> {
    let request = s3().list_objects_v2().bucket(BUCKET).prefix(prefix);
    let pages = block_on(request.into_paginator().send().try_collect()).expect("list objects");
    let entries = pages.into_iter().filter_map(|page| page.contents).flatten();
    let objects = entries.map(|entry| Object {
        bucket: BUCKET.to_owned(),
        key: entry.key.expect("a key"),
        size: entry.size.expect("a size") as u64,
        etag: entry.e_tag.expect("an ETag").replace('"', ""),
        version: None,
    });
    objects.map(|it| (it.key.clone(), it)).collect()
}

/// The bytes of an object.
pub fn get(object: &Object) -> Bytes {
    let request = s3().get_object().bucket(BUCKET).key(&object.key);
    let body = block_on(request.send()).expect("get an object").body;
    block_on(body.collect()).expect("read an object").into_bytes()
}

/// Writes an object of any size, holding one part of it at a time.
pub struct Upload {
    key: String,
    unsent: Vec<u8>,
    multipart_id: Option<String>,
    parts: Vec<CompletedPart>,
}

impl Upload {
    pub fn new(key: String) -> Self {
        Self { key, unsent: Vec::new(), multipart_id: None, parts: Vec::new() }
    }

    /// Makes the object visible.
    pub fn finish(mut self) {
        if self.parts.is_empty() {
            let request = s3().put_object().bucket(BUCKET).key(self.key);
            block_on(request.body(self.unsent.into()).send()).expect("put an object");
            return;
        }
        self.send_part();
        let parts = CompletedMultipartUpload::builder().set_parts(Some(self.parts));
        let request = (s3().complete_multipart_upload().bucket(BUCKET))
            .key(self.key)
            .set_upload_id(self.multipart_id)
            .multipart_upload(parts.build());
        block_on(request.send()).expect("complete an upload");
    }

    fn send_part(&mut self) {
        if self.multipart_id.is_none() {
            let request = s3().create_multipart_upload().bucket(BUCKET).key(&self.key);
            self.multipart_id = block_on(request.send()).expect("begin an upload").upload_id;
        }
        let number = self.parts.len() as i32 + 1;
        let request = (s3().upload_part().bucket(BUCKET).key(&self.key))
            .set_upload_id(self.multipart_id.clone())
            .part_number(number)
            .body(mem::take(&mut self.unsent).into());
        let etag = block_on(request.send()).expect("upload a part").e_tag;
        let part = CompletedPart::builder().part_number(number).set_e_tag(etag);
        self.parts.push(part.build());
    }
}

impl io::Write for Upload {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.unsent.len() >= PART_SIZE {
            self.send_part();
        }
        self.unsent.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
