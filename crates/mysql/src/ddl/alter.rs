//! ALTER TABLE, from its first clause on.

use skidway_core::control::Addition;
use skidway_core::stored::Hex;

use super::Session;
use super::column::{DefaultValue, Definition, Place};
use super::fill::fill;
use super::index::Index;
use super::options::Options;
use super::tokens::Tokens;
use crate::model::{DataType, TableModel};

/// Clauses that change no row, column or key, whatever follows them.
const HARMLESS: [&str; 12] = [
    "ALTER INDEX",
    "ALTER CHECK",
    "ALTER CONSTRAINT",
    "DROP CHECK",
    "DROP FOREIGN KEY",
    "RENAME INDEX",
    "RENAME KEY",
    "DISABLE KEYS",
    "ENABLE KEYS",
    "FORCE",
    "WITH VALIDATION",
    "WITHOUT VALIDATION",
];

/// Likewise, but each is the statement's last, and may have commas of its own. REORGANIZE is not
/// among them, since it drops the rows that fit no new list.
const HARMLESS_TO_THE_END: [&str; 6] = [
    "ADD PARTITION",
    "COALESCE PARTITION",
    "ANALYZE PARTITION",
    "CHECK PARTITION",
    "OPTIMIZE PARTITION",
    "REBUILD PARTITION",
];

/// The new model and the columns added. None if the statement may have done anything else.
pub(super) fn apply(
    old: &TableModel,
    tokens: Tokens<'_>,
    session: &Session,
) -> Option<(TableModel, Vec<Addition>)> {
    let mut options = Options::default();
    let mut definitions = Vec::new();
    for mut clause in tokens.items() {
        if clause.at_any(&HARMLESS_TO_THE_END) {
            break;
        } else if clause.at_any(&HARMLESS) {
            continue;
        } else if clause.eat("ADD") {
            if Index::is_next(&clause) {
                add_index(old, &Index::parse(clause)?)?;
                continue;
            }
            clause.eat("COLUMN");
            for item in clause.group().unwrap_or(clause).items() {
                definitions.push(Definition::parse(item, session)?);
            }
        } else if clause.eat_any(&["DROP INDEX", "DROP KEY", "DROP CONSTRAINT"]) {
            drop_index(old, clause.name()?)?;
        } else if clause.eat("ALTER") {
            // A default or visibility. It would change the fill only of a column that is new.
            clause.eat("COLUMN");
            old.position(clause.name()?)?;
        } else {
            options.read(clause)?;
        }
    }
    if options.engine.is_some_and(|engine| engine != old.engine) {
        return None;
    }
    let mut model = old.clone();
    model.charset = options.charset.or(old.charset);
    let added = definitions.iter().map(|definition| add_column(&mut model, definition, session));
    let added = added.collect::<Option<_>>()?;
    Some((model, added))
}

/// Some if the key stays the same. A new unique index ranks behind one that is there.
pub(super) fn add_index(model: &TableModel, index: &Index<'_>) -> Option<()> {
    match index {
        Index::Primary(_) => None,
        Index::Unique(_) => has_settled_key(model).then_some(()),
        Index::Other => Some(()),
    }
}

/// Some if the key stays the same.
pub(super) fn drop_index(model: &TableModel, name: &str) -> Option<()> {
    let safe = model.key.primary || model.key.parts.is_empty();
    (safe && !name.eq_ignore_ascii_case("PRIMARY")).then_some(())
}

fn has_settled_key(model: &TableModel) -> bool {
    model.key.primary || !(model.key.parts.is_empty() || model.key.has_prefix())
}

fn add_column(
    model: &mut TableModel,
    definition: &Definition<'_>,
    session: &Session,
) -> Option<Addition> {
    if definition.primary || (definition.unique && !has_settled_key(model)) {
        return None;
    }
    let column = definition.column(model.charset, session)?;
    let is_float = matches!(column.data_type, DataType::Float | DataType::Double);
    let exact = match &definition.default {
        DefaultValue::Number(value) | DefaultValue::Text(value) if is_float => {
            !definition.declared.rounds
                || value.parse().is_ok_and(|number: f64| number.fract() == 0.0)
        }
        DefaultValue::Text(text) => definition.keeps(text, model.charset, session),
        _ => true,
    };
    let fill = fill(&column, &definition.default).filter(|_| exact)?;
    let index = match definition.place {
        Place::Last => model.columns.len(),
        Place::First => 0,
        Place::After(name) => model.position(name)? + 1,
    };
    if model.position(definition.name).is_some() {
        return None;
    }
    model.columns.insert(index, column);
    for part in &mut model.key.parts {
        part.column += usize::from(part.column >= index);
    }
    Some(Addition { column: definition.name.to_owned(), fill: Hex(fill) })
}
