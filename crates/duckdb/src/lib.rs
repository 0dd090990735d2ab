//! The DuckDB destination.

mod client;
mod dialect;
mod error;
mod file;
mod query;
mod staging;

pub use file::Duckdb;
pub use query::{Answer, AnswerColumn};
