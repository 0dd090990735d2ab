use std::collections::BTreeSet;

use skidway_core::control::State;

use super::summary::{DestinationSummary, SourceSummary, Summary, TableSummary};
use crate::output::{printable, table};

pub fn render(summary: &Summary) -> String {
    let mut sections = vec![summary.sources.iter().map(source_line).collect::<Vec<_>>().join("\n")];
    if let Some(first) = summary.tables.first() {
        let mut header = ["SOURCE", "TABLE", "STATE", "COPIED"].map(String::from).to_vec();
        header.extend(
            first.destinations.iter().map(|destination| format!("IN {}", destination.name)),
        );
        sections.push(table(
            &std::iter::once(header).chain(summary.tables.iter().map(row)).collect::<Vec<_>>(),
        ));
        sections.push(summary.tables.iter().flat_map(notes).collect::<Vec<_>>().join("\n"));
    }
    sections.retain(|section| !section.is_empty());
    sections.join("\n\n")
}

fn source_line(SourceSummary { name, watermark_age_seconds }: &SourceSummary) -> String {
    match watermark_age_seconds {
        Some(age) => format!("Source {name}: Kafka has its changes up to {} ago", duration(*age)),
        None => format!("Source {name}: its extractor has not caught up once yet"),
    }
}

fn row(table: &TableSummary) -> Vec<String> {
    let copied = match table.state {
        // InnoDB's estimate can be half out.
        State::Copying if table.estimated_rows > table.copied_rows => {
            format!("{} of about {}", table.copied_rows, table.estimated_rows)
        }
        _ => table.copied_rows.to_string(),
    };
    let loaded = |DestinationSummary { state, freshness_seconds, .. }: &DestinationSummary| {
        match freshness_seconds {
            Some(age) => format!("{state}, as of {} ago", duration(*age)),
            None => state.to_string(),
        }
    };
    let name = format!("{}.{}", table.database, table.table);
    [table.source.clone(), name, table.state.to_string(), copied]
        .into_iter()
        .chain(table.destinations.iter().map(loaded))
        .collect()
}

fn notes(table: &TableSummary) -> impl Iterator<Item = String> {
    let reasons =
        table.destinations.iter().map(|destination| &destination.reason).chain([&table.reason]);
    let mut notes: BTreeSet<_> = reasons.flatten().cloned().collect();
    notes.extend(
        (table.dead_letters > 0)
            .then(|| format!("records sent to the DLQ topic: {}", table.dead_letters)),
    );
    notes.extend(
        (table.invalid_dates > 0)
            .then(|| format!("invalid dates that became NULL: {}", table.invalid_dates)),
    );
    notes.into_iter().map(|note| printable(&format!("{}.{}: {note}", table.database, table.table)))
}

fn duration(seconds: f64) -> String {
    match seconds {
        ..120.0 => format!("{seconds:.1}s"),
        ..7200.0 => format!("{:.0}m", seconds / 60.0),
        _ => format!("{:.1}h", seconds / 3600.0),
    }
}
