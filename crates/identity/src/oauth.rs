//! A request to an OAuth server's token endpoint.

use std::time::Duration;

use reqwest::blocking::{Client, RequestBuilder};
use serde::Deserialize;
use serde_json::Value;

use crate::LoginError;

pub(crate) const TIMEOUT: Duration = Duration::from_secs(20);

#[derive(Deserialize)]
pub struct Grant {
    pub access_token: String,
    /// In seconds. A server need not say.
    #[serde(default = "five_minutes")]
    pub expires_in: u32,
}

/// OAuth's client credentials.
pub struct ClientLogin<'a> {
    pub token_url: &'a str,
    pub id: &'a str,
    pub secret: Option<&'a str>,
    pub scope: Option<&'a str>,
}

impl ClientLogin<'_> {
    /// `fix` is for a refusal.
    pub fn ask(&self, http: &Client, fix: &str) -> Result<Grant, LoginError> {
        let (url, scope) = (self.token_url, self.scope.map(|scope| ("scope", scope)));
        let form = Vec::from_iter([("grant_type", "client_credentials")].into_iter().chain(scope));
        ask(http.post(url).form(&form).basic_auth(self.id, self.secret), |why| {
            LoginError::refused(format!("{url} gives no token ({why})"), fix)
        })
    }
}

/// `refused` words the server's reason.
pub(crate) fn ask(
    request: RequestBuilder,
    refused: impl Fn(&str) -> LoginError,
) -> Result<Grant, LoginError> {
    let reply = request.timeout(TIMEOUT).send().map_err(|error| match error.is_builder() {
        true => refused("its token's address is not a URL"),
        false => error.into(),
    })?;
    match reply.status().as_u16() {
        200 => reply.json().map_err(|_| busy("a reply with no token")),
        status @ (408 | 429 | 500..) => Err(busy(&format!("HTTP {status}"))),
        status => {
            let body: Value = reply.json().unwrap_or_default();
            Err(refused(&error_code(body["error"].as_str()).unwrap_or(format!("HTTP {status}"))))
        }
    }
}

pub(crate) fn busy(reply: &str) -> LoginError {
    LoginError::Unavailable(format!("the token service gave {reply}"))
}

/// Such as `invalid_grant`. Anything else may quote the request.
pub(crate) fn error_code(code: Option<&str>) -> Option<String> {
    code.filter(|code| code.chars().all(|c| c.is_ascii_lowercase() || c == '_')).map(str::to_owned)
}

fn five_minutes() -> u32 {
    300
}
