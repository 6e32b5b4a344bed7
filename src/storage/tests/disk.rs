//! What is particular to a store in a folder.

use std::collections::HashSet;
use std::fs;
use std::time::{Duration, SystemTime};

use super::*;
use crate::ErrorKind;

/// Each writer has a store, and so a lock descriptor, of its own, as separate processes have.
#[tokio::test(flavor = "multi_thread")]
async fn swaps_lose_no_update() {
    let folder = tempfile::tempdir().unwrap();
    let location = Location::from(folder.path());
    write(&open(&location).await, "count", "000").await;
    let writers = (0..6).map(async |_| {
        let (store, mut done) = (open(&location).await, 0);
        while done < 50 {
            let object = get(&store, "count").await;
            let count: u32 = str::from_utf8(&object.bytes).unwrap().parse().unwrap();
            let reply = put(
                &store,
                "count",
                format!("{:03}", count + 1),
                Expect::Version(object.version),
            )
            .await;
            done += u32::from(reply == Put::Written);
        }
    });
    futures::future::join_all(writers).await;
    assert_eq!(fs::read(folder.path().join("count")).unwrap(), b"300");
    assert_eq!(
        fs::read_dir(folder.path()).unwrap().count(),
        2,
        "the object and the lock"
    );
}

#[tokio::test]
async fn a_swap_waits_for_the_lock_until_its_holder_goes() {
    let folder = tempfile::tempdir().unwrap();
    let store = open(&folder.path().into()).await;
    write(&store, "key", "old").await;
    let lock = fs::File::create(folder.path().join(crate::storage::disk::LOCK)).unwrap();
    lock.lock().unwrap();
    let mut swap = Box::pin(put(
        &store,
        "key",
        "new",
        Expect::Version(get(&store, "key").await.version),
    ));
    assert!(
        tokio::time::timeout(Duration::from_millis(200), &mut swap)
            .await
            .is_err()
    );
    // As a kill would find it.
    let litter: Vec<_> = keys(&store, "")
        .await
        .into_iter()
        .filter(|key| key != "key")
        .collect();
    assert!(matches!(litter.as_slice(), [temporary] if is_scratch(temporary)));
    drop(lock);
    assert_eq!(swap.await, Put::Written);
}

#[tokio::test]
async fn a_version_never_recurs_though_content_does_and_the_clock_lags() {
    let folder = tempfile::tempdir().unwrap();
    let store = open(&folder.path().into()).await;
    write(&store, "key", "same").await;
    let path = folder.path().join("key");
    let ahead = SystemTime::now() + Duration::from_secs(3600);
    fs::File::open(&path).unwrap().set_modified(ahead).unwrap();
    let mut seen = HashSet::new();
    for _ in 0..100 {
        let version = get(&store, "key").await.version;
        assert!(seen.insert(version.clone()));
        assert_eq!(
            put(&store, "key", "same", Expect::Version(version)).await,
            Put::Written
        );
    }
    assert!(fs::metadata(path).unwrap().modified().unwrap() > ahead);
}

#[tokio::test]
async fn deleting_takes_empty_folders_and_outdates_versions() {
    let folder = tempfile::tempdir().unwrap();
    let store = open(&folder.path().into()).await;
    write(&store, "a/b/c", "1").await;
    write(&store, "a/d", "2").await;
    let swap = Expect::Version(get(&store, "a/d").await.version);
    store.delete(vec!["a/b/c".into()]).await.unwrap();
    assert!(!folder.path().join("a/b").exists());
    store.delete(vec!["a/d".into()]).await.unwrap();
    assert!(!folder.path().join("a").exists());
    store.sync().await.unwrap();
    assert_eq!(put(&store, "a/d", "3", swap).await, Put::Refused);
}

#[tokio::test]
async fn a_file_in_place_of_the_folder_is_named() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let store = open(&file.path().into()).await;
    let error = store
        .put("key", Vec::new(), Expect::Absent, Content::Chunk)
        .await
        .unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Storage);
    assert!(error.message().contains(file.path().to_str().unwrap()));
    assert!(error.help().unwrap().contains("is a file"));
}

#[test]
fn only_scratch_is_scratch() {
    assert!(is_scratch(&format!("SKY/{}", scratch_name())));
    assert!(is_scratch(".nfs0000000001a2b3c400000007"));
    for key in ["fits2zarr.json", ".zmetadata", ".nfs-notes", "SKY/0.0"] {
        assert!(!is_scratch(key), "{key}");
    }
}
