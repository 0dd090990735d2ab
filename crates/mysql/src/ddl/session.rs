use skidway_core::TableName;

use crate::charset::Charset;

/// The settings under which a statement ran.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Session {
    /// As in a version comment: 80402 for 8.4.2.
    pub server_version: u32,
    /// Whether `lower_case_table_names` is on.
    pub folds_names: bool,
    pub sql_mode: u64,
    pub client: Charset,
    /// What string literals are converted to.
    pub connection: Charset,
    pub explicit_timestamps: bool,
    /// Whether it failed partway, or may have meant a temporary table.
    pub doubtful: bool,
}

impl Default for Session {
    fn default() -> Self {
        Self {
            server_version: 80499,
            folds_names: false,
            sql_mode: 0,
            client: Charset::UTF8MB4,
            connection: Charset::UTF8MB4,
            explicit_timestamps: true,
            doubtful: false,
        }
    }
}

impl Session {
    pub fn real_as_float(&self) -> bool {
        self.sql_mode & 1 != 0
    }

    pub fn ansi_quotes(&self) -> bool {
        self.sql_mode & 1 << 2 != 0
    }

    pub fn backslash_escapes(&self) -> bool {
        self.sql_mode & 1 << 20 == 0
    }

    pub fn fold(&self, name: &str) -> String {
        if self.folds_names { name.to_lowercase() } else { name.to_owned() }
    }

    pub fn table_name(&self, database: &str, table: &str) -> TableName {
        TableName::new(self.fold(database), self.fold(table))
    }
}
