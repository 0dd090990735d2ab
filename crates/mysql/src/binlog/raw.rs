//! An event's header, and the numbers of its types and flags.

pub const QUERY: u8 = 2;
pub const ROTATE: u8 = 4;
pub const FORMAT_DESCRIPTION: u8 = 15;
pub const XID: u8 = 16;
pub const LOAD_QUERY: u8 = 18;
pub const TABLE_MAP: u8 = 19;
pub const INCIDENT: u8 = 26;
pub const HEARTBEATS: [u8; 2] = [27, 41];
pub const GTID: u8 = 33;
pub const ANONYMOUS_GTID: u8 = 34;
pub const XA_PREPARE: u8 = 38;
pub const PAYLOAD: u8 = 40;
pub const TAGGED_GTID: u8 = 42;
pub const MARIADB_GTID: u8 = 162;
pub const START_ENCRYPTION: u8 = 164;
pub const COMPRESSED_QUERY: u8 = 165;
/// Stop, a statement's variables and files, row queries, earlier GTIDs, group replication's, and
/// MariaDB's checkpoints.
pub const WITHOUT_CHANGES: [u8; 16] =
    [3, 5, 9, 11, 13, 14, 17, 28, 29, 35, 36, 37, 160, 161, 163, START_ENCRYPTION];

pub const USES_TEMPORARY_TABLE: u16 = 0x04;
pub const ARTIFICIAL: u16 = 0x20;
pub const IGNORABLE: u16 = 0x80;

/// An event as it was framed.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Raw<'a> {
    pub timestamp: u32,
    pub event_type: u8,
    pub server_id: u32,
    pub size: u32,
    /// The low 32 bits of where it ends.
    pub end: u32,
    pub flags: u16,
    pub body: &'a [u8],
    /// Whether it came out of a compressed transaction, and so has no place in the file.
    pub unpacked: bool,
}

impl Raw<'_> {
    /// The server makes up some events, and repeats a file's first when it starts midway.
    pub fn is_in_file(&self) -> bool {
        !self.unpacked
            && self.flags & ARTIFICIAL == 0
            && !HEARTBEATS.contains(&self.event_type)
            && self.event_type != START_ENCRYPTION
            && (self.event_type != FORMAT_DESCRIPTION || self.end != 0)
    }
}
