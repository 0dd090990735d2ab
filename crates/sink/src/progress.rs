use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use skidway_core::stored::{Format, is_default};
use skidway_core::{
    ByPartition, Field, Generations, Millis, Mode, Offsets, Origin, Partitioning, SortKey, Style,
};
use skidway_warehouse::{Column, Dialect, Identities};

use crate::columns::{Joined, folded};
use crate::plan::Plan;

/// How much of a topic a warehouse table holds. It is stored beside the table, after each load.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Progress {
    /// The first offset that has not been loaded.
    pub(crate) offset: Offsets,
    /// By source and partition: the life of the topic that `offset` belongs to.
    pub(crate) lives: BTreeMap<String, u64>,
    /// Those seen below `offset`.
    pub(crate) generations: ByPartition<Generations>,
    /// The source tables loaded, in order. Without fan-in there is one, which owns the target.
    pub(crate) members: Vec<MemberProgress>,
    pub(crate) dead_letters: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) mode: Mode,
    /// How the table was partitioned when it was created.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) partitioning: Option<Partitioning>,
    /// The tables that all this is true of.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) tables: Identities,
    /// Whether the first copy is still being gathered in the log, to be merged once.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) is_gathering: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) log: LogProgress,
    /// Of the last order to replay that was taken up.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) replay_id: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) replaying: Option<Replaying>,
    /// Set if the table is fan-in.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) joined: Option<Joined>,
    /// The source tables whose records have been passed over, so that each needs a copy. In order.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) skipped: Vec<Origin>,
    /// For fan-in: those of `dead_letters` whose keys name a source table.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) letters_of: Vec<(Origin, u64)>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) style: Style,
    /// The time of the last handover that a load has known of, which is therefore spent.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) handover: Option<Millis>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Replaying {
    /// The offset that the table had reached before.
    pub reached: Offsets,
    /// Whether it ends by removing the rows that the topic lacks.
    pub is_whole: bool,
}

/// The log's batches. Each is numbered with its time, so their order is the topic's.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct LogProgress {
    pub newest: u64,
    pub merged: u64,
    pub trimmed: u64,
    pub merged_at: Millis,
    /// The source tables with a floor that is marked in the log, but not applied to merged rows.
    pub floors: Vec<Origin>,
    /// Where a MERGE has a limit: the unmerged batches that end one, and the bytes after the last.
    pub cuts: Vec<u64>,
    pub uncut_bytes: usize,
}

impl LogProgress {
    pub fn has_unmerged(&self) -> bool {
        self.newest > self.merged
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct MemberProgress {
    pub origin: Origin,
    /// The newest shape applied.
    pub shape: u64,
    /// The highest floor applied, or marked in the log.
    pub floor: Option<SortKey>,
    /// The newest shape whose rows have been purged.
    #[serde(default, skip_serializing_if = "is_default")]
    pub purged: u64,
}

impl Format for Progress {
    const VERSION: u32 = 3;

    fn version(&self) -> u32 {
        let has_purged = self.members.iter().any(|member| member.purged > 0);
        match self.style {
            Style::Dataflow => 3,
            Style::Skidway if self.joined.is_some() || has_purged => 2,
            Style::Skidway => 1,
        }
    }
}

impl Progress {
    /// Goes back to where a new order to replay says.
    pub(crate) fn obeying(mut self, plan: &Plan) -> Self {
        let Some(replay) = plan.new_replay(&self) else { return self };
        self.replay_id = Some(replay.id.clone());
        // Otherwise it is read from the start anyway, or a copy is making it anew.
        if !self.members.is_empty() && plan.continues(&replay.lives) && plan.continues(&self.lives)
        {
            let earlier = self.replaying.take();
            let is_whole = replay.from.is_none() || earlier.as_ref().is_some_and(|it| it.is_whole);
            let (reached, from) = (
                earlier.map(|it| it.reached).unwrap_or_default(),
                replay.from.clone().unwrap_or_default(),
            );
            let reached = self.offset.pairs(&reached).map(|(now, then)| now.max(then)).collect();
            self.replaying = Some(Replaying { reached, is_whole });
            self.offset = self.offset.pairs(&from).map(|(now, from)| now.min(from)).collect();
            self.generations = ByPartition::default();
            self.members.iter_mut().for_each(|member| member.floor = None);
        }
        self
    }

    /// Whether a replay is going over a record that the table has had before.
    pub(crate) fn is_replayed(&self, partition: u32, offset: i64) -> bool {
        self.replaying.as_ref().is_some_and(|replaying| offset < replaying.reached.get(partition))
    }

    pub fn has_skipped(&self, origin: &Origin) -> bool {
        self.skipped.binary_search(origin).is_ok()
    }

    pub(crate) fn count_letters(&mut self, counts: &BTreeMap<Option<Origin>, u64>) {
        self.dead_letters += counts.values().sum::<u64>();
        let mut all = BTreeMap::from_iter(self.letters_of.drain(..));
        for (origin, count) in counts {
            if let Some(origin) =
                origin.as_ref().filter(|it| self.joined.is_some() && self.member(it).is_some())
            {
                *all.entry(origin.clone()).or_default() += count;
            }
        }
        self.letters_of.extend(all);
    }

    /// Whether the table has yet to hold a whole copy.
    pub(crate) fn is_first_load(&self) -> bool {
        self.members.is_empty() || self.is_gathering
    }

    pub(crate) fn member(&self, origin: &Origin) -> Option<&MemberProgress> {
        let index = self.members.binary_search_by(|member| member.origin.cmp(origin)).ok()?;
        Some(&self.members[index])
    }
}

/// What the table holds, for readers other than its sink.
impl Progress {
    pub fn mode(&self) -> Mode {
        self.mode
    }

    pub fn identities(&self) -> &Identities {
        &self.tables
    }

    pub fn first_unloaded(&self, partition: u32) -> i64 {
        self.offset.get(partition)
    }

    /// A source table's shape number and floor. None unless its rows are being kept up.
    pub fn stage_of(&self, origin: &Origin) -> Option<(u64, Option<SortKey>)> {
        let member =
            self.member(origin).filter(|_| !self.is_gathering && !self.has_skipped(origin))?;
        Some((member.shape, member.floor))
    }

    /// Whether users see the effect of every record that it counts as loaded, and of no other.
    pub fn is_shown(&self) -> bool {
        self.replaying.is_none() && (self.mode == Mode::Append || !self.log.has_unmerged())
    }

    /// Where a field of a loaded shape is kept.
    pub fn column_of(&self, dialect: &dyn Dialect, field: &Field) -> Column {
        let joined = self.joined.as_ref().and_then(|it| it.kinds.get(&folded(dialect, field)));
        let own = Column::of(dialect, field);
        Column { kind: *joined.unwrap_or(&own.kind), ..own }
    }
}
