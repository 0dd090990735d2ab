//! Avro's binary primitives, and Confluent's framing.

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Malformed(pub &'static str);

/// The two branches of a `["null", T]` union.
pub(crate) const NULL: u8 = 0;
pub(crate) const PRESENT: u8 = 2;

#[inline]
pub(crate) fn put_long(out: &mut Vec<u8>, value: i64) {
    let mut zigzag = ((value << 1) ^ (value >> 63)) as u64;
    while zigzag >= 0x80 {
        out.push(zigzag as u8 | 0x80);
        zigzag >>= 7;
    }
    out.push(zigzag as u8);
}

/// Also a string, which has the same encoding.
#[inline]
pub(crate) fn put_bytes(out: &mut Vec<u8>, bytes: impl AsRef<[u8]>) {
    put_long(out, bytes.as_ref().len() as i64);
    out.extend_from_slice(bytes.as_ref());
}

pub(crate) fn put_frame(out: &mut Vec<u8>, schema_id: u32) {
    out.push(0);
    out.extend_from_slice(&schema_id.to_be_bytes());
}

/// The bytes of a datum that have not been read yet.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    /// Starts after the frame.
    pub fn framed(bytes: &'a [u8]) -> Result<Self, Malformed> {
        match bytes {
            [0, _, _, _, _, datum @ ..] => Ok(Self(datum)),
            _ => Err(Malformed("it lacks the Confluent frame")),
        }
    }

    #[inline]
    pub fn take(&mut self, count: usize) -> Result<&'a [u8], Malformed> {
        self.0.split_off(..count).ok_or(Malformed("it ends early"))
    }

    #[inline]
    pub fn array<const N: usize>(&mut self) -> Result<[u8; N], Malformed> {
        let (bytes, rest) = self.0.split_first_chunk().ok_or(Malformed("it ends early"))?;
        self.0 = rest;
        Ok(*bytes)
    }

    #[inline(always)]
    pub fn long(&mut self) -> Result<i64, Malformed> {
        let mut zigzag = 0u64;
        for shift in (0..64).step_by(7) {
            let [byte] = self.array()?;
            zigzag |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok((zigzag >> 1) as i64 ^ -((zigzag & 1) as i64));
            }
        }
        Err(Malformed("a number is too long"))
    }

    #[inline(always)]
    pub fn length(&mut self) -> Result<usize, Malformed> {
        usize::try_from(self.long()?).map_err(|_| Malformed("a length is negative"))
    }

    #[inline(always)]
    pub fn bytes(&mut self) -> Result<&'a [u8], Malformed> {
        let length = self.length()?;
        self.take(length)
    }

    #[inline(always)]
    pub fn text(&mut self) -> Result<&'a str, Malformed> {
        str::from_utf8(self.bytes()?).map_err(|_| Malformed("a string is not UTF-8"))
    }

    /// Reads a `["null", T]` union.
    #[inline(always)]
    pub fn nullable<T>(
        &mut self,
        read: impl FnOnce(&mut Self) -> Result<T, Malformed>,
    ) -> Result<Option<T>, Malformed> {
        match self.array()? {
            [NULL] => Ok(None),
            [PRESENT] => read(self).map(Some),
            _ => Err(Malformed("a union has an unknown branch")),
        }
    }

    #[inline]
    pub fn expect(&mut self, value: i64, otherwise: &'static str) -> Result<(), Malformed> {
        if self.long()? == value { Ok(()) } else { Err(Malformed(otherwise)) }
    }

    pub fn finish(self) -> Result<(), Malformed> {
        if self.0.is_empty() { Ok(()) } else { Err(Malformed("bytes follow its end")) }
    }
}
