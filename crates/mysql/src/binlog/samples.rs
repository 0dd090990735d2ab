//! Binlogs that other people's servers wrote decode to what each server's own tool shows.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::{env, fs};

use skidway_core::Position;
use skidway_envelope::{Change, Row, Value};

use super::framer::{Framer, Unpacker};
use super::raw::{PAYLOAD, ROTATE, Raw};
use super::table_map::TableMap;
use super::tracker::{FILE_START, Stop, Tracker};
use super::{Bookmark, Event, LogIdentity, Rows};
use crate::fuzzing::model_like;
use crate::model::DataType;
use crate::server::Server;
use crate::value::decimal::Unscaled;
use crate::value::temporal::Span;
use crate::{TableModel, Transcoder, Untranscodable};

const FOLDER: &str = "SKIDWAY_BINLOG_SAMPLES";

/// A change as the tool prints it.
#[derive(Debug)]
struct Shown {
    heading: String,
    /// Each has the columns that were logged whole, by index.
    images: Vec<BTreeMap<usize, String>>,
}

struct Decoded {
    heading: String,
    model: Arc<TableModel>,
    images: Vec<Row>,
    is_whole: bool,
}

#[test]
fn each_sample_decodes_to_what_its_servers_tool_shows() {
    let Some(folder) = env::var_os(FOLDER) else {
        return eprintln!("skipped: {FOLDER} is not set");
    };
    let mut values = 0;
    for path in entries(Path::new(&folder)).filter(|it| it.is_dir()).flat_map(|it| entries(&it)) {
        let file = fs::read(&path).unwrap();
        let printed = print_with_own_tool(&path, &file);
        let (shown, (decoded, stop)) = (parse(&printed), decode(&file));
        let name = path.display();
        assert_eq!(matches!(stop, Some(Stop::Lost(_))), printed.contains("# Incident"), "{name}");
        assert!(matches!(stop, None | Some(Stop::Lost(_))), "{name}: {stop:?}");
        assert_eq!(decoded.len(), shown.len(), "{name}");
        for (ours, theirs) in decoded.iter().zip(&shown) {
            values +=
                compare(ours, theirs).unwrap_or_else(|how| panic!("{name}: {how} in {theirs:?}"));
        }
    }
    assert!(values > 0, "{FOLDER} has no folder of binlogs with rows");
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path())
}

fn print_with_own_tool(path: &Path, file: &[u8]) -> String {
    let tool = match Server::named(&String::from_utf8_lossy(&file[25..75])) {
        Server { is_mariadb: true, .. } => "mariadb/usr/bin/mariadb-binlog",
        Server { version: ..80000, .. } => "mysql-5.7/bin/mysqlbinlog",
        _ => "mysql-9/bin/mysqlbinlog",
    };
    let mut command =
        Command::new(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../.tools").join(tool));
    command.args(["--no-defaults", "--verbose", "--base64-output=DECODE-ROWS"]).arg(path);
    let output = command.output().expect("`make test` installs the tool");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into_owned()
}

fn parse(printed: &str) -> Vec<Shown> {
    let mut changes: Vec<Shown> = Vec::new();
    for line in printed.lines().filter_map(|line| line.strip_prefix("### ")) {
        let value = line.strip_prefix("  @").and_then(|rest| rest.split_once('='));
        match (value, changes.last_mut()) {
            (Some((_, edit)), _) if edit.starts_with("JSON_") => {}
            (Some((number, text)), Some(change)) => {
                let index = number.parse::<usize>().unwrap() - 1;
                change.images.last_mut().unwrap().insert(index, text.to_owned());
            }
            (_, Some(change)) if matches!(line, "SET" | "WHERE") => {
                change.images.push(BTreeMap::new())
            }
            _ => changes.push(Shown { heading: line.to_owned(), images: Vec::new() }),
        }
    }
    changes
}

fn decode(file: &[u8]) -> (Vec<Decoded>, Option<Stop>) {
    let position = Position { file: 1, offset: FILE_START };
    let mut tracker = Tracker::new(&Bookmark { position, log: LogIdentity::default() }, false);
    let (mut framer, mut rest, mut changes) = (Framer::default(), &file[4..], Vec::new());
    let mut accept = |event: &Raw<'_>| -> Result<(), Stop> {
        tracker.accept(event)?;
        while let Some(found) = tracker.take(event.body) {
            if let Event::Rows(rows) = found {
                transcode(&rows, &mut changes);
            }
        }
        Ok(())
    };
    let mut read = || -> Result<(), Stop> {
        while !rest.is_empty()
            && let event = framer.frame(rest)?
            && event.event_type != ROTATE
        {
            rest = &rest[event.size as usize..];
            accept(&event)?;
            if event.event_type == PAYLOAD {
                let mut unpacker = Unpacker::new(event.body)?;
                while unpacker.advance()? {
                    accept(&unpacker.event()?)?;
                }
            }
        }
        Ok(())
    };
    let stop = read().err();
    (changes, stop)
}

fn transcode(rows: &Rows<'_>, changes: &mut Vec<Decoded>) {
    let model = Arc::new(model_like(&TableMap::parse(rows.map, rows.format.server).unwrap()));
    let mut keep = |change: Change<'_>, is_whole| {
        let (verb, images) = match change {
            Change::Insert(row) => ("INSERT INTO", vec![row.clone()]),
            Change::Update { before, after } => ("UPDATE", vec![before.clone(), after.clone()]),
            Change::Delete(row) => ("DELETE FROM", vec![row.clone()]),
        };
        let heading = format!("{verb} `{}`.`{}`", rows.table.database, rows.table.table);
        changes.push(Decoded { heading, model: Arc::clone(&model), images, is_whole });
    };
    let mut transcoder = Transcoder::new(Arc::clone(&model), Arc::default());
    match transcoder.transcode(rows, |change| keep(change, true)) {
        Err(Untranscodable::PartialImage) => transcoder.salvage(rows, keep).unwrap(),
        outcome => outcome.unwrap(),
    }
}

/// Returns how many values were equal.
fn compare(ours: &Decoded, theirs: &Shown) -> Result<usize, String> {
    let columns = &ours.model.columns;
    let is_whole = theirs.heading.starts_with("DELETE")
        || theirs.images.last().is_some_and(|image| image.len() == columns.len());
    if (&ours.heading, ours.images.len(), ours.is_whole)
        != (&theirs.heading, theirs.images.len(), is_whole)
    {
        return Err(format!("{} is whole: {}", ours.heading, ours.is_whole));
    }
    for (row, image) in ours.images.iter().zip(&theirs.images) {
        for (&index, text) in image {
            let data_type = &columns[index].data_type;
            let value = Value::decode(data_type.kind(), row.field(index)).unwrap();
            if !is_shown_as(data_type, value, text) {
                return Err(format!("column {index} is {value:?}"));
            }
        }
    }
    Ok(theirs.images.iter().map(BTreeMap::len).sum())
}

fn is_shown_as(data_type: &DataType, value: Value<'_>, text: &str) -> bool {
    let bits = || u64::from_str_radix(text.trim_matches(['b', '\'']), 2).unwrap();
    // It does not know the sign, so after a negative number it shows the unsigned one.
    let is_integer = |digits: &str| match (text.split_once(" ("), data_type) {
        (Some((_, unsigned)), DataType::Int { unsigned: true, .. }) => {
            unsigned == format!("{digits})")
        }
        (both, _) => both.map_or(text, |(signed, _)| signed) == digits,
    };
    match (data_type, value) {
        (_, Value::Null) => text == "NULL",
        (DataType::Int { .. }, Value::Text(digits)) => is_integer(digits),
        (DataType::Int { .. } | DataType::Year, Value::Long(number)) => {
            is_integer(&number.to_string())
        }
        (DataType::Bit { .. }, Value::Long(number)) => bits() == number as u64,
        (DataType::Time { .. }, Value::Long(micros)) => {
            Span::parse(text.trim_matches('\'')) == Some(Span(micros))
        }
        (DataType::Timestamp { digits: 0 }, Value::Long(micros)) => {
            format!("{text}000000") == micros.to_string()
        }
        (&DataType::Decimal { scale, .. }, Value::Decimal(bytes)) => {
            Unscaled::from_avro(bytes).unwrap().to_text(scale) == text
        }
        (DataType::Enum { labels }, Value::Text(label)) => {
            labels[text.parse::<usize>().unwrap() - 1].as_deref() == Some(label)
        }
        (DataType::Set { labels }, Value::Text(members)) => {
            let set = labels.iter().enumerate().filter(|(index, _)| bits() >> index & 1 == 1);
            Vec::from_iter(set.filter_map(|(_, label)| label.as_deref())).join(",") == members
        }
        (DataType::Vector { .. }, Value::Vector(floats)) => {
            let shown =
                text.trim_matches(['[', ']']).split(',').map(|it| it.parse::<f32>().unwrap());
            floats.iter().map(|&bytes| f32::from_le_bytes(bytes)).eq(shown)
        }
        (_, Value::Text(digits)) if data_type.is_binary() => {
            quoted(&hex::decode(digits).unwrap()) == text
        }
        (_, Value::Text(value)) => quoted(value.as_bytes()) == text,
        _ => false,
    }
}

fn quoted(bytes: &[u8]) -> String {
    let escaped = bytes.iter().flat_map(|&byte| match byte {
        ..b' ' => format!("\\x{byte:02x}").into_bytes(),
        _ => vec![byte],
    });
    format!("'{}'", String::from_utf8_lossy(&Vec::from_iter(escaped)))
}
