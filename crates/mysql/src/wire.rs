//! Bounds-checked reading of the binlog's little-endian structures.

/// Buffers are let go after an event this large, so that one big row does not pin its memory.
pub(crate) const MAX_KEPT_BYTES: usize = 1 << 20;

/// Why some bytes cannot be what they claim to be.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Damage(pub &'static str);

const TOO_SHORT: Damage = Damage("it ends too soon");

/// The bytes that are still to be read.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[inline]
    pub fn take(&mut self, length: usize) -> Result<&'a [u8], Damage> {
        let (taken, rest) = self.0.split_at_checked(length).ok_or(TOO_SHORT)?;
        self.0 = rest;
        Ok(taken)
    }

    #[inline]
    pub fn array<const N: usize>(&mut self) -> Result<[u8; N], Damage> {
        let (taken, rest) = self.0.split_first_chunk().ok_or(TOO_SHORT)?;
        self.0 = rest;
        Ok(*taken)
    }

    #[inline]
    pub fn byte(&mut self) -> Result<u8, Damage> {
        self.array().map(|[byte]| byte)
    }

    /// A little-endian number of at most eight bytes.
    #[inline]
    pub fn little(&mut self, width: usize) -> Result<u64, Damage> {
        let bytes = self.take(width)?.iter().rev();
        Ok(bytes.fold(0, |number, &byte| number << 8 | u64::from(byte)))
    }

    /// A big-endian number of at most eight bytes.
    #[inline]
    pub fn big(&mut self, width: usize) -> Result<u64, Damage> {
        let bytes = self.take(width)?.iter();
        Ok(bytes.fold(0, |number, &byte| number << 8 | u64::from(byte)))
    }

    /// Bytes that follow their length, itself `width` bytes long.
    #[inline]
    pub fn prefixed(&mut self, width: usize) -> Result<&'a [u8], Damage> {
        let length = self.little(width)?;
        self.take(length as usize)
    }

    /// What MySQL calls a length-encoded integer.
    pub fn packed(&mut self) -> Result<usize, Damage> {
        let number = match self.byte()? {
            small @ ..=250 => small.into(),
            252 => self.little(2)?,
            253 => self.little(3)?,
            254 => self.little(8)?,
            _ => return Err(Damage("a length is malformed")),
        };
        usize::try_from(number).map_err(|_| TOO_SHORT)
    }

    pub fn packed_bytes(&mut self) -> Result<&'a [u8], Damage> {
        let length = self.packed()?;
        self.take(length)
    }
}

/// Reads a bitmap that starts at each byte's lowest bit.
#[inline]
pub(crate) fn bit(bitmap: &[u8], index: usize) -> bool {
    bitmap.get(index / 8).is_some_and(|byte| byte >> (index % 8) & 1 == 1)
}
