//! Web servers with and without ranges.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use futures::{StreamExt, stream};

use super::*;
use crate::ErrorKind;

const SIZE: usize = 8 << 20;

#[derive(Default)]
struct Script {
    ranges: bool,
    /// Without it, the server gives no length and no ETag either.
    describes: bool,
    requests: AtomicUsize,
    edition: AtomicUsize,
    /// How many of the next bodies end halfway.
    cut: AtomicUsize,
}

/// Serves `/dir/a b.fits` on loopback, and gives the URL of `/dir`.
fn serve(script: &Arc<Script>) -> Location {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/dir", listener.local_addr().unwrap());
    let (script, content) = (script.clone(), noise(SIZE));
    std::thread::spawn(move || {
        for mut socket in listener.incoming().flatten() {
            let lines = BufReader::new(&socket).lines().map_while(Result::ok);
            let request: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let (head, body) = answer(&script, &request, &content);
            std::thread::spawn(move || {
                write!(socket, "HTTP/1.0 {head}\r\n")?;
                socket.write_all(&body)
            });
        }
    });
    url.parse().unwrap()
}

fn answer(script: &Script, request: &[String], content: &Bytes) -> (String, Bytes) {
    script.requests.fetch_add(1, Relaxed);
    if !request[0].starts_with("GET /dir/a%20b.fits ") {
        return ("404 Not Found\r\n".into(), Bytes::new());
    }
    let asked = request
        .iter()
        .find_map(|line| line.strip_prefix("range: bytes=")?.split_once('-'));
    let (mut head, mut body) = ("200 OK\r\n".to_owned(), content.clone());
    if let Some((first, last)) = asked.filter(|_| script.ranges) {
        let last: usize = last.parse().unwrap();
        let (first, last) = first
            .parse()
            .map_or((SIZE - last, SIZE - 1), |first| (first, last));
        head = format!("206 Partial Content\r\nContent-Range: bytes {first}-{last}/{SIZE}\r\n");
        body = content.slice(first..=last);
    }
    if script.describes {
        head += &format!(
            "Content-Length: {}\r\nETag: \"{:?}\"\r\n",
            body.len(),
            script.edition
        );
    }
    if script.cut.load(Relaxed) > 0 {
        script.cut.fetch_sub(1, Relaxed);
        body.truncate(body.len() / 2);
    }
    (head, body)
}

#[tokio::test]
async fn every_kind_of_server_gives_the_same_bytes() {
    let content = noise(SIZE);
    for (ranges, describes) in [(true, true), (false, true), (false, false)] {
        let script = Arc::new(Script {
            ranges,
            describes,
            ..Script::default()
        });
        let (folder, finder) = (serve(&script), Finder::new(Access::default()));
        let file = find_one(&finder, folder.join("a b.fits")).await;
        assert_eq!((file.name(), file.size()), ("a b.fits", SIZE as u64));

        script.cut.store(2, Relaxed);
        let mut random = fastrand::Rng::with_seed(1);
        let starts = (0..20).map(|_| random.usize(..SIZE - 900_000));
        let spans = starts.map(|start| start..start + start % 900_000);
        for span in std::iter::once(SIZE - 9..SIZE).chain(spans) {
            assert!(file.read(span.start as u64..span.end as u64).await.unwrap() == content[span]);
        }
        assert_eq!(finder.requests().retries, 2);

        let store = open(&folder).await;
        assert!(get(&store, "a b.fits").await.bytes == content);
        assert_eq!(
            store.get_range("a b.fits", 5..9).await,
            Ok(Some(content.slice(5..9)))
        );
        assert_eq!(
            store.get_suffix("a b.fits", 3).await,
            Ok(Some(content.slice(SIZE - 3..)))
        );
        assert_eq!(store.size("other").await, Ok(None));
        assert_eq!(store.probe().await.unwrap_err().kind(), ErrorKind::Usage);

        script.edition.store(1, Relaxed);
        if describes {
            assert_eq!(file.read(0..9).await.unwrap_err().kind(), ErrorKind::Input);
        }
        assert_ne!(
            file.version(),
            find_one(&finder, folder.join("a b.fits")).await.version()
        );
    }
}

#[tokio::test]
async fn bands_share_one_download_where_there_are_no_ranges() {
    const BAND: usize = SIZE / 16;
    let script = Arc::new(Script {
        describes: true,
        ..Script::default()
    });
    let file = find_one(
        &Finder::new(Access::default()),
        serve(&script).join("a b.fits"),
    )
    .await;
    // Four at a time, each four out of order, and each band overlapping the one before.
    let (content, file) = (&noise(SIZE), &file);
    let read = |band: usize| async move {
        let span = (band * BAND).saturating_sub(1000)..(band + 1) * BAND;
        assert!(file.read(span.start as u64..span.end as u64).await.unwrap() == content[span]);
    };
    for group in 0..4 {
        stream::iter([3, 1, 0, 2])
            .for_each_concurrent(None, |band| read(4 * group + band))
            .await;
    }
    assert_eq!(
        script.requests.load(Relaxed),
        2,
        "one to find it, one to read it"
    );
}
