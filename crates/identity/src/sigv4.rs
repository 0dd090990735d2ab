//! AWS Signature Version 4.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::Url;
use ring::digest::{SHA256, digest};
use ring::hmac;
use skidway_core::Millis;

pub(crate) const URL_SECONDS: u64 = 900;
const ALGORITHM: &str = "AWS4-HMAC-SHA256";
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// By name in lower case, which is the order that they are signed in.
pub type Headers = BTreeMap<&'static str, String>;

pub struct Signer<'a> {
    pub key_id: &'a str,
    pub secret: &'a str,
    pub region: &'a str,
}

impl Signer<'_> {
    /// For S3, with no query. Adds to `headers` those that sign them and a body with this SHA-256.
    pub fn sign_put(
        &self,
        url: &Url,
        mut headers: Headers,
        body: &[u8],
        now: SystemTime,
    ) -> Headers {
        let (time, body) = (stamp(now), hex::encode(body));
        headers.extend([
            ("host", url.authority().to_owned()),
            ("x-amz-content-sha256", body.clone()),
            ("x-amz-date", time.clone()),
        ]);
        let lines: String = headers.iter().map(|(name, text)| format!("{name}:{text}\n")).collect();
        let names = Vec::from_iter(headers.keys().copied()).join(";");
        let request = format!("PUT\n{}\n\n{lines}\n{names}\n{body}", url.path());
        let authorization = format!(
            "{ALGORITHM} Credential={},SignedHeaders={names},Signature={}",
            self.credential("s3", &time),
            self.signature("s3", &time, &request),
        );
        headers.insert("authorization", authorization);
        headers
    }

    /// A URL of the host's root that carries its own signature, and is good for [`URL_SECONDS`].
    /// `session` is the token that temporary credentials come with.
    pub(crate) fn presign_get(
        &self,
        service: &str,
        host: &str,
        query: &[(&str, &str)],
        session: Option<&str>,
        now: Millis,
    ) -> String {
        let time = stamp(SystemTime::UNIX_EPOCH + Duration::from_millis(now));
        let (credential, seconds) = (self.credential(service, &time), URL_SECONDS.to_string());
        let mut query = BTreeMap::from_iter(query.iter().copied());
        query.extend(session.map(|token| ("X-Amz-Security-Token", token)));
        query.extend([
            ("X-Amz-Algorithm", ALGORITHM),
            ("X-Amz-Credential", &credential),
            ("X-Amz-Date", &time),
            ("X-Amz-Expires", &seconds),
            ("X-Amz-SignedHeaders", "host"),
        ]);
        let pair = |(name, value)| format!("{name}={}", utf8_percent_encode(value, RESERVED));
        let query = Vec::from_iter(query.into_iter().map(pair)).join("&");
        let request = format!("GET\n/\n{query}\nhost:{host}\n\nhost\n{}", sha256(""));
        let signature = self.signature(service, &time, &request);
        format!("https://{host}/?{query}&X-Amz-Signature={signature}")
    }

    fn scope<'a>(&'a self, service: &'a str, time: &'a str) -> [&'a str; 4] {
        [&time[..8], self.region, service, "aws4_request"]
    }

    fn credential(&self, service: &str, time: &str) -> String {
        format!("{}/{}", self.key_id, self.scope(service, time).join("/"))
    }

    fn signature(&self, service: &str, time: &str, request: &str) -> String {
        let scope = self.scope(service, time);
        let key = scope.into_iter().fold(format!("AWS4{}", self.secret).into_bytes(), mac);
        let text = format!("{ALGORITHM}\n{time}\n{}\n{}", scope.join("/"), sha256(request));
        hex::encode(mac(key, &text))
    }
}

fn stamp(now: SystemTime) -> String {
    humantime::format_rfc3339_seconds(now).to_string().replace(['-', ':'], "")
}

fn sha256(text: &str) -> String {
    hex::encode(digest(&SHA256, text.as_bytes()))
}

fn mac(key: Vec<u8>, text: &str) -> Vec<u8> {
    hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), text.as_bytes()).as_ref().to_vec()
}
