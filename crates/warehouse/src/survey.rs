use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use skidway_core::stored::{self, Format, Unreadable};
use skidway_core::{Class, Fault, Target};

use crate::{Dialect, PhysicalName};

/// The comment on each table that Skidway created. A table without one is never written.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Mark {
    SkidwayBookkeeping,
    SkidwayTarget { target: Target, topic: String },
}

impl Format for Mark {
    const VERSION: u32 = 1;
}

/// What the warehouse held when a session began.
#[derive(Debug, Default)]
pub struct Survey {
    /// By folded name.
    pub(crate) tables: HashMap<PhysicalName, Result<Mark, Unreadable>>,
    /// By topic.
    pub(crate) progress: HashMap<String, String>,
    /// Whether `_skidway_status` had to be created.
    pub status_is_new: bool,
}

/// Where a topic's rows go.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Place<'a> {
    pub name: PhysicalName,
    pub exists: bool,
    /// What the last load stored. None if the table must be filled from the topic's start.
    pub progress: Option<&'a str>,
}

impl Survey {
    pub(crate) fn note(
        &mut self,
        dialect: &dyn Dialect,
        name: &PhysicalName,
        comment: Option<&str>,
    ) {
        self.tables
            .insert(name.folded(dialect), stored::decode(comment.unwrap_or_default().as_bytes()));
    }

    pub fn place(
        &self,
        dialect: &dyn Dialect,
        target: &Target,
        topic: &str,
    ) -> Result<Place<'_>, Fault> {
        let ours = Ok(Mark::SkidwayTarget { target: target.clone(), topic: topic.to_owned() });
        let candidates = PhysicalName::candidates(dialect, target);
        let mark = |name: &PhysicalName| self.tables.get(&name.folded(dialect));
        if let Some(name) = candidates.iter().find(|name| mark(name) == Some(&ours)) {
            let progress = self.progress.get(topic).map(String::as_str);
            return Ok(Place { name: name.clone(), exists: true, progress });
        }
        let is_another_targets = |name| matches!(mark(name), Some(Ok(Mark::SkidwayTarget { target: other, .. })) if other != target);
        let name = &candidates[usize::from(is_another_targets(&candidates[0]))];
        match mark(name) {
            None => Ok(Place { name: name.clone(), exists: false, progress: None }),
            Some(Err(too_new @ Unreadable::TooNew(_))) => {
                Err(too_new.fault(Class::Table, &format!("table {name}")))
            }
            Some(_) => Err(Fault::table(
                "table_not_ours",
                format!("the warehouse has a table {name} that this pipeline did not create"),
                "Rename or drop that table. Skidway then creates and fills its own.",
            )),
        }
    }
}
