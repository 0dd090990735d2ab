//! Logins to Google, AWS and OAuth servers. Calls block, and no error quotes a secret.

mod aws;
pub mod google;
mod kafka;
mod oauth;
pub mod rds;
pub mod sigv4;

use skidway_core::Fault;

pub use kafka::{Bearer, mint};
pub use oauth::{ClientLogin, Grant};

#[derive(Debug)]
pub enum LoginError {
    /// The server did not answer, or is busy. It may well work a little later.
    Unavailable(String),
    Refused {
        cause: String,
        fix: String,
    },
}

impl LoginError {
    /// For a caller that keeps trying, whichever it is.
    pub fn into_cause_and_fix(self) -> (String, String) {
        match self {
            Self::Unavailable(cause) => (cause, "Skidway keeps trying.".to_owned()),
            Self::Refused { cause, fix } => (cause, fix),
        }
    }

    fn refused(cause: impl Into<String>, fix: impl Into<String>) -> Self {
        Self::Refused { cause: cause.into(), fix: fix.into() }
    }
}

/// From a secret that cannot be read.
impl From<Fault> for LoginError {
    fn from(fault: Fault) -> Self {
        Self::refused(fault.cause, fault.fix)
    }
}

impl From<reqwest::Error> for LoginError {
    fn from(error: reqwest::Error) -> Self {
        let cause = skidway_core::root_cause(&error.without_url());
        Self::Unavailable(format!("the token service does not answer: {cause}"))
    }
}

/// Runs a library's future. The caller's thread must not be in a runtime.
fn block_on<T>(future: impl Future<Output = T>) -> Result<T, LoginError> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    Ok(runtime.map_err(|error| LoginError::Unavailable(error.to_string()))?.block_on(future))
}
