use std::net::IpAddr;
use std::path::Path;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::{Secret, scalars};

const MAX_NAME_CHARS: usize = 255;

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Databricks {
    /// The workspace's host name or URL, such as `dbc-a1b2c3d4-e5f6.cloud.databricks.com`.
    #[serde(deserialize_with = "scalars::expanded")]
    pub host: String,
    /// The SQL warehouse's ID, or its HTTP path.
    #[serde(deserialize_with = "scalars::expanded")]
    pub warehouse: String,
    /// A catalog of Unity Catalog. Each MySQL database becomes a schema in it.
    #[serde(deserialize_with = "scalars::expanded")]
    pub catalog: String,
    /// A personal access token, in place of `client_id` and `client_secret`.
    pub token: Option<Secret>,
    /// A service principal's application ID, for OAuth.
    #[serde(default, deserialize_with = "scalars::some_expanded")]
    pub client_id: Option<String>,
    /// That service principal's OAuth secret.
    pub client_secret: Option<Secret>,
    /// The schema for Skidway's own tables and its volume.
    #[serde(default = "scalars::skidway", deserialize_with = "scalars::expanded")]
    pub schema: String,
    /// The volume in that schema to which rows are uploaded. It is created if it is missing.
    #[serde(default = "staging", deserialize_with = "scalars::expanded")]
    pub volume: String,
    /// A folder such as `s3://acme-lake/mysql`. With it, new tables are external, and lie below it.
    #[serde(default, deserialize_with = "scalars::some_expanded")]
    pub location: Option<String>,
}

impl Databricks {
    /// Where requests go, without a slash at its end.
    pub fn url(&self) -> String {
        let (scheme, authority) = self.address();
        format!("{scheme}://{authority}")
    }

    fn is_on_loopback(&self) -> bool {
        let (_, authority) = self.address();
        let port = authority.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok());
        let host = port.map_or(authority, |(host, _)| host).trim_matches(['[', ']']);
        host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
    }

    pub fn warehouse_id(&self) -> &str {
        self.warehouse.trim_start_matches('/').trim_start_matches("sql/1.0/warehouses/")
    }

    /// The scheme, and the host with its port. A URL from a browser has more after them.
    fn address(&self) -> (&str, &str) {
        let (scheme, rest) = self.host.split_once("://").unwrap_or(("https", &self.host));
        (scheme, rest.split(['/', '?', '#']).next().unwrap_or_default())
    }

    pub(crate) fn anchor(&mut self, config: &str, folder: &Path) {
        let secrets = self.token.iter_mut().chain(&mut self.client_secret);
        secrets.for_each(|secret| secret.anchor(config, folder));
    }

    pub(crate) fn problems(&self) -> Vec<String> {
        let mut problems = Vec::new();
        let mut unless = |is_good: bool, problem: &str| {
            problems.extend((!is_good).then(|| format!("databricks.{problem}")));
        };
        let (scheme, authority) = self.address();
        unless(
            ["https", "http"].contains(&scheme)
                && is_made_of(authority, |c| c.is_ascii_alphanumeric() || "-.:[]".contains(c)),
            "host is not a workspace: write its host name or URL, such as `dbc-a1b2c3d4-e5f6.cloud.databricks.com`",
        );
        unless(
            scheme != "http" || self.is_on_loopback(),
            "host would be sent the login unencrypted: write https://",
        );
        unless(
            is_made_of(self.warehouse_id(), |c| c.is_ascii_alphanumeric()),
            "warehouse is not a SQL warehouse's ID: copy the HTTP path from its connection details",
        );
        let login = (self.token.is_some(), self.client_id.is_some(), self.client_secret.is_some());
        unless(
            matches!(login, (true, false, false) | (false, true, true)),
            "token, or else both client_id and client_secret, must be given: write one kind of login, and only one",
        );
        // They are parts of a path, in which Spark would take other characters for a pattern.
        let names =
            [("catalog", &self.catalog), ("schema", &self.schema), ("volume", &self.volume)];
        for (key, name) in names {
            unless(
                is_made_of(name, |c| c.is_alphanumeric() || "_-".contains(c))
                    && name.chars().count() <= MAX_NAME_CHARS,
                &format!(
                    "{key} is not one name: write 1 to {MAX_NAME_CHARS} letters, digits, `_` and `-`"
                ),
            );
        }
        unless(
            !self.catalog.eq_ignore_ascii_case("hive_metastore"),
            "catalog has no volumes: name a catalog of Unity Catalog",
        );
        unless(
            !self.schema.eq_ignore_ascii_case("information_schema"),
            "schema cannot be written: name another, such as `skidway`",
        );
        unless(
            self.location.as_deref().is_none_or(is_folder_url),
            "location is not a folder in cloud storage: write a URL such as `s3://acme-lake/mysql`",
        );
        problems
    }
}

fn is_made_of(text: &str, is_allowed: impl Fn(char) -> bool) -> bool {
    !text.is_empty() && text.chars().all(is_allowed)
}

fn is_folder_url(text: &str) -> bool {
    text.split_once("://").is_some_and(|(scheme, path)| {
        is_made_of(scheme, |c| c.is_ascii_alphanumeric())
            && is_made_of(path, |c| !c.is_control() && !"?#".contains(c))
    })
}

fn staging() -> String {
    "staging".into()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn with(key: &str, value: &str) -> Databricks {
        let mut config = json!({"host": "a.com", "warehouse": "a1", "catalog": "c", "token": "t"});
        config[key] = value.into();
        serde_saphyr::from_str(&config.to_string()).unwrap()
    }

    #[test]
    fn a_host_and_a_warehouse_are_taken_as_people_paste_them() {
        for (pasted, url) in [
            ("dbc-1.cloud.databricks.com", "https://dbc-1.cloud.databricks.com"),
            ("https://adb-1.2.azuredatabricks.net/sql?o=1", "https://adb-1.2.azuredatabricks.net"),
            ("http://127.0.0.1:8080/", "http://127.0.0.1:8080"),
            ("http://[::1]:8080", "http://[::1]:8080"),
        ] {
            let config = with("host", pasted);
            assert_eq!((config.url().as_str(), config.problems()), (url, Vec::new()));
        }
        assert_eq!(with("warehouse", "/sql/1.0/warehouses/a1b2").warehouse_id(), "a1b2");
    }

    #[test]
    fn each_problem_names_its_key() {
        for (key, value) in [
            ("host", "http://dbc-1.cloud.databricks.com"),
            ("host", "http://127.0.0.1.example.com"),
            ("host", "me@acme.com"),
            ("host", "ftp://acme.com"),
            ("warehouse", "Starter Warehouse"),
            ("client_id", "beside a token"),
            ("catalog", "raw.shop"),
            ("catalog", "hive_metastore"),
            ("schema", "information_schema"),
            ("volume", "a*"),
            ("location", "/mnt/lake"),
        ] {
            let problems = with(key, value).problems();
            assert!(matches!(&problems[..], [one] if one.contains(key)), "{value}: {problems:?}");
        }
    }
}
