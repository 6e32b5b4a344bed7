//! Damages a FITS file in ways that get past its first checks.

use fastrand::Rng;

const CARD: usize = 80;
const KEYS: &str = "BITPIX NAXIS NAXIS1 NAXIS2 NAXIS3 PCOUNT GCOUNT THEAP BSCALE BZERO BLANK \
    CTYPE1 CTYPE2 CTYPE3 CTYPE4 CTYPE5 CUNIT3 CRVAL2 CRVAL3 CRVAL4 CRPIX3 CDELT1 CDELT3 PC3_3 \
    PC03_01 CD3_3 CD001002 PV2_1 CROTA2 LONPOLE CRPIX3A DATE-OBS TIME-OBS MJD-OBS TIMESYS MJDREF \
    TIMEUNIT RESTFRQ VELREF FREQ BMAJ BMIN BMAJ0 BMAJ2 CLEANBMJ NCHAN TFIELDS TFORM1 TFORM2 ZBITPIX \
    ZNAXIS ZNAXIS1 ZNAXIS2 ZTILE1 ZTILE2 ZTILE3 ZVAL1 ZVAL2 ZBLANK ZSCALE ZDITHER0 ZCMPTYPE INHERIT \
    GROUPS CONTINUE END";
const VALUES: &str = "0 1 2 3 4 8 -1 16 32 64 -32 -64 257 65536 2147483648 9223372036854775807 \
    -9223372036854775808 0.5 59000.5 1E308 -1D308 1E-320 NAN T F ' '' 'x&' 'RA---TAN' 'DEC--NCP' \
    'GLON-CAR' 'FREQ' 'FREQ-LOG' 'VELO-LSR' 'VOPT-V2W' 'WAVE' 'STOKES' 'TIME' 'TAI' 'km/s' 'd' \
    '2016-12-31T23:59:60.5' '11/03/76' '19930417' '23:59' 'RICE_1' 'GZIP_2' 'HCOMPRESS_1' 'PLIO_1' \
    'NOCOMPRESS' '1PB' '1QJ' '1D' '0E' '9999999999J'";

/// Makes one change, which keeps or shortens the length.
pub fn mutate(bytes: &mut [u8], rng: &mut Rng) -> usize {
    let cards = bytes.as_chunks::<CARD>().0.iter().enumerate();
    let cards: Vec<_> = cards
        .filter(|(_, card)| card[8] == b'=')
        .map(|(at, _)| at * CARD)
        .collect();
    let used: Vec<_> = (0..bytes.len())
        .filter(|&at| !b" \0".contains(&bytes[at]))
        .collect();
    match (rng.u8(..20), rng.choice(cards), rng.choice(used)) {
        (0, _, Some(at)) => return at,
        (kind @ 1..12, Some(at), _) => {
            let mut word =
                |words: &'static str| rng.choice(words.split(' ').collect::<Vec<_>>()).unwrap();
            let card = format!("{:8}= {:70}", word(KEYS), word(VALUES));
            let from = if kind < 6 { 0 } else { 8 };
            bytes[at + from..at + CARD].copy_from_slice(&card.as_bytes()[from..]);
        }
        (12..16, _, Some(at)) => bytes[at] ^= 1 << rng.u8(..8),
        (_, _, Some(at)) => {
            let end = bytes.len().min(at + rng.usize(1..9));
            bytes[at..end].fill(rng.choice([0, 0x7f, 0x80, 0xff]).unwrap());
        }
        _ => {}
    }
    bytes.len()
}
