//! Finds what kind of statement it is, and which tables it names.

use std::collections::BTreeSet;
use std::sync::Arc;

use skidway_core::TableName;

use super::index::Index;
use super::lexer::Token;
use super::tokens::Tokens;
use super::{Effect, Session, alter, create};
use crate::TableModel;

/// Statements that change no table's rows or columns.
const HARMLESS: [&str; 16] = [
    "ANALYZE",
    "BEGIN",
    "CHECK",
    "COMMIT",
    "FLUSH",
    "GRANT",
    "INSTALL",
    "OPTIMIZE",
    "RELEASE",
    "REVOKE",
    "ROLLBACK",
    "SAVEPOINT",
    "SET",
    "UNINSTALL",
    "XA",
    "RENAME USER",
];

/// What CREATE, ALTER or DROP may be followed by, other than a table. A view, routine, trigger or
/// event may start with ALGORITHM, DEFINER or SQL SECURITY.
const OTHER_OBJECTS: [&str; 23] = [
    "AGGREGATE",
    "ALGORITHM",
    "DATABASE",
    "DEFINER",
    "EVENT",
    "FUNCTION",
    "INSTANCE",
    "LIBRARY",
    "LOGFILE",
    "OR REPLACE",
    "PROCEDURE",
    "RESOURCE",
    "ROLE",
    "SCHEMA",
    "SERVER",
    "SPATIAL REFERENCE",
    "SQL SECURITY",
    "TABLESPACE",
    "TEMPORARY",
    "TRIGGER",
    "UNDO",
    "USER",
    "VIEW",
];

pub(super) struct Classifier<'a> {
    pub database: &'a str,
    pub session: &'a Session,
    pub model_of: &'a dyn Fn(&TableName) -> Option<Arc<TableModel>>,
}

impl Classifier<'_> {
    pub fn effects(&self, all: Tokens<'_>) -> Vec<Effect> {
        self.understood(all).unwrap_or_else(|| {
            let is_ddl = all.at_any(&["CREATE", "ALTER", "DROP", "RENAME", "TRUNCATE"]);
            self.every_name(all, if is_ddl { Effect::Unclear } else { Effect::Written })
        })
    }

    fn understood(&self, mut tokens: Tokens<'_>) -> Option<Vec<Effect>> {
        if tokens.at_any(&HARMLESS) {
            Some(Vec::new())
        } else if tokens.eat("CREATE TABLE") {
            self.create_table(tokens)
        } else if tokens.eat("ALTER TABLE") {
            self.alter_table(tokens)
        } else if tokens.eat_any(&["DROP TABLE", "DROP TABLES"]) {
            tokens.eat("IF EXISTS");
            let dropped = |mut item| self.table(&mut item).map(Effect::Dropped);
            tokens.items().map(dropped).collect()
        } else if tokens.eat_any(&["DROP DATABASE", "DROP SCHEMA"]) {
            tokens.eat("IF EXISTS");
            Some(vec![Effect::DatabaseDropped(self.session.fold(tokens.name()?))])
        } else if tokens.eat_any(&["TRUNCATE TABLE", "TRUNCATE"]) {
            Some(vec![Effect::Truncated(self.table(&mut tokens)?)])
        } else if tokens.eat_any(&["RENAME TABLE", "RENAME TABLES"]) {
            let mut names = BTreeSet::new();
            for mut item in tokens.items() {
                names.insert(self.table(&mut item)?);
                item.expect("TO")?;
                names.insert(self.table(&mut item)?);
            }
            Some(names.into_iter().map(Effect::Unclear).collect())
        } else if tokens.eat("DROP INDEX") {
            let name = tokens.name()?;
            self.on_table(tokens, |model| alter::drop_index(model, name))
        } else if tokens.eat("CREATE UNIQUE INDEX") {
            self.on_table(tokens, |model| alter::add_index(model, &Index::Unique(tokens)))
        } else if tokens.eat_any(&["CREATE INDEX", "CREATE FULLTEXT INDEX", "CREATE SPATIAL INDEX"])
        {
            self.on_table(tokens, |_| Some(()))
        } else if tokens.eat_any(&["CREATE", "ALTER", "DROP"]) {
            tokens.at_any(&OTHER_OBJECTS).then(Vec::new)
        } else {
            self.write(tokens)
        }
    }

    fn create_table(&self, mut tokens: Tokens<'_>) -> Option<Vec<Effect>> {
        let conditional = tokens.eat("IF NOT EXISTS");
        let table = self.table(&mut tokens)?;
        if conditional {
            let unknown = (self.model_of)(&table).is_none();
            return Some(Vec::from_iter(unknown.then_some(Effect::Unclear(table))));
        }
        let mut like = { tokens }.group().unwrap_or(tokens);
        let model = if like.eat("LIKE") {
            (self.model_of)(&self.table(&mut like)?).map(Arc::unwrap_or_clone)
        } else {
            create::model(tokens, self.session)
        };
        Some(vec![match model {
            Some(model) => Effect::Created { table, model },
            None => Effect::Unclear(table),
        }])
    }

    fn alter_table(&self, mut tokens: Tokens<'_>) -> Option<Vec<Effect>> {
        let table = self.table(&mut tokens)?;
        if let Some(old) = (self.model_of)(&table)
            && let Some((model, added)) = alter::apply(&old, tokens, self.session)
        {
            let changed = model != *old;
            return Some(Vec::from_iter(changed.then_some(Effect::Altered {
                table,
                model,
                added,
            })));
        }
        // A new name, or the table that a partition is exchanged with.
        let mut names = BTreeSet::from([table.clone()]);
        loop {
            tokens.until(|rest| rest.at_any(&["RENAME", "WITH TABLE"]));
            if !tokens.eat_any(&["RENAME TO", "RENAME AS", "RENAME", "WITH TABLE"]) {
                return Some(names.into_iter().map(Effect::Unclear).collect());
            }
            if !tokens.at_any(&["COLUMN", "INDEX", "KEY"]) {
                tokens.symbol('=');
                names.insert(self.table(&mut tokens)?);
            }
        }
    }

    /// CREATE INDEX and DROP INDEX, which have no effect if `keeps_key` gives Some.
    fn on_table(
        &self,
        mut tokens: Tokens<'_>,
        keeps_key: impl Fn(&TableModel) -> Option<()>,
    ) -> Option<Vec<Effect>> {
        tokens.until(|rest| rest.at("ON"));
        tokens.expect("ON")?;
        let table = self.table(&mut tokens)?;
        let harmless = (self.model_of)(&table).and_then(|model| keeps_key(&model));
        Some(Vec::from_iter(harmless.is_none().then_some(Effect::Unclear(table))))
    }

    /// DML that was logged as text. Tables that it can only have read are left out.
    fn write(&self, mut tokens: Tokens<'_>) -> Option<Vec<Effect>> {
        if tokens.eat_any(&["INSERT", "REPLACE"]) {
            while tokens.eat_any(&["LOW_PRIORITY", "DELAYED", "HIGH_PRIORITY", "IGNORE", "INTO"]) {}
            return Some(vec![Effect::Written(self.table(&mut tokens)?)]);
        }
        tokens.eat_any(&["UPDATE", "DELETE"]).then(|| {
            let targets = tokens.until(|rest| rest.at_any(&["SET", "WHERE"]));
            self.every_name(targets, Effect::Written)
        })
    }

    fn table(&self, tokens: &mut Tokens<'_>) -> Option<TableName> {
        let first = tokens.name()?;
        Some(match tokens.symbol('.') {
            true => self.session.table_name(first, tokens.name()?),
            false => self.session.table_name(self.database, first),
        })
    }

    /// Every table that any word could name.
    fn every_name(&self, mut tokens: Tokens<'_>, effect: fn(TableName) -> Effect) -> Vec<Effect> {
        let mut names = BTreeSet::new();
        while !tokens.is_empty() {
            if let [Token::Word(_) | Token::Quoted(_), ..] = tokens.0 {
                names.extend(self.table(&mut { tokens }));
                names.extend(self.table(&mut Tokens(&tokens.0[..1])));
            }
            tokens.next();
        }
        names.retain(|name| !name.database.is_empty());
        names.into_iter().map(effect).collect()
    }
}
