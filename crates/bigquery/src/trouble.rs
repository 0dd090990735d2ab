//! What a call or a job can fail with, before it is put in words.

use gcp_bigquery_client::error::BQError;
use serde::Deserialize;
use skidway_core::Fault;
use skidway_warehouse::steady_cause;

/// It has no `Debug`, since Google's messages quote rows and queries.
pub enum Trouble {
    /// Google's own account of an error.
    Refused(Refusal),
    /// No reply, or none that can be read. The request may have been carried out.
    Network(String),
    /// Already in words, and not worth another attempt.
    Fault(Fault),
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Refusal {
    /// Zero in a job's `errorResult`.
    #[serde(skip)]
    pub status: u16,
    pub reason: String,
    pub message: String,
}

impl Trouble {
    /// From a reply that is no success. One from a proxy has only its status.
    pub fn of_reply(status: u16, body: &[u8]) -> Self {
        let reply: serde_json::Value = serde_json::from_slice(body).unwrap_or_default();
        let text = |at| reply.pointer(at).and_then(|text| text.as_str()).unwrap_or("").to_owned();
        let (reason, message) = (text("/error/errors/0/reason"), text("/error/message"));
        Self::Refused(Refusal { status, reason, message })
    }

    pub fn unreadable() -> Self {
        Self::Network("the reply is not one of BigQuery's".to_owned())
    }

    pub fn status(&self) -> Option<u16> {
        match self {
            Self::Refused(refusal) => Some(refusal.status),
            Self::Network(_) | Self::Fault(_) => None,
        }
    }
}

impl From<Fault> for Trouble {
    fn from(fault: Fault) -> Self {
        Self::Fault(fault)
    }
}

impl From<reqwest::Error> for Trouble {
    fn from(error: reqwest::Error) -> Self {
        if error.is_timeout() {
            Self::Network("no reply came in time".to_owned())
        } else if error.is_connect() {
            // The outer errors quote the URL, which for an upload is a secret.
            Self::Network(steady_cause(&error))
        } else if error.is_decode() {
            Self::unreadable()
        } else {
            Self::Network("the connection was lost".to_owned())
        }
    }
}

impl From<BQError> for Trouble {
    fn from(error: BQError) -> Self {
        match error {
            BQError::RequestError(error) => error.into(),
            BQError::ResponseError { error } => {
                let reason = error.error.errors.first().and_then(|first| first.get("reason"));
                Self::Refused(Refusal {
                    status: error.error.code.try_into().unwrap_or_default(),
                    reason: reason.cloned().unwrap_or_default(),
                    message: error.error.message,
                })
            }
            _ => Self::unreadable(),
        }
    }
}
