mod conformance;
mod disk;
mod finding;
mod locations;
mod retrying;
mod web;

use bytes::Bytes;
use futures::TryStreamExt;

use super::*;

fn noise(length: usize) -> Bytes {
    let mut bytes = vec![0; length];
    fastrand::Rng::with_seed(length as u64).fill(&mut bytes);
    bytes.into()
}

async fn open(location: &Location) -> Store {
    Store::open(location, &Access::default()).await.unwrap()
}

async fn put(store: &Store, key: &str, bytes: impl Into<Bytes>, expect: Expect) -> Put {
    store
        .put(key, vec![bytes.into()], expect, Content::Chunk)
        .await
        .unwrap()
}

async fn write(store: &Store, key: &str, bytes: impl Into<Bytes>) {
    assert_eq!(put(store, key, bytes, Expect::Anything).await, Put::Written);
}

async fn get(store: &Store, key: &str) -> Object {
    store.get(key).await.unwrap().unwrap()
}

async fn keys(store: &Store, prefix: &str) -> Vec<String> {
    let mut keys: Vec<_> = store
        .list(prefix)
        .map_ok(|entry| entry.key)
        .try_collect()
        .await
        .unwrap();
    keys.sort();
    keys
}

async fn find_one(finder: &Finder, location: Location) -> File {
    let (mut files, problems) = finder.find(&[location], |_| false).await.unwrap();
    assert_eq!((files.len(), problems), (1, Vec::new()));
    files.remove(0).0
}
