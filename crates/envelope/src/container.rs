//! Avro's container file. apache-avro's writer would drop Datastream's logical types from the
//! schema, and takes no datum that is already encoded.

use std::io::Write;

use flate2::Compression;
use flate2::write::DeflateEncoder;
use sha1::{Digest, Sha1};

use crate::avro::{put_bytes, put_long};

/// Before compression. A reader holds one block in memory.
const BLOCK_BYTES: usize = 256 << 10;
const DEFLATE_LEVEL: u32 = 3;

/// A file that is being filled. The same schema and datums always give the same bytes.
#[derive(Debug)]
pub struct Container {
    file: Vec<u8>,
    block: Vec<u8>,
    datums_in_block: i64,
    sync: [u8; 16],
    deflates: bool,
}

impl Container {
    pub fn new(schema: &str, deflates: bool) -> Self {
        let mut sync = [0; 16];
        sync.copy_from_slice(&Sha1::digest(schema)[..16]);
        let mut file = b"Obj\x01".to_vec();
        put_long(&mut file, 2);
        let codec = if deflates { "deflate" } else { "null" };
        for text in ["avro.schema", schema, "avro.codec", codec] {
            put_bytes(&mut file, text);
        }
        put_long(&mut file, 0);
        file.extend(sync);
        Self { file, block: Vec::new(), datums_in_block: 0, sync, deflates }
    }

    pub fn push(&mut self, datum: &[u8]) {
        self.block.extend_from_slice(datum);
        self.datums_in_block += 1;
        if self.block.len() >= BLOCK_BYTES {
            self.end_block();
        }
    }

    /// With the last block as if it were not compressed, and room for its framing.
    pub fn size(&self) -> usize {
        self.file.len() + self.block.len() + 128
    }

    pub fn finish(mut self) -> Vec<u8> {
        self.end_block();
        self.file
    }

    fn end_block(&mut self) {
        if self.datums_in_block == 0 {
            return;
        }
        put_long(&mut self.file, std::mem::take(&mut self.datums_in_block));
        let block = std::mem::take(&mut self.block);
        put_bytes(&mut self.file, if self.deflates { deflated(&block) } else { block });
        self.file.extend(self.sync);
    }
}

fn deflated(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = DeflateEncoder::new(Vec::new(), Compression::new(DEFLATE_LEVEL));
    encoder.write_all(bytes).and_then(|()| encoder.finish()).expect("a Vec takes any bytes")
}
