//! The tables that one warehouse would get.

use std::collections::HashSet;
use std::sync::Arc;

use skidway_config::{Config, Writing};
use skidway_core::{Fault, Mode, Target};
use skidway_extractor::CapturedTable;
use skidway_warehouse::{
    Dialect, Names, Occupant, Part, PhysicalName, TableSpec, Warehouse, script_for,
};

use super::feed::{Conflicts, Feed};
use super::forecast::{ColumnPlan, DestinationPlan, Planner};

/// One destination, and the names that have been given out in it.
pub struct Outlet<'a> {
    config: &'a Config,
    name: &'a str,
    dialect: Arc<dyn Dialect>,
    is_service: bool,
    /// Folded schemas and tables.
    taken: HashSet<[String; 2]>,
}

impl<'a> Outlet<'a> {
    pub fn new(config: &'a Config, name: &'a str, warehouse: &dyn Warehouse) -> Self {
        let (dialect, is_service) = (warehouse.dialect(), warehouse.terms().is_service);
        Self { config, name, dialect, is_service, taken: HashSet::new() }
    }

    /// How a target is written, and under which names. Ask once for each, in order.
    pub fn site(&mut self, feed: &Feed<'_>) -> (Writing, Names) {
        let CapturedTable { origin, route, .. } = feed.owner();
        let writing = self.config.destinations[self.name].writing(&self.config.rules, origin);
        let names = self.claim_names(&route.target, writing.mode);
        (writing, names)
    }

    fn claim_names(&mut self, target: &Target, mode: Mode) -> Names {
        let folded = |Names { visible, rows, log }: &Names| {
            [visible, rows, log].map(|it| [&it.schema, &it.table].map(|it| self.dialect.fold(it)))
        };
        let [own, replacement] = Names::candidates(&*self.dialect, target, mode);
        let is_taken = folded(&own).iter().any(|name| self.taken.contains(name));
        let names = if is_taken { replacement } else { own };
        self.taken.extend(folded(&names));
        names
    }
}

impl Planner for Outlet<'_> {
    fn plan(&mut self, feed: &Feed<'_>, topic: &str) -> (DestinationPlan, Conflicts) {
        let (writing, names) = self.site(feed);
        let (route, dialect) = (&feed.owner().route, &*self.dialect);
        let (mode, PhysicalName { schema, table }) = (writing.mode, names.visible.clone());
        let mut plan = DestinationPlan::new(self.name, schema, table, &writing);
        let occupant = Occupant { target: &route.target, topic, mode };
        let scripted = feed.spec(dialect, &writing).and_then(|(spec, conflicts)| {
            plan.sql = script_for(dialect, occupant, &names, &spec, self.is_service)?;
            plan.partition_by = writing.partition_by.filter(|_| spec.partition.is_some());
            plan.columns = columns(dialect, &spec, feed);
            Ok(conflicts)
        });
        plan.paused = scripted.as_ref().err().map(Fault::to_string);
        (plan, scripted.unwrap_or_default())
    }
}

fn columns(dialect: &dyn Dialect, spec: &TableSpec, feed: &Feed<'_>) -> Vec<ColumnPlan> {
    let fields = feed.fields(dialect);
    let column = |(index, (name, r#type)): (usize, (String, String))| ColumnPlan {
        mysql_name: fields.get(&name).map(|field| field.mysql_name().to_owned()),
        mysql_type: fields.get(&name).map(|field| field.mysql_type.clone()),
        loss: fields.get(&name).and_then(|field| dialect.style().loss(field)),
        name: dialect.spell(&name),
        r#type,
        key: spec.key.contains(&index),
    };
    spec.definitions(dialect, Part::Rows).into_iter().enumerate().map(column).collect()
}
