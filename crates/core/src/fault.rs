use schemars::JsonSchema;
use serde::Serialize;

/// What an error means for the work in hand. Adapters choose it from the driver's error code.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Class {
    /// Retried without end.
    Transient,
    /// That record alone goes to the DLQ. An unknown error is never this.
    Record,
    /// That table pauses, and is probed until it works.
    Table,
    /// The process exits.
    Fatal,
}

/// An error fit for a log line: its text holds no row value, query text or secret.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{cause}. {fix} [{code}]")]
pub struct Fault {
    pub class: Class,
    /// Stable, in snake case, and listed in `docs/runbook.md`.
    pub code: &'static str,
    /// What went wrong, naming the table and column if there is one. No full stop.
    pub cause: String,
    /// What to do, in whole sentences.
    pub fix: String,
}

impl Fault {
    /// The code for a topic that was deleted or has lost records, which Skidway mends by itself.
    pub const TOPIC_LOST: &'static str = "topic_lost";
    /// The code for a topic that Skidway has been told not to create.
    pub const TOPIC_MISSING: &'static str = "topic_missing";

    pub fn new(
        class: Class,
        code: &'static str,
        cause: impl Into<String>,
        fix: impl Into<String>,
    ) -> Self {
        Self { class, code, cause: cause.into(), fix: fix.into() }
    }

    pub fn transient(code: &'static str, cause: impl Into<String>, fix: impl Into<String>) -> Self {
        Self::new(Class::Transient, code, cause, fix)
    }

    pub fn record(code: &'static str, cause: impl Into<String>, fix: impl Into<String>) -> Self {
        Self::new(Class::Record, code, cause, fix)
    }

    pub fn table(code: &'static str, cause: impl Into<String>, fix: impl Into<String>) -> Self {
        Self::new(Class::Table, code, cause, fix)
    }

    pub fn fatal(code: &'static str, cause: impl Into<String>, fix: impl Into<String>) -> Self {
        Self::new(Class::Fatal, code, cause, fix)
    }

    /// `who` needed a temporary file.
    pub fn cannot_spill(error: &dyn std::error::Error, who: &str) -> Self {
        let cause = format!(
            "{who} cannot use a temporary file in {}: {error}",
            std::env::temp_dir().display()
        );
        Fault::transient(
            "spill_failed",
            cause,
            "Free some space there, or set TMPDIR to a folder that has some.",
        )
    }

    /// Keeps a fault that concerns one table, and passes on any other.
    pub fn confine(self) -> Result<Self, Self> {
        if self.class == Class::Table { Ok(self) } else { Err(self) }
    }

    /// The outer error is everyone's, and the inner one a single table's.
    pub fn confined<T>(result: Result<T, Self>) -> Result<Result<T, Self>, Self> {
        result.map(Ok).or_else(|fault| fault.confine().map(Err))
    }

    /// The same trouble where no one table is to blame, so that the service starts over.
    pub fn restart(self) -> Self {
        Self { class: Class::Transient, ..self }
    }
}

/// The innermost error's text. An HTTP client's outer errors say little, and may quote the URL.
pub fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    let chain = std::iter::successors(Some(error), |error| error.source());
    chain.last().map(ToString::to_string).unwrap_or_default()
}

/// One thing that `check` reports.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(tag = "level", rename_all = "snake_case")]
pub enum Finding {
    /// Fails the check.
    Problem { code: &'static str, cause: String, fix: String },
    /// Worth knowing, but Skidway works without the fix.
    Advice { code: &'static str, cause: String, fix: String },
}

impl Finding {
    pub fn problem(code: &'static str, cause: impl Into<String>, fix: impl Into<String>) -> Self {
        Self::Problem { code, cause: cause.into(), fix: fix.into() }
    }

    pub fn advice(code: &'static str, cause: impl Into<String>, fix: impl Into<String>) -> Self {
        Self::Advice { code, cause: cause.into(), fix: fix.into() }
    }

    pub fn is_problem(&self) -> bool {
        matches!(self, Self::Problem { .. })
    }
}

impl From<Fault> for Finding {
    fn from(fault: Fault) -> Self {
        Self::problem(fault.code, fault.cause, fault.fix)
    }
}

impl std::fmt::Display for Finding {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (Self::Problem { code, cause, fix } | Self::Advice { code, cause, fix }) = self;
        write!(f, "{cause}. {fix} [{code}]")
    }
}
