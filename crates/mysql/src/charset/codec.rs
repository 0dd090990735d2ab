use std::collections::BTreeMap;
use std::sync::Arc;

use skidway_envelope::Row;

use super::{Charset, CodeTable};

/// What MySQL shows for bytes that are no character.
pub(super) const UNKNOWN: char = '?';

/// MySQL's latin1 is Windows-1252, whose five gaps it maps to the control characters.
const LATIN1_FROM_0X80: [char; 32] = [
    '€', '\u{81}', '‚', 'ƒ', '„', '…', '†', '‡', 'ˆ', '‰', 'Š', '‹', 'Œ', '\u{8d}', 'Ž', '\u{8f}',
    '\u{90}', '‘', '’', '“', '”', '•', '–', '—', '˜', '™', 'š', '›', 'œ', '\u{9d}', 'ž', 'Ÿ',
];

/// The charsets that can be decoded. The default has those that need no table from the server.
#[derive(Debug, Clone, Default)]
pub struct Charsets {
    tables: BTreeMap<Charset, Arc<CodeTable>>,
}

impl Charsets {
    pub(crate) fn codec(&self, charset: Charset) -> Option<Codec> {
        Some(match charset.name() {
            "utf8mb4" | "utf8mb3" | "binary" => Codec::Utf8,
            "ascii" => Codec::Ascii,
            "latin1" => Codec::Latin1,
            "ucs2" => Codec::Ucs2,
            "utf16" => Codec::Utf16,
            "utf16le" => Codec::Utf16Le,
            "utf32" => Codec::Utf32,
            _ => Codec::Table(self.tables.get(&charset)?.clone()),
        })
    }

    pub(crate) fn insert(&mut self, charset: Charset, table: CodeTable) {
        self.tables.insert(charset, Arc::new(table));
    }
}

/// Converts between one charset and UTF-8.
#[derive(Debug, Clone)]
pub(crate) enum Codec {
    Utf8,
    Ascii,
    Latin1,
    Ucs2,
    Utf16,
    Utf16Le,
    Utf32,
    Table(Arc<CodeTable>),
}

impl Codec {
    /// Writes a text field. `scratch` is used only if the bytes are not UTF-8 already.
    #[inline]
    pub fn write(&self, bytes: &[u8], scratch: &mut String, row: &mut Row) {
        let unchanged = match self {
            Self::Utf8 => bytes.is_ascii() || str::from_utf8(bytes).is_ok(),
            Self::Ascii | Self::Latin1 => bytes.is_ascii(),
            _ => false,
        };
        if unchanged {
            row.bytes(bytes);
        } else {
            scratch.clear();
            self.append(bytes, scratch);
            row.text(scratch);
        }
    }

    pub fn decode(&self, bytes: &[u8]) -> String {
        let mut text = String::new();
        self.append(bytes, &mut text);
        text
    }

    fn append(&self, bytes: &[u8], out: &mut String) {
        let scalar = |number: u32| char::from_u32(number).unwrap_or(UNKNOWN);
        let pairs = bytes.as_chunks().0.iter().copied();
        let mut utf16 = |unit: fn([u8; 2]) -> u16| {
            let characters = char::decode_utf16(pairs.clone().map(unit));
            out.extend(characters.map(|c| c.unwrap_or(UNKNOWN)));
        };
        match self {
            Self::Utf16 => utf16(u16::from_be_bytes),
            Self::Utf16Le => utf16(u16::from_le_bytes),
            Self::Ucs2 => out.extend(pairs.map(|pair| scalar(u16::from_be_bytes(pair).into()))),
            Self::Utf32 => {
                let units = bytes.as_chunks().0.iter();
                out.extend(units.map(|&unit| scalar(u32::from_be_bytes(unit))));
            }
            Self::Utf8 => {
                for chunk in bytes.utf8_chunks() {
                    out.push_str(chunk.valid());
                    out.extend(chunk.invalid().iter().map(|_| UNKNOWN));
                }
            }
            Self::Ascii => out.extend(bytes.iter().map(|&byte| match byte {
                ..0x80 => byte.into(),
                _ => UNKNOWN,
            })),
            Self::Latin1 => out.extend(bytes.iter().map(|&byte| latin1(byte))),
            Self::Table(table) => table.append(bytes, out),
        }
    }

    /// The only bytes that decode to `text`. None if there are none, or may be others.
    pub fn encode(&self, text: &str) -> Option<Vec<u8>> {
        let units = text.encode_utf16();
        match self {
            Self::Ascii | Self::Ucs2 | Self::Table(_) if text.contains(UNKNOWN) => None,
            Self::Utf8 => Some(text.into()),
            Self::Ascii => text.is_ascii().then(|| text.into()),
            Self::Latin1 => {
                let byte = |c| (0..=u8::MAX).find(|&byte| latin1(byte) == c);
                text.chars().map(byte).collect()
            }
            Self::Ucs2 | Self::Utf16 => Some(units.flat_map(u16::to_be_bytes).collect()),
            Self::Utf16Le => Some(units.flat_map(u16::to_le_bytes).collect()),
            Self::Utf32 => {
                let scalars = text.chars().map(u32::from);
                Some(scalars.flat_map(u32::to_be_bytes).collect())
            }
            Self::Table(table) => table.encode(text),
        }
    }
}

fn latin1(byte: u8) -> char {
    match byte {
        0x80..0xa0 => LATIN1_FROM_0X80[usize::from(byte - 0x80)],
        _ => byte.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_survives_a_round_trip() {
        for (codec, text) in [
            (Codec::Utf8, "é🦉?"),
            (Codec::Ascii, "a\0"),
            (Codec::Latin1, "€é\u{81}Ÿ?"),
            (Codec::Ucs2, "é日"),
            (Codec::Utf16, "é🦉"),
            (Codec::Utf16Le, "é🦉"),
            (Codec::Utf32, "é🦉"),
        ] {
            assert_eq!(codec.decode(&codec.encode(text).unwrap()), text);
        }
    }

    #[test]
    fn bytes_that_are_no_character_become_question_marks() {
        assert_eq!(Codec::Ascii.decode(b"a\xe9"), "a?");
        assert_eq!(Codec::Utf8.decode(b"\xc3(\xed\xa0\x80"), "?(???");
        assert_eq!(Codec::Ucs2.decode(b"\xd8\x3e\xdd\x89"), "??");
        assert_eq!(Codec::Ascii.encode("a?"), None);
    }
}
