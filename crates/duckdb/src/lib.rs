//! The DuckDB destination.

mod client;
mod dialect;
mod error;
mod query;

pub use client::Duckdb;
pub use query::{Answer, AnswerColumn};
