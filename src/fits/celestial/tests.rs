use super::*;
use crate::sky::tests::{KNOWN, all_sky, coordinates, grid, header};
use crate::sky::{Grid, Relation};

fn assert_round_trips(grid: &Grid) {
    assert_eq!(
        &read_grid(&wcs_header(grid), [1, 2], grid.shape()).unwrap(),
        grid
    );
    let json = serde_json::to_string(grid).unwrap();
    assert_eq!(&serde_json::from_str::<Grid>(&json).unwrap(), grid);
    assert_eq!(grid.relation_to(grid), Relation::Same);
}

#[test]
fn grids_round_trip() {
    KNOWN
        .iter()
        .for_each(|(code, more, ..)| assert_round_trips(&grid(code, 64, more)));
    assert_round_trips(&Grid::bare([3, 5]));
    assert_eq!(
        read_grid(&header(""), [1, 2], [3, 5]).unwrap(),
        Grid::bare([3, 5])
    );
}

#[test]
fn a_wcs_that_gives_no_coordinates_says_why() {
    for (code, more, reason) in [
        ("SIN", "CTYPE1=GLON-SIN CTYPE2=GLAT-SIN", "not RA and Dec"),
        ("SIN", "CTYPE2=DEC--TAN", "no pair"),
        ("SIN", "CTYPE1=RA CTYPE2=DEC", "no projection"),
        ("HPX", "", "HPX"),
        ("TAN-SIP", "A_ORDER=2 A_2_0=1e-6", "TAN-SIP"),
        ("TAN", "A_ORDER=2 A_2_0=1e-6", "A_ORDER"),
        ("TAN", "CPDIS1=Lookup", "CPDIS1"),
        ("TAN", "PV1_1=1 PV1_5=0.1 PV2_1=1", "distortion"),
        ("TAN", "AMDX1=67 PLTDECSN=-", "plate"),
        ("TPV", "PV1_0=0 PV1_3=0.1", "TPV"),
        ("SIN", "PV1_2=45", "PV1_2"),
        ("SIN", "PC1_3=0.5", "PC1_3"),
        ("SIN", "CUNIT1=km", "CUNIT1"),
        ("SIN", "CDELT1=0", "no area"),
        ("SIN", "CRVAL2=91", "beyond a pole"),
        ("NCP", "CRVAL2=0", "equator"),
        ("ZPN", "", "ZPN"),
        ("CAR", "LONPOLE=180", "LONPOLE"),
    ] {
        let grid = grid(code, 8, more);
        let got = grid.coordinate_dtype().unwrap_err();
        assert!(got.contains(reason), "{code} {more}: {got}");
        assert!(
            coordinates::<f32>(&grid)
                .concat()
                .iter()
                .all(|it| it.is_nan())
        );
        assert!(grid.axis(0).is_sorted_by(|a, b| a != b) && grid.pixel_size() > 0.0);
        assert_round_trips(&grid);
    }
}

#[test]
fn spellings_of_one_grid_agree() {
    let plain = grid("SIN", 64, "");
    for more in [
        "CUNIT1=DEGREE CUNIT2=Degrees",
        "CUNIT1=arcmin CDELT1=-120 CRVAL1=-7867.5",
        "CD1_1=-2 CD2_2=2 CDELT1=7",
        "PC1_1=-2 PC2_2=2 CDELT1=1 CDELT2=1",
        "PC01_01=1 PC03_01=0 PC01_03=0 PV2_1=0 PV2_2=0 CROTA2=0",
        "PV1_1=0 PV1_2=90 CNPIX1=3",
        "CTYPE1=ra---sin",
    ] {
        assert_eq!(grid("SIN", 64, more), plain, "{more}");
    }
}

#[test]
fn the_latitude_axis_may_come_first() {
    let swapped = header(
        "CTYPE3=RA---SIN CRVAL3=-131.125 CDELT3=-2 CRPIX3=33 PC3_2=0.1 PV2_1=0.2 \
         CTYPE2=DEC--SIN CRVAL2=37.145 CDELT2=2 CRPIX2=30 CTYPE1=FREQ CDELT1=1e6",
    );
    let expected = grid("SIN", 64, "CRPIX2=30 PC1_2=0.1 PV2_1=0.2");
    assert_eq!(read_grid(&swapped, [3, 2], [64; 2]).unwrap(), expected);
}

#[test]
fn frames_follow_the_standard() {
    for (more, expected) in [
        ("", "icrs"),
        ("EQUINOX=0", "icrs"),
        ("EQUINOX=2000 RADESYS=ICRS", "icrs"),
        ("EPOCH=1950", "fk4 (equinox 1950)"),
        ("EQUINOX=1979.9", "fk4 (equinox 1979.9)"),
        ("EPOCH=1976.2 EQUINOX=J2000", "fk5 (equinox 2000)"),
        ("RADECSYS=FK5", "fk5 (equinox 2000)"),
        ("RADESYS=FK4", "fk4 (equinox 1950)"),
        ("CTYPE1=GLON-SIN CTYPE2=GLAT-SIN EQUINOX=2000", "galactic"),
    ] {
        assert_eq!(grid("SIN", 8, more).frame().to_string(), expected);
    }
}

#[test]
fn a_broken_card_is_named() {
    for (more, key) in [
        ("CRVAL1=abc", "CRVAL1"),
        ("PC1_2=x", "PC1_2"),
        ("CDELT2=1e300", "CDELT"),
    ] {
        let error = read_grid(&all_sky("SIN", 8, more), [1, 2], [8; 2]).unwrap_err();
        assert!(error.message().contains(key), "{error}");
    }
}

#[test]
fn a_resampled_header_describes_the_new_grid_and_keeps_the_rest() {
    let rest = "CD1_1=-8 CD2_2=8 CD3_3=24000 CRVAL3=4e7 BMAJ=0.5 CRPIX1A=9 LONPOLE=170 PV2_1=0.1";
    for (code, more, ..) in KNOWN {
        let (mut header, target) = (all_sky("SIN", 16, rest), grid(code, 64, more));
        let length = |header: &crate::fits::Header| header.to_text(usize::MAX).unwrap().len();
        let before = length(&header);
        header_on_grid(&mut header, &target);
        assert_eq!(read_grid(&header, [1, 2], [64; 2]).unwrap(), target);
        let kept = ["NAXIS1", "CDELT3", "CRVAL3", "BMAJ"].map(|key| header.float(key).unwrap());
        assert_eq!(kept, [64.0, 24000.0, 4e7, 0.5]);
        assert!(!header.contains("CD3_3") && !header.contains("CRPIX1A"));
        assert!(length(&header) <= before + 2000);
    }
}

#[test]
fn odd_values_cause_no_panic_and_no_nan_in_json() {
    let keys = "CRVAL1 CRVAL2 CRPIX1 CDELT1 CDELT2 CROTA2 PC1_1 PC1_2 CD1_1 CD2_1 CD2_2 PV2_0 PV2_1 \
                PV2_7 PV1_3 PV1_9 LONPOLE LATPOLE EQUINOX CUNIT1 RADESYS";
    let keys: Vec<_> = keys.split_whitespace().collect();
    let values = [
        "0", "1", "-1", "90", "-90", "180", "0.3", "1e-320", "1e-29", "1e29", "-1e308", "rad",
    ];
    let mut random = fastrand::Rng::with_seed(1);
    let target = grid("SIN", 4, "");
    for _ in 0..3000 {
        let mut card = || {
            format!(
                "{}={} ",
                random.choice(&keys).unwrap(),
                random.choice(values).unwrap()
            )
        };
        let more = card() + &card() + &card();
        let header = all_sky(random.choice(KNOWN).unwrap().0, 4, &more);
        let Ok(grid) = read_grid(&header, [1, 2], [4; 2]) else {
            continue;
        };
        assert_round_trips(&grid);
        let [ra, _] = coordinates::<f32>(&grid);
        assert!(
            ra.iter().all(|ra| ra.is_nan() || (0.0..360.0).contains(ra)),
            "{more}"
        );
        let moved = grid.with_axes_of(&target);
        assert!(
            !serde_json::to_string(&moved).unwrap().contains("null"),
            "{more}"
        );
        assert!(
            moved.same_axes(&target) || grid.same_axes(&target),
            "{}",
            grid.outline()
        );
        grid.relation_to(&moved);
    }
}
