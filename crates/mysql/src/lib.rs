//! Everything that speaks MySQL: the catalog, DDL, the binlog, and reads by key.
//!
//! Only `source` does I/O. The rest turns bytes and text into models, effects and rows.

mod binlog;
mod charset;
mod ddl;
#[doc(hidden)]
pub mod fuzzing;
mod model;
mod select;
mod source;
mod transcode;
mod value;
mod wire;

pub use binlog::{Bookmark, Commit, Event, Gtid, LogIdentity, Rows};
pub use charset::Charsets;
pub use ddl::{Effect, Statement};
pub use model::TableModel;
pub use select::Cursor;
pub use source::{
    Binlog, Chunk, DAMAGED_EVENT, Description, Fence, Head, POSITION_LOST, Read, Selection, Source,
    TABLE_CHANGED,
};
pub use transcode::{Transcoder, Untranscodable};
