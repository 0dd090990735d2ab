//! What a command is given, whether it comes from the command line or over HTTP.

use std::collections::BTreeMap;
use std::time::Duration;

use skidway_config::Config;
use skidway_core::{Pattern, Signal, TableName};

use crate::exit::Failure;
use crate::output::{Output, printable};

pub struct Call<'a> {
    pub config: &'a Config,
    pub out: Output<'a>,
    /// Raised once nobody waits for the answer.
    pub abandoned: Signal,
    /// Whether it came over HTTP, and so runs in a service's process, beside its secrets.
    pub is_remote: bool,
}

/// A command. Its request is both its flags and its JSON body.
pub type Handler<T> = fn(&T, &mut Call<'_>) -> Result<(), Failure>;

/// Whether a command's patterns take the table in. None stands for all.
pub fn is_named(patterns: &[Pattern], table: &TableName) -> bool {
    patterns.is_empty() || patterns.iter().any(|pattern| pattern.matches(table))
}

/// The source or destination that was named, or else all of them.
pub fn select<'a, T>(
    what: &str,
    all: &'a BTreeMap<String, T>,
    name: &Option<String>,
) -> Result<Vec<&'a str>, Failure> {
    let names: Vec<_> = all.keys().map(String::as_str).collect();
    match name {
        _ if names.is_empty() => {
            Err(Failure::usage(format!("the config has no {what}: add one under `{what}s`")))
        }
        None => Ok(names),
        Some(name) => match all.get_key_value(name) {
            Some((name, _)) => Ok(vec![name]),
            None => Err(Failure::usage(format!(
                "the config has no {what} `{}`: choose from {}",
                printable(name),
                names.join(", ")
            ))),
        },
    }
}

/// For a command that must not act on several unless it is told which.
pub fn only_one<'a>(what: &str, selected: Vec<&'a str>) -> Result<&'a str, Failure> {
    match selected[..] {
        [only] => Ok(only),
        _ => {
            Err(Failure::usage(format!("the config has several {what}s: choose one with --{what}")))
        }
    }
}

/// The value of a flag such as `--timeout`, if it was given.
pub fn parse_duration(given: &Option<String>) -> Result<Option<Duration>, Failure> {
    let parse = |text| {
        humantime::parse_duration(text).map_err(|_| {
            let text = printable(text);
            Failure::usage(format!(
                "`{text}` is no duration: write a number and a unit, such as 30m"
            ))
        })
    };
    given.as_deref().map(parse).transpose()
}
