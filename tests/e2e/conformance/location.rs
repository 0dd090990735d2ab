//! Databricks' external tables, which lie in a folder that the user has chosen.

use anyhow::{Result, bail, ensure};
use skidway_tests::destination::{Destination, Kind};
use skidway_tests::live;
use skidway_tests::warehouse::databricks::Account;

use crate::scenario::Scenario;
use crate::suite::{Suite, add};

pub fn register(suite: &mut Suite, kind: Kind) {
    // A real account needs a folder of the user's.
    let has_folder = !live::is_wanted()
        || live::is_emulated()
        || std::env::var_os("SKIDWAY_LIVE_DATABRICKS_LOCATION").is_some();
    if kind == Kind::Databricks && has_folder {
        add!(suite, on kind, [a_table_that_is_made_again_has_none_of_the_old_files]);
    }
}

fn a_table_that_is_made_again_has_none_of_the_old_files(scenario: &mut Scenario) -> Result<()> {
    let Destination::Databricks(client) = scenario.destination().clone() else {
        bail!("only Databricks has a location");
    };
    let on_disk = format!("file://{}", scenario.config_path().with_file_name("lake").display());
    let location = client.account.location.clone().unwrap_or(on_disk);
    let account = Account { location: Some(location.clone()), ..client.account.clone() };
    let destination = Destination::databricks(account)?;
    scenario.configure(|settings| settings.destination = destination)?;
    let folder = || -> Result<String> {
        let table = client.table(&scenario.name, "items")?;
        // Hadoop writes `file:///` as `file:/`.
        Ok(table["storage_location"].as_str().unwrap_or_default().replace("file:/", "file:///"))
    };

    scenario.sql("CREATE TABLE items (id INT PRIMARY KEY); INSERT INTO items VALUES (1), (2)")?;
    scenario.catch_up_and_compare()?;
    let first = folder()?;
    let wanted = format!("{}/{}/items-", location.trim_end_matches('/'), scenario.name);
    ensure!(first.starts_with(&wanted), "the table is in {first}");

    let warehouse = scenario.writable_warehouse()?;
    let items = warehouse.table(&scenario.name, "items");
    warehouse.execute(&format!("INSERT INTO {items} (id) VALUES (3)"))?;
    warehouse.execute(&format!("DROP TABLE {items}"))?;
    scenario.sql("DELETE FROM items WHERE id = 1")?;
    scenario.catch_up_and_compare()?;
    ensure!(folder()? != first, "the new table is in the old folder");
    Ok(())
}
