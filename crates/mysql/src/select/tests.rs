use skidway_envelope::Row;

use super::*;
use crate::{Effect, Statement};

fn with_select<T>(columns: &str, test: impl FnOnce(Select<'_>) -> T) -> T {
    let sql = format!("CREATE TABLE `a``b` ({columns}) CHARSET latin1");
    let [Effect::Created { table, model }] = &Statement::new("d", &sql).effects(&|_| None)[..]
    else {
        panic!("not understood: {sql}");
    };
    test(Select::new(table, model, &Charsets::default()).unwrap())
}

fn cursor(parts: &[&str]) -> Cursor {
    Cursor(parts.iter().map(|&part| part.into()).collect())
}

fn kafka_key(write: impl FnOnce(&mut Row)) -> Vec<u8> {
    let mut row = Row::default();
    write(&mut row);
    // The frame, and three empty names.
    [&[0; 8], row.as_bytes()].concat()
}

#[test]
fn a_range_follows_the_direction_of_each_part() {
    with_select("a INT, b CHAR(2), PRIMARY KEY (a, b DESC)", |select| {
        let place = cursor(&["-1", "e9"]);
        assert_eq!(
            select.rows(&select.range(Some(&place), None).unwrap()),
            "SELECT `a`, `b` FROM `d`.`a``b` FORCE INDEX (PRIMARY) \
             WHERE (`a` > -1 OR `a` = -1 AND `b` < _latin1 X'e9')"
        );
        assert_eq!(
            select.range(None, Some(&place)).unwrap(),
            "(`a` < -1 OR `a` = -1 AND `b` > _latin1 X'e9' OR `a` = -1 AND `b` = _latin1 X'e9')"
        );
        assert_eq!(select.order(), "ORDER BY `a`, `b` DESC");
    });
}

#[test]
fn an_enum_range_lists_its_values() {
    with_select("e ENUM('z', 'a', 'm') PRIMARY KEY", |select| {
        assert_eq!(select.range(Some(&cursor(&["1"])), None).unwrap(), "(`e` IN (2, 3))");
        assert_eq!(select.range(Some(&cursor(&["3"])), None).unwrap(), "(FALSE)");
    });
}

#[test]
fn a_stored_cursor_can_hold_nothing_but_values() {
    for column in ["INT", "DOUBLE", "DATE", "VARCHAR(5)", "ENUM('a')"] {
        with_select(&format!("k {column} PRIMARY KEY"), |select| {
            for parts in [&["1 OR 1"][..], &["'"], &["1\\"], &["1", "2"], &[]] {
                assert_eq!(select.range(Some(&cursor(parts)), None), Err(Misfit), "{column}");
            }
        });
    }
}

#[test]
fn a_kafka_key_names_its_stored_value() {
    let find = |column: &str, write: &dyn Fn(&mut Row)| {
        let found = with_select(&format!("k {column} PRIMARY KEY"), |select| {
            select.one_key(&kafka_key(write))
        });
        found.map(|found| (found.condition, found.exact))
    };
    let exactly = |value: &str| Ok((format!("`k` = {value}"), true));
    assert_eq!(find("CHAR(2)", &|row| row.text("€")), exactly("_latin1 X'80'"));
    assert_eq!(find("FLOAT", &|row| row.float(0.1)), exactly("1.0000000149011612e-1"));
    assert_eq!(find("BIT(64)", &|row| row.long(-1)), exactly("18446744073709551615"));
    assert_eq!(find("DATE", &|row| row.long(0)), exactly("'1970-01-01'"));
    assert_eq!(find("DECIMAL(4,2)", &|row| row.bytes(&[0xff])), exactly("-0.01"));
    assert_eq!(find("DATE", &|row| row.null()), Ok(("FALSE".into(), false)));
    assert!(!find("CHAR(2) CHARSET ascii", &|row| row.text("?")).unwrap().1);
    assert_eq!(find("BIGINT UNSIGNED", &|row| row.text("1 OR 1")), Err(Misfit));
}

#[test]
fn a_key_with_a_prefix_is_ordered_as_its_index_is() {
    with_select("k VARCHAR(9), PRIMARY KEY (k(2))", |mut select| {
        let range = |select: &Select<'_>| select.range(Some(&cursor(&["616263"])), None).unwrap();
        assert_eq!(range(&select), "(LEFT(`k`, 2) > LEFT(_latin1 X'616263', 2))");
        select.learn_prefix(0, "latin1_bin", true);
        assert!(range(&select).contains(" AND `k` >= LEAST("));
        assert_eq!(select.order(), "ORDER BY LEFT(`k`, 2)");
        select.learn_prefix(0, "latin1_bin", false);
        assert_eq!(select.order(), "");
    });
}
