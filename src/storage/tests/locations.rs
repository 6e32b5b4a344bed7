use super::*;
use crate::ErrorKind;

fn parse(text: &str) -> Location {
    text.parse().unwrap()
}

#[test]
fn names_and_parents() {
    for (text, name, parent) in [
        ("out.zarr/", "out.zarr", "."),
        ("/data/04:00/a b.fits", "a b.fits", "/data/04:00"),
        ("file:///data/a%20b.fits", "a b.fits", "/data"),
        (
            "S3://bucket/a+b//c%20é.zarr/",
            "c%20é.zarr",
            "s3://bucket/a+b",
        ),
        ("s3://bucket/key", "key", "s3://bucket/"),
        (
            "https://host/a/b%20c+d.fits",
            "b c+d.fits",
            "https://host/a",
        ),
    ] {
        assert_eq!(
            (parse(text).name().as_str(), parse(text).parent()),
            (name, parse(parent))
        );
    }
    assert_eq!(
        parse("http://host/a/").join("b c/50%"),
        parse("http://host/a/b%20c/50%25")
    );
    assert_eq!(parse("s3://bucket").join("a/b"), parse("s3://bucket/a/b"));
}

#[test]
fn secrets_are_neither_shown_nor_saved() {
    let url = parse("https://user:secret@host:8443/a.fits?signature=secret");
    assert_eq!(url.to_string(), "https://host:8443/a.fits");
    let access = Access {
        endpoint_url: Some("http://user:secret@host".into()),
        ..Access::default()
    };
    let mut shown = format!("{url:?} {access:?} {}", url.save().unwrap_err());
    for text in [
        "s3://key:secret@bucket/a",
        "s3://key:secret/more@bucket/a",
        "https://user:secret@[/a",
    ] {
        shown += &text.parse::<Location>().unwrap_err().to_string();
    }
    assert!(
        !shown.contains("secret@") && !shown.contains("=secret") && !shown.contains(":secret"),
        "{shown}"
    );
}

#[test]
fn saved_paths_are_absolute() {
    let saved = parse("in/a.fits").save().unwrap();
    assert_eq!(
        parse(&saved),
        std::env::current_dir().unwrap().join("in/a.fits").into()
    );
}

#[test]
fn mistakes_are_not_taken_for_folders() {
    for text in [
        "",
        "s3://",
        "s3:/bucket/key",
        "s3:///key",
        "gs://bucket/key",
        "file://host/path",
        "http://",
    ] {
        assert_eq!(
            text.parse::<Location>().unwrap_err().kind(),
            ErrorKind::Usage,
            "{text}"
        );
    }
}
