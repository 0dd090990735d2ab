//! The YAML file, its secrets and its validation.

mod load;
mod scalars;
mod secret;
mod settings;

pub use load::ConfigError;
pub use secret::Secret;
pub use settings::{
    Backfill, Config, Destination, Duckdb, Kafka, Mysql, Rule, Source, TableSettings,
};
