//! Failures, and the exit code of each.

use std::process::ExitCode;

use skidway_config::ConfigError;
use skidway_core::Fault;

/// Why a command does not exit with 0.
#[derive(Debug)]
pub struct Failure {
    code: u8,
    reasons: Vec<String>,
}

impl Failure {
    pub fn new(reasons: Vec<String>) -> Self {
        Self { code: 1, reasons }
    }

    pub fn usage(reason: impl Into<String>) -> Self {
        Self { code: 2, reasons: vec![reason.into()] }
    }

    pub fn is_usage(&self) -> bool {
        self.code == 2
    }

    pub fn into_reasons(self) -> Vec<String> {
        self.reasons
    }

    /// A service's last words go to its log, where a collector expects them.
    pub fn report(self, to_log: bool) -> ExitCode {
        for reason in self.reasons {
            if to_log {
                tracing::error!("{reason}");
            } else {
                eprintln!("error: {reason}");
            }
        }
        ExitCode::from(self.code)
    }
}

impl From<Fault> for Failure {
    fn from(fault: Fault) -> Self {
        Self::new(vec![fault.to_string()])
    }
}

impl From<std::io::Error> for Failure {
    fn from(error: std::io::Error) -> Self {
        Self::new(vec![format!("the operating system refused: {error}")])
    }
}

impl From<ConfigError> for Failure {
    fn from(ConfigError { path, problems }: ConfigError) -> Self {
        Self {
            code: 2,
            reasons: problems
                .iter()
                .map(|problem| format!("{}: {problem}", path.display()))
                .collect(),
        }
    }
}
