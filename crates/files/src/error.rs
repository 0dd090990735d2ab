//! Sorts a store's errors. A reply's body is never quoted: it may repeat the request's token.

use std::error::Error as StdError;
use std::fmt::Display;

use object_store::RetryError;
use skidway_config::Location;
use skidway_core::{Fault, root_cause};

/// `action` is a verb, and `path` is under the location.
pub fn fault(location: &Location, action: &str, path: &str, error: &object_store::Error) -> Fault {
    let place = format!("{location}/{path}");
    if let Location::Folder(_) = location {
        return unusable_folder(&place, error);
    }
    let chain = std::iter::successors(Some(error as &dyn StdError), |&error| error.source());
    let reply = chain.filter_map(|error| error.downcast_ref::<RetryError>()).last();
    let status = reply.and_then(RetryError::status).map(|status| status.as_u16());
    let code = reply.and_then(RetryError::body).and_then(code_in);
    let why = match (status, code) {
        (Some(status), Some(code)) => format!("HTTP {status}, {code}"),
        (Some(status), None) => format!("HTTP {status}"),
        (None, _) => root_cause(error),
    };
    let cause = format!("cannot {action} {place}: {why}");
    match (status, code) {
        (Some(401), _)
        | (_, Some("InvalidAccessKeyId" | "SignatureDoesNotMatch" | "AuthenticationFailed")) => {
            Fault::table("bucket_login", cause, "Correct the key, or give Skidway an identity.")
        }
        (Some(403), _) => Fault::table(
            "bucket_denied",
            cause,
            "Let Skidway list the bucket, and read, create and overwrite objects under its prefix.",
        ),
        (Some(404), _) => {
            Fault::table("bucket_missing", cause, "Create the bucket, or correct files.path.")
        }
        (Some(408 | 409 | 429 | 500..), _) | (_, Some("RequestTimeout")) => unavailable(cause),
        (None, _) if !why.contains("region") => unavailable(cause),
        _ => {
            Fault::table("bucket_refused", cause, "Check files.endpoint, and for S3 files.region.")
        }
    }
}

pub fn unusable_folder(path: &dyn Display, error: &(dyn StdError + 'static)) -> Fault {
    Fault::table(
        "folder_unusable",
        format!("cannot use {path}: {}", root_cause(error)),
        "See that its parent exists, that Skidway's user may write there, and that it has space.",
    )
}

fn unavailable(cause: String) -> Fault {
    let fix = "Skidway keeps trying. Check files.endpoint and the network, and that Skidway has a key or an identity.";
    Fault::transient("bucket_unavailable", cause, fix)
}

/// All three clouds answer in XML, with one word for the error.
fn code_in(body: &str) -> Option<&str> {
    let (code, _) = body.split_once("<Code>")?.1.split_once("</Code>")?;
    (code.len() <= 64 && code.chars().all(|c| c.is_ascii_alphanumeric())).then_some(code)
}
