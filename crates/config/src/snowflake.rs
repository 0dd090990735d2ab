use std::path::Path;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::{Secret, scalars};

/// Snowflake takes 2,000, and Skidway adds the pipeline and the table.
const MAX_TAG_CHARS: usize = 1000;

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Snowflake {
    /// The account identifier, such as `acme-prod`, or the account's URL.
    #[serde(deserialize_with = "scalars::expanded")]
    pub account: String,
    #[serde(deserialize_with = "scalars::expanded")]
    pub user: String,
    /// The user's RSA key, as PEM.
    pub private_key: Secret,
    /// For an encrypted key.
    pub private_key_passphrase: Option<Secret>,
    #[serde(deserialize_with = "scalars::expanded")]
    pub warehouse: String,
    /// Each MySQL database becomes a schema in it.
    #[serde(deserialize_with = "scalars::expanded")]
    pub database: String,
    /// Without it, the user's default role is used.
    #[serde(default, deserialize_with = "scalars::some_expanded")]
    pub role: Option<String>,
    /// The schema for Skidway's own tables and its stage.
    #[serde(default = "scalars::skidway", deserialize_with = "scalars::expanded")]
    pub schema: String,
    /// Starts the tag of every statement.
    #[serde(default = "scalars::skidway", deserialize_with = "scalars::expanded")]
    pub query_tag: String,
    /// In place of `https://<account>.snowflakecomputing.com`.
    #[serde(default, deserialize_with = "scalars::some_url")]
    pub endpoint: Option<String>,
    /// The driver whose protocol Skidway asks for when it logs in.
    #[serde(default = "go", deserialize_with = "scalars::expanded")]
    pub client_app_id: String,
    /// That driver's version. Raise it if Snowflake refuses this one as too old.
    #[serde(default = "go_version", deserialize_with = "scalars::expanded")]
    pub client_app_version: String,
}

impl Snowflake {
    /// The account as a login names it: in capitals, and without its region.
    pub fn account_name(&self) -> String {
        let account = bare_account(&self.account);
        let end = if account.contains(".global") { '-' } else { '.' };
        account.split(end).next().unwrap_or_default().to_ascii_uppercase()
    }

    /// Where requests go, without a slash at its end.
    pub fn url(&self) -> String {
        let host = bare_account(&self.account).replace('_', "-");
        let is_in_china = host.contains(".cn-") || self.account.contains("snowflakecomputing.cn");
        let domain = if is_in_china { "cn" } else { "com" };
        self.endpoint.clone().unwrap_or(format!("https://{host}.snowflakecomputing.{domain}"))
    }

    /// What Snowflake calls the object: the name in capitals, unless it is in double quotes.
    pub fn exact_name(written: &str) -> String {
        match written.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
            Some(quoted) => quoted.replace("\"\"", "\""),
            None => written.to_ascii_uppercase(),
        }
    }

    pub(crate) fn anchor(&mut self, config: &str, folder: &Path) {
        let secrets = self.private_key_passphrase.iter_mut().chain([&mut self.private_key]);
        secrets.for_each(|secret| secret.anchor(config, folder));
    }

    pub(crate) fn problems(&self) -> Vec<String> {
        let mut problems = Vec::new();
        let is_label = |label: &str| {
            !label.is_empty()
                && label.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
        };
        if !bare_account(&self.account).split('.').all(is_label) {
            problems.push(
                "snowflake.account is not an account: write its identifier, such as `acme-prod`, or its URL"
                    .to_owned(),
            );
        }
        let names = [
            ("warehouse", Some(&self.warehouse)),
            ("database", Some(&self.database)),
            ("role", self.role.as_ref()),
            ("schema", Some(&self.schema)),
        ];
        for (key, written) in names {
            if written.is_some_and(|written| !is_one_name(written)) {
                problems.push(format!(
                    "snowflake.{key} is not one name: write 1 to 255 characters, with no dot unless the name is in double quotes"
                ));
            }
        }
        let schema = Self::exact_name(&self.schema);
        if schema != schema.to_ascii_uppercase() || schema == "INFORMATION_SCHEMA" {
            problems.push(
                "snowflake.schema must be a schema that Skidway can create, and those are in capitals: write a name without quotes, such as `skidway`"
                    .to_owned(),
            );
        }
        if self.query_tag.chars().count() > MAX_TAG_CHARS {
            problems.push(format!(
                "snowflake.query_tag is too long: write at most {MAX_TAG_CHARS} characters"
            ));
        }
        problems
    }
}

/// `organization-account` or `locator.region`, from any form that Snowflake shows.
fn bare_account(pasted: &str) -> String {
    let pasted = pasted.to_ascii_lowercase();
    let address = pasted.split_once("://").map_or(&*pasted, |(_, rest)| rest);
    // An organization's name has no hyphen, and a region's always has one.
    match Vec::from_iter(address.split('/'))[..] {
        ["app.snowflake.com", region, locator, ..] if region.contains('-') => {
            format!("{locator}.{region}")
        }
        ["app.snowflake.com", organization, account, ..] => format!("{organization}-{account}"),
        ["app.snowflake.com", ..] | [] => String::new(),
        [host, ..] => match (host.split_once(".snowflakecomputing."), host.split_once('.')) {
            (Some((account, _)), _) => account.to_owned(),
            (None, Some((organization, account)))
                if !account.contains(['-', '.'])
                    && !["privatelink", "global"].contains(&account) =>
            {
                format!("{organization}-{account}")
            }
            _ => host.to_owned(),
        },
    }
}

fn is_one_name(written: &str) -> bool {
    let is_quoted = written.len() > 1 && written.starts_with('"') && written.ends_with('"');
    (is_quoted || !written.contains(['.', '"']))
        && (1..=255).contains(&Snowflake::exact_name(written).chars().count())
}

fn go() -> String {
    "Go".into()
}

fn go_version() -> String {
    "1.19.1".into()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn with(key: &str, value: &str) -> Snowflake {
        let mut config = json!({
            "account": "a-b", "user": "u", "private_key": "k", "warehouse": "w", "database": "d",
        });
        config[key] = value.into();
        serde_saphyr::from_str(&config.to_string()).unwrap()
    }

    #[test]
    fn an_account_is_taken_as_people_paste_it() {
        for (pasted, name, host) in [
            ("acme-prod", "ACME-PROD", "acme-prod"),
            ("ACME.PROD_EU", "ACME-PROD_EU", "acme-prod-eu"),
            ("https://acme-prod.snowflakecomputing.com/console", "ACME-PROD", "acme-prod"),
            ("https://app.snowflake.com/acme/prod/#/homepage", "ACME-PROD", "acme-prod"),
            ("app.snowflake.com/us-east-2.aws/xy12345", "XY12345", "xy12345.us-east-2.aws"),
            ("xy12345.eu-west-1", "XY12345", "xy12345.eu-west-1"),
            ("acme-prod.privatelink", "ACME-PROD", "acme-prod.privatelink"),
            ("xy12345-abc.global", "XY12345", "xy12345-abc.global"),
        ] {
            let config = with("account", pasted);
            assert_eq!(config.problems(), [""; 0]);
            assert_eq!(config.account_name(), name);
            assert_eq!(config.url(), format!("https://{host}.snowflakecomputing.com"));
        }
        assert!(with("account", "xy1.cn-northwest-1.aws").url().ends_with("computing.cn"));
    }

    #[test]
    fn only_a_quoted_name_keeps_its_case() {
        assert_eq!(["raw", r#""a ""b""#].map(Snowflake::exact_name), ["RAW", "a \"b"]);
    }

    #[test]
    fn each_problem_names_its_key() {
        for (key, value) in [
            ("account", "me@acme.com"),
            ("account", "https://app.snowflake.com/"),
            ("database", "raw.public"),
            ("role", "\"\""),
            ("schema", "\"lower\""),
            ("query_tag", &"x".repeat(1001)),
        ] {
            let problems = with(key, value).problems();
            assert!(matches!(&problems[..], [one] if one.contains(key)), "{value}: {problems:?}");
        }
    }
}
