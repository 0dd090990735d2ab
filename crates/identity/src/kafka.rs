//! The tokens that Kafka's OAUTHBEARER takes.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use reqwest::blocking::Client;
use secrecy::ExposeSecret;
use serde_json::json;
use skidway_config::{Mechanism, Sasl, Secret};
use skidway_core::{Millis, now};

use crate::google::{self, Credentials, Environment, PLATFORM_SCOPE};
use crate::sigv4::Signer;
use crate::{ClientLogin, Grant, LoginError, aws};

#[derive(Clone)]
pub struct Bearer {
    pub token: String,
    pub principal: String,
    pub expires_at: Millis,
}

/// None for a mechanism that takes a password. Secrets are read each time, so they can be rotated.
pub fn mint(sasl: &Sasl) -> Result<Option<Bearer>, LoginError> {
    match sasl.mechanism {
        Mechanism::Plain | Mechanism::ScramSha256 | Mechanism::ScramSha512 => Ok(None),
        Mechanism::ClientCredentials => for_client(sasl).map(Some),
        Mechanism::AwsMskIam => for_msk(sasl.region.as_deref().unwrap_or_default()).map(Some),
        Mechanism::Google => for_google(sasl, &Environment::of_process()).map(Some),
    }
}

fn reveal(secret: Option<&Secret>) -> Result<Option<String>, LoginError> {
    Ok(secret.map(Secret::reveal).transpose()?.map(|text| text.expose_secret().to_owned()))
}

fn for_client(sasl: &Sasl) -> Result<Bearer, LoginError> {
    let (url, asked_at) = (sasl.token_url.as_deref().unwrap_or_default(), now());
    let id = reveal(sasl.client_id.as_ref())?.unwrap_or_default();
    let secret = reveal(sasl.client_secret.as_ref())?;
    let (secret, scope) = (secret.as_deref(), sasl.scope.as_deref());
    let fix = "Check kafka.sasl's client_id, client_secret and scope.";
    let login = ClientLogin { token_url: url, id: &id, secret, scope };
    let grant = login.ask(&Client::builder().build()?, fix)?;
    Ok(Bearer { expires_at: expiry(&grant, asked_at), token: grant.access_token, principal: id })
}

fn for_msk(region: &str) -> Result<Bearer, LoginError> {
    let (credentials, signed_at) = (aws::credentials()?, now());
    let signer = aws::signer(&credentials, region);
    Ok(Bearer {
        token: msk_token(&signer, credentials.session_token.as_deref(), signed_at),
        principal: "skidway".into(),
        expires_at: aws::expiry(&credentials, signed_at),
    })
}

fn msk_token(signer: &Signer<'_>, session: Option<&str>, now: Millis) -> String {
    let host = format!("kafka.{}.amazonaws.com", signer.region);
    let query = [("Action", "kafka-cluster:Connect")];
    let url = signer.presign_get("kafka-cluster", &host, &query, session, now);
    URL_SAFE_NO_PAD.encode(url + "&User-Agent=skidway")
}

fn for_google(sasl: &Sasl, environment: &Environment) -> Result<Bearer, LoginError> {
    let (http, asked_at) = (Client::builder().build()?, now());
    let credentials = Credentials::find(sasl.credentials.as_ref(), environment)?;
    let principal = match reveal(sasl.username.as_ref())? {
        Some(given) => given,
        None => google::email(&credentials)?.ok_or_else(|| {
            let fix = "Write the account's address as kafka.sasl.username.";
            LoginError::refused("Google's credentials do not say whose they are", fix)
        })?,
    };
    let grant = google::log_in(&http, credentials, PLATFORM_SCOPE)?;
    let expires_at = expiry(&grant, asked_at);
    let header = json!({"typ": "JWT", "alg": "GOOG_OAUTH2_TOKEN"});
    let claims = json!({
        "exp": expires_at / 1000,
        "iat": asked_at / 1000,
        "iss": "Google",
        "scope": "kafka",
        "sub": principal,
    });
    let parts = [header.to_string(), claims.to_string(), grant.access_token];
    Ok(Bearer {
        token: parts.map(|it| URL_SAFE_NO_PAD.encode(it)).join("."),
        principal,
        expires_at,
    })
}

fn expiry(grant: &Grant, asked_at: Millis) -> Millis {
    asked_at + u64::from(grant.expires_in) * 1000
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The signatures are those of aws-msk-iam-sasl-signer-python, with these keys and this clock.
    #[test]
    fn an_msk_token_is_signed_as_awss_own_signer_does() {
        let signer = Signer { key_id: "AKIDEXAMPLE", secret: "secret/key", region: "eu-west-1" };
        for (session, signature) in [
            (None, "3a1d7e945f3b4380094bb72cdf77803ed07419a6282d310f4de742f60b7ba99a"),
            (Some("a/b+c=="), "301f54913acd8da552574546b565537e6f11dec45a21e91e7589453879b9f514"),
        ] {
            let token = msk_token(&signer, session, 1_700_000_000_000);
            let url = String::from_utf8(URL_SAFE_NO_PAD.decode(token).unwrap()).unwrap();
            let start = "https://kafka.eu-west-1.amazonaws.com/?Action=kafka-cluster%3AConnect&";
            let end = format!("&X-Amz-Signature={signature}&User-Agent=skidway");
            assert!(url.starts_with(start) && url.ends_with(&end), "{url}");
        }
    }
}
