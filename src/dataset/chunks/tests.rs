//! The answers are those of xarray-beam 0.11.5.

use super::*;

const NAMES: [&str; 5] = ["time", "frequency", "polarization", "l", "m"];
const SHAPE: [usize; 5] = [10, 48, 1, 4096, 4096];
const TILES: [usize; 5] = [1, 1, 1, 1024, 1024];

fn normalize(
    spec: &str,
    items: &[usize],
    split_vars: bool,
    previous: Option<[usize; 5]>,
) -> Result<Vec<usize>> {
    let named = |lengths: [usize; 5]| NAMES.map(String::from).into_iter().zip(lengths);
    let template = Template {
        dimensions: named(SHAPE).collect(),
        item_sizes: items.to_vec(),
    };
    let previous = previous.map(|lengths| named(lengths).collect());
    normalize_chunks(&spec.parse()?, &template, split_vars, previous.as_ref())
}

#[test]
fn a_size_gives_the_known_tiles() {
    for (size, previous, side) in [
        ("4MiB", None, 1024),
        ("4 mib", None, 1024),
        ("4MB", None, 1000),
        ("10MB", None, 1581),
        ("3MiB", Some(TILES), 886),
        ("16MB", Some(TILES), 1024),
        ("16MiB", Some(TILES), 2048),
    ] {
        let spec = format!("time=1,frequency=1,polarization=1,...={size}");
        assert_eq!(
            normalize(&spec, &[4], false, previous),
            Ok(vec![1, 1, 1, side, side]),
            "{size}"
        );
    }
}

#[test]
fn dimensions_that_are_not_named_are_whole_or_as_before() {
    for (spec, previous, expected) in [
        ("100MB", None, [10, 48, 1, 228, 228]),
        ("l=1024", None, [10, 48, 1, 1024, 4096]),
        (
            "time=100,frequency=-1",
            Some(TILES),
            [10, 48, 1, 1024, 1024],
        ),
    ] {
        assert_eq!(
            normalize(spec, &[4], false, previous),
            Ok(expected.into()),
            "{spec}"
        );
    }
}

#[test]
fn an_element_is_all_variables_or_the_largest() {
    let side = |items, split_vars| {
        normalize("time=1,frequency=1,...=4MiB", items, split_vars, None).unwrap()[3]
    };
    assert_eq!(side(&[4, 4, 8], false), 512);
    assert_eq!(side(&[2, 4], true), 1024);
}

#[test]
fn what_has_no_meaning_is_refused() {
    for spec in ["l=0", "l=-2", "l=1MB,m=2MB", "auto", "x=4", "x=4,...=1MB"] {
        assert!(normalize(spec, &[4], false, None).is_err(), "{spec}");
    }
}
