/// One Kafka record, as it was read. Anyone can write to a topic, so every part may be missing.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Record<'a> {
    pub offset: i64,
    /// The value of the `skidway` header.
    pub header: Option<&'a [u8]>,
    pub key: Option<&'a [u8]>,
    pub value: Option<&'a [u8]>,
}

/// Kafka records packed end to end, so that a row costs no allocation of its own.
#[derive(Debug, Default, Clone, PartialEq, Eq)]
pub struct Batch {
    bytes: Vec<u8>,
    /// Where each record's key and value end.
    ends: Vec<(usize, usize)>,
}

impl Batch {
    /// Makes room for this many bytes in all.
    pub fn grow_to(&mut self, bytes: usize) {
        self.bytes.reserve_exact(bytes.saturating_sub(self.bytes.len()));
    }

    /// Appends one record, whose key and value the closures append in place.
    #[inline]
    pub fn push_with(&mut self, key: impl FnOnce(&mut Vec<u8>), value: impl FnOnce(&mut Vec<u8>)) {
        key(&mut self.bytes);
        let key_end = self.bytes.len();
        value(&mut self.bytes);
        self.ends.push((key_end, self.bytes.len()));
    }

    pub fn push(&mut self, key: &[u8], value: &[u8]) {
        self.push_with(|out| out.extend_from_slice(key), |out| out.extend_from_slice(value));
    }

    pub fn append(&mut self, other: &Self) {
        let start = self.bytes.len();
        self.bytes.extend_from_slice(&other.bytes);
        self.ends.extend(other.ends.iter().map(|(key, value)| (start + key, start + value)));
    }

    pub fn clear(&mut self) {
        self.bytes.clear();
        self.ends.clear();
    }

    pub fn shrink_to(&mut self, bytes: usize) {
        self.bytes.shrink_to(bytes);
    }

    /// Removes the last record, and returns its key and value.
    pub fn pop(&mut self) -> Option<(Vec<u8>, Vec<u8>)> {
        let (key_end, _) = self.ends.pop()?;
        let value = self.bytes.split_off(key_end);
        let key = self.bytes.split_off(self.ends.last().map_or(0, |ends| ends.1));
        Some((key, value))
    }

    /// Each record's key and value.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (&[u8], &[u8])> + Clone {
        self.ends.iter().enumerate().map(|(index, &(key_end, value_end))| {
            let start = index.checked_sub(1).map_or(0, |previous| self.ends[previous].1);
            (&self.bytes[start..key_end], &self.bytes[key_end..value_end])
        })
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    pub fn byte_size(&self) -> usize {
        self.bytes.len()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn records_come_back_as_they_went_in() {
        let mut batch = Batch::default();
        batch.push(b"k1", b"");
        batch.push(b"", b"v2");
        batch.push(b"k3", b"v3");
        assert_eq!(batch.pop(), Some((b"k3".to_vec(), b"v3".to_vec())));
        let records: Vec<_> = batch.iter().collect();
        assert_eq!(records, [(&b"k1"[..], &b""[..]), (&b""[..], &b"v2"[..])]);
        assert_eq!(batch.byte_size(), 4);
    }
}
