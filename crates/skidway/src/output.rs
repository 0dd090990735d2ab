//! What commands print to standard output.

use std::io::{ErrorKind, Write};

use serde::Serialize;

use crate::exit::Failure;

pub fn print(text: &str) -> Result<(), Failure> {
    match writeln!(std::io::stdout(), "{text}") {
        // `skidway query ... | head` is no failure.
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

pub fn print_json(value: &impl Serialize) -> Result<(), Failure> {
    print(&serde_json::to_string_pretty(value).map_err(std::io::Error::from)?)
}

/// Lines the rows up in columns.
pub fn table(rows: &[Vec<String>]) -> String {
    let rows: Vec<Vec<_>> =
        rows.iter().map(|row| row.iter().map(|cell| printable(cell)).collect()).collect();
    let width = |column: usize| {
        rows.iter().filter_map(|row| row.get(column)).map(|cell| cell.chars().count()).max()
    };
    // One long value should not push every other row's columns off the screen.
    let widths: Vec<_> = (0..).map_while(width).map(|width| width.min(80)).collect();
    let line = |row: &Vec<String>| {
        let cells: Vec<_> =
            row.iter().zip(&widths).map(|(cell, width)| format!("{cell:width$}")).collect();
        cells.join("  ").trim_end().to_owned()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}

/// Names and values are shown as text: they cannot start a line, or steer the terminal.
pub fn printable(text: &str) -> String {
    text.chars()
        .map(|c| if c.is_control() { c.escape_default().to_string() } else { c.to_string() })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_line_up_and_control_characters_are_escaped() {
        let rows =
            [["id", "note"], ["1000", "a\n\u{1b}[2J"]].map(|row| row.map(String::from).to_vec());
        assert_eq!(table(&rows), "id    note\n1000  a\\n\\u{1b}[2J");
    }
}
