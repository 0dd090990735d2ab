//! A small real load, which proves that the credentials can do all that a sink does.

use skidway_core::{Class, Fault, Finding, Kind, Mode, now};

use crate::script::sample_row;
use crate::spec::BIGINT;
use crate::{
    Column, Dialect, Loader, Names, Part, PhysicalName, Purpose, Session, TableSpec, Warehouse,
};

/// Creates, loads, merges into and drops a table in Skidway's own schema, and in each of `schemas`
/// that exists. One that does not is left to the sink: `check` leaves only its own schema behind.
pub fn trial_load(warehouse: &dyn Warehouse, schemas: &[String]) -> Vec<Finding> {
    let dialect = warehouse.dialect();
    // A key of its own, so that it finds no statement to cancel.
    let mut session = match warehouse.connect(&Purpose::new("", &now().to_string(), "check")) {
        Ok(session) => session,
        Err(fault) => return vec![failed("log in", fault)],
    };
    let home = PhysicalName::own(&*dialect, "").schema;
    let (mut findings, mut missing) = (Vec::new(), Vec::new());
    for schema in std::iter::once(&home).chain(schemas.iter().filter(|schema| **schema != home)) {
        let finding = match session.list(schema, &[]) {
            Ok(None) if *schema != home => {
                missing.push(schema.clone());
                continue;
            }
            Ok(listed) => try_schema(&mut *session, &*dialect, schema, listed.is_some()).err(),
            // It has been waited for once, and every other call would wait as long.
            Err(fault) if fault.class == Class::Transient => {
                findings.push(failed(&format!("look into {schema}"), fault));
                return findings;
            }
            Err(fault) => Some(failed(&format!("look into {schema}"), fault)),
        };
        // Rows are staged there, so every other schema would fail in the same way.
        if *schema == home && finding.is_some() {
            return finding.into_iter().chain(warehouse.check(schemas)).collect();
        }
        findings.extend(finding);
    }
    let strays = session.stop_strays().err();
    findings.extend(strays.map(|fault| failed("look for a killed sink's statements", fault)));
    if let Some(first) = missing.first() {
        findings.extend(try_new_schema(&mut *session, &*dialect, first).err());
    }
    findings.extend(warehouse.check(schemas));
    findings
}

fn try_schema(
    session: &mut dyn Session,
    dialect: &dyn Dialect,
    schema: &str,
    exists: bool,
) -> Result<(), Finding> {
    let step = |action: &str| {
        let action = format!("{action} {schema}");
        move |fault| failed(&action, fault)
    };
    if !exists {
        session.execute(&[dialect.create_schema(schema)]).map_err(step("create the schema"))?;
    }
    let name = PhysicalName { schema: schema.to_owned(), table: trial_name(dialect) };
    let names = Names { visible: name.clone(), rows: name.clone(), log: name.clone() };
    let columns = vec![Column::new("id", BIGINT), Column::new("doc", Kind::Json)];
    let spec = TableSpec::new(columns, vec![0], false, Mode::Merge);

    let mut loader = Loader::new(session, dialect, &names, &spec, None, now());
    loader.create(Part::Rows, "made by skidway check").map_err(step("create a table in"))?;
    let merged = (loader.stage(&mut |write| write(&sample_row(&spec))))
        .map_err(step("upload rows for"))
        .and_then(|staging| loader.merge(&staging).map_err(step("merge into a table in")))
        .and_then(|()| find_row(&mut loader).map_err(step("read a table in")));
    merged.and(loader.drop_table(Part::Rows).map_err(step("drop a table in")))
}

fn find_row(loader: &mut Loader<'_>) -> Result<(), Fault> {
    if !loader.is_empty()? {
        return Ok(());
    }
    let fix = "Look for a row access policy that hides rows from Skidway.";
    Err(Fault::table("warehouse_error", "the row that was merged is not there", fix))
}

/// Shows that the sink could create `wanted`, with a schema that is dropped again.
fn try_new_schema(
    session: &mut dyn Session,
    dialect: &dyn Dialect,
    wanted: &str,
) -> Result<(), Finding> {
    // BigQuery hides a dataset whose name starts with an underscore.
    let schema = trial_name(dialect).split_off(1);
    let statements =
        [dialect.create_schema(&schema), format!("DROP SCHEMA {}", dialect.schema(&schema))];
    session
        .execute(&statements)
        .map_err(|fault| failed(&format!("create the schema {wanted}"), fault))
}

fn trial_name(dialect: &dyn Dialect) -> String {
    dialect.spell(&format!("_skidway_check_{:08x}", fastrand::u32(..)))
}

fn failed(action: &str, fault: Fault) -> Finding {
    Finding::problem(fault.code, format!("cannot {action}: {}", fault.cause), fault.fix)
}
