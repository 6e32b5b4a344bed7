//! Codecs against c-blosc and libzstd.

use std::ffi::CString;

use fastrand::Rng;
use itertools::iproduct;

use super::*;
use crate::ErrorKind;

const COMPRESSORS: [&str; 5] = ["lz4", "lz4hc", "zstd", "blosclz", "zlib"];
const SHUFFLES: [&str; 3] = ["noshuffle", "shuffle", "bitshuffle"];

fn codec(text: &str) -> Codec {
    text.parse().unwrap()
}

fn all_codecs() -> Vec<Codec> {
    let blosc = iproduct!(COMPRESSORS, SHUFFLES).map(|(c, s)| codec(&format!("blosc-{c}:2:{s}")));
    let others = ["blosc", "blosc-lz4:0", "zstd", "none"].map(codec);
    blosc.chain(others).collect()
}

/// Floats of smoothed noise, with some stretches of NaN.
fn pixels(rng: &mut Rng, length: usize) -> Vec<u8> {
    let mut level = 0.0;
    let pixel = |i: usize| {
        level = 0.9 * level + rng.f32() - 0.5;
        if i % 9000 < 8000 { level } else { f32::NAN }.to_le_bytes()
    };
    (0..).flat_map(pixel).take(length).collect()
}

fn stock_encode(
    raw: &[u8],
    item: usize,
    name: &str,
    [level, shuffle, threads]: [i32; 3],
) -> Vec<u8> {
    let mut frame = vec![0u8; raw.len() + 16];
    let name = CString::new(name).unwrap();
    let (from, to) = (raw.as_ptr().cast(), frame.as_mut_ptr().cast());
    let (length, room, name) = (raw.len(), frame.len(), name.as_ptr());
    // SAFETY: the lengths are those of the buffers.
    let written = unsafe {
        blosc_src::blosc_compress_ctx(
            level, shuffle, item, length, from, to, room, name, 0, threads,
        )
    };
    frame.truncate(written.try_into().unwrap());
    frame
}

fn stock_decode(codec: Codec, encoded: &[u8], length: usize) -> Vec<u8> {
    match codec.0 {
        Kind::None => encoded.to_vec(),
        Kind::Zstd { .. } => ::zstd::decode_all(encoded).unwrap(),
        Kind::Blosc(_) => {
            let (mut raw, mut stated) = (vec![0u8; length], 0);
            let (from, to) = (encoded.as_ptr().cast(), raw.as_mut_ptr().cast());
            // SAFETY: the frame is validated first, and `length` is that of `raw`.
            let written = unsafe {
                let status = blosc_src::blosc_cbuffer_validate(from, encoded.len(), &mut stated);
                assert_eq!(status, 0);
                blosc_src::blosc_decompress_ctx(from, to, length, 1)
            };
            assert_eq!((written as usize, stated), (length, length), "{codec}");
            raw
        }
    }
}

/// Lengths and item sizes: empty, below a block, odd, and several blocks with a short last one.
const SIZES: [(usize, usize); 12] = [
    (0, 4),
    (3, 4),
    (4, 4),
    (100, 4),
    (1001, 1),
    (4098, 2),
    (5003, 4),
    (9000, 3),
    (8 * 1003, 8),
    (20 * 400, 20),
    (9000, 3000),
    (270_000, 4),
];

#[test]
fn stock_readers_decode_our_chunks_with_and_without_a_salt() {
    let rng = &mut Rng::with_seed(1);
    for (length, item) in SIZES {
        let raw = pixels(rng, length);
        for codec in all_codecs() {
            let mut encoded = codec.encode(&raw, item).unwrap();
            assert!(encoded.capacity() <= length + length / 64 + 128);
            assert_eq!(codec.salt_of(&encoded), None);
            assert!(
                stock_decode(codec, &encoded, length) == raw,
                "{codec} {length}"
            );
            if codec.0 != Kind::None && length > 0 {
                codec.salt(&mut encoded, rng.u64(..));
                let (once, salt) = (encoded.len(), rng.u64(..));
                codec.salt(&mut encoded, salt);
                assert_eq!((encoded.len(), codec.salt_of(&encoded)), (once, Some(salt)));
                assert!(
                    stock_decode(codec, &encoded, length) == raw,
                    "{codec} {length}"
                );
            }
            assert!(
                codec.decode(&encoded, length).unwrap() == raw,
                "{codec} {length}"
            );
        }
    }
}

#[test]
fn frames_of_c_blosc_decode_whole_in_part_and_salted() {
    let (rng, codec) = (&mut Rng::with_seed(2), Codec::default());
    for (length, item) in SIZES {
        let raw = pixels(rng, length);
        for (name, shuffle) in iproduct!(COMPRESSORS, 0..3) {
            let settings = [rng.i32(0..3), shuffle, rng.i32(1..3)];
            let mut frame = stock_encode(&raw, item, name, settings);
            assert_part(rng, codec, &frame, &raw);
            codec.salt(&mut frame, 7);
            assert_eq!(codec.salt_of(&frame), Some(7));
            assert!(stock_decode(codec, &frame, length) == raw);
            assert!(
                codec.decode(&frame, length).unwrap() == raw,
                "{name} {length}"
            );
        }
    }
}

fn assert_part(rng: &mut Rng, codec: Codec, encoded: &[u8], raw: &[u8]) {
    let start = rng.usize(..=raw.len());
    let wanted = start..rng.usize(start..=raw.len());
    let expected = &raw[wanted.clone()];
    assert!(
        codec
            .decode_range(encoded, raw.len(), wanted.clone())
            .unwrap()
            == expected
    );
    let head = &encoded[..codec.head_len(raw.len()).min(encoded.len())];
    match codec.locate(head, raw.len(), wanted).unwrap() {
        Some(part) => {
            let stored = part.stored().start as usize..part.stored().end as usize;
            assert!(
                part.decode(&encoded[stored]).unwrap() == expected,
                "{codec}"
            );
        }
        None => assert!(matches!(codec.0, Kind::Zstd { .. })),
    }
}

#[test]
fn a_part_takes_only_the_blocks_that_hold_it() {
    let rng = &mut Rng::with_seed(3);
    let raw = pixels(rng, 1_100_000);
    for codec in ["none", "zstd:1", "blosc"].map(codec) {
        let encoded = codec.encode(&raw, 4).unwrap();
        (0..4).for_each(|_| assert_part(rng, codec, &encoded, &raw));
    }
    let codec = Codec::default();
    let frame = codec.encode(&raw, 4).unwrap();
    let part = codec.locate(&frame, raw.len(), 300_000..300_100).unwrap();
    assert!(part.unwrap().stored().count() < frame.len() / 2);
    assert!(
        codec
            .locate(&frame[..20], raw.len(), 0..1)
            .unwrap()
            .is_none()
    );
}

#[test]
fn rows_are_asked_for_once_and_in_order() {
    let rng = &mut Rng::with_seed(4);
    for (count, bytes) in [(0, 8), (1, 4), (70, 4096), (250, 2800), (2, 300_000)] {
        let raw = pixels(rng, count * bytes);
        for codec in ["blosc", "zstd:1", "none"].map(codec) {
            let (shape, mut next) = (
                RowShape {
                    count,
                    bytes,
                    item: 4,
                },
                0,
            );
            let encoded = codec.encode_rows(shape, &mut |rows, strip| {
                assert_eq!((rows.start, strip.as_ptr().addr() % 8), (next, 0));
                strip.copy_from_slice(&raw[rows.start * bytes..rows.end * bytes]);
                next = rows.end;
            });
            assert_eq!(next, count);
            assert!(
                encoded.unwrap() == codec.encode(&raw, 4).unwrap(),
                "{codec}"
            );
        }
    }
}

#[test]
fn pixels_that_look_like_a_salt_are_kept() {
    let raw = b"some bytes that end in salt12345678";
    let codec = codec("blosc-lz4:0:noshuffle");
    let mut frame = codec.encode(raw, 1).unwrap();
    assert!(frame.ends_with(raw));
    assert_eq!(codec.salt_of(&frame), None);
    codec.salt(&mut frame, 1);
    assert_eq!(codec.decode(&frame, raw.len()).unwrap(), raw);
}

#[test]
fn damage_is_an_error_and_never_a_panic() {
    let rng = &mut Rng::with_seed(5);
    let raw = pixels(rng, 2052);
    for codec in all_codecs() {
        let encoded = codec.encode(&raw, 4).unwrap();
        let kind = |bytes: &[u8], length| codec.decode(bytes, length).unwrap_err().kind();
        for length in [0, raw.len() - 4, raw.len() + 4] {
            assert_eq!(kind(&encoded, length), ErrorKind::Damaged);
        }
        for end in [0, 10, 16, encoded.len() / 2, encoded.len() - 1] {
            assert_eq!(kind(&encoded[..end], raw.len()), ErrorKind::Damaged);
        }
        for _ in 0..300 {
            let mut bad = encoded.clone();
            let reach = if rng.bool() { 32 } else { bad.len() };
            bad[rng.usize(..reach)] = rng.u8(..);
            match codec.decode(&bad, raw.len()) {
                Ok(decoded) => assert_eq!(decoded.len(), raw.len()),
                Err(error) => assert_eq!(error.kind(), ErrorKind::Damaged),
            }
            codec.salt(&mut bad, 1);
        }
    }
}

#[test]
fn chunks_too_large_are_refused_before_any_row_is_drawn() {
    let encode = |name, count| {
        let shape = RowShape {
            count,
            bytes: 1 << 17,
            item: 4,
        };
        codec(name)
            .encode_rows(shape, &mut |_, _| unreachable!())
            .unwrap_err()
    };
    assert!(encode("blosc", 1 << 14).message().contains("2 GiB"));
    for name in ["blosc", "zstd", "none"] {
        assert_eq!(encode(name, usize::MAX).kind(), ErrorKind::Usage);
    }
}

#[test]
fn the_default_is_as_small_as_c_blosc() {
    let rng = &mut Rng::with_seed(6);
    let image = |pixel: &mut dyn FnMut(f32, f32) -> f32| -> Vec<u8> {
        let places = iproduct!(0..256, 0..512);
        places
            .flat_map(|(l, m)| pixel(l as f32, m as f32).to_le_bytes())
            .collect()
    };
    let row: Vec<_> = (0..512).map(|_| rng.f32()).collect();
    let images = [
        ("noise", pixels(rng, 512 << 10)),
        ("blank", image(&mut |_, _| f32::NAN)),
        ("integers", image(&mut |_, _| rng.u16(900..1100).into())),
        ("ramp", image(&mut |l, m| 37.0 + 0.031 * m + 1e-5 * l * l)),
        ("repeated row", image(&mut |_, m| row[m as usize])),
        (
            "disc",
            image(&mut |l, m| {
                if l.hypot(m) < 500.0 {
                    rng.f32()
                } else {
                    f32::NAN
                }
            }),
        ),
    ];
    for (name, raw) in images {
        let ours = Codec::default().encode(&raw, 4).unwrap().len();
        let stock = stock_encode(&raw, 4, "lz4", [5, 1, 1]).len();
        assert!(ours <= stock + raw.len() / 32, "{name}: {ours} > {stock}");
    }
}

#[test]
fn spellings_round_trip_and_mistakes_are_explained() {
    for codec in all_codecs() {
        let json = serde_json::to_value(codec).unwrap();
        assert_eq!(json, codec.to_string());
        assert_eq!(serde_json::from_value::<Codec>(json).unwrap(), codec);
    }
    assert_eq!(Codec::default().to_string(), "blosc-lz4:5:shuffle");
    assert_eq!(
        codec("Blosc-ZSTD:bitshuffle"),
        codec("blosc-zstd:5:bitshuffle")
    );
    for (text, fault) in [
        ("lz4", "no codec named \"lz4\""),
        ("blosc-snappy", "no codec named"),
        ("blosc-lz4:10", "got the level \"10\", expected 0 to 9"),
        ("zstd:-1", "expected 1 to 22"),
        ("blosc-lz4:5:bits", "no shuffle named \"bits\""),
        ("zstd:3:shuffle", "got \"shuffle\" after zstd:3"),
        ("none:1", "expected nothing"),
    ] {
        let error = text.parse::<Codec>().unwrap_err();
        assert!(error.message().contains(fault), "{error}");
        assert!(error.help().is_some());
    }
}
