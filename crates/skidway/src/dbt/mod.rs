//! `skidway dbt`. It reads MySQL's catalog, and changes nothing.

mod sources;

use std::collections::HashMap;
use std::time::Duration;

use clap::Args;
use schemars::JsonSchema;
use serde::Deserialize;
use skidway_config::{Config, Snowflake, Store};
use skidway_core::{Origin, Pattern};
use skidway_extractor::{Comments, read_comments};
use skidway_kafka::Cluster;
use skidway_warehouse::{Dialect, status_table};

use self::sources::{Home, Sources, Table};
use crate::call::{Call, is_named, only_one, parse_duration};
use crate::exit::Failure;
use crate::output::note;
use crate::plan::{Capture, Feed, Outlet};
use crate::{ledger, warehouses};

#[derive(Debug, Args, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Dbt")]
pub struct Request {
    /// Only the targets of these, as database.table; * works in both parts
    #[serde(default)]
    tables: Vec<Pattern>,
    /// Needed if the config has several
    #[arg(long, value_name = "NAME")]
    destination: Option<String>,
    /// The age at which a table's freshness warns [default: two of its intervals and 10m]
    #[arg(long, value_name = "DURATION")]
    warn_after: Option<String>,
    /// The age at which it fails [default: twice that]
    #[arg(long, value_name = "DURATION")]
    error_after: Option<String>,
}

pub fn run(request: &Request, call: &mut Call<'_>) -> Result<(), Failure> {
    let config = call.config;
    let destination = only_one("destination", warehouses::select(config, &request.destination)?)?;
    let (warn_after, error_after) =
        (parse_duration(&request.warn_after)?, parse_duration(&request.error_after)?);
    let ledger = Cluster::connect(config).and_then(|cluster| ledger::read(&cluster));
    let capture = Capture::read(config, ledger.as_ref().ok())?;
    capture.vet(&request.tables)?;
    let is_wanted = |origin: &Origin| is_named(&request.tables, &origin.name);
    let leave_out = |fault| {
        if !call.is_remote {
            note(&format!("a table is left out, as it cannot be loaded: {fault}"));
        }
    };
    let wanted = capture.tables.iter().filter(|table| is_wanted(&table.origin));
    wanted.filter_map(|table| table.layout.clone().err()).for_each(leave_out);

    let warehouse = warehouses::open(config, destination)?;
    let (dialect, feeds) = (warehouse.dialect(), Feed::all(&capture.tables));
    let mut outlet = Outlet::new(config, destination, &*warehouse);
    let mut comments = comments(config, &feeds)?;
    let home = home(config.destinations[destination].store(), &*dialect);
    let mut sources = Sources::new(&config.name, home, &*dialect);
    for feed in &feeds {
        // Every target takes its name, wanted or not, as another's may depend on that.
        let (writing, names) = outlet.site(feed);
        if !feed.members.iter().any(|table| is_wanted(&table.origin)) {
            continue;
        }
        let warn_after =
            warn_after.unwrap_or(writing.stale_after().min(error_after.unwrap_or(Duration::MAX)));
        match feed.spec(&*dialect, &writing) {
            Ok((spec, _)) => sources.add(&Table {
                target: &feed.owner().route.target,
                name: &names.visible,
                spec: &spec,
                fields: feed.fields(&*dialect),
                comments: comments.remove(&feed.owner().origin).unwrap_or_default(),
                warn_after,
                error_after: error_after.unwrap_or(warn_after.saturating_mul(2)),
            }),
            Err(fault) => leave_out(fault),
        }
    }
    let file = sources.finish();
    call.out.show(&file, || sources::yaml(&file))
}

/// Those of each target's first source table.
fn comments(config: &Config, feeds: &[Feed<'_>]) -> Result<HashMap<Origin, Comments>, Failure> {
    let (runtime, mut all) = (tokio::runtime::Runtime::new()?, HashMap::new());
    for (name, source) in &config.sources {
        let owners = feeds.iter().map(|feed| &feed.owner().origin).filter(|it| it.source == *name);
        let tables = Vec::from_iter(owners.map(|origin| origin.name.clone()));
        for (table, comments) in runtime.block_on(read_comments(&source.mysql, &tables))? {
            all.insert(Origin { source: name.clone(), name: table }, comments);
        }
    }
    Ok(all)
}

fn home(store: Store<'_>, dialect: &dyn Dialect) -> Home {
    let status = status_table(dialect);
    let database = match store {
        // dbt attaches the file under its own name, which Skidway does not.
        Store::Duckdb(duckdb) => {
            let database =
                duckdb.path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
            let parts = [&database, &status.schema, &status.table].map(|it| dialect.identifier(it));
            return Home { database, status_table: parts.join(".") };
        }
        Store::Bigquery(bigquery) => bigquery.project.clone(),
        Store::Snowflake(snowflake) => Snowflake::exact_name(&snowflake.database),
        Store::Databricks(databricks) => databricks.catalog.to_lowercase(),
        Store::Files(files) => files.path.to_string(),
    };
    Home { database, status_table: dialect.table(&status) }
}
