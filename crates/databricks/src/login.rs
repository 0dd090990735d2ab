//! The token that each request carries.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use reqwest::blocking::Client;
use secrecy::{ExposeSecret, SecretString};
use skidway_config::{Databricks as Config, Secret};
use skidway_core::Fault;
use skidway_identity::{ClientLogin, LoginError};

use crate::refusal::unreachable;

const OAUTH_FIX: &str =
    "Check databricks.client_id and client_secret, and that the secret has not expired.";

pub(crate) enum Login {
    Token(Secret),
    OAuth { token_url: String, id: String, secret: Secret, granted: Mutex<Option<Granted>> },
}

pub(crate) struct Granted {
    token: SecretString,
    renew_at: Instant,
}

impl Login {
    pub fn new(config: &Config) -> Self {
        match &config.token {
            Some(token) => Self::Token(token.clone()),
            None => Self::OAuth {
                token_url: format!("{}/oidc/v1/token", config.url()),
                id: config.client_id.clone().unwrap_or_default(),
                secret: config.client_secret.clone().unwrap_or_default(),
                granted: Mutex::default(),
            },
        }
    }

    /// Secrets are read each time that they are needed, so they can be rotated.
    pub fn token(&self, http: &Client) -> Result<SecretString, Fault> {
        let (token_url, id, secret, granted) = match self {
            Self::Token(token) => return self.usable(token.reveal()?),
            Self::OAuth { token_url, id, secret, granted } => (token_url, id, secret, granted),
        };
        let mut granted = lock(granted);
        if let Some(fresh) = granted.as_ref().filter(|it| Instant::now() < it.renew_at) {
            return Ok(fresh.token.clone());
        }
        let (secret, asked_at) = (secret.reveal()?, Instant::now());
        let secret = Some(secret.expose_secret());
        let login = ClientLogin { token_url, id, secret, scope: Some("all-apis") };
        let grant = login.ask(http, OAUTH_FIX).map_err(|error| match error {
            LoginError::Unavailable(trouble) => unreachable(&trouble),
            LoginError::Refused { cause, fix } => Fault::table("databricks_login", cause, fix),
        })?;
        let token = self.usable(grant.access_token.into())?;
        // Half of its life is left for a slow upload.
        let renew_at = asked_at + Duration::from_secs(grant.expires_in.into()) / 2;
        *granted = Some(Granted { token: token.clone(), renew_at });
        Ok(token)
    }

    /// For after a refusal. False if there is no other token to be had.
    pub fn forget_token(&self) -> bool {
        match self {
            Self::Token(_) => false,
            Self::OAuth { granted, .. } => {
                lock(granted).take();
                true
            }
        }
    }

    pub fn refused(&self, cause: &str) -> Fault {
        let fix = match self {
            Self::Token(_) => "Check databricks.token, and that it has not expired.",
            Self::OAuth { .. } => OAUTH_FIX,
        };
        let fix = format!("{fix} The workspace's IP access list must allow the sink's address.");
        Fault::table("databricks_login", cause, fix)
    }

    fn usable(&self, token: SecretString) -> Result<SecretString, Fault> {
        let text = token.expose_secret();
        match !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_graphic()) {
            true => Ok(token),
            false => Err(self.refused("the token is empty, or has a character that no token has")),
        }
    }
}

fn lock(granted: &Mutex<Option<Granted>>) -> MutexGuard<'_, Option<Granted>> {
    granted.lock().unwrap_or_else(PoisonError::into_inner)
}
