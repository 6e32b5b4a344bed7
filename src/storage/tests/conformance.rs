//! What every back end must do.

use futures::future::join_all;
use futures::{StreamExt, stream};
use object_store::memory::InMemory;

use super::*;
use crate::ErrorKind;

#[tokio::test(start_paused = true)]
async fn in_memory() {
    suite(&Location::in_store(
        Arc::new(InMemory::new()),
        "some/prefix",
    ))
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn on_disk() {
    let folder = tempfile::tempdir().unwrap();
    suite(&folder.path().join("not/there/yet").into()).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a bucket's URL in FITS2ZARR_TEST_S3"]
async fn on_s3() {
    let bucket: Location = std::env::var("FITS2ZARR_TEST_S3")
        .expect("FITS2ZARR_TEST_S3")
        .parse()
        .unwrap();
    suite(&bucket.join(&format!("run {:x}", fastrand::u64(..)))).await;
}

async fn suite(root: &Location) {
    let store = async |name| open(&root.join(name)).await;
    reading(&store("reading").await).await;
    conditions(&store("conditions").await).await;
    conditions(&store("alone").await.single_writer()).await;
    racing(&store("racing").await).await;
    racing(&store("racing alone").await.single_writer()).await;
    listing(&store("listing").await).await;
    probing(&store("probing").await).await;
    finding(&store("finding").await).await;
    pinning(&store("pinning").await).await;

    let all = open(root).await;
    all.delete(keys(&all, "").await).await.unwrap();
    assert!(keys(&all, "").await.is_empty());
}

async fn reading(store: &Store) {
    assert!(store.get("a/b").await.unwrap().is_none());
    assert_eq!(store.get_range("a/b", 0..1).await, Ok(None));
    assert_eq!(store.get_suffix("a/b", 1).await, Ok(None));
    assert_eq!(store.size("a/b").await, Ok(None));

    let bytes = noise(700_000);
    let parts = vec![
        Bytes::new(),
        bytes.slice(..3),
        Bytes::new(),
        bytes.slice(3..),
    ];
    assert_eq!(
        store
            .put("a/b", parts, Expect::Absent, Content::Metadata)
            .await,
        Ok(Put::Written)
    );
    assert!(get(store, "a/b").await.bytes == bytes);
    let expected = Requests {
        gets: 5,
        puts: 1,
        bytes_read: 700_000,
        bytes_written: 700_000,
        ..Requests::default()
    };
    assert_eq!(store.requests(), expected);

    assert_eq!(store.size("a/b").await, Ok(Some(700_000)));
    assert_eq!(store.size("a").await, Ok(None));
    assert_eq!(
        store.get_range("a/b", 2..9).await,
        Ok(Some(bytes.slice(2..9)))
    );
    assert_eq!(store.get_range("a/b", 2..2).await, Ok(Some(Bytes::new())));
    assert_eq!(
        store.get_suffix("a/b", 4).await,
        Ok(Some(bytes.slice(699_996..)))
    );
    assert!(store.get_suffix("a/b", 1 << 30).await == Ok(Some(bytes)));
    for range in [699_999..700_001, 700_000..700_001, 800_000..u64::MAX >> 1] {
        assert_eq!(
            store.get_range("a/b", range).await.unwrap_err().kind(),
            ErrorKind::Damaged
        );
    }

    write(store, "empty", "").await;
    assert_eq!(get(store, "empty").await.bytes, "");
    assert_eq!(store.get_suffix("empty", 4).await, Ok(Some(Bytes::new())));
    assert_eq!(
        store.get_range("empty", 0..4).await.unwrap_err().kind(),
        ErrorKind::Damaged
    );
    assert_eq!(
        store.get("../other").await.unwrap_err().kind(),
        ErrorKind::Damaged
    );
    store.sync().await.unwrap();
}

async fn conditions(store: &Store) {
    // Large enough for a server to refuse them before they have arrived.
    let [first, second, third] = [0, 1, 2].map(|extra| noise(6_000_000 + extra));
    assert_eq!(
        put(store, "key", first.clone(), Expect::Absent).await,
        Put::Written
    );
    assert_eq!(
        put(store, "key", second.clone(), Expect::Absent).await,
        Put::Refused
    );
    let read = get(store, "key").await;
    assert!(read.bytes == first);
    let swap = Expect::Version(read.version);
    assert_eq!(
        put(store, "key", second.clone(), swap.clone()).await,
        Put::Written
    );
    assert_eq!(put(store, "key", third, swap).await, Put::Refused);
    assert!(get(store, "key").await.bytes == second);
    assert_eq!(keys(store, "").await, ["key"]);
}

/// Of writers that hold one version, exactly one gets its content in.
async fn racing(store: &Store) {
    let mut expect = Expect::Absent;
    for round in 0..10 {
        let texts: Vec<_> = (0..8)
            .map(|writer| format!("{round} by {writer}"))
            .collect();
        let replies = join_all(
            texts
                .iter()
                .map(|text| put(store, "key", text.clone(), expect.clone())),
        )
        .await;
        let winners: Vec<_> = texts
            .iter()
            .zip(replies)
            .filter(|(_, put)| *put == Put::Written)
            .collect();
        assert_eq!(winners.len(), 1);
        let object = get(store, "key").await;
        assert_eq!(object.bytes, winners[0].0);
        expect = Expect::Version(object.version);
    }
}

async fn listing(store: &Store) {
    assert!(keys(store, "").await.is_empty());
    let odd = ["a b/c+d", "a b/e%20f%", "a bc/é☃", "x&y=#?"];
    let many: Vec<_> = (0..1010).map(|index| format!("many/{index:04}")).collect();
    let all = odd.into_iter().chain(many.iter().map(String::as_str));
    stream::iter(all)
        .for_each_concurrent(16, |key| write(store, key, key.to_owned()))
        .await;

    assert_eq!(keys(store, "many").await, many);
    assert_eq!(keys(store, "a b").await, odd[..2]);
    assert_eq!(keys(store, "a b/").await, odd[..2]);
    assert!(keys(store, "a").await.is_empty());
    store
        .delete([many, vec!["never/there".into()]].concat())
        .await
        .unwrap();
    assert_eq!(keys(store, "").await, odd);
    for entry in store.list("").try_collect::<Vec<_>>().await.unwrap() {
        assert_eq!(entry.size, entry.key.len() as u64);
        assert_eq!(get(store, &entry.key).await.bytes, entry.key);
    }
}

async fn probing(store: &Store) {
    join_all((0..8).map(|_| store.probe()))
        .await
        .into_iter()
        .for_each(Result::unwrap);
    assert!(keys(store, "").await.is_empty());
}

async fn finding(store: &Store) {
    use FoundBy::{Folder, Glob, Name};
    let names = [
        "a+b 1.fits",
        "a+b 2.fits",
        "n1/é%41.fits",
        "n1/deep/c.fits",
        "n2/[x].fits",
        "out.zarr/0",
        ".h.fits",
    ];
    for name in names {
        write(store, name, name).await;
    }
    let finder = Finder::new(Access::default());
    let expect = async |inputs: &[&str], expected: &[(usize, FoundBy)], problems: usize| {
        let locations: Vec<_> = inputs
            .iter()
            .map(|input| store.location().join(input))
            .collect();
        let (files, errors) = finder
            .find(&locations, |name| name.ends_with(".zarr"))
            .await
            .unwrap();
        let mut found = Vec::new();
        for (file, by) in files {
            let content = file.read(0..u64::MAX).await.unwrap();
            let index = names.iter().position(|name| content == name).unwrap();
            assert_eq!(*file.location(), store.location().join(names[index]));
            assert_eq!(Some(file.name()), names[index].rsplit('/').next());
            found.push((index, by));
        }
        assert_eq!(
            (found.as_slice(), errors.len()),
            (expected, problems),
            "{inputs:?}"
        );
        assert!(errors.iter().all(|error| error.kind() == ErrorKind::Input));
    };
    expect(&[""], &[6, 0, 1, 3, 2, 4].map(|index| (index, Folder)), 0).await;
    expect(&["*.fits"], &[(0, Glob), (1, Glob)], 0).await;
    expect(
        &["a+b [2-9].fits", "n{1,3}/*.fits"],
        &[(1, Glob), (2, Glob)],
        0,
    )
    .await;
    expect(&["**/?.fits"], &[(3, Glob)], 0).await;
    expect(&["n?"], &[(3, Folder), (2, Folder), (4, Folder)], 0).await;
    expect(&["n2/[x].fits", "n2", "n2/*"], &[(4, Name)], 0).await;
    expect(&["out.zarr"], &[(5, Folder)], 0).await;
    expect(&["n", "*.gz", "none/*", "[", "n1/deep"], &[(3, Folder)], 4).await;

    write(store, "list.txt", "s3://bucket/one\r\n").await;
    let list = finder.read_list(&store.location().join("list.txt")).await;
    assert_eq!(list, Ok(vec!["s3://bucket/one".parse().unwrap()]));
}

async fn pinning(store: &Store) {
    write(store, "file", "0123456789").await;
    let finder = Finder::new(Access::default());
    let file = find_one(&finder, store.location().join("file")).await;
    assert_eq!(
        file.version(),
        find_one(&finder, store.location().clone()).await.version()
    );
    assert_eq!(file.read(7..99).await.unwrap(), "789");
    assert_eq!(file.read(50..99).await.unwrap(), "");
    assert_eq!(finder.requests().bytes_read, 3);

    write(store, "file", "9876543210").await;
    assert_eq!(file.read(0..4).await.unwrap_err().kind(), ErrorKind::Input);
    write(store, "file", "short").await;
    assert_eq!(file.read(7..9).await.unwrap_err().kind(), ErrorKind::Input);
    store.delete(vec!["file".into()]).await.unwrap();
    assert_eq!(file.read(0..4).await.unwrap_err().kind(), ErrorKind::Input);
}

/// Callers hand these to other threads, and the compiler can fail to see that they may.
#[tokio::test]
async fn calls_can_be_spawned() {
    let location = Location::in_store(Arc::new(InMemory::new()), "");
    let task = tokio::spawn(async move {
        let (store, finder) = (open(&location).await, Finder::new(Access::default()));
        store.probe().await.unwrap();
        write(&store, "list", "a").await;
        let file = find_one(&finder, location).await;
        (
            file.read(0..1).await.unwrap(),
            finder.read_list(file.location()).await.unwrap().len(),
        )
    });
    assert_eq!(task.await.unwrap(), ("a".into(), 1));
}
