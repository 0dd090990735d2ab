//! What is asked of the services: commands for an extractor, and orders for a sink.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::stored::Hex;
use crate::{Condition, Offsets, TableName};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Command {
    Copy {
        table: TableName,
        reason: String,
    },
    /// Reads rows again. `keys` are their Kafka keys.
    Reread {
        table: TableName,
        keys: Vec<Hex>,
    },
    /// A copy that the table can do without. With conditions, of the rows that meet them all.
    Backfill {
        table: TableName,
        conditions: Vec<Condition>,
    },
    SteerCopy {
        table: TableName,
        turn: Turn,
    },
    /// Lets a copy begin that waits because of the table's size.
    Approve {
        table: TableName,
    },
    /// Gives up the position for the binlog's head, and copies every table.
    Reset,
    /// Goes on from this place in the binlog of the server that has taken the last one's address.
    Move {
        file: String,
        offset: u64,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Turn {
    Pause,
    Resume,
    Cancel,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Order {
    Pause,
    Resume,
    Replay(Replay),
    /// Of the schema changes up to this control offset.
    Approve {
        through: i64,
    },
}

/// Loads a topic again. A table's progress has the id of the last that it has taken up.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Replay {
    pub id: String,
    /// None for the whole topic, after which the table has no row that the topic lacks.
    pub from: Option<Offsets>,
    /// By source and partition: the life of the topic that the order is about.
    pub lives: BTreeMap<String, u64>,
}
