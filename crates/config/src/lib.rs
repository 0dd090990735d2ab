//! The YAML file, its secrets and its validation.

mod bigquery;
mod columns;
mod databases;
mod databricks;
mod destination;
mod filter;
mod http;
mod kafka;
mod load;
mod mysql;
mod routing;
mod rule;
mod scalars;
mod secret;
mod settings;
mod snake_case;
mod snowflake;
mod tls;
mod verify;

pub use bigquery::Bigquery;
pub use columns::{ColumnPattern, Conversion, Mask, Naming};
pub use databases::Databases;
pub use databricks::Databricks;
pub use destination::{Destination, Duckdb, Store, Writing};
pub use filter::{Filter, Test};
pub use http::{Http, Webhook};
pub use kafka::{Kafka, Mechanism, Preset, Sasl, SchemaRegistry};
pub use load::ConfigError;
pub use mysql::{Auth, Mysql, SslMode};
pub use rule::{OnDrop, OnSchemaChange, Rule};
pub use secret::Secret;
pub use settings::{Backfill, Config, OnGap, Source, TableSettings};
pub use snake_case::snake_case;
pub use snowflake::Snowflake;
pub use tls::Tls;
pub use verify::{Percent, Verify};
