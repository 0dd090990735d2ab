use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::stored::Unreadable;

/// Of the header, and of the key and the envelope that it comes with.
const VERSION: u32 = 1;

/// The extractor that wrote a record, as its `skidway` header says.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Writer<'a> {
    pub source: &'a str,
    pub generation: u64,
}

impl<'a> Writer<'a> {
    pub const HEADER: &'static str = "skidway";

    pub fn header(&self) -> String {
        format!("{VERSION}:{}:{}", self.generation, self.source)
    }

    pub fn parse(header: &'a [u8]) -> Result<Self, Unreadable> {
        let text = str::from_utf8(header).map_err(|_| Unreadable::Damaged)?;
        let (version, rest) = text.split_once(':').ok_or(Unreadable::Damaged)?;
        let version = version.parse().map_err(|_| Unreadable::Damaged)?;
        if version > VERSION {
            return Err(Unreadable::TooNew(version));
        }
        let (generation, source) = rest.split_once(':').ok_or(Unreadable::Damaged)?;
        let generation = generation.parse().map_err(|_| Unreadable::Damaged)?;
        Ok(Self { source, generation })
    }
}

/// The highest generation of each source seen so far in one partition.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Generations(BTreeMap<String, u64>);

impl Generations {
    /// Notes the partition's next record. False if it is superseded: a successor wrote before it.
    pub fn admit(&mut self, writer: Writer<'_>) -> bool {
        match self.0.get_mut(writer.source) {
            Some(highest) if *highest > writer.generation => return false,
            Some(highest) => *highest = writer.generation,
            None => drop(self.0.insert(writer.source.to_owned(), writer.generation)),
        }
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_higher_generation_of_the_same_source_supersedes() {
        let mut seen = Generations::default();
        let mut admit = |source, generation| seen.admit(Writer { source, generation });
        assert!(admit("a", 5) && admit("a", 5) && admit("b", 1) && admit("a", 6));
        assert!(!admit("a", 5));
        assert!(admit("b", 1));
    }

    #[test]
    fn headers_round_trip_and_newer_ones_are_refused() {
        let writer = Writer { source: "main", generation: 17 };
        assert_eq!(writer.header(), "1:17:main");
        assert_eq!(Writer::parse(b"1:17:main"), Ok(writer));
        assert_eq!(Writer::parse(b"2:anything"), Err(Unreadable::TooNew(2)));
        assert_eq!(Writer::parse(b"1:x:main"), Err(Unreadable::Damaged));
    }
}
