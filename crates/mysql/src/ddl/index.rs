//! Indexes and constraints, in CREATE TABLE or ALTER TABLE ADD.

use super::lexer::Token;
use super::tokens::Tokens;
use crate::model::{KeyPart, TableModel};

const KINDS: [&str; 8] =
    ["PRIMARY", "UNIQUE", "FOREIGN", "CHECK", "KEY", "INDEX", "FULLTEXT", "SPATIAL"];

pub(super) enum Index<'a> {
    Primary(Tokens<'a>),
    Unique(Tokens<'a>),
    /// One that can never identify a row.
    Other,
}

impl<'a> Index<'a> {
    /// All these words are reserved, so a column of that name has quotes.
    pub fn is_next(tokens: &Tokens<'_>) -> bool {
        tokens.at("CONSTRAINT") || tokens.at_any(&KINDS)
    }

    pub fn parse(mut tokens: Tokens<'a>) -> Option<Self> {
        if tokens.eat("CONSTRAINT") && !tokens.at_any(&KINDS) {
            tokens.name()?;
        }
        let kind = match tokens.at("PRIMARY") {
            true => Self::Primary,
            false if tokens.at("UNIQUE") => Self::Unique,
            false => return Some(Self::Other),
        };
        tokens.until(|rest| rest.0[0] == Token::Symbol('('));
        tokens.group().map(kind)
    }
}

/// None if a part is an expression, or names no column.
pub(super) fn key_parts(list: Tokens<'_>, model: &TableModel) -> Option<Vec<KeyPart>> {
    let part = |mut item: Tokens<'_>| {
        let name = item.name()?;
        let prefix = match item.group() {
            Some(mut length) => Some(length.integer()?),
            None => None,
        };
        model.key_part(name, prefix, item.eat("DESC"))
    };
    list.items().map(part).collect()
}
