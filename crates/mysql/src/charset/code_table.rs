use super::codec::UNKNOWN;

/// A legacy charset, as the server itself converts it. No library agrees with MySQL on all codes.
///
/// A code is a character's bytes, read as a big-endian number.
pub(crate) struct CodeTable {
    singles: [Option<char>; 256],
    by_code: Vec<(u32, char)>,
    by_char: Vec<(char, u32)>,
    /// Whether this is GB18030, whose four-byte codes beyond the table follow a formula.
    four_bytes: bool,
}

/// The index of the four-byte GB18030 code of U+10000.
const GB18030_FIRST_SUPPLEMENTARY: u32 = 189_000;

impl CodeTable {
    pub fn new(mut by_code: Vec<(u32, char)>) -> Self {
        by_code.sort_unstable();
        let mut by_char: Vec<_> = by_code.iter().map(|&(code, c)| (c, code)).collect();
        by_char.sort_unstable();
        let mut singles = [None; 256];
        for &(code, c) in by_code.iter().take_while(|(code, _)| *code < 256) {
            singles[code as usize] = Some(c);
        }
        Self {
            singles,
            four_bytes: by_code.last().is_some_and(|(code, _)| code >> 24 != 0),
            by_code,
            by_char,
        }
    }

    pub(super) fn append(&self, mut bytes: &[u8], out: &mut String) {
        while let Some(&first) = bytes.first() {
            let single = self.singles[usize::from(first)].map(|c| (c, 1));
            let (c, length) = single.or_else(|| self.longer(bytes)).unwrap_or((UNKNOWN, 1));
            out.push(c);
            bytes = &bytes[length..];
        }
    }

    fn longer(&self, bytes: &[u8]) -> Option<(char, usize)> {
        let mut code = 0;
        for (index, &byte) in bytes.iter().take(4).enumerate() {
            code = code << 8 | u32::from(byte);
            if index > 0
                && let Ok(found) = self.by_code.binary_search_by_key(&code, |entry| entry.0)
            {
                return Some((self.by_code[found].1, index + 1));
            }
        }
        match *bytes {
            [a @ 0x81..=0xfe, b @ 0x30..=0x39, c @ 0x81..=0xfe, d @ 0x30..=0x39, ..]
                if self.four_bytes =>
            {
                let [a, b, c, d] = [a - 0x81, b - 0x30, c - 0x81, d - 0x30].map(u32::from);
                let index = ((a * 10 + b) * 126 + c) * 10 + d;
                let offset = index.checked_sub(GB18030_FIRST_SUPPLEMENTARY);
                let found = offset.and_then(|offset| char::from_u32(0x10000 + offset));
                Some((found.unwrap_or(UNKNOWN), 4))
            }
            _ => None,
        }
    }

    pub(super) fn encode(&self, text: &str) -> Option<Vec<u8>> {
        let mut bytes = Vec::new();
        for c in text.chars() {
            let first = self.by_char.partition_point(|entry| entry.0 < c);
            let mut entries = self.by_char[first..].iter().take_while(|entry| entry.0 == c);
            let (Some(&(_, code)), None) = (entries.next(), entries.next()) else {
                return None;
            };
            let unused = (code.leading_zeros() as usize / 8).min(3);
            bytes.extend_from_slice(&code.to_be_bytes()[unused..]);
        }
        Some(bytes)
    }
}

impl std::fmt::Debug for CodeTable {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "CodeTable({} codes)", self.by_code.len())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn codes_of_every_length_decode_and_only_unique_ones_encode() {
        let table = CodeTable::new(vec![
            (0x00, '\0'),
            (0x61, 'a'),
            (0xb0a1, '啊'),
            (0xa1a1, '∵'),
            (0xa1a2, '∵'),
            (0x8130_8130, '\u{80}'),
        ]);
        let mut text = String::new();
        table.append(b"a\xb0\xa1\x81\x30\x81\x30\x95\x30\xe0\x33\xb0", &mut text);
        assert_eq!(text, "a啊\u{80}🧑?");
        assert_eq!(table.encode("\0a啊").unwrap(), b"\0a\xb0\xa1");
        assert_eq!(table.encode("∵"), None);
        assert_eq!(table.encode("b"), None);
    }
}
