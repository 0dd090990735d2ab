//! Rebuilds the tables behind files that Google's Datastream wrote, and compares our records.

use std::path::Path;
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};
use apache_avro::types::Value;
use apache_avro::{Reader, Schema};
use serde_json::json;
use skidway_tests::records::{self, Change, field, integer, text};

use crate::scenario::Scenario;
use crate::suite::{Servers, Suite};

const SAMPLES_VARIABLE: &str = "SKIDWAY_DATASTREAM_SAMPLES";

/// The other fields say when, where and by which stream a record was read.
const COMPARED: [&str; 8] = [
    "object",
    "read_method",
    "source_metadata.table",
    "source_metadata.database",
    "source_metadata.primary_keys",
    "source_metadata.change_type",
    "source_metadata.is_deleted",
    "payload",
];

pub fn register(suite: &mut Suite) {
    for sample in SAMPLES {
        let name = format!("datastream::{}", sample.name);
        match env::var_os(SAMPLES_VARIABLE) {
            Some(directory) => suite.add(name, Servers::Shared, move |scenario| {
                compare(sample, Path::new(&directory), scenario)
            }),
            None => suite.skip(name, format!("{SAMPLES_VARIABLE} is not set")),
        }
    }
}

fn compare(sample: &Sample, directory: &Path, scenario: &mut Scenario) -> Result<()> {
    let mut theirs = Vec::new();
    for file in sample.files {
        let bytes = fs::read(directory.join(format!("{file}.avro"))).context(*file)?;
        let schema = header_schema(&bytes)?;
        for record in Reader::new(bytes.as_slice())? {
            theirs.push((schema.clone(), record?));
        }
    }
    let database = text(&theirs[0].1, "source_metadata.database")?;
    let table = text(&theirs[0].1, "source_metadata.table")?;

    let pattern = format!("{database}.{table}");
    scenario.configure(|settings| {
        if !sample.backfill {
            settings.without_backfill = vec![pattern.clone()];
        }
        settings.tables = vec![pattern];
    })?;
    let mut session = scenario.session()?;
    session.execute(&format!(
        "CREATE DATABASE IF NOT EXISTS `{database}`; USE `{database}`; {}",
        sample.setup
    ))?;
    scenario.catch_up("extract")?;
    if !sample.changes.is_empty() {
        session.execute(sample.changes)?;
        scenario.catch_up("extract")?;
    }

    let ours = scenario.changes_in(&scenario.reported_topic(database, table)?)?;
    let schemas = scenario.schemas()?;
    assert_eq!(ours.len(), theirs.len(), "the number of records");
    for (our, (their_schema, their)) in ours.iter().zip(&theirs) {
        let our_schema = schemas.json(&our.message.value)?;
        assert_eq!(comparable(our_schema)?, comparable(their_schema)?);
        compare_record(our, their)?;
    }
    Ok(())
}

fn compare_record(our: &Change, their: &Value) -> Result<()> {
    for path in COMPARED {
        assert_eq!(field(&our.envelope, path)?, field(their, path)?, "{path}");
    }
    if our.is_backfill {
        for path in ["source_metadata.log_file", "source_metadata.log_position"] {
            assert_eq!(field(&our.envelope, path)?, field(their, path)?, "{path}");
        }
    } else {
        assert_ne!(text(&our.envelope, "source_metadata.log_file")?, "");
        assert_ne!(integer(&our.envelope, "source_metadata.log_position")?, 0);
    }
    let lengths = |uuid: &str| uuid.split('-').map(str::len).collect::<Vec<_>>();
    let (our_uuid, their_uuid) = (text(&our.envelope, "uuid")?, text(their, "uuid")?);
    assert_eq!(lengths(our_uuid), lengths(their_uuid), "{our_uuid}");
    for path in ["read_timestamp", "source_timestamp"] {
        // Ours are later, and in the same unit.
        let (ours, theirs) = (integer(&our.envelope, path)?, integer(their, path)?);
        ensure!((theirs..theirs * 10).contains(&ours), "{path} is {ours}");
    }
    Ok(())
}

/// A container file's schema as it was written. apache-avro drops logical types it does not know.
fn header_schema(file: &[u8]) -> Result<serde_json::Value> {
    let header = Schema::parse(&json!({"type": "map", "values": "bytes"}))?;
    let after_magic = file.strip_prefix(b"Obj\x01").context("not an Avro file")?;
    if let (Value::Map(metadata), _) = records::read_datum(&header, after_magic)?
        && let Some(Value::Bytes(schema)) = metadata.get("avro.schema")
    {
        return Ok(serde_json::from_slice(schema)?);
    }
    bail!("the header has no schema")
}

/// Without our properties on payload fields, and without the defaults that older files lack.
fn comparable(schema: &serde_json::Value) -> Result<serde_json::Value> {
    let mut schema = schema.clone();
    let fields = schema.pointer_mut("/fields/9/type/fields");
    let fields = fields.and_then(|it| it.as_array_mut()).context("no payload")?;
    for field in fields.iter_mut().filter_map(|it| it.as_object_mut()) {
        for property in ["default", "mysql_name", "mysql_type", "key_order"] {
            field.remove(property);
        }
    }
    Ok(schema)
}

struct Sample {
    name: &'static str,
    /// Their records, in this order, are what the SQL must produce.
    files: &'static [&'static str],
    /// Whether the files hold the rows of `setup`.
    backfill: bool,
    setup: &'static str,
    changes: &'static str,
}

const SAMPLES: &[Sample] = &[
    Sample {
        name: "all_types",
        files: &["alltypes-backfill", "alltypes-cdc-delete", "alltypes-cdc-update"],
        backfill: true,
        setup: r"
            CREATE TABLE AllDatatypeColumns (varchar_column VARCHAR(20) PRIMARY KEY,
              tinyint_column TINYINT, text_column TEXT, date_column DATE, smallint_column SMALLINT,
              mediumint_column MEDIUMINT, int_column INT, bigint_column BIGINT,
              float_column FLOAT(10,2), double_column DOUBLE, decimal_column DECIMAL(10,2),
              datetime_column DATETIME, timestamp_column TIMESTAMP, time_column TIME,
              year_column YEAR, char_column CHAR(10), tinyblob_column TINYBLOB,
              tinytext_column TINYTEXT, blob_column BLOB, mediumblob_column MEDIUMBLOB,
              mediumtext_column MEDIUMTEXT, longblob_column LONGBLOB, longtext_column LONGTEXT,
              enum_column ENUM('1', '2', '3'), bool_column BOOL, other_bool_column TINYINT(1),
              binary_column BINARY(20), varbinary_column VARBINARY(20), bit_column BIT(7));
            INSERT INTO AllDatatypeColumns VALUES
              ('value1', 10, 'text_data_1\n', '2024-02-08', 50, 1000, 50000, 987654321, 45.67,
               123.789, 456.12, '2024-02-08 08:15:30', '2024-02-08 08:15:30', '08:15:30', 2022,
               'char1\n', 'tinyblob_data_1', 'tinytext_data_1\n', 'blob_data_1',
               'mediumblob_data_1', 'mediumtext_data_1', 'longblob_data_1', 'longtext_data_1', '2',
               FALSE, TRUE, 'binary_1', 'varbinary_data_1', b'1100110'),
              ('value2', 5, 'text_data_2\n', '2024-02-09', 25, 500, 25000, 987654, 12.34,
               56.789, 123.45, '2024-02-09 15:30:45', '2024-02-09 15:30:45', '15:30:45', 2023,
               'char2\n', 'tinyblob_data_2', 'tinytext_data_2\n', 'blob_data_2',
               'mediumblob_data_2', 'mediumtext_data_2', 'longblob_data_2', 'longtext_data_2', '3',
               TRUE, FALSE, 'binary_2', 'varbinary_data_2', b'11001')",
        changes: "
            DELETE FROM AllDatatypeColumns WHERE varchar_column = 'value2';
            UPDATE AllDatatypeColumns SET tinyint_column = 15",
    },
    Sample {
        name: "numbers",
        files: &["numbers-cdc"],
        backfill: false,
        setup: "
            CREATE TABLE numbers (id INT PRIMARY KEY, bitty BIT, booly BOOL, tiny TINYINT,
              small SMALLINT, medium MEDIUMINT, inty INT, big BIGINT, floater FLOAT, doubler DOUBLE,
              decimaler DECIMAL(10,2), tinyu TINYINT UNSIGNED, smallu SMALLINT UNSIGNED,
              mediumu MEDIUMINT UNSIGNED, intyu INT UNSIGNED, bigu BIGINT UNSIGNED)",
        changes: "
            INSERT INTO numbers VALUES (1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1),
              (2, 0, 0, -1, -1, -1, -1, -1, 1.2, 1.3, 11.22, 255, 65535, 16777215, 4294967295, 0)",
    },
    Sample {
        name: "users",
        files: &["users-backfill", "users-cdc"],
        backfill: true,
        setup: "
            CREATE TABLE Users (id INT PRIMARY KEY, name VARCHAR(200), age BIGINT, subscribed BIT,
              plan CHAR(1), startDate DATE);
            INSERT INTO Users VALUES (1, 'Tester Kumar', 30, 0, 'A', '2023-01-01'),
              (2, 'Tester Yadav', 33, 1, 'B', '2024-01-01')",
        changes: "
            DELETE FROM Users WHERE id = 2;
            INSERT INTO Users VALUES (4, 'Tester', 38, 1, 'D', '2023-09-10'),
              (3, 'Tester Gupta', 36, 0, 'C', '2023-06-07');
            UPDATE Users SET age = 50, plan = 'Z' WHERE id = 3",
    },
    Sample {
        name: "key_change",
        files: &["my_table-1-inserts", "my_table-2-update-delete", "my_table-3-pk-update"],
        backfill: false,
        setup: "CREATE TABLE my_table (id INT PRIMARY KEY, val INT)",
        changes: "
            INSERT INTO my_table VALUES (1, 10), (2, 10), (3, 10);
            DELETE FROM my_table WHERE id = 3;
            UPDATE my_table SET val = 20 WHERE id = 2;
            UPDATE my_table SET id = 10 WHERE id = 1",
    },
    Sample {
        name: "composite_key_change",
        files: &["composite-key-pk-update"],
        backfill: false,
        setup: "
            CREATE TABLE alltypes (bool_field BOOL, int64_field BIGINT, float64_field DOUBLE,
              string_field VARCHAR(255), bytes_field VARBINARY(255), timestamp_field TIMESTAMP,
              date_field DATE, numeric_field DECIMAL(38,9), val INT,
              PRIMARY KEY (bool_field, int64_field, float64_field, string_field, bytes_field,
                timestamp_field, date_field, numeric_field));
            INSERT INTO alltypes VALUES (TRUE, 1, 3.14159265359, 'This is a test string for MySQL.',
              'This is some binary data', '2024-12-20 10:30:00', '2024-12-20', 12345.1234, 10)",
        changes: "UPDATE alltypes SET int64_field = 10",
    },
    Sample {
        name: "time_zones",
        files: &["backfill-2025-11"],
        backfill: true,
        setup: "
            CREATE TABLE DateData (id BIGINT PRIMARY KEY, timestamp_column TIMESTAMP,
              datetime_column DATETIME);
            SET time_zone = '+10:00';
            INSERT INTO DateData VALUES (1, '2024-02-02 10:00:00', '2024-02-02 10:00:00'),
              (2, '2024-02-02 20:00:00', '2024-02-02 20:00:00')",
        changes: "",
    },
    Sample {
        name: "first_shard",
        files: &["shard1-movie-cdc"],
        backfill: false,
        setup: "CREATE TABLE Movie (id1 INT, id2 INT, name TEXT, actor INT, PRIMARY KEY (id1, id2))",
        changes: "
            INSERT INTO Movie VALUES (1, 1, 'Mov123', 3), (6, 8, 'Mov973', 15), (26, 3, 'Mov637', 3);
            UPDATE Movie SET actor = 27 WHERE id1 = 1;
            INSERT INTO Movie VALUES (18, 12, 'Tester363', 40);
            DELETE FROM Movie WHERE id1 = 6",
    },
    Sample {
        name: "second_shard",
        files: &["shard2-movie-backfill"],
        backfill: true,
        setup: "
            CREATE TABLE Movie (id1 INT, id2 INT, name TEXT, actor INT, PRIMARY KEY (id1, id2));
            INSERT INTO Movie VALUES (13, 8, 'Tester828', 15), (18, 23, 'Mov945', 18),
              (26, 12, 'Mov764', 8)",
        changes: "",
    },
];
