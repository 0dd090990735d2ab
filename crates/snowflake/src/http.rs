//! Requests that are sent again while their failure may pass.

use std::sync::OnceLock;
use std::time::Duration;

use reqwest::StatusCode;
use reqwest::blocking::{Client, RequestBuilder};
use skidway_core::{Backoff, Fault};
use skidway_warehouse::{Patience, steady_cause};

/// Snowflake answers within 45 seconds, if only to say that the statement is still running.
const REPLY_TIMEOUT: Duration = Duration::from_secs(120);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);

pub(crate) struct Http {
    /// Made on first use, as it starts a thread and reads the system's certificates.
    pub client: OnceLock<Result<Client, Fault>>,
    pub backoff: Backoff,
}

pub(crate) struct Answer {
    pub status: StatusCode,
    pub body: Vec<u8>,
    /// If so, an earlier copy of the request may have arrived.
    pub was_resent: bool,
}

impl Http {
    pub fn new(backoff: Backoff) -> Self {
        Self { client: OnceLock::new(), backoff }
    }

    pub fn client(&self) -> Result<&Client, Fault> {
        let build = || {
            Client::builder()
                .user_agent(concat!("Skidway/", env!("CARGO_PKG_VERSION")))
                .connect_timeout(CONNECT_TIMEOUT)
                .timeout(REPLY_TIMEOUT)
                .build()
                .map_err(|error| unreachable("Snowflake", &steady_cause(&error)))
        };
        self.client.get_or_init(build).as_ref().map_err(Fault::clone)
    }

    pub fn patience(&self) -> Patience {
        Patience::new(self.backoff.clone())
    }

    /// `request` is told how many times it has been sent before. `peer` is for the error.
    pub fn send(
        &self,
        peer: &str,
        mut request: impl FnMut(&Client, u32) -> Result<RequestBuilder, Fault>,
    ) -> Result<Answer, Fault> {
        let mut patience = self.patience();
        loop {
            let sent = request(self.client()?, patience.retries())?.send();
            let trouble = match sent.and_then(|reply| Ok((reply.status(), reply.bytes()?))) {
                Ok((status, _)) if may_pass(status) => format!("HTTP {}", status.as_u16()),
                Ok((status, body)) => {
                    let was_resent = patience.retries() > 0;
                    return Ok(Answer { status, body: body.into(), was_resent });
                }
                Err(error) if error.is_timeout() => "it did not answer in time".to_owned(),
                Err(error) if error.is_connect() => steady_cause(&error),
                // The error's own text has the URL, which may be signed.
                Err(_) => "the connection broke".to_owned(),
            };
            if !patience.wait() {
                return Err(unreachable(peer, &trouble));
            }
        }
    }
}

fn may_pass(status: StatusCode) -> bool {
    status.is_server_error()
        || [StatusCode::REQUEST_TIMEOUT, StatusCode::TOO_MANY_REQUESTS].contains(&status)
}

fn unreachable(peer: &str, trouble: &str) -> Fault {
    Fault::transient(
        "snowflake_unreachable",
        format!("cannot reach {peer}: {trouble}"),
        "If it lasts, check snowflake.account, and that the network lets through the hosts that SYSTEM$ALLOWLIST() lists.",
    )
}
