//! Just enough of Thrift's compact protocol to check sizes before the parquet crate, which keeps
//! its own parser private, allocates or recurses by them.

/// Deeper than any structure in the format.
const MAX_DEPTH: usize = 16;

const TRUE: u8 = 1;
const FALSE: u8 = 2;
const BYTE: u8 = 3;
const I16: u8 = 4;
const I32: u8 = 5;
const I64: u8 = 6;
const DOUBLE: u8 = 7;
const BINARY: u8 = 8;
const LIST: u8 = 9;
const SET: u8 = 10;
const STRUCT: u8 = 12;

/// The bytes not yet read. Methods give `None` if they run out or make no sense.
pub struct ThriftCursor<'a>(pub &'a [u8]);

/// The start of a field of a structure.
#[derive(Clone, Copy)]
pub struct Field {
    pub id: i64,
    kind: u8,
}

impl Field {
    /// A truth value is held in its field's start.
    pub fn is_true(self) -> bool {
        self.kind == TRUE
    }

    pub fn is_binary(self) -> bool {
        self.kind == BINARY
    }
}

impl<'a> ThriftCursor<'a> {
    pub fn bytes(&mut self, count: usize) -> Option<&'a [u8]> {
        self.0.split_off(..count)
    }

    #[inline]
    pub fn varint(&mut self) -> Option<u64> {
        let mut value = 0;
        for shift in (0..64).step_by(7) {
            let byte = *self.0.split_off_first()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(value);
            }
        }
        None
    }

    pub fn zigzag(&mut self) -> Option<i64> {
        self.varint().map(|value| (value >> 1) as i64 ^ -((value & 1) as i64))
    }

    /// The value of a 32-bit field that can't be negative.
    pub fn count(&mut self, field: Field) -> Option<usize> {
        let value = self.zigzag().filter(|_| field.kind == I32)?;
        usize::try_from(i32::try_from(value).ok()?).ok()
    }

    /// The field after the one numbered `last`, or `Some(None)` at the end of the structure.
    pub fn field(&mut self, last: i64) -> Option<Option<Field>> {
        let byte = *self.0.split_off_first()?;
        let id = match (byte & 0xf, byte >> 4) {
            (0, _) => return Some(None),
            (_, 0) => self.zigzag()?,
            (_, step) => last.checked_add(step.into())?,
        };
        Some(Some(Field { id, kind: byte & 0xf }))
    }

    /// Calls `read` on each field of a structure. It must read or skip the value.
    pub fn fields(&mut self, mut read: impl FnMut(&mut Self, Field) -> Option<()>) -> Option<()> {
        let mut last = 0;
        while let Some(field) = self.field(last)? {
            read(self, field)?;
            last = field.id;
        }
        Some(())
    }

    /// The length of a list, and the kind of its items.
    pub fn list(&mut self) -> Option<(u64, u8)> {
        let byte = *self.0.split_off_first()?;
        Some((if byte >> 4 == 15 { self.varint()? } else { (byte >> 4).into() }, byte & 0xf))
    }

    pub fn skip(&mut self, field: Field) -> Option<()> {
        self.skip_value(field.kind, MAX_DEPTH)
    }

    fn skip_value(&mut self, kind: u8, depth: usize) -> Option<()> {
        let depth = depth.checked_sub(1)?;
        match kind {
            TRUE | FALSE => Some(()),
            BYTE => self.bytes(1).map(drop),
            I16 | I32 | I64 => self.varint().map(drop),
            DOUBLE => self.bytes(8).map(drop),
            BINARY => {
                self.varint().and_then(|length| self.bytes(length.try_into().ok()?)).map(drop)
            }
            LIST | SET => {
                let (length, item) = self.list()?;
                // In a list, each truth value takes a byte.
                let item = if matches!(item, TRUE | FALSE) { BYTE } else { item };
                (0..length).try_for_each(|_| self.skip_value(item, depth))
            }
            STRUCT => self.fields(|cursor, field| cursor.skip_value(field.kind, depth)),
            _ => None,
        }
    }
}
