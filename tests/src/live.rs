//! A user's own accounts, as the environment describes them for `make test-live`.

use std::env;
use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::destination::{Destination, Kind};
use crate::paths;
use crate::warehouse::databricks::Login;
use crate::warehouse::{bigquery, databricks, snowflake};

/// Whether `make test-live` is running. Without this, no variable leads a test to an account.
pub fn is_wanted() -> bool {
    env::var_os("SKIDWAY_LIVE").is_some()
}

/// `make emulators` sets it, so that the values which they mishandle are left out.
pub const EMULATED: &str = "SKIDWAY_LIVE_EMULATED";

pub fn is_emulated() -> bool {
    env::var_os(EMULATED).is_some()
}

/// The account of this kind, if the environment names one.
pub fn destination(kind: Kind) -> Result<Option<Destination>> {
    let optional = |key: &str| env::var(name(kind, key)).ok().filter(|value| !value.is_empty());
    let required = |key: &str| optional(key).with_context(|| format!("set {}", name(kind, key)));
    // Cargo runs tests in their package's directory, and `make` runs in the checkout.
    let file = |key: &str| -> Result<PathBuf> {
        let path = paths::checkout().join(required(key)?);
        path.canonicalize().with_context(|| format!("{} is {}", name(kind, key), path.display()))
    };
    Ok(Some(match kind {
        Kind::BigQuery if optional("PROJECT").is_some() => {
            Destination::bigquery(bigquery::Account {
                project: required("PROJECT")?,
                location: optional("LOCATION").unwrap_or_else(|| "US".to_owned()),
                credentials: file("CREDENTIALS")?,
                endpoint: optional("ENDPOINT"),
            })?
        }
        Kind::Snowflake if optional("ACCOUNT").is_some() => {
            Destination::snowflake(snowflake::Account {
                account: required("ACCOUNT")?,
                user: required("USER")?,
                private_key: file("PRIVATE_KEY")?,
                warehouse: required("WAREHOUSE")?,
                database: required("DATABASE")?,
                role: optional("ROLE"),
                endpoint: optional("ENDPOINT"),
            })?
        }
        Kind::Databricks if optional("HOST").is_some() => {
            let host = required("HOST")?.trim_end_matches('/').to_owned();
            Destination::databricks(databricks::Account {
                host: if host.contains("://") { host } else { format!("https://{host}") },
                warehouse: required("WAREHOUSE")?,
                catalog: required("CATALOG")?,
                login: match optional("CLIENT_ID") {
                    Some(client_id) => {
                        Login::OAuth { client_id, client_secret: file("CLIENT_SECRET")? }
                    }
                    None => Login::Token(file("TOKEN")?),
                },
                location: optional("LOCATION"),
            })?
        }
        _ => return Ok(None),
    }))
}

/// The variables from which [`destination`] would make this one.
pub fn variables(destination: &Destination) -> Vec<(String, String)> {
    let text = |value: &String| Some(value.clone());
    let path = |path: &PathBuf| Some(path.display().to_string());
    let values = match destination {
        Destination::DuckDb => Vec::new(),
        Destination::BigQuery(client) => vec![
            ("PROJECT", text(&client.account.project)),
            ("LOCATION", text(&client.account.location)),
            ("CREDENTIALS", path(&client.account.credentials)),
            ("ENDPOINT", client.account.endpoint.clone()),
        ],
        Destination::Snowflake(client) => vec![
            ("ACCOUNT", text(&client.account.account)),
            ("USER", text(&client.account.user)),
            ("PRIVATE_KEY", path(&client.account.private_key)),
            ("WAREHOUSE", text(&client.account.warehouse)),
            ("DATABASE", text(&client.account.database)),
            ("ROLE", client.account.role.clone()),
            ("ENDPOINT", client.account.endpoint.clone()),
        ],
        Destination::Databricks(client) => {
            let account = &client.account;
            let mut values = match &account.login {
                Login::Token(token) => vec![("TOKEN", path(token))],
                Login::OAuth { client_id, client_secret } => {
                    vec![("CLIENT_ID", text(client_id)), ("CLIENT_SECRET", path(client_secret))]
                }
            };
            values.extend([
                ("HOST", text(&account.host)),
                ("WAREHOUSE", text(&account.warehouse)),
                ("CATALOG", text(&account.catalog)),
                ("LOCATION", account.location.clone()),
            ]);
            values
        }
    };
    let variable = |(key, value): (&str, Option<_>)| Some((name(destination.kind(), key), value?));
    values.into_iter().filter_map(variable).collect()
}

fn name(kind: Kind, key: &str) -> String {
    format!("SKIDWAY_LIVE_{}_{key}", kind.key().to_uppercase())
}
