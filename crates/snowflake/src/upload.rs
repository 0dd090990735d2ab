//! Sending a file to the S3, Google Cloud Storage or Azure storage behind a stage.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek};
use std::time::{Duration, SystemTime};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::Url;
use reqwest::blocking::Body;
use ring::digest::{Context, Digest, SHA256};
use serde::Deserialize;
use serde_json::Value;
use skidway_core::Fault;
use skidway_identity::sigv4::{Headers, Signer};
use skidway_warehouse::ParquetFile;

use crate::http::Http;
use crate::refusal::unreadable;

/// Enough for a whole file at about 1 Mbit/s.
const UPLOAD_TIMEOUT: Duration = Duration::from_secs(20 * 60);
const ESCAPED_IN_PATH: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'_').remove(b'.').remove(b'~');

pub(crate) struct Upload<'a> {
    name: &'a str,
    file: File,
    bytes: u64,
    digest: Digest,
}

/// The `stageInfo` of a PUT's reply.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Destination {
    location_type: String,
    /// The bucket or container, and the folder in it.
    location: String,
    creds: Option<HashMap<String, Value>>,
    region: Option<String>,
    end_point: Option<String>,
    storage_account: Option<String>,
    presigned_url: Option<String>,
    use_regional_url: Option<bool>,
    use_virtual_url: Option<bool>,
}

impl<'a> Upload<'a> {
    pub fn new(name: &'a str, ParquetFile { file, bytes, .. }: ParquetFile) -> Result<Self, Fault> {
        Ok(Self { name, digest: sha256(&file).map_err(disk_fault)?, file, bytes })
    }

    /// The inner error is the storage's refusal.
    pub fn send(&self, to: &Destination, http: &Http) -> Result<Result<(), Fault>, Fault> {
        let answer = http.send("Snowflake's storage", |client, _| {
            let (url, headers) = (to.request(self.name, self.digest.as_ref(), SystemTime::now()))
                .ok_or_else(|| unreadable("where to upload a file"))?;
            let mut file = self.file.try_clone().map_err(disk_fault)?;
            file.rewind().map_err(disk_fault)?;
            let put = client.put(url).timeout(UPLOAD_TIMEOUT).body(Body::sized(file, self.bytes));
            Ok(headers.into_iter().fold(put, |put, (name, value)| put.header(name, value)))
        })?;
        if answer.status.is_success() {
            return Ok(Ok(()));
        }
        // The rest of the body may quote the request's credentials.
        let body = String::from_utf8_lossy(&answer.body);
        let code = body.split_once("<Code>").map_or("", |(_, rest)| rest);
        let code: String = code.chars().take_while(char::is_ascii_alphanumeric).collect();
        let reason = format!("HTTP {} {code}", answer.status.as_u16());
        Ok(Err(Fault::table(
            "snowflake_upload",
            format!("Snowflake's storage refused a file ({})", reason.trim_end()),
            "Check this machine's clock, and that no proxy or endpoint policy blocks the STAGE hosts that SYSTEM$ALLOWLIST() lists.",
        )))
    }
}

impl Destination {
    pub fn read(mut data: Value) -> Result<Self, Fault> {
        let is_key = |material: &Value| material["queryStageMasterKey"].is_string();
        let material = &data["encryptionMaterial"];
        if is_key(material) || material.as_array().is_some_and(|list| list.iter().any(is_key)) {
            return Err(Fault::table(
                "snowflake_encryption",
                "Snowflake wants staged files encrypted by the client, which Skidway cannot do",
                "Use an account that allows internal stages with ENCRYPTION = (TYPE = 'SNOWFLAKE_SSE').",
            ));
        }
        (data.get_mut("stageInfo").and_then(|info| serde_json::from_value(info.take()).ok()))
            .ok_or_else(|| unreadable("where to upload a file"))
    }

    /// The URL and headers of the PUT for a file with this SHA-256.
    pub fn request(&self, name: &str, digest: &[u8], now: SystemTime) -> Option<(Url, Headers)> {
        let (bucket, folder) = self.location.split_once('/').unwrap_or((&self.location, ""));
        let path = format!("{}/{name}", folder.trim_end_matches('/'));
        let path = utf8_percent_encode(path.trim_start_matches('/'), ESCAPED_IN_PATH).to_string();
        match self.location_type.as_str() {
            "S3" => self.s3(bucket, &path, digest, now),
            "GCS" => self.gcs(bucket, &path, digest),
            "AZURE" => self.azure(bucket, &path, digest),
            _ => None,
        }
    }

    fn s3(
        &self,
        bucket: &str,
        path: &str,
        digest: &[u8],
        now: SystemTime,
    ) -> Option<(Url, Headers)> {
        let region = filled(&self.region)?;
        // The regional host serves every bucket, and is the one that a private link covers.
        let china = if region.starts_with("cn-") { ".cn" } else { "" };
        let regional = format!("s3.{region}.amazonaws.com{china}");
        let (scheme, host) = self.endpoint().unwrap_or(("https", &regional));
        let url = Url::parse(&format!("{scheme}://{bucket}.{host}/{path}")).ok()?;
        let mut headers =
            Headers::from([("x-amz-meta-sfc-digest", BASE64_STANDARD.encode(digest))]);
        headers.extend(self.credential("AWS_TOKEN").map(|t| ("x-amz-security-token", t.into())));
        let (key_id, secret) = (self.credential("AWS_KEY_ID")?, self.credential("AWS_SECRET_KEY")?);
        let headers = Signer { key_id, secret, region }.sign_put(&url, headers, digest, now);
        Some((url, headers))
    }

    fn gcs(&self, bucket: &str, path: &str, digest: &[u8]) -> Option<(Url, Headers)> {
        let mut headers =
            Headers::from([("x-goog-meta-sfc-digest", BASE64_STANDARD.encode(digest))]);
        if let Some(url) = filled(&self.presigned_url) {
            return Some((Url::parse(url).ok()?, headers));
        }
        headers.insert("authorization", format!("Bearer {}", self.credential("GCS_ACCESS_TOKEN")?));
        let region = filled(&self.region).unwrap_or_default().to_ascii_lowercase();
        let is_virtual = self.use_virtual_url == Some(true);
        let origin = match self.endpoint() {
            Some((scheme, host)) => format!("{scheme}://{host}"),
            None if is_virtual => format!("https://{bucket}.storage.googleapis.com"),
            None if self.use_regional_url == Some(true) || region == "me-central2" => {
                format!("https://storage.{region}.rep.googleapis.com")
            }
            None => "https://storage.googleapis.com".to_owned(),
        };
        let root = if is_virtual { origin } else { format!("{origin}/{bucket}") };
        Some((Url::parse(&format!("{root}/{path}")).ok()?, headers))
    }

    fn azure(&self, container: &str, path: &str, digest: &[u8]) -> Option<(Url, Headers)> {
        let (scheme, host) = self.endpoint()?;
        let (account, host) = (filled(&self.storage_account)?, host.trim_start_matches("blob."));
        let signature = self.credential("AZURE_SAS_TOKEN")?.trim_start_matches('?');
        let url = format!("{scheme}://{account}.blob.{host}/{container}/{path}?{signature}");
        let headers = Headers::from([
            ("x-ms-blob-type", "BlockBlob".to_owned()),
            ("x-ms-meta-sfcdigest", BASE64_STANDARD.encode(digest)),
        ]);
        Some((Url::parse(&url).ok()?, headers))
    }

    /// Its scheme and host.
    fn endpoint(&self) -> Option<(&str, &str)> {
        let endpoint = filled(&self.end_point)?.trim_end_matches('/');
        Some(endpoint.split_once("://").unwrap_or(("https", endpoint)))
    }

    fn credential(&self, name: &str) -> Option<&str> {
        self.creds.as_ref()?.get(name)?.as_str().filter(|text| !text.is_empty())
    }
}

/// Snowflake writes what is absent as null or as empty text.
fn filled(text: &Option<String>) -> Option<&str> {
    text.as_deref().filter(|text| !text.is_empty())
}

fn sha256(file: &File) -> io::Result<Digest> {
    let (mut reader, mut context) = (BufReader::new(file), Context::new(&SHA256));
    while let block @ [_, ..] = reader.fill_buf()? {
        context.update(block);
        let read = block.len();
        reader.consume(read);
    }
    Ok(context.finish())
}

fn disk_fault(error: io::Error) -> Fault {
    Fault::cannot_spill(&error, "the sink")
}
