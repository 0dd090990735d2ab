//! A source table's columns, and how they follow from those before.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::stored::{Hex, is_default};
use crate::{Boundary, Layout, Route, Shaped, TableName};

/// One version of a source table's columns. It is published before any row that uses it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Shape {
    pub table: TableName,
    pub number: u64,
    /// Where the stream stood. Loads that end before it do not apply the shape.
    pub at: Boundary,
    pub route: Arc<Route>,
    /// An [`crate::Address`] without its partition.
    pub topic: String,
    pub layout: Arc<Layout>,
    pub lineage: Lineage,
    #[serde(default, skip_serializing_if = "is_default")]
    pub shaped: Option<Arc<Shaped>>,
}

impl Shape {
    pub fn partition(&self) -> u32 {
        self.route.partition_of(&self.table)
    }

    pub fn fingerprint(&self) -> Option<&str> {
        self.shaped.as_ref().map(|shaped| shaped.fingerprint.as_str())
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Lineage {
    /// Maps no older columns: a floor will remove every row of an older shape.
    Fresh,
    /// The shape numbered one less, with these columns added.
    Added(Vec<Addition>),
    /// The same, but any other column may have been dropped, moved, renamed or widened.
    Changed { added: Vec<Addition>, renamed: Vec<Rename> },
}

impl Lineage {
    pub fn added(&self) -> &[Addition] {
        match self {
            Self::Fresh => &[],
            Self::Added(added) | Self::Changed { added, .. } => added,
        }
    }

    pub fn renamed(&self) -> &[Rename] {
        match self {
            Self::Fresh | Self::Added(_) => &[],
            Self::Changed { renamed, .. } => renamed,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Rename {
    pub from: String,
    pub to: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Addition {
    pub column: String,
    /// What older rows hold there, encoded as a field of the payload.
    pub fill: Hex,
}
