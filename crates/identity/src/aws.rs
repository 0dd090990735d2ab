//! AWS's default credentials: variables, a profile, web identity, the container's, the instance's.

use bytes::Bytes;
use reqsign_aws_core::{Credential, DefaultCredentialProvider};
use reqsign_core::{Context, Error, FileRead, HttpSend, OsEnv, ProvideCredential};
use skidway_core::Millis;

use crate::oauth::TIMEOUT;
use crate::sigv4::{Signer, URL_SECONDS};
use crate::{LoginError, block_on};

pub(crate) fn credentials() -> Result<Credential, LoginError> {
    let http = Http(reqwest::Client::builder().timeout(TIMEOUT / 4).build()?);
    let context = Context::new().with_env(OsEnv).with_file_read(Files).with_http_send(http);
    let found = block_on(DefaultCredentialProvider::new().provide_credential(&context))?;
    found.ok().flatten().ok_or_else(|| {
        LoginError::refused(
            "there are no AWS credentials, or AWS did not give any for the role",
            "Give the pod or instance an IAM role, or set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.",
        )
    })
}

pub(crate) fn signer<'a>(credentials: &'a Credential, region: &'a str) -> Signer<'a> {
    Signer { key_id: &credentials.access_key_id, secret: &credentials.secret_access_key, region }
}

/// A token is of no use once the credentials that signed it have expired.
pub(crate) fn expiry(credentials: &Credential, signed_at: Millis) -> Millis {
    let own = credentials.expires_in.map_or(Millis::MAX, |time| time.as_second() as u64 * 1000);
    own.min(signed_at + URL_SECONDS * 1000)
}

#[derive(Debug)]
struct Files;

impl FileRead for Files {
    async fn file_read(&self, path: &str) -> reqsign_core::Result<Vec<u8>> {
        Ok(std::fs::read(path)?)
    }
}

#[derive(Debug)]
struct Http(reqwest::Client);

impl HttpSend for Http {
    async fn http_send(
        &self,
        request: http::Request<Bytes>,
    ) -> reqsign_core::Result<http::Response<Bytes>> {
        let failed = |_| Error::unexpected("the request failed");
        let reply = self.0.execute(request.try_into().map_err(failed)?).await.map_err(failed)?;
        let status = reply.status();
        Ok(http::Response::builder().status(status).body(reply.bytes().await.map_err(failed)?)?)
    }
}
