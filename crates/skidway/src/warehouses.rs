//! The one place where a destination's adapter is chosen.

use std::sync::Arc;

use skidway_bigquery::Bigquery;
use skidway_config::{Config, Store};
use skidway_core::Fault;
use skidway_databricks::Databricks;
use skidway_duckdb::Duckdb;
use skidway_extractor::Ask;
use skidway_files::Files;
use skidway_snowflake::Snowflake;
use skidway_warehouse::{Depot, Purpose, Warehouse};

use crate::call;
use crate::exit::Failure;

/// Connects to nothing, and reads no secret.
pub fn depot(config: &Config, destination: &str) -> Result<Depot, Fault> {
    Ok(Depot::Warehouse(match config.destinations[destination].store() {
        Store::Duckdb(duckdb) => Arc::new(Duckdb::new(duckdb)),
        Store::Bigquery(bigquery) => Arc::new(Bigquery::new(bigquery, &config.name)?),
        Store::Snowflake(snowflake) => Arc::new(Snowflake::new(snowflake, &config.name)?),
        Store::Databricks(databricks) => Arc::new(Databricks::new(databricks, &config.name)?),
        Store::Files(files) => return Ok(Depot::Bucket(Arc::new(Files::new(files)?))),
    }))
}

/// For a command that needs SQL: the destination that was named, or else all that have tables.
pub fn select<'a>(config: &'a Config, name: &Option<String>) -> Result<Vec<&'a str>, Failure> {
    let (warehouses, buckets): (Vec<_>, Vec<_>) =
        call::select("destination", &config.destinations, name)?
            .into_iter()
            .partition(|name| config.destinations[*name].is_warehouse());
    match warehouses.is_empty() {
        true => Err(Failure::usage(not_a_warehouse(&buckets.join(" and ")).to_string())),
        false => Ok(warehouses),
    }
}

pub fn open(config: &Config, destination: &str) -> Result<Arc<dyn Warehouse>, Fault> {
    match depot(config, destination)? {
        Depot::Warehouse(warehouse) => Ok(warehouse),
        Depot::Bucket(_) => Err(not_a_warehouse(destination)),
    }
}

fn not_a_warehouse(destination: &str) -> Fault {
    Fault::fatal(
        "not_a_warehouse",
        format!("this command needs a warehouse, and {destination} has only files"),
        "Use it on a warehouse.",
    )
}

/// How a source's `databases` query is run on a destination.
pub fn asker(config: &Config) -> Ask {
    let config = config.clone();
    Arc::new(move |destination, sql| {
        let rows = match &config.destinations[destination].duckdb {
            // A session would create the file, and could write to it.
            Some(file) => Duckdb::new(file).query(sql)?.rows,
            None => open(&config, destination)?
                .connect(&Purpose::new(destination, "_databases", "databases"))?
                .query(sql)?,
        };
        Ok(rows.into_iter().filter_map(|row| row.into_iter().next()?).collect())
    })
}
