//! The statements that loads would run, written down and sent nowhere.

mod recorder;
mod tour;

use skidway_core::{Fault, Kind, Millis, Mode, SortKey};

use self::recorder::Recorder;
pub use self::tour::every_statement;
use crate::{
    Cell, Claim, Column, Dialect, Loader, Names, Occupant, Operation, Part, Staged, TableSpec, Tail,
};

const NOW: Millis = 1_767_225_600_000;

/// What creates and loads one target. `staging` stands for the table of a load's rows.
pub fn script_for(
    dialect: &dyn Dialect,
    occupant: Occupant<'_>,
    names: &Names,
    spec: &TableSpec,
    is_service: bool,
) -> Result<Vec<String>, Fault> {
    let mut recorder = Recorder::new(dialect, false);
    let claim = is_service.then(|| Claim { topic: occupant.topic.to_owned(), number: 1 });
    let mut loader = Loader::new(&mut recorder, dialect, names, spec, claim.as_ref(), NOW);
    loader.create(Part::Rows, &occupant.comment())?;
    let staging = loader.stage(&mut |write| write(&sample_row(spec)))?;
    if spec.mode == Mode::Append {
        loader.create(Part::Log, &occupant.comment())?;
        loader.define_view()?;
        loader.append(&staging, NOW)?;
        loader.merge_log(1..=NOW)?;
    } else {
        loader.merge(&staging)?;
    }
    Ok(recorder.statements)
}

/// A staged row that every warehouse accepts.
pub(crate) fn sample_row(spec: &TableSpec) -> Vec<Cell<'static>> {
    let cell = |column: &Column| match (column.kind, Staged::of(column.kind)) {
        (Kind::Text, _) => Cell::text("it's \"so\"\\\n"),
        (Kind::Json | Kind::Vector, _) => Cell::text("[1]"),
        (_, Staged::Text) => Cell::text("10"),
        (_, Staged::Int) => Cell::Int(1),
        (_, Staged::Float) => Cell::Float(0.5),
    };
    let tail = Tail {
        seq: SortKey([1, 1, 1, 1]),
        shape: 1,
        operation: Operation::Insert,
        is_below_floor: false,
        offset: 0,
        changed_at: NOW as i64,
    };
    spec.columns.iter().map(cell).chain(tail.cells()).collect()
}
