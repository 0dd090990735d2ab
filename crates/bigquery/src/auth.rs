//! One access token for all sessions, renewed shortly before it expires.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use gcp_bigquery_client::auth::Authenticator;
use gcp_bigquery_client::error::BQError;
use reqwest::blocking::Client;
use secrecy::{ExposeSecret, SecretString};
use skidway_config::Secret;
use skidway_core::Fault;
use skidway_identity::LoginError;
use skidway_identity::google::{self, Credentials, Environment};

use crate::lock;
use crate::trouble::Trouble;

const SCOPE: &str = "https://www.googleapis.com/auth/bigquery";
/// A metadata server hands out its own cached token until about four minutes are left.
const MARGIN: Duration = Duration::from_secs(180);

pub struct Tokens {
    is_anonymous: bool,
    secret: Option<Secret>,
    environment: Environment,
    /// Held through a renewal, so that eight sessions ask for one token.
    renewal: Mutex<()>,
    current: Current,
}

#[derive(Clone, Default)]
pub struct Current(Arc<Mutex<Token>>);

#[derive(Default)]
struct Token {
    text: SecretString,
    /// None before the first login, and once BigQuery has refused it.
    renew_at: Option<Instant>,
    member: Option<String>,
}

impl Tokens {
    pub fn new(config: &skidway_config::Bigquery, environment: &Environment) -> Self {
        Self {
            is_anonymous: config.anonymous,
            secret: config.credentials.clone(),
            environment: environment.clone(),
            renewal: Mutex::default(),
            current: Current::default(),
        }
    }

    /// None if `anonymous`. The credentials are read for each renewal, so a key can be rotated.
    pub fn fresh(&self, http: &Client) -> Result<Option<SecretString>, Trouble> {
        if self.is_anonymous {
            return Ok(None);
        }
        let _renewal = lock(&self.renewal);
        if lock(&self.current.0).renew_at.is_none_or(|due| due <= Instant::now()) {
            let credentials = Credentials::find(self.secret.as_ref(), &self.environment)?;
            let member = credentials.member();
            let grant = google::log_in(http, credentials, SCOPE)?;
            let life = Duration::from_secs(grant.expires_in.into());
            let renew_at = Some(Instant::now() + life.saturating_sub(MARGIN));
            *lock(&self.current.0) = Token { text: grant.access_token.into(), renew_at, member };
        }
        Ok(Some(lock(&self.current.0).text.clone()))
    }

    /// For when BigQuery has refused this token. Another session may have replaced it already.
    pub fn forget(&self, refused: &SecretString) {
        let mut token = lock(&self.current.0);
        if token.text.expose_secret() == refused.expose_secret() {
            token.renew_at = None;
        }
    }

    pub fn member(&self) -> Option<String> {
        lock(&self.current.0).member.clone()
    }

    pub fn current(&self) -> Current {
        self.current.clone()
    }
}

/// Every call is preceded by [`Tokens::fresh`], so the client need only read the token.
#[async_trait::async_trait]
impl Authenticator for Current {
    async fn access_token(&self) -> Result<String, BQError> {
        Ok(lock(&self.0).text.expose_secret().to_owned())
    }
}

impl From<LoginError> for Trouble {
    fn from(error: LoginError) -> Self {
        match error {
            LoginError::Unavailable(why) => Self::Network(why),
            // Never fatal: the next probe reads the credentials again.
            LoginError::Refused { cause, fix } => {
                Fault::table("warehouse_login", cause, fix).into()
            }
        }
    }
}
