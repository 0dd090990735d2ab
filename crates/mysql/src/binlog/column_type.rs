//! The numbers by which MySQL's protocols name column types.

pub const TINY: u8 = 1;
pub const SHORT: u8 = 2;
pub const LONG: u8 = 3;
pub const FLOAT: u8 = 4;
pub const DOUBLE: u8 = 5;
pub const OLD_TIMESTAMP: u8 = 7;
pub const LONGLONG: u8 = 8;
pub const INT24: u8 = 9;
pub const DATE: u8 = 10;
pub const OLD_TIME: u8 = 11;
pub const OLD_DATETIME: u8 = 12;
pub const YEAR: u8 = 13;
pub const VARCHAR: u8 = 15;
pub const BIT: u8 = 16;
pub const TIMESTAMP: u8 = 17;
pub const DATETIME: u8 = 18;
pub const TIME: u8 = 19;
pub const VECTOR: u8 = 242;
pub const JSON: u8 = 245;
pub const DECIMAL: u8 = 246;
pub const ENUM: u8 = 247;
pub const SET: u8 = 248;
pub const BLOB: u8 = 252;
pub const STRING: u8 = 254;
pub const GEOMETRY: u8 = 255;
