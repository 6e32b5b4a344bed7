//! Links, lists and saved files.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::{ffi::OsStrExt, fs::symlink};

use super::*;
use crate::ErrorKind;

#[tokio::test]
async fn links_are_followed_once_and_broken_ones_reported() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name| folder.path().join(name);
    fs::create_dir_all(path("in/night")).unwrap();
    fs::create_dir(path("elsewhere")).unwrap();
    fs::write(path("in/night/a.fits"), "a").unwrap();
    fs::write(path("elsewhere/b.fits"), "b").unwrap();
    symlink("..", path("in/night/loop")).unwrap();
    symlink("night", path("in/tonight")).unwrap();
    symlink("../elsewhere", path("in/other")).unwrap();
    symlink("gone", path("in/broken.fits")).unwrap();

    let inputs = [path("in").into(), path("in/../elsewhere").into()];
    let (files, problems) = Finder::new(Access::default())
        .find(&inputs, |_| false)
        .await
        .unwrap();
    let names: Vec<_> = files.iter().map(|(file, _)| file.name()).collect();
    assert_eq!(names, ["b.fits", "a.fits"]);
    assert!(matches!(problems.as_slice(), [broken] if broken.message().contains("broken.fits")));
}

#[tokio::test]
async fn a_saved_file_is_the_same_file_until_it_is_edited() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(OsStr::from_bytes(b"caf\xe9 50%.fits"));
    fs::write(&path, "before").unwrap();
    let finder = Finder::new(Access::default());
    let file = find_one(&finder, folder.path().into()).await;
    let text = serde_json::to_string(&file.save().unwrap()).unwrap();
    let restored = finder
        .restore(serde_json::from_str(&text).unwrap())
        .await
        .unwrap();
    assert_eq!(
        (restored.location(), restored.modified()),
        (file.location(), file.modified())
    );
    assert_eq!(restored.read(0..6).await.unwrap(), "before");

    // The same size and mtime, as `cp -p` leaves them. The kernel's clock must tick first.
    std::thread::sleep(std::time::Duration::from_millis(20));
    fs::write(&path, "edited").unwrap();
    fs::File::open(&path)
        .unwrap()
        .set_modified(file.modified())
        .unwrap();
    assert_eq!(
        restored.read(0..6).await.unwrap_err().kind(),
        ErrorKind::Input
    );
}

async fn list(content: &[u8]) -> crate::Result<Vec<Location>> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, content).unwrap();
    Finder::new(Access::default())
        .read_list(&file.path().into())
        .await
}

#[tokio::test]
async fn a_list_reads_the_same_however_it_was_saved() {
    let expected = ["a b#1.fits", "s3://bucket/é.fits"].map(|text| text.parse().unwrap());
    for text in [
        "a b#1.fits\ns3://bucket/é.fits",
        "\u{feff}a b#1.fits\r\ns3://bucket/é.fits\r\n",
        "a b#1.fits\rs3://bucket/é.fits\r",
        "# night one\n\n  a b#1.fits\t\n \n  # more\n\u{feff}\"s3://bucket/é.fits\"\n\n",
    ] {
        assert_eq!(list(text.as_bytes()).await.unwrap(), expected, "{text:?}");
    }
}

#[tokio::test]
async fn a_bad_list_is_refused_with_the_cause() {
    assert!(
        list(b"\xff\xfea\0\n\0")
            .await
            .unwrap_err()
            .message()
            .contains("UTF-8")
    );
    assert!(
        list(b"a\r\n\r\nftp://host/b")
            .await
            .unwrap_err()
            .message()
            .contains("line 3")
    );
}
