use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use skidway_core::stored::Format;
use skidway_core::{Generations, Origin, SortKey};

/// How much of a topic a warehouse table holds. It is stored beside the table, after each load.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Progress {
    /// The first offset that has not been loaded.
    pub(crate) offset: i64,
    /// By source: the life of the topic that `offset` belongs to.
    pub(crate) lives: BTreeMap<String, u64>,
    /// Those seen below `offset`.
    pub(crate) generations: Generations,
    /// The source tables loaded, in order. Without fan-in there is one, which owns the target.
    pub(crate) members: Vec<MemberProgress>,
    pub(crate) dead_letters: u64,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct MemberProgress {
    pub origin: Origin,
    /// The newest shape applied.
    pub shape: u64,
    /// The highest floor applied.
    pub floor: Option<SortKey>,
}

impl Format for Progress {
    const VERSION: u32 = 1;
}

impl Progress {
    pub(crate) fn member(&self, origin: &Origin) -> Option<&MemberProgress> {
        let index = self.members.binary_search_by(|member| member.origin.cmp(origin)).ok()?;
        Some(&self.members[index])
    }
}
