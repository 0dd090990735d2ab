//! Tests against a small mock on loopback. Spark runs the SQL in the end-to-end tests.

mod catalog;
mod errors;
mod logins;
mod mock;
mod sql;
mod statements;
mod uploads;
