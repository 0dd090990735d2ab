//! The folders that one bucket would get.

use std::collections::HashSet;

use serde_json::Value;
use skidway_config::{Config, Files};
use skidway_core::Layout;
use skidway_envelope::payload_fields;
use skidway_sink::folders;

use super::feed::{Conflicts, Feed};
use super::forecast::{ColumnPlan, DestinationPlan, Planner};

pub struct Folders<'a> {
    config: &'a Config,
    name: &'a str,
    files: &'a Files,
    taken: HashSet<String>,
}

impl<'a> Folders<'a> {
    pub fn new(config: &'a Config, name: &'a str, files: &'a Files) -> Self {
        Self { config, name, files, taken: HashSet::new() }
    }
}

impl Planner for Folders<'_> {
    fn plan(&mut self, feed: &Feed<'_>, _: &str) -> (DestinationPlan, Conflicts) {
        let [own, replacement] = folders(&feed.owner().route.target);
        let folder = if self.taken.contains(&own) { replacement } else { own };
        self.taken.insert(folder.clone());
        let writing =
            self.config.destinations[self.name].writing(&self.config.rules, &feed.owner().origin);
        let plan = DestinationPlan {
            folder: Some(format!("{}/{folder}/", self.files.path)),
            columns: columns(feed.layouts()[0]),
            ..DestinationPlan::new(self.name, String::new(), folder, &writing)
        };
        (plan, Conflicts::default())
    }
}

fn columns(layout: &Layout) -> Vec<ColumnPlan> {
    let text = |json: &Value| json.as_str().map(str::to_owned);
    let fields = layout.fields.iter().zip(payload_fields(layout)).map(|(field, json)| {
        let avro = &json["type"][1];
        let spellings = [avro, &avro["logicalType"], &avro["type"]];
        ColumnPlan {
            mysql_name: text(&json["mysql_name"]),
            mysql_type: Some(field.mysql_type.clone()),
            name: text(&json["name"]).unwrap_or_default(),
            r#type: spellings.into_iter().find_map(text).unwrap_or_default(),
            key: json.get("key_order").is_some(),
            loss: None,
        }
    });
    fields.collect()
}
