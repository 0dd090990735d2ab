use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use skidway_core::control::TopicEnd;
use skidway_core::{TableName, Target};
use skidway_mysql::{Bookmark, TableModel};

use crate::table::Table;

/// The extractor's state at one transaction boundary, all of which Kafka has acknowledged.
#[derive(Debug, Clone, PartialEq)]
pub struct Checkpoint {
    pub(crate) stream: StreamState,
    pub(crate) tables: Vec<SavedTable>,
    /// If not, `tables` has only those that have changed since the checkpoint before.
    pub(crate) is_whole: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct StreamState {
    pub epoch: u64,
    pub bookmark: Bookmark,
    /// The highest run given to a copy.
    pub run: u64,
    /// Every command below this control offset is reflected in the tables.
    pub commands_below: i64,
    /// The tables touched by each XA transaction that is prepared, but not decided.
    pub open_xa: BTreeMap<String, BTreeSet<TableName>>,
    pub topics: Vec<SavedTopic>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct SavedTopic {
    pub target: Target,
    pub name: String,
    pub end: TopicEnd,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct SavedTable {
    pub name: TableName,
    pub table: Table,
    pub model: Option<Arc<TableModel>>,
}
