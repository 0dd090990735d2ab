//! The books as files, two for each target.
//!
//! No claim fences a sink here. Every file that a load writes is true for good, and so is any
//! progress that it stores, so a sink that has been replaced can only cause duplicates.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use skidway_core::stored::{self, Unreadable};
use skidway_core::{Class, Fault, Millis, Target, Usage};
use skidway_warehouse::{Bucket, Place, StatusRow, pipeline_of};

use super::{Findings, Keeper, Site, Unstored, progress_in, timeless};
use crate::feed::Feed;
use crate::files::{FLOORS, Floors, Holder, Status, folders, progress_path, status_path};
use crate::job::{Job, Loaded};
use crate::plan::Plan;

const REQUESTS_AT_ONCE: usize = 16;

pub(super) struct BucketKeeper {
    bucket: Arc<dyn Bucket>,
    /// The folders whose loads it has stored.
    loaded: HashSet<String>,
}

impl BucketKeeper {
    pub fn new(bucket: Arc<dyn Bucket>) -> Self {
        Self { bucket, loaded: HashSet::new() }
    }

    fn site(&self, plan: &Plan) -> Result<Site, Fault> {
        let [own, replacement] = folders(&plan.route.target);
        let is_ours = |holder: &Holder| holder.target == plan.route.target;
        let (folder, holder) = match self.holder(&own)? {
            Some(holder) if is_ours(&holder) => (own, holder),
            of_own => match self.holder(&replacement)? {
                Some(holder) => (replacement, holder),
                None => match of_own.map_or_else(|| self.take(&own, plan), Ok)? {
                    holder if is_ours(&holder) => (own, holder),
                    _ => (replacement.clone(), self.take(&replacement, plan)?),
                },
            },
        };
        // A rule may have given the target another of the pipeline's topics since.
        if !is_ours(&holder) || pipeline_of(&holder.topic) != pipeline_of(&plan.topic) {
            return Err(not_ours(&folder));
        }
        let text = holder.progress.as_ref().filter(|_| holder.topic == plan.topic);
        let progress = progress_in(text, plan)?;
        Ok(Site {
            place: Place::of_folder(&folder, progress.is_some()),
            has_stored_progress: text.is_some(),
            progress: progress.unwrap_or_default(),
        })
    }

    fn holder(&self, folder: &str) -> Result<Option<Holder>, Fault> {
        let path = progress_path(folder);
        let holder = self.bucket.get(&path)?.map(|bytes| stored::decode(&bytes)).transpose();
        holder.map_err(|why| why.fault(Class::Table, &format!("the file {path}")))
    }

    /// For a folder with no progress: None if it is empty, or else whose its floors say it is.
    fn author(&self, folder: &str) -> Result<Option<Holder>, Fault> {
        if self.bucket.children(folder)?.iter().all(|name| name.starts_with('.')) {
            return Ok(None);
        }
        let names = self.bucket.children(&format!("{folder}/{FLOORS}"))?;
        let name =
            names.iter().find(|name| name.ends_with(".json")).ok_or_else(|| not_ours(folder))?;
        let bytes = self.bucket.get(&format!("{folder}/{FLOORS}/{name}"))?.unwrap_or_default();
        stored::decode(&bytes).map(|it| Some(Floors::into_holder(it))).map_err(|_| not_ours(folder))
    }

    /// Gives whoever has the folder afterwards: another sink may have been quicker.
    fn take(&self, folder: &str, plan: &Plan) -> Result<Holder, Fault> {
        let author = self.author(folder)?;
        let claim = author.map_or_else(|| holder_file(plan, None), |it| stored::encode(&it).into());
        let path = progress_path(folder);
        self.bucket.put_new(&path, claim)?;
        let lost = || Unreadable::Damaged.fault(Class::Transient, &format!("the file {path}"));
        self.holder(folder)?.ok_or_else(lost)
    }
}

/// Fails if another tool or pipeline has the target's folder. It writes nothing.
pub fn vet_folder(bucket: &Arc<dyn Bucket>, pipeline: &str, target: &Target) -> Result<(), Fault> {
    let (keeper, [folder, _]) = (BucketKeeper::new(Arc::clone(bucket)), folders(target));
    match keeper.holder(&folder)?.map_or_else(|| keeper.author(&folder), |it| Ok(Some(it)))? {
        Some(holder) if pipeline_of(&holder.topic) != pipeline => Err(not_ours(&folder)),
        _ => Ok(()),
    }
}

impl Keeper for BucketKeeper {
    fn survey(&mut self, feeds: Vec<(&Plan, &mut Feed)>, now: Millis) -> Result<Findings, Fault> {
        // Each look is billed, so an idle table gets none.
        let is_wanted = |(plan, feed): &(&Plan, &mut Feed)| {
            let has_work = feed.is_due && (feed.pause.is_some() || !feed.has_uploaded(plan));
            feed.loading.is_none() && !feed.is_resting(now) && (feed.place.is_none() || has_work)
        };
        // Targets that want one folder are taken in order, so that the oldest gets it.
        let mut rivals = BTreeMap::<_, Vec<_>>::new();
        for (plan, _) in feeds.into_iter().filter(is_wanted) {
            let [own, _] = folders(&plan.route.target);
            rivals.entry(own).or_default().push(plan);
        }
        let sites = in_parallel(&Vec::from_iter(rivals.into_values()), |plans| {
            let sites = plans
                .iter()
                .map(|plan| Ok((plan.topic.clone(), Fault::confined(self.site(plan))?)));
            sites.collect::<Result<Vec<_>, _>>()
        })?;
        Ok(Findings { sites: sites.into_iter().flatten().collect(), is_status_lost: false })
    }

    fn store(&mut self, loads: &[(Job, Loaded)]) -> Result<HashMap<String, Unstored>, Fault> {
        let folder_of = |job: &Job| job.place.names.visible.table.clone();
        let refusals = in_parallel(loads, |(job, loaded)| {
            let file = holder_file(&job.plan, Some(stored::encode(&loaded.progress)));
            let refusal =
                Fault::confined(self.bucket.put(&progress_path(&folder_of(job)), file))?.err();
            Ok(refusal.map(|fault| (job.plan.topic.clone(), Unstored::Refused(fault))))
        })?;
        self.loaded.extend(loads.iter().map(|(job, _)| folder_of(job)));
        Ok(refusals.into_iter().flatten().collect())
    }

    fn write_status(
        &mut self,
        rows: &[StatusRow],
        written: Option<&[StatusRow]>,
        now: Millis,
    ) -> Result<(), Fault> {
        let written = written.unwrap_or_default();
        let before = by_folder(written, &[]);
        let has_changed = |(folder, rows): &(&str, Vec<&StatusRow>)| {
            let timeless = |rows: &[&StatusRow]| Vec::from_iter(rows.iter().copied().map(timeless));
            self.loaded.contains(*folder)
                || before.get(folder).is_none_or(|before| timeless(before) != timeless(rows))
        };
        let changed = Vec::from_iter(by_folder(rows, written).into_iter().filter(has_changed));
        let refusals = in_parallel(&changed, |(folder, rows)| {
            let file = stored::encode(&Status::new(rows, now)).into();
            Ok(Fault::confined(self.bucket.put(&status_path(folder), file))?.err())
        })?;
        if let Some(fault) = refusals.iter().flatten().next() {
            tracing::warn!(code = fault.code, "a table's status is out of date: {fault}");
        }
        Ok(())
    }

    fn take_usage(&mut self) -> Usage {
        Usage::default()
    }
}

fn holder_file(plan: &Plan, progress: Option<String>) -> Vec<u8> {
    let holder = Holder { target: plan.route.target.clone(), topic: plan.topic.clone(), progress };
    stored::encode(&holder).into()
}

/// A table that has just lost its folder is listed where it was `before`, to say so there.
fn by_folder<'a>(
    rows: &'a [StatusRow],
    before: &'a [StatusRow],
) -> BTreeMap<&'a str, Vec<&'a StatusRow>> {
    let former = HashMap::<_, _>::from_iter(before.iter().map(|row| (&row.origin, &row.table)));
    let mut folders = BTreeMap::<_, Vec<_>>::new();
    for row in rows {
        if let Some(name) = row.table.as_ref().or_else(|| former.get(&row.origin)?.as_ref()) {
            folders.entry(name.table.as_str()).or_default().push(row);
        }
    }
    folders
}

fn not_ours(folder: &str) -> Fault {
    Fault::table(
        "folder_not_ours",
        format!("the folder {folder} belongs to another tool or pipeline"),
        "Give files.path a prefix of its own. Or move that folder away, with its namesake in _skidway.",
    )
}

/// Each thread stops at its first error, so a bucket that is down is not asked for every table.
fn in_parallel<T: Sync, R: Send>(
    items: &[T],
    request: impl Fn(&T) -> Result<R, Fault> + Sync,
) -> Result<Vec<R>, Fault> {
    std::thread::scope(|scope| {
        let shares = items.chunks(items.len().div_ceil(REQUESTS_AT_ONCE).max(1));
        let run = |share: &[T]| share.iter().map(&request).collect::<Result<Vec<_>, _>>();
        let threads = Vec::from_iter(shares.map(|share| scope.spawn(move || run(share))));
        let mut results = Vec::new();
        for thread in threads {
            results.extend(thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?);
        }
        Ok(results)
    })
}
