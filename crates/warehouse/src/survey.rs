//! What a warehouse holds, and so where each topic's rows go.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::{Deserialize, Serialize};
use skidway_core::stored::{self, Format, Unreadable};
use skidway_core::{Class, Fault, Mode, Target};

use crate::bookkeeping::{OWNERS, PROGRESS, STATUS};
use crate::{Dialect, Listed, Names, Part, PhysicalName, Session};

pub const NOT_OURS: &str = "table_not_ours";

/// The comment that each table is created with. It says whose the table is, until a load has
/// stored the table's identity; from then on, users may write a description in its place.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Mark {
    SkidwayBookkeeping,
    SkidwayTarget { target: Target, topic: String },
}

impl Format for Mark {
    const VERSION: u32 = 1;
}

/// Each table's [`Listed::identity`], by its name.
pub type Identities = BTreeMap<String, String>;

/// A topic that needs a place.
#[derive(Debug, Clone, Copy)]
pub struct Occupant<'a> {
    pub target: &'a Target,
    pub topic: &'a str,
    pub mode: Mode,
}

impl Occupant<'_> {
    pub fn comment(&self) -> String {
        stored::encode(&Mark::SkidwayTarget {
            target: self.target.clone(),
            topic: self.topic.to_owned(),
        })
    }

    /// A rule may have given the target another of the pipeline's topics since.
    fn owns(&self, mark: &Mark) -> bool {
        let Mark::SkidwayTarget { target, topic } = mark else { return false };
        target == self.target && pipeline_of(topic) == pipeline_of(self.topic)
    }
}

/// The name of the pipeline that a data topic belongs to.
pub fn pipeline_of(topic: &str) -> &str {
    topic.split_once('.').map_or(topic, |(pipeline, _)| pipeline)
}

/// Where a topic's rows go.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Place {
    pub names: Names,
    pub has_schema: bool,
    pub has_view: bool,
    /// Whether its table is another tool's, which the next load is to take over.
    pub is_handed_over: bool,
    /// Of the tables that existed when the warehouse was surveyed.
    pub identities: Identities,
    /// The tables that exist, each with whether it is the very one that the last load wrote.
    tables: Vec<(Part, bool)>,
}

impl Place {
    /// In a [`crate::Bucket`].
    pub fn of_folder(folder: &str, is_loaded: bool) -> Self {
        let name = PhysicalName { schema: String::new(), table: folder.to_owned() };
        Self {
            names: Names { visible: name.clone(), rows: name.clone(), log: name },
            has_schema: true,
            has_view: is_loaded,
            is_handed_over: false,
            identities: Identities::new(),
            tables: Vec::from_iter(is_loaded.then_some((Part::Rows, true))),
        }
    }

    pub fn has(&self, part: Part) -> bool {
        self.tables.iter().any(|(found, _)| *found == part)
    }

    /// For after a load, which has made whatever users read.
    pub fn note_loaded(&mut self, has_view: bool) {
        self.tables.retain(|(part, _)| *part != Part::Rows);
        self.tables.push((Part::Rows, true));
        (self.has_schema, self.has_view, self.is_handed_over) = (true, has_view, false);
    }

    pub fn is_as_loaded(&self, part: Part) -> bool {
        self.tables.contains(&(part, true))
    }
}

/// What has a target's own name in the warehouse.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Resident {
    Nothing,
    View,
    /// A table that some pipeline of Skidway's has made.
    Marked,
    Unmarked {
        identity: String,
    },
}

#[derive(Debug, Default)]
pub struct Survey {
    /// Whether each exists, or why it cannot be seen.
    schemas: HashMap<String, Result<bool, Fault>>,
    /// By folded name.
    tables: HashMap<PhysicalName, Listed>,
    /// Names that are free, but have been given to a target.
    promised: HashMap<PhysicalName, Target>,
    /// Other tools' tables that their targets may have.
    handed_over: HashMap<PhysicalName, Target>,
    /// Whether `_skidway_status` had to be created.
    pub status_is_new: bool,
}

impl Survey {
    /// Makes Skidway's own tables if they are missing, and looks at the targets' schemas.
    pub fn take<'a>(
        session: &mut dyn Session,
        dialect: &dyn Dialect,
        is_service: bool,
        targets: impl Iterator<Item = &'a Target>,
    ) -> Result<Self, Fault> {
        let mut survey = Self::default();
        survey.open_own_tables(session, dialect, is_service)?;
        survey.look_for(session, dialect, targets)
    }

    /// Only looks at the targets' schemas.
    pub fn look_for<'a>(
        mut self,
        session: &mut dyn Session,
        dialect: &dyn Dialect,
        targets: impl Iterator<Item = &'a Target>,
    ) -> Result<Self, Fault> {
        let mut wanted: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
        for target in targets {
            for names in every_candidate(dialect, target) {
                let tables = wanted.entry(names.rows.schema.clone()).or_default();
                tables.extend(names.all().map(|name| name.table.clone()));
            }
        }
        for (schema, names) in wanted {
            match self.look(session, dialect, &schema, &Vec::from_iter(names)) {
                Err(fault) if fault.class != Class::Table => return Err(fault),
                exists => self.schemas.insert(schema, exists),
            };
        }
        Ok(self)
    }

    fn open_own_tables(
        &mut self,
        session: &mut dyn Session,
        dialect: &dyn Dialect,
        is_service: bool,
    ) -> Result<(), Fault> {
        let own: Vec<_> =
            [STATUS, PROGRESS].into_iter().chain(is_service.then_some(OWNERS)).collect();
        let names: Vec<_> = own.iter().map(|table| table.name(dialect).table).collect();
        let status = STATUS.name(dialect);
        if !self.look(session, dialect, &status.schema, &names)? {
            session.execute(&[dialect.create_schema(&status.schema)])?;
        }
        self.status_is_new = self.find(dialect, &status).is_none();
        for table in own {
            let name = table.name(dialect);
            match self.find(dialect, &name) {
                None => {
                    let comment = stored::encode(&Mark::SkidwayBookkeeping);
                    session.execute(&table.create(dialect, &comment))?;
                }
                Some(listed) => drop(mark_of(&name, listed)?),
            }
        }
        Ok(())
    }

    fn look(
        &mut self,
        session: &mut dyn Session,
        dialect: &dyn Dialect,
        schema: &str,
        names: &[String],
    ) -> Result<bool, Fault> {
        let Some(listed) = session.list(schema, names)? else { return Ok(false) };
        self.tables.extend(listed.into_iter().map(|listed| {
            let name = PhysicalName { schema: schema.to_owned(), table: listed.name.clone() };
            (name.folded(dialect), listed)
        }));
        Ok(true)
    }

    pub fn resident(
        &self,
        dialect: &dyn Dialect,
        occupant: Occupant<'_>,
    ) -> Result<(PhysicalName, Resident), Fault> {
        let [Names { visible: name, .. }, _] =
            Names::candidates(dialect, occupant.target, occupant.mode);
        self.schemas.get(&name.schema).cloned().transpose()?;
        let Some(listed) = self.find(dialect, &name) else { return Ok((name, Resident::Nothing)) };
        let resident = match mark_of(&name, listed)? {
            _ if listed.is_view => Resident::View,
            Some(_) => Resident::Marked,
            None => Resident::Unmarked { identity: listed.identity.clone() },
        };
        Ok((name, resident))
    }

    /// Lets `place` give the occupant the table of its name, if that has this identity.
    pub fn hand_over(&mut self, dialect: &dyn Dialect, occupant: Occupant<'_>, identity: &str) {
        if let Ok((name, Resident::Unmarked { identity: found })) = self.resident(dialect, occupant)
            && found == identity
            && self.promised.get(&name.folded(dialect)).is_none_or(|it| it == occupant.target)
        {
            self.handed_over.insert(name.folded(dialect), occupant.target.clone());
        }
    }

    /// `loaded` is what the last load stored of its tables, if there was one.
    pub fn place(
        &mut self,
        dialect: &dyn Dialect,
        occupant: Occupant<'_>,
        loaded: Option<&Identities>,
    ) -> Result<Place, Fault> {
        let [own, replacement] = Names::candidates(dialect, occupant.target, occupant.mode);
        let has_schema = self.schemas.get(&own.rows.schema).cloned().unwrap_or(Ok(false))?;
        let whose = |name: &PhysicalName| self.whose(dialect, name, occupant, loaded);
        let mut is_replaced = whose(&replacement.rows)?.is_ours();
        if !whose(&own.rows)?.is_ours() {
            for name in own.all() {
                is_replaced |= whose(name)? == Whose::AnotherTargets;
            }
        }
        let names = if is_replaced { replacement } else { own };

        let mut tables = Vec::new();
        for (part, name) in [(Part::Rows, &names.rows), (Part::Log, &names.log)] {
            match whose(name)? {
                Whose::Nobodys => {}
                Whose::Ours { is_as_loaded } => tables.push((part, is_as_loaded)),
                Whose::AnotherTargets | Whose::Foreign => {
                    return Err(self.refusal(dialect, name, occupant));
                }
            }
        }
        let visible = self.find(dialect, &names.visible).filter(|_| occupant.mode == Mode::Append);
        // A view cannot be told for ours by itself, but its name was free when our tables were made.
        if visible.is_some_and(|listed| !listed.is_view || tables.is_empty()) {
            return Err(self.refusal(dialect, &names.visible, occupant));
        }
        let has_view = visible.is_some();
        for name in names.all() {
            self.promised.insert(name.folded(dialect), occupant.target.clone());
        }
        let listed = [&names.rows, &names.log].into_iter().filter_map(|it| self.find(dialect, it));
        let identities = listed.map(|it| (it.name.clone(), it.identity.clone())).collect();
        let is_handed_over = self.is_handed_over(dialect, &names.rows, occupant);
        Ok(Place { names, has_schema, has_view, is_handed_over, identities, tables })
    }

    fn is_handed_over(&self, dialect: &dyn Dialect, name: &PhysicalName, to: Occupant<'_>) -> bool {
        self.handed_over.get(&name.folded(dialect)) == Some(to.target)
    }

    fn whose(
        &self,
        dialect: &dyn Dialect,
        name: &PhysicalName,
        occupant: Occupant<'_>,
        loaded: Option<&Identities>,
    ) -> Result<Whose, Fault> {
        let Some(listed) = self.find(dialect, name) else {
            let promised = self.promised.get(&name.folded(dialect));
            let is_taken = promised.is_some_and(|target| target != occupant.target);
            return Ok(if is_taken { Whose::AnotherTargets } else { Whose::Nobodys });
        };
        // Progress that names no table is of one with an empty identity.
        let is_as_loaded = loaded.is_some_and(|loaded| match loaded.get(&listed.name) {
            Some(identity) => *identity == listed.identity,
            None => loaded.is_empty() && listed.identity.is_empty(),
        });
        Ok(match mark_of(name, listed)? {
            _ if listed.is_view => Whose::Foreign,
            Some(mark) if occupant.owns(&mark) => Whose::Ours { is_as_loaded },
            Some(Mark::SkidwayTarget { target, .. }) if target != *occupant.target => {
                Whose::AnotherTargets
            }
            None if self.is_handed_over(dialect, name, occupant) => {
                Whose::Ours { is_as_loaded: false }
            }
            None if is_as_loaded => Whose::Ours { is_as_loaded },
            _ => Whose::Foreign,
        })
    }

    fn refusal(&self, dialect: &dyn Dialect, name: &PhysicalName, occupant: Occupant<'_>) -> Fault {
        let is_marked = |names: Names| {
            let mark = self.find(dialect, &names.rows).map(|listed| mark_of(name, listed));
            names.visible == *name && matches!(mark, Some(Ok(Some(mark))) if occupant.owns(&mark))
        };
        if every_candidate(dialect, occupant.target).any(is_marked) {
            return mode_changed(name, occupant.mode);
        }
        Fault::table(
            NOT_OURS,
            format!("the warehouse has a table {name} that this pipeline did not create"),
            "Take it over with `skidway adopt`. Or rename or drop it, and Skidway creates and fills its own.",
        )
    }

    fn find(&self, dialect: &dyn Dialect, name: &PhysicalName) -> Option<&Listed> {
        self.tables.get(&name.folded(dialect))
    }
}

pub fn mode_changed(name: &PhysicalName, wanted: Mode) -> Fault {
    Fault::table(
        "mode_changed",
        format!("{name} was written in another mode, and cannot become `{wanted}` in place"),
        "Set its mode back. Or rename or drop it, and Skidway fills a new one from the topic.",
    )
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Whose {
    Nobodys,
    Ours { is_as_loaded: bool },
    AnotherTargets,
    Foreign,
}

impl Whose {
    fn is_ours(self) -> bool {
        matches!(self, Self::Ours { .. })
    }
}

fn mark_of(name: &PhysicalName, listed: &Listed) -> Result<Option<Mark>, Fault> {
    match stored::decode(listed.comment.as_deref().unwrap_or_default().as_bytes()) {
        Err(too_new @ Unreadable::TooNew(_)) => {
            Err(too_new.fault(Class::Table, &format!("table {name}")))
        }
        mark => Ok(mark.ok()),
    }
}

/// The names that a target may have, in any mode.
fn every_candidate(dialect: &dyn Dialect, target: &Target) -> impl Iterator<Item = Names> {
    [Mode::Merge, Mode::Append]
        .into_iter()
        .flat_map(|mode| Names::candidates(dialect, target, mode))
}
