//! Grids against known answers and against themselves.

use itertools::iproduct;

use super::trig::atan2;
use super::*;
use crate::fits::{Header, read_grid};

/// A projection, further cards, and astropy's answers on a grid of 64 x 90 pixels of 2 degrees:
/// RA and Dec of pixel (20, 41), and the number of pixels off the sphere.
#[rustfmt::skip]
pub const KNOWN: [(&str, &str, [f64; 2], usize); 20] = [
    ("SIN", "", [269.4347676036, 49.8949902404], 3175),
    ("SIN", "CRVAL2=90", [175.7448976458, 58.4260386704], 3175),
    ("SIN", "CRVAL2=-90 LONPOLE=150", [252.0051023542, -58.4260386704], 3175),
    ("SIN", "PV2_1=0.3 PV2_2=-0.7", [272.0887036645, 57.7820353843], 3553),
    ("SIN", "CROTA2=33 CDELT2=1.5", [255.6476101148, 60.3301305688], 2441),
    ("SIN", "PC001002=0.3 PC002001=-0.1", [262.7538234497, 54.3831094343], 3263),
    ("SIN", "PC01_02=0.3 CROTA2=5", [260.7802374565, 52.1038848472], 3193),
    ("TAN", "CD1_1=-1 CD1_2=0.2 CD2_2=1.1", [248.0459117208, 45.3152295479], 0),
    ("NCP", "", [263.4657355671, 42.4523491925], 2527),
    ("TAN", "CRVAL1=0.5", [35.0907355671, 49.1820582368], 0),
    ("ARC", "", [267.0280570047, 49.6469156420], 0),
    ("ZEA", "", [267.5667353145, 49.7070004120], 210),
    ("STG", "PV1_3=20", [197.8845194378, 24.3947358734], 0),
    ("ZPN", "PV2_1=1 PV2_3=-0.2", [270.0833162450, 49.9529263873], 3859),
    ("ZPN", "PROJP1=1 PROJP3=0.4", [263.2223854723, 49.1459549499], 0),
    ("CAR", "", [266.2745284919, 50.4394394406], 768),
    ("CAR", "CRVAL2=-20 LATPOLE=-90", [200.3173916214, -35.9825973629], 768),
    ("AIT", "LONPOLE=20", [263.1648219054, 57.7067241002], 1155),
    ("SFL", "", [267.9622902694, 49.9777846799], 1131),
    ("GLS", "", [270.8696366666, 55.1450000000], 2316),
];

/// From `KEY=value` words. Later ones replace earlier ones.
pub fn header(cards: &str) -> Header {
    let mut header = Header::default();
    for (key, value) in cards
        .split_whitespace()
        .filter_map(|card| card.split_once('='))
    {
        match value.parse() {
            Ok(number) => header.set_float(key, number),
            Err(_) => header.set_text(key, value),
        }
    }
    header
}

/// The cards of an image 128 degrees wide, centred as WSClean does it.
pub fn all_sky(code: &str, pixels: usize, more: &str) -> Header {
    let (step, centre) = (128.0 / pixels as f64, pixels / 2 + 1);
    header(&format!(
        "CTYPE1=RA---{code} CTYPE2=DEC--{code} CRVAL1=-131.125 CRVAL2=37.145 \
         CDELT1=-{step} CDELT2={step} CRPIX1={centre} CRPIX2={centre} {more}"
    ))
}

pub fn grid(code: &str, pixels: usize, more: &str) -> Grid {
    read_grid(&all_sky(code, pixels, more), [1, 2], [pixels; 2]).unwrap()
}

/// The pixels that `draw` leaves in a window, row after row.
pub fn drawn<T: Pixel>(window: Window, draw: impl FnOnce(&mut Canvas)) -> Vec<T> {
    let mut pixels = vec![T::from_f64(-777.0); window.area()];
    let dtype = if size_of::<T>() == 4 {
        Dtype::Float32
    } else {
        Dtype::Float64
    };
    let (stride, bytes) = (window.m.len(), bytemuck::cast_slice_mut(&mut pixels));
    draw(&mut Canvas {
        window,
        dtype,
        stride,
        bytes,
    });
    pixels
}

/// Draws in pieces of an odd size.
pub fn piecewise(canvas: &mut Canvas, draw: impl Fn(&mut Canvas)) {
    let Window { l, m } = canvas.window.clone();
    for (l, m) in iproduct!(l.step_by(13), m.step_by(37)) {
        draw(
            &mut canvas
                .part(&Window {
                    l: l..l + 13,
                    m: m..m + 37,
                })
                .unwrap(),
        );
    }
}

pub fn coordinates<T: Pixel>(grid: &Grid) -> [Vec<T>; 2] {
    [Coordinate::RightAscension, Coordinate::Declination].map(|which| {
        drawn(Window::whole(grid.shape()), |canvas| {
            grid.draw(which, canvas)
        })
    })
}

fn known_grid(code: &str, more: &str) -> Grid {
    read_grid(&all_sky(code, 64, more), [1, 2], [64, 90]).unwrap()
}

#[test]
fn trigonometry_agrees_with_the_standard_library() {
    for step in -4000..4000 {
        let angle = f64::from(step) * 0.1237;
        let ((sin, cos), (y, x)) = (sin_cos(angle), angle.to_radians().sin_cos());
        assert!(
            (sin - y).abs() < 2e-15 && (cos - x).abs() < 2e-15,
            "{angle}"
        );
        let expected = y.atan2(x).to_degrees();
        assert!((atan2(y, x) - expected).abs() < 1e-13, "{angle}");
        assert!(
            (f64::from(atan2(y as f32, x as f32)) - expected).abs() < 2e-5,
            "{angle}"
        );
    }
    assert!(atan2(f64::NAN, 1.0).is_nan() && atan2(1.0, f64::NAN).is_nan());
}

#[test]
fn every_projection_agrees_with_astropy() {
    for (code, more, expected, off_sphere) in KNOWN {
        let grid = known_grid(code, more);
        let (wide, narrow) = (coordinates::<f64>(&grid), coordinates::<f32>(&grid));
        for n in 0..2 {
            let at = 20 * 90 + 41;
            assert!((wide[n][at] - expected[n]).abs() < 1e-9, "{code} {more}");
            assert!(
                (f64::from(narrow[n][at]) - expected[n]).abs() < 1e-4,
                "{code} {more}"
            );
            assert_eq!(
                wide[n].iter().filter(|it| it.is_nan()).count(),
                off_sphere,
                "{code} {more}"
            );
            assert_eq!(
                narrow[n].iter().filter(|it| it.is_nan()).count(),
                off_sphere
            );
        }
    }
}

#[test]
fn bits_do_not_depend_on_the_window() {
    for ((code, more, ..), which) in
        iproduct!(KNOWN, [Coordinate::RightAscension, Coordinate::Declination])
    {
        let (grid, window) = (
            grid(code, 300, more),
            Window {
                l: 90..105,
                m: 0..300,
            },
        );
        let whole = drawn::<f32>(window.clone(), |canvas| grid.draw(which, canvas));
        let pieces = drawn::<f32>(window, |canvas| {
            piecewise(canvas, |it| grid.draw(which, it))
        });
        assert!(
            bytemuck::cast_slice::<_, u32>(&whole) == bytemuck::cast_slice::<_, u32>(&pieces),
            "{code} {more}"
        );
    }
}

/// The value is the same in unoptimised scalar code and with AVX2 and AVX-512.
#[test]
fn bits_do_not_depend_on_the_cpu() {
    let mut hash = xxhash_rust::xxh3::Xxh3::new();
    for (code, more, ..) in KNOWN {
        let grid = known_grid(code, more);
        hash.update(bytemuck::cast_slice(&coordinates::<f32>(&grid).concat()));
        hash.update(bytemuck::cast_slice(&coordinates::<f64>(&grid).concat()));
    }
    assert_eq!(hash.digest(), 6409612102377462395);
}

#[test]
fn ra_never_rounds_up_to_360() {
    for step in ["0.03125", "0.004"] {
        let cards = format!("CRVAL1=-1e-7 CDELT1=-{step} CDELT2={step}");
        let [ra, _] = coordinates::<f32>(&grid("SIN", 16, &cards));
        assert!(ra.iter().all(|ra| (0.0..360.0).contains(ra)));
        assert_eq!(ra[8 * 16 + 8], 0.0);
    }
}

#[test]
fn fine_pixels_need_wide_coordinates() {
    let dtype = |step| grid("SIN", 8, &format!("CDELT1=-{step} CDELT2={step}")).coordinate_dtype();
    assert_eq!(dtype(0.0031), Ok(Dtype::Float32));
    assert_eq!(dtype(0.003), Ok(Dtype::Float64));
}

#[test]
fn projecting_undoes_deprojecting() {
    for (code, more, ..) in KNOWN {
        let (grid, tangent) = (
            known_grid(code, more),
            known_grid("ZEA", "CRVAL1=-125 CRVAL2=30"),
        );
        let there = Mapping::new(&tangent, &grid).unwrap().at([20.0, 41.0]);
        let back = Mapping::new(&grid, &tangent).unwrap().at(there);
        assert!(
            (back[0] - 20.0).abs() + (back[1] - 41.0).abs() < 1e-9,
            "{code} {more}: {back:?}"
        );
    }
}

#[test]
fn relations() {
    use Relation::*;
    let target = grid("SIN", 4096, "");
    for (code, pixels, more, expected) in [
        ("SIN", 4096, "", Same),
        (
            "SIN",
            4096,
            "CRVAL1=228.875 LONPOLE=180 LATPOLE=37.145",
            Same,
        ),
        ("SIN", 4096, "CRVAL2=37.14501 CDELT2=0.03125001", Same),
        ("SIN", 4096, "CRVAL2=37.146", Resample),
        ("SIN", 4096, "CRVAL1=-131.3", Resample),
        ("SIN", 4096, "CRPIX1=2048", Resample),
        ("SIN", 4096, "CROTA2=0.001", Resample),
        ("SIN", 4096, "CDELT1=0.03125", Resample),
        ("SIN", 1024, "", Resample),
        ("SIN", 1024, "CRVAL1=-131.3", Resample),
        ("ZEA", 4096, "", Resample),
        ("SIN", 16, "", OtherField),
        ("SIN", 4096, "CRVAL1=-116", OtherField),
        ("SIN", 4096, "CRVAL1=48.875 CRVAL2=-37.145", OtherField),
        ("SIN", 4096, "CRPIX1=100", OtherField),
        ("SIN", 4096, "EQUINOX=1950", OtherField),
        ("SIN", 4096, "CTYPE1=GLON-SIN CTYPE2=GLAT-SIN", OtherField),
        ("SIN", 4096, "A_2_0=1e-6", OtherField),
    ] {
        let source = grid(code, pixels, more);
        assert_eq!(
            source.relation_to(&target),
            expected,
            "{code} {pixels} {more}"
        );
        assert_eq!(
            target.relation_to(&source),
            expected,
            "{code} {pixels} {more}"
        );
        assert_eq!(source.relation_to(&source), Same);
    }
    assert_eq!(
        Grid::bare([4, 4]).relation_to(&Grid::bare([4, 5])),
        OtherField
    );
}

#[test]
fn other_axes_keep_the_pointing_and_the_rotation() {
    let coarse = grid("TAN", 16, "CRVAL1=10 CROTA2=30");
    let store = grid("SIN", 32, "CDELT2=2");
    let moved = coarse.with_axes_of(&store);
    assert!(moved.same_axes(&store) && !coarse.same_axes(&store));
    let (before, after) = (coordinates::<f64>(&coarse), coordinates::<f64>(&moved));
    for n in 0..2 {
        assert!((before[n][10 * 16 + 9] - after[n][20 * 32 + 20]).abs() < 1e-10);
    }
    assert_eq!(
        store.with_axes_of(&grid("SIN", 32, "CDELT2=2.00001")),
        store
    );
}

#[test]
fn covering_allows_a_rim() {
    let (coarse, fine) = (grid("SIN", 1024, ""), grid("SIN", 4096, ""));
    assert!(fine.covers(&coarse) && coarse.covers(&fine));
    let narrow = grid("SIN", 4096, "CDELT1=-0.031");
    assert!(fine.covers(&narrow) && !narrow.covers(&coarse));
}

#[test]
fn axes_outline_and_json() {
    let grid = grid("SIN", 4096, "EQUINOX=2000");
    assert_eq!(
        grid.axis(0)[2047..2050],
        [0.03125f64.to_radians(), 0.0, -0.03125f64.to_radians()]
    );
    assert_eq!(
        grid.outline(),
        "4096 x 4096 pixels of 1.875 arcmin, SIN at 228.875, +37.145"
    );
    assert_eq!(
        serde_json::to_string(&grid).unwrap(),
        concat!(
            r#"{"shape":[4096,4096],"ctype":["RA---SIN","DEC--SIN"],"crval":[-131.125,37.145],"#,
            r#""crpix":[2049.0,2049.0],"cdelt":[-0.03125,0.03125],"radesys":"fk5","equinox":2000.0}"#
        )
    );
}
