//! Sorts the driver's errors into faults, by code.

use mysql_async::IoError;
use skidway_core::{Class, Fault, TableName};

use crate::binlog::tracker::Stop;
use crate::select::Misfit;
use crate::wire::Damage;

/// The position is purged, reset or another server's, or the log has a gap. Start a new epoch.
pub const POSITION_LOST: &str = "binlog_position_lost";
/// Transient: another server answers at the address. Start over with [`super::Source::anew`].
pub const SERVER_CHANGED: &str = "mysql_server_changed";
/// Transient, unless it comes again at the same position.
pub const DAMAGED_EVENT: &str = "binlog_event_damaged";
/// Transient: a read's model is no longer the table's. The stream normally brings the reason.
pub const TABLE_CHANGED: &str = "mysql_table_changed";

pub(super) const DENIED: [u16; 5] = [1044, 1045, 1142, 1143, 1227];
/// No such database, or no such table in it.
pub(super) const ABSENT: [u16; 2] = [1049, 1146];
/// A lock wait, a deadlock, or a statement that was stopped.
pub(super) const BUSY: [u16; 5] = [1205, 1213, 1317, 1969, 3024];

pub(super) const CANNOT_DUMP: u16 = 1236;

pub(super) type Result<T> = std::result::Result<T, Error>;

/// What goes wrong inside a call, before it is told which server and table the call was about.
#[derive(Debug)]
pub(super) enum Error {
    Driver(mysql_async::Error),
    TimedOut,
    Misfit,
    Damaged(Damage),
    /// The server's answer lacks what every MySQL gives.
    Unexpected,
    Fault(Fault),
}

impl From<mysql_async::Error> for Error {
    fn from(error: mysql_async::Error) -> Self {
        Self::Driver(error)
    }
}

impl From<mysql_async::DriverError> for Error {
    fn from(error: mysql_async::DriverError) -> Self {
        Self::Driver(error.into())
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::Driver(error.into())
    }
}

impl From<Damage> for Error {
    fn from(damage: Damage) -> Self {
        Self::Damaged(damage)
    }
}

impl From<Misfit> for Error {
    fn from(_: Misfit) -> Self {
        Self::Misfit
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        Self::Fault(fault)
    }
}

impl Error {
    pub fn is_any(&self, codes: &[u16]) -> bool {
        matches!(self, Self::Driver(mysql_async::Error::Server(error)) if codes.contains(&error.code))
    }

    pub fn into_fault(self, address: &str, table: Option<&TableName>) -> Fault {
        match self {
            Self::Fault(fault) => fault,
            Self::Driver(mysql_async::Error::Server(error)) => refusal(&error, address, table),
            Self::Driver(mysql_async::Error::Io(IoError::Tls(error))) => Fault::transient(
                "mysql_tls",
                format!("TLS with MySQL at {address} failed: {error}"),
                "Check ssl_mode and tls.ca_file. VERIFY_IDENTITY needs `host` to be a name in the server's certificate.",
            ),
            Self::Driver(mysql_async::Error::Io(error)) => unreachable(address, &error),
            Self::Driver(mysql_async::Error::Driver(error)) => driver_fault(&error, address),
            Self::TimedOut => Fault::transient(
                "mysql_timeout",
                format!("MySQL at {address} did not answer in time{}", about(table)),
                "Check the server's load and the network. Skidway keeps trying.",
            ),
            Self::Misfit => changed(table),
            Self::Driver(_) | Self::Damaged(_) | Self::Unexpected => unexpected(address),
        }
    }
}

fn refusal(error: &mysql_async::ServerError, address: &str, table: Option<&TableName>) -> Fault {
    // Other errors' messages may quote a statement or a value, so only these are passed on.
    let (code, message) = (error.code, error.message.trim_end_matches('.'));
    let on_table = if table.is_some() { Class::Table } else { Class::Fatal };
    match code {
        // A wrong or expired password, a host that is not allowed, or a locked account.
        1045 | 1130 | 1251 | 1524 | 1698 | 1820 | 1862 | 3118 | 3159 | 3955 => Fault::fatal(
            "mysql_login_refused",
            format!("MySQL at {address} refused the login: {message}"),
            "Check the source's `user` and `password`, that the account may connect from here, and what TLS it requires.",
        ),
        1044 | 1142 | 1143 | 1227 => Fault::new(
            on_table,
            "mysql_access_denied",
            format!("MySQL at {address} denied access{}: {message}", about(table)),
            "Grant SELECT on the whole table, and REPLICATION SLAVE and REPLICATION CLIENT on *.*.",
        ),
        // Too many connections, a blocked host, shutdown, network trouble, or offline mode.
        1040
        | 1053
        | 1129
        | 1152
        | 1158..=1161
        | 1203
        | 1226
        | 1927
        | 3032
        | 3168
        | 3169
        | 4031 => unreachable(address, &message),
        _ if BUSY.contains(&code) => Fault::transient(
            "mysql_busy",
            format!("MySQL at {address} stopped a query{}: {message}", about(table)),
            "Look for a long transaction or DDL that holds a lock. Skidway keeps trying.",
        ),
        // No such table, column or index, a changed definition, or a key in another charset.
        1049 | 1054 | 1146 | 1176 | 1267 | 1412 | 1615 if table.is_some() => changed(table),
        1381 => log_bin_off(),
        _ => Fault::new(
            if table.is_some() { Class::Table } else { Class::Transient },
            "mysql_error",
            format!("MySQL at {address} answered with error {code}{}", about(table)),
            format!("Run `perror {code}` for its meaning, and read the server's error log."),
        ),
    }
}

fn driver_fault(error: &mysql_async::DriverError, address: &str) -> Fault {
    use mysql_async::DriverError::*;
    match error {
        UnknownAuthPlugin { .. } | CleartextPluginDisabled | MysqlOldPasswordDisabled => {
            Fault::fatal(
                "mysql_login_refused",
                format!("MySQL at {address} asks for a way of logging in that Skidway lacks"),
                "Make the account with caching_sha2_password or mysql_native_password, or write `auth: rds_iam` if it is one of IAM's.",
            )
        }
        NoClientSslFlagFromServer => Fault::transient(
            "mysql_tls",
            format!("MySQL at {address} offers no TLS"),
            "Give the server a certificate, or lower ssl_mode to PREFERRED.",
        ),
        ConnectionClosed => unreachable(address, &"the connection was closed"),
        _ => unexpected(address),
    }
}

pub(super) fn unreachable(address: &str, why: &dyn std::fmt::Display) -> Fault {
    let why = why.to_string().replace("Input/output error: ", "");
    Fault::transient(
        "mysql_unreachable",
        format!("cannot reach MySQL at {address}: {why}"),
        "Check the source's `host` and `port`, and that the server is running.",
    )
}

pub(super) fn server_changed() -> Fault {
    Fault::transient(
        SERVER_CHANGED,
        "another MySQL server now answers at the source's address",
        "Skidway finds its place there by GTID, if it can.",
    )
}

pub(super) fn log_bin_off() -> Fault {
    Fault::fatal(
        "mysql_log_bin_off",
        "MySQL keeps no binlog",
        "Remove skip-log-bin from the server's settings, or set log_bin, and restart it.",
    )
}

pub(super) fn stopped(stop: Stop, file: &str, offset: u64) -> Fault {
    match stop {
        Stop::Damaged(Damage(how)) => Fault::transient(
            DAMAGED_EVENT,
            format!("the binlog event at {file}:{offset} is damaged: {how}"),
            "Skidway reads it again. If that fails too, check the file with `mysqlbinlog --verify-binlog-checksum`.",
        ),
        Stop::Lost(why) => Fault::transient(
            POSITION_LOST,
            format!("the binlog cannot be followed from {file}:{offset}: {why}"),
            "Every table needs a new copy. To avoid that, keep the binlog for longer than any outage.",
        ),
        Stop::UnknownEvent(event_type) => Fault::fatal(
            "binlog_event_unknown",
            format!(
                "the binlog event at {file}:{offset} has type {event_type}, which Skidway does not know"
            ),
            "It may hold changes, so it is not skipped. Upgrade Skidway, or turn off the server feature that writes it.",
        ),
    }
}

fn unexpected(address: &str) -> Fault {
    Fault::transient(
        "mysql_protocol",
        format!("the server at {address} did not answer as MySQL does"),
        "Check that `host` and `port` lead straight to MySQL's classic protocol.",
    )
}

fn changed(table: Option<&TableName>) -> Fault {
    Fault::transient(
        TABLE_CHANGED,
        format!("the columns or key changed under a read{}", about(table)),
        "Skidway reads it again with its new definition.",
    )
}

fn about(table: Option<&TableName>) -> String {
    table.map_or_else(String::new, |table| format!(" for {table}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fault(code: u16, table: Option<&TableName>) -> Fault {
        let error =
            mysql_async::ServerError { code, message: "secret".into(), state: String::new() };
        Error::Driver(mysql_async::Error::Server(error)).into_fault("db:3306", table)
    }

    #[test]
    fn codes_choose_the_class() {
        let table = TableName::new("shop", "orders");
        for (code, table, class) in [
            (1045, Some(&table), Class::Fatal),
            (1142, Some(&table), Class::Table),
            (1227, None, Class::Fatal),
            (1205, Some(&table), Class::Transient),
            (1053, Some(&table), Class::Transient),
            (1146, Some(&table), Class::Transient),
            (1194, Some(&table), Class::Table),
            (1194, None, Class::Transient),
        ] {
            assert_eq!(fault(code, table).class, class, "{code}");
        }
    }

    #[test]
    fn messages_that_may_quote_values_are_left_out() {
        for code in [1064, 1267, 1292, 1525] {
            assert!(!fault(code, None).to_string().contains("secret"));
        }
    }
}
