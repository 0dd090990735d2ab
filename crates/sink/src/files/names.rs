use chrono::{DateTime, Datelike, Timelike};
use skidway_core::{Target, short_hash};

/// Beside the tables' folders. Spark and Hadoop pass over names that start with `_`.
pub const OWN_FOLDER: &str = "_skidway";
pub(crate) const FLOORS: &str = "_floors";
pub(super) const SHAPES: &str = "_shapes";

/// With two hashes, a name stays below a file system's 255.
const MOST_BYTES: usize = 200;

/// A target's folder, and the one that it gets if another target has taken that.
pub fn folders(target: &Target) -> [String; 2] {
    let wanted = format!("{}_{}", target.schema, target.table);
    let legal = |c: char| if c.is_alphanumeric() || "-$".contains(c) { c } else { '_' };
    let mut name = String::from_iter(wanted.chars().map(legal));
    if name.starts_with('_') {
        name.insert_str(0, "mysql");
    }
    name.truncate(name.floor_char_boundary(MOST_BYTES));
    let hash = short_hash(&[&target.schema, &target.table]);
    let own = if name == wanted { name } else { format!("{name}_{hash}") };
    let replacement = format!("{own}_{hash}");
    [own, replacement]
}

pub(crate) fn progress_path(folder: &str) -> String {
    format!("{OWN_FOLDER}/{folder}/progress.json")
}

pub(crate) fn status_path(folder: &str) -> String {
    format!("{OWN_FOLDER}/{folder}/status.json")
}

/// `yyyy/mm/dd/hh/mm`, in UTC.
pub(super) fn minute_path(minute: i64) -> String {
    let time = DateTime::from_timestamp(minute.saturating_mul(60), 0).unwrap_or_default();
    let (year, month, day) = (time.year(), time.month(), time.day());
    format!("{year:04}/{month:02}/{day:02}/{:02}/{:02}", time.hour(), time.minute())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn folder(schema: &str, table: &str) -> String {
        let [own, replacement] = folders(&Target { schema: schema.into(), table: table.into() });
        assert!(replacement.len() < 255 && replacement != own);
        own
    }

    #[test]
    fn plain_names_are_datastreams_and_no_other_leaves_its_folder() {
        assert_eq!(folder("shop", "line_items"), "shop_line_items");
        assert_eq!(folder("shop", "订单"), "shop_订单");
        assert_eq!(folder("shop", "line.items"), "shop_line_items_cae6c1e6");
        for (schema, table) in [("..", "/../x"), ("_skidway", "\\\n"), ("", "skidway")] {
            let name = folder(schema, table);
            assert!(name.starts_with("mysql_") && !name.contains(['/', '\\', '.', '\n']), "{name}");
        }
        let long = "订".repeat(64);
        assert_ne!(folder(&long, &long), folder(&long, &long[3..]));
    }

    #[test]
    fn minutes_are_padded() {
        assert_eq!(minute_path(1_709_618_580 / 60), "2024/03/05/06/03");
    }
}
