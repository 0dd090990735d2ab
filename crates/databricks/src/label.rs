//! What marks a statement as Skidway's, so that it can be found in the query history.

use serde_json::{Value, json};
use skidway_warehouse::Purpose;

const MAX_TAG_CHARS: usize = 128;

/// A statement has its label twice: the history may hide a statement's text, or lack its tags.
pub(crate) struct Label<'a> {
    pub purpose: &'a Purpose,
    pub pipeline: &'a str,
    /// Hex digits that no other statement has.
    pub id: String,
}

impl<'a> Label<'a> {
    pub fn new(purpose: &'a Purpose, pipeline: &'a str) -> Self {
        Self { purpose, pipeline, id: format!("{:032x}", fastrand::u128(..)) }
    }

    /// It has only hex digits, so no name can end it.
    pub fn comment(&self) -> String {
        format!("/* skidway {} {} */", self.purpose.key, self.id)
    }

    pub fn tags(&self) -> Value {
        let tags = [
            ("skidway_pipeline", self.pipeline),
            ("skidway_table", &self.purpose.name),
            ("skidway_key", &self.purpose.key),
            ("skidway_statement", &self.id),
        ];
        let plain = |c: char| if c.is_ascii_alphanumeric() || c == '.' { c } else { '_' };
        let tag = |(key, value): (&str, &str)| {
            let value = String::from_iter(value.chars().map(plain).take(MAX_TAG_CHARS));
            json!({ "key": key, "value": value })
        };
        tags.map(tag).into()
    }
}

/// Whether a statement's label has `mark` as its key or its id.
pub(crate) fn has_mark(text: &str, tags: &[Value], mark: &str) -> bool {
    let comment = text.strip_prefix("/* skidway ").unwrap_or_default();
    let is_marked = |tag: &Value| {
        (tag["key"] == "skidway_key" || tag["key"] == "skidway_statement") && tag["value"] == mark
    };
    comment.split(' ').take(2).any(|word| word == mark) || tags.iter().any(is_marked)
}
