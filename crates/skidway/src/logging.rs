use std::io::{IsTerminal, stderr};

use tracing_subscriber::EnvFilter;

/// Logs go to standard error: readable on a terminal, and one JSON object a line anywhere else.
pub fn start() {
    // Only Skidway's own crates: a library's debug log may hold queries or rows.
    let level = std::env::var("SKIDWAY_LOG")
        .ok()
        .and_then(|level| level.parse().ok())
        .unwrap_or(tracing::Level::INFO);
    let logs = tracing_subscriber::fmt()
        .with_env_filter(EnvFilter::new(format!("skidway={level}")))
        .with_target(false)
        .with_writer(stderr);
    if stderr().is_terminal() {
        logs.init();
    } else {
        logs.json().flatten_event(true).with_span_list(false).init();
    }
}
