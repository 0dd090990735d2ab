//! What a sink keeps in its destination beside the rows: whose each place is, and how far it has got.

mod bucket;
mod warehouse;

use std::collections::HashMap;

use skidway_core::stored::{self, Unreadable};
use skidway_core::{Class, Fault, Millis, Usage};
use skidway_warehouse::{Depot, Place, StatusRow};

pub use self::bucket::vet_folder;
use crate::feed::Feed;
use crate::job::{Job, Loaded};
use crate::plan::Plan;
use crate::{Progress, Settings};

/// Open for part of a round. With DuckDB, that keeps others out from survey to settlement.
pub(crate) trait Keeper: Send {
    /// Takes the feeds in the plans' order, and claims those that need it. A feed that is left out
    /// of the findings goes on as it is.
    fn survey(&mut self, feeds: Vec<(&Plan, &mut Feed)>, now: Millis) -> Result<Findings, Fault>;

    /// Stores the loads' progress. Returns those that do not count, by topic.
    fn store(&mut self, loads: &[(Job, Loaded)]) -> Result<HashMap<String, Unstored>, Fault>;

    /// `written` is what the last call was given, if the destination still has that.
    fn write_status(
        &mut self,
        rows: &[StatusRow],
        written: Option<&[StatusRow]>,
        now: Millis,
    ) -> Result<(), Fault>;

    /// What has been used since the last call.
    fn take_usage(&mut self) -> Usage;
}

pub(crate) enum Unstored {
    /// Another sink has claimed the topic since.
    Void,
    /// For a reason that is that table's alone.
    Refused(Fault),
}

#[derive(Default)]
pub(crate) struct Findings {
    /// By topic.
    pub sites: HashMap<String, Result<Site, Fault>>,
    pub is_status_lost: bool,
}

/// What the destination has of one topic.
pub(crate) struct Site {
    pub place: Place,
    /// The default, unless what is stored is true of that place.
    pub progress: Progress,
    /// Whether any is stored, true or not.
    pub has_stored_progress: bool,
}

pub(crate) fn open(depot: &Depot, settings: &Settings) -> Result<Box<dyn Keeper>, Fault> {
    Ok(match depot {
        Depot::Warehouse(it) => Box::new(warehouse::WarehouseKeeper::open(&**it, settings)?),
        Depot::Bucket(it) => Box::new(bucket::BucketKeeper::new(it.clone())),
    })
}

/// None if there is none, or it is damaged: the topic is then loaded from its start.
fn progress_in(text: Option<&String>, plan: &Plan) -> Result<Option<Progress>, Fault> {
    match text.map(|text| stored::decode(text.as_bytes())) {
        Some(Err(too_new @ Unreadable::TooNew(_))) => {
            Err(too_new
                .fault(Class::Table, &format!("the progress of table {}", plan.route.target)))
        }
        decoded => Ok(decoded.and_then(Result::ok)),
    }
}

/// Time passing is no reason to write: an idle pipeline costs nothing.
pub(crate) fn timeless(row: &StatusRow) -> StatusRow {
    StatusRow { complete_through: None, boundary: None, ..row.clone() }
}
