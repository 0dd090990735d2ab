use skidway_envelope::Row;

use crate::binlog::table_map::Storage;
use crate::charset::Codec;
use crate::model::{DataType, Label};
use crate::server::Server;
use crate::value::decimal::Unscaled;
use crate::value::temporal::{self, Civil, Span};
use crate::value::{self, Scratch, json, labels};
use crate::wire::{Damage, Reader};

/// What a table map adds to the model about one column.
#[derive(Debug)]
pub(super) struct Step {
    /// How many bytes hold a value's length, or an ENUM's or SET's value.
    pub width: u8,
    pub server: Server,
    /// Set outside the key, if there is one: how to pass over a value.
    pub spare: Option<Storage>,
    /// Set for text.
    pub codec: Option<Codec>,
    /// Set where the table map has labels that the model lacks.
    pub labels: Option<Box<[Label]>>,
}

impl Step {
    /// Moves one value that is not NULL.
    #[inline]
    pub fn run(
        &self,
        data_type: &DataType,
        bytes: &mut Reader<'_>,
        scratch: &mut Scratch,
        row: &mut Row,
    ) -> Result<(), Damage> {
        let width = usize::from(self.width);
        match *data_type {
            DataType::Int { bytes: 8, unsigned: true } => {
                row.big_unsigned(u64::from_le_bytes(bytes.array()?));
            }
            DataType::Int { bytes: width, unsigned } => {
                let number = bytes.little(width.into())? as i64;
                let unused = if unsigned { 0 } else { 64 - 8 * width };
                row.long(number << unused >> unused);
            }
            DataType::Year => row.long(match bytes.byte()? {
                0 => 0,
                since_1900 => 1900 + i64::from(since_1900),
            }),
            DataType::Bit { bits } => row.long(bytes.big(bits.div_ceil(8).into())? as i64),
            DataType::Float => row.float(f32::from_le_bytes(bytes.array()?)),
            DataType::Double => row.double(f64::from_le_bytes(bytes.array()?)),
            DataType::Decimal { precision, scale } => {
                Unscaled::unpack(bytes, precision, scale)?.write(row);
            }
            DataType::Date => Civil::read_date(bytes)?.write(row),
            DataType::Datetime { digits } => Civil::read_datetime(bytes, digits)?.write(row),
            DataType::Timestamp { digits } => temporal::write_timestamp(bytes, digits, row)?,
            DataType::Time { digits } => row.long(Span::read(bytes, digits)?.0),
            DataType::Char { .. }
            | DataType::Varchar { .. }
            | DataType::Text { .. }
            | DataType::Spatial { .. } => {
                let value = bytes.prefixed(width)?;
                match &self.codec {
                    Some(codec) => codec.write(value, &mut scratch.text, row),
                    // The binlog drops BINARY's trailing zeros.
                    None => row.binary(value, data_type.padded_width()),
                }
            }
            DataType::Enum { ref labels } => {
                let labels = self.labels.as_deref().unwrap_or(labels);
                row.text(labels::enum_text(labels, bytes.little(width)?)?);
            }
            DataType::Set { ref labels } => {
                let labels = self.labels.as_deref().unwrap_or(labels);
                row.text(labels::set_text(labels, bytes.little(width)?, &mut scratch.text)?);
            }
            DataType::Json => {
                json::print(bytes.prefixed(width)?, self.server, &mut scratch.json)?;
                Codec::Utf8.write(&scratch.json, &mut scratch.text, row);
            }
            DataType::Address { form } => row.text(&form.text(bytes.prefixed(width)?)?),
            DataType::Vector { .. } => value::write_vector(bytes.prefixed(width)?, row)?,
        }
        Ok(())
    }
}
