use skidway_core::{Fault, Kind, Usage};

use crate::spec::BIGINT;
use crate::sql::list;
use crate::{Column, Dialect, Listed, PhysicalName, Rows, Session, Staged};

/// A warehouse with nothing in it, which notes each statement.
pub(super) struct Recorder<'a> {
    pub dialect: &'a dyn Dialect,
    pub statements: Vec<String>,
    /// Whether staging tables are declared, so that the script is whole.
    declares_staging: bool,
    /// What every table is said to have.
    pub columns: Vec<(String, String)>,
}

impl<'a> Recorder<'a> {
    pub fn new(dialect: &'a dyn Dialect, declares_staging: bool) -> Self {
        Self { dialect, statements: Vec::new(), declares_staging, columns: Vec::new() }
    }
}

impl Session for Recorder<'_> {
    fn execute(&mut self, statements: &[String]) -> Result<(), Fault> {
        self.statements.extend_from_slice(statements);
        Ok(())
    }

    /// Its answer is that of a search for partitions. No other caller minds.
    fn query(&mut self, sql: &str) -> Result<Vec<Vec<Option<String>>>, Fault> {
        self.statements.push(sql.to_owned());
        Ok(vec![vec![Some("2026-01-01".into()), Some("2026-01-31".into())], vec![None, None]])
    }

    fn list(&mut self, _: &str, _: &[String]) -> Result<Option<Vec<Listed>>, Fault> {
        Ok(None)
    }

    fn columns(&mut self, _: &PhysicalName) -> Result<Vec<(String, String)>, Fault> {
        Ok(self.columns.clone())
    }

    fn retype(&mut self, _: &PhysicalName, _: &Column, _: &str) -> Result<(), Fault> {
        Ok(())
    }

    fn define_view(&mut self, view: &PhysicalName, select: &str) -> Result<(), Fault> {
        self.execute(&[format!("CREATE VIEW {} AS {select}", self.dialect.table(view))])
    }

    fn stage(&mut self, columns: &[Staged], rows: &mut Rows<'_>) -> Result<String, Fault> {
        rows(&mut |_| Ok(()))?;
        if !self.declares_staging {
            return Ok("staging".to_owned());
        }
        let name = PhysicalName::own(self.dialect, &format!("staging_{}", self.statements.len()));
        let definition = |(index, staged): (usize, &Staged)| {
            let kind = match staged {
                Staged::Int => BIGINT,
                Staged::Float => Kind::Double,
                Staged::Text => Kind::Text,
            };
            format!("c{index} {}", self.dialect.column_type(kind))
        };
        let definitions = list(columns.iter().enumerate().map(definition));
        let table = self.dialect.table(&name);
        self.statements.push(format!("CREATE TABLE {table} ({definitions})"));
        Ok(table)
    }

    fn stop_strays(&mut self) -> Result<(), Fault> {
        Ok(())
    }

    fn take_usage(&mut self) -> Usage {
        Usage::default()
    }
}
