//! A folder keeps a store's promises.

use std::path::PathBuf;

use bytes::Bytes;
use sluicebox_file::FolderStore;
use sluicebox_record::{Description, Fingerprint, Precondition, Store, StoreError};

struct Folder(PathBuf);

impl Folder {
    fn new() -> (Self, FolderStore) {
        let path = std::env::temp_dir().join(format!("sluicebox-test-{:016x}", fastrand::u64(..)));
        (Self(path.clone()), FolderStore::new(&path))
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        let _ = std::fs::remove_dir_all(&self.0);
    }
}

#[tokio::test]
async fn of_many_writers_with_one_condition_one_wins() {
    let (_folder, store) = Folder::new();
    let mut version = None;
    for round in 0..5 {
        let precondition = version.as_deref().map_or(Precondition::Absent, Precondition::Version);
        let bodies = Vec::from_iter((0..8).map(|writer| [Bytes::from(format!("{round} {writer}"))]));
        let writes = bodies.iter().map(|body| store.put("a/marker", body, Description::STATE, precondition));
        let outcomes = futures::future::join_all(writes).await;
        let mut winners = Vec::from_iter(
            bodies.into_iter().zip(outcomes).filter_map(|([body], won)| Some((body, won.ok()?))),
        );
        assert_eq!(winners.len(), 1);
        assert_eq!(store.get("a/marker").await.unwrap().as_ref(), winners.first());
        version = winners.pop().map(|(_, version)| version);
    }
}

#[tokio::test]
async fn an_upload_is_unseen_until_it_is_completed_and_replaces_nothing() {
    let (folder, store) = Folder::new();
    let begin = async |parts: [&'static str; 2]| {
        let upload = store.create_upload("t/file", "owner", Description::STATE).await.unwrap();
        store.upload_part(&upload, 2, 2, &[parts[1].into()]).await.unwrap();
        store.upload_part(&upload, 1, 0, &[parts[0].into()]).await.unwrap();
        upload
    };
    let (first, second) = (begin(["ab", "c"]).await, begin(["xy", "z"]).await);
    assert_eq!((store.list("").await, sluicebox_file::list(&folder.0).count()), (Ok(Vec::new()), 0));

    assert_eq!(store.complete(&first, &[], true).await, Ok(()));
    assert_eq!(store.complete(&first, &[], true).await, Err(StoreError::NoUpload));
    assert_eq!(store.complete(&second, &[], true).await, Err(StoreError::Precondition));
    let expected = Fingerprint { size: 3, checksum: Some(crc32fast::hash(b"abc")) };
    assert_eq!(store.head("t/file").await, Ok(Some(expected)));

    let leftovers = store.leftovers("owner").await.unwrap();
    assert!(leftovers.iter().map(|upload| &upload.id).eq([&second.id]));
    store.abort(&leftovers[0]).await.unwrap();
    assert_eq!(store.upload_part(&second, 1, 0, &[]).await, Err(StoreError::NoUpload));
    let under_a_file = store.create_upload("t/file/more", "owner", Description::STATE).await;
    assert!(matches!(under_a_file, Err(StoreError::BadName(_))));
}
