//! What a server means by an error status.

use http::{HeaderMap, StatusCode};

use super::failure::{Failure, quote, storage_error};

/// Of the body only the code and the region are shown: the rest can repeat a signature or a token.
pub(super) fn from_s3(
    endpoint: &str,
    status: StatusCode,
    headers: &HeaderMap,
    body: &str,
) -> Failure {
    let code = element(body, "Code").unwrap_or_default();
    let answer = format!(
        "{endpoint} answered {}",
        format!("{} {code}", describe(status)).trim()
    );
    let fatal = |problem: &str, help: &str| {
        Failure::Final(storage_error(format!("{problem}: {answer}"), help))
    };
    let denied =
        |help: &str| Failure::Denied(storage_error(format!("access denied: {answer}"), help));
    let region = headers
        .get("x-amz-bucket-region")
        .and_then(|value| value.to_str().ok())
        .map(quote);
    match (
        status.as_u16(),
        code.as_str(),
        region.or_else(|| element(body, "Region")),
    ) {
        (_, "NoSuchBucket" | "InvalidBucketName", _) => fatal(
            "no such bucket",
            "check the bucket's name and --endpoint-url, or create the bucket",
        ),
        (301 | 307, _, Some(region))
        | (
            _,
            "AuthorizationHeaderMalformed" | "IllegalLocationConstraintException" | "InvalidRegion",
            Some(region),
        ) => fatal("wrong region", &format!("give --region {region}")),
        (
            _,
            "AuthorizationHeaderMalformed" | "IllegalLocationConstraintException" | "InvalidRegion",
            None,
        ) => fatal("wrong region", "give the bucket's region with --region"),
        (300..400, ..) => fatal(
            "the bucket is elsewhere",
            "check --region and --endpoint-url, and http against https",
        ),
        (507, ..) | (_, "QuotaExceeded", _) => fatal(
            "the bucket is full",
            "free some space or raise the quota, and run again",
        ),
        (_, "RequestTimeTooSkewed", _) => fatal("this machine's clock is wrong", "set the clock"),
        (_, "EntityTooLarge", _) => {
            fatal("the object is too large", "choose smaller chunks or shards")
        }
        (501, ..) => fatal(
            "the request is not supported",
            "check --endpoint-url; for a server without conditional writes, give --single-writer",
        ),
        (_, "ExpiredToken" | "TokenRefreshRequired" | "InvalidToken" | "InvalidTokenId", _) => {
            denied("the session has expired: renew the credentials and run again")
        }
        (_, "InvalidAccessKeyId" | "SignatureDoesNotMatch", _) => denied(
            "check that the key and its secret belong to this endpoint (--profile, --endpoint-url)",
        ),
        // A reply to HEAD has no body, so an expired token is a bare 400.
        (401 | 403, ..) | (400, "", _) => denied(
            "check the credentials (--profile) and the bucket's policy; a public bucket may need --anonymous",
        ),
        (_, "BadDigest" | "XAmzContentChecksumMismatch" | "XAmzContentSHA256Mismatch", _) => {
            Failure::Mangled(answer)
        }
        // A broken upload, or a race between conditional writes, which the next attempt settles.
        (409, ..) | (_, "RequestTimeout" | "IncompleteBody", _) => Failure::Passing(answer),
        _ => common(status, &answer).unwrap_or_else(|| {
            fatal(
                "the request was refused",
                "check that --endpoint-url is an S3 server",
            )
        }),
    }
}

pub(super) fn from_web(status: StatusCode) -> Failure {
    let answer = format!("the server answered {}", describe(status));
    common(status, &answer).unwrap_or_else(|| {
        Failure::Final(storage_error(
            answer,
            "check the URL, that the file is public, and that a signed URL has not expired",
        ))
    })
}

fn common(status: StatusCode, answer: &str) -> Option<Failure> {
    Some(match status.as_u16() {
        404 | 410 => Failure::Missing,
        412 => Failure::Unmet,
        416 => Failure::PastEnd,
        429 | 503 => Failure::Overloaded(answer.into()),
        // Ceph answers 500 to the loser of a race; the next attempt gets its 412.
        408 | 500 | 502 | 504.. => Failure::Passing(answer.into()),
        _ => return None,
    })
}

fn describe(status: StatusCode) -> String {
    format!(
        "{} {}",
        status.as_u16(),
        status.canonical_reason().unwrap_or_default()
    )
}

fn element(xml: &str, name: &str) -> Option<String> {
    let text = xml.split_once(&format!("<{name}>"))?.1.split_once('<')?.0;
    Some(quote(text)).filter(|text| !text.is_empty())
}
