//! A tour of the shared SQL, for the destinations' snapshot tests.

use skidway_core::control::State;
use skidway_core::{Fault, Kind, Mode, Origin, Period, SortKey, TableName, Target};

use super::recorder::Recorder;
use super::{NOW, sample_row};
use crate::audit::{Audit, Keys, Slice, is_comparable};
use crate::spec::BIGINT;
use crate::{
    Books, Claim, Column, Dialect, Floor, Loader, Names, Part, Reshape, Session, Staged, StatusRow,
    Survey, TableSpec, completeness_query, status_table,
};

/// Every kind of statement that the destinations share, for a column of every kind. Each table is
/// created before it is used, so the script can be given to an analyzer.
pub fn every_statement(dialect: &dyn Dialect) -> Result<Vec<String>, Fault> {
    let mut recorder = Recorder::new(dialect, true);
    let origin = Origin { source: "main".into(), name: TableName::new("shop", "it's") };
    let claim = Claim { topic: "p.shop.t".into(), number: 7 };
    Survey::take(&mut recorder, dialect, true, std::iter::empty())?;
    keep_books(Books { session: &mut recorder, dialect }, &origin, &claim)?;

    let small = |key: Kind| vec![("id", key), ("t", Kind::Text), ("at", Kind::Datetime)];
    let tables = [
        ("every_kind", every_kind(), Mode::Merge, false),
        ("soft", small(Kind::Double), Mode::SoftDelete, true),
        ("kept", small(Kind::Binary), Mode::SkipDeletes, false),
        ("logged", every_kind(), Mode::Append, false),
        ("tenants", small(Kind::Float), Mode::Append, true),
    ];
    for (table, columns, mode, fan_in) in tables {
        let target = Target { schema: "shop".into(), table: table.into() };
        let [names, _] = Names::candidates(dialect, &target, mode);
        let columns = columns.into_iter().map(|(name, kind)| Column::new(name, kind)).collect();
        let mut spec = TableSpec::new(columns, vec![0], fan_in, mode);
        let dated = spec.columns.iter().position(|column| column.name == "at");
        spec.partition = dated.filter(|_| mode != Mode::SkipDeletes).map(|at| (at, Period::Month));
        recorder.columns = spec.definitions(dialect, Part::Rows);
        recorder.columns.remove(1);
        let loader = Loader::new(&mut recorder, dialect, &names, &spec, Some(&claim), NOW);
        load_in_every_way(loader, &spec, &origin)?;
        audit(&mut recorder, &names, &spec, &origin)?;
    }
    rename_in_every_way(&mut recorder, &origin, &claim)?;
    Ok(recorder.statements)
}

fn audit(
    recorder: &mut Recorder<'_>,
    names: &Names,
    spec: &TableSpec,
    origin: &Origin,
) -> Result<(), Fault> {
    let (dialect, staging) = (recorder.dialect, recorder.stage(&[Staged::Int], &mut |_| Ok(()))?);
    let mut columns = spec.source_columns().to_vec();
    columns.retain(|column| is_comparable(dialect, column.kind));
    let audit = Audit {
        dialect,
        table: &names.rows,
        columns: &columns,
        key: if spec.mode == Mode::Append && spec.fan_in { &[] } else { &[0] },
        origins: Vec::from_iter(spec.fan_in.then_some(origin)),
        has_deleted_flag: spec.mode == Mode::SoftDelete,
        keys: Some((
            if spec.mode == Mode::SkipDeletes { Keys::Only } else { Keys::Except },
            staging,
        )),
    };
    // The recorder's answer is no digest.
    audit.summarize(recorder, &Slice::all(), 16).ok();
    if spec.fan_in {
        audit.list(recorder, &Slice { modulus: 16, remainders: vec![1, 2] }, 100).ok();
    }
    Ok(())
}

/// A swap, a rename onto a wider column that a dropped one left behind, a plain one, and a drop.
fn rename_in_every_way(
    recorder: &mut Recorder<'_>,
    origin: &Origin,
    claim: &Claim,
) -> Result<(), Fault> {
    let (dialect, wide) = (recorder.dialect, Kind::Decimal { precision: 30, scale: 2 });
    let column = |name| Column::new(name, if name == "d" { wide } else { BIGINT });
    let spec = |names: &[_]| {
        TableSpec::new(names.iter().copied().map(column).collect(), vec![0], false, Mode::Merge)
    };
    let (before, after) =
        (spec(&["id", "a", "b", "c", "d", "e"]), spec(&["id", "a", "b", "d", "f"]));
    let target = Target { schema: "shop".into(), table: "renamed".into() };
    let [names, _] = Names::candidates(dialect, &target, Mode::Merge);
    recorder.columns = before.definitions(dialect, Part::Rows);
    Loader::new(recorder, dialect, &names, &before, Some(claim), NOW).create(Part::Rows, "")?;
    let moves = [("a", "b"), ("b", "a"), ("c", "d"), ("e", "f")]
        .map(|(from, to)| (from.to_owned(), column(to)));
    let (columns, fills) = (after.columns.clone(), Vec::new());
    let step = Reshape { origin, shape: 2, columns, fills, moves: moves.into(), only_adds: false };
    Loader::new(recorder, dialect, &names, &before, Some(claim), NOW).take_over(1, "")?;
    let mut loader = Loader::new(recorder, dialect, &names, &after, Some(claim), NOW);
    loader.evolve(Part::Rows, &[step], None)?;
    loader.drop_columns(Part::Rows, &["c".to_owned()])
}

fn keep_books(mut books: Books<'_>, origin: &Origin, claim: &Claim) -> Result<(), Fault> {
    books.read_progress()?;
    books.progress_of(&claim.topic)?;
    books.read_claims()?;
    let status = status_table(books.dialect);
    let named = books.dialect.table(&status);
    books.session.query(&completeness_query(books.dialect, &named, "p", &status))?;
    books.write_claims(std::slice::from_ref(claim))?;
    books.write_progress(&[(&claim.topic, "{}".into(), Some(claim.number))])?;
    books.forget_progress(&claim.topic, Some(claim))?;
    let row = StatusRow {
        origin: origin.clone(),
        table: None,
        state: State::Live,
        reason: None,
        complete_through: None,
        boundary: None,
    };
    books.write_status("p", &[row], false, NOW)
}

fn load_in_every_way(
    mut loader: Loader<'_>,
    spec: &TableSpec,
    origin: &Origin,
) -> Result<(), Fault> {
    let other = Origin { source: "other".into(), ..origin.clone() };
    let origins = &[origin, &other][..if spec.fan_in { 2 } else { 1 }];
    let floors =
        Vec::from_iter(origins.iter().map(|origin| Floor { origin, stamp: SortKey([1, 1, 1, 4]) }));
    let values = spec.columns.iter().cloned().zip(sample_row(spec)).enumerate();
    let fills =
        Vec::from_iter(values.filter(|(index, _)| !spec.key.contains(index)).map(|(_, pair)| pair));
    loader.create(Part::Rows, "a 'comment'")?;
    loader.create(Part::Log, "a 'comment'")?;
    loader.probe(Part::Rows)?;
    loader.is_empty()?;
    let steps = origins.iter().map(|origin| Reshape {
        origin,
        shape: 2,
        columns: spec.columns.clone(),
        fills: fills.clone(),
        moves: Vec::new(),
        only_adds: true,
    });
    loader.evolve(Part::Rows, &Vec::from_iter(steps), Some(origin))?;
    loader.purge(Part::Log, &Vec::from_iter(origins.iter().map(|&origin| (origin, 1))))?;
    loader.delete_shared_keys()?;
    let staging = loader.stage(&mut |write| write(&sample_row(spec)))?;
    loader.find_refused(&staging)?;
    loader.newest_batch()?;
    loader.append(&staging, 9)?;
    loader.mark_floors(&floors, 6..9)?;
    loader.merge_log(6..=9)?;
    loader.apply_floors(&floors)?;
    if spec.fan_in {
        loader.apply_floors(&floors[..1])?;
    }
    if spec.mode == Mode::SoftDelete {
        loader.flag_as_present()?;
    }
    loader.outdate_rows()?;
    loader.remove_outdated_rows()?;
    if spec.mode == Mode::Append {
        loader.clear_rows()?;
        loader.define_view()?;
        return loader.trim(5);
    }
    loader.count_updates(&staging)?;
    loader.merge(&staging)?;
    loader.drop_table(Part::Log)
}

fn every_kind() -> Vec<(&'static str, Kind)> {
    let decimal = |precision, scale| Kind::Decimal { precision, scale };
    vec![
        ("id", BIGINT),
        ("tiny", Kind::Int { bytes: 1, unsigned: false }),
        ("huge", Kind::Int { bytes: 8, unsigned: true }),
        ("year", Kind::Year),
        ("bits", Kind::Bit),
        ("single", Kind::Float),
        ("double", Kind::Double),
        ("price", decimal(10, 2)),
        ("wide", decimal(38, 20)),
        ("widest", decimal(65, 0)),
        ("day", Kind::Date),
        ("at", Kind::Datetime),
        ("instant", Kind::Timestamp),
        ("span", Kind::Time),
        ("select", Kind::Text),
        ("bytes", Kind::Binary),
        ("doc", Kind::Json),
        ("vector", Kind::Vector),
        ("flag", Kind::Bool),
    ]
}
