//! The account that tools/emulate_databricks.py serves. Requests reach it as they were written.

use std::fs;
use std::path::Path;

use anyhow::Result;

use crate::warehouse::databricks::{Account, Login};

pub fn account(proxy: &str, directory: &Path) -> Result<Account> {
    let client_secret = directory.join("databricks-secret");
    fs::write(&client_secret, "emulated-secret")?;
    Ok(Account {
        host: proxy.to_owned(),
        warehouse: "0123456789abcdef".to_owned(),
        catalog: "raw".to_owned(),
        login: Login::OAuth { client_id: "emulated-client".to_owned(), client_secret },
        location: None,
    })
}
