//! A plain binary encoding for values that are too many or too large for JSON: little-endian numbers, and byte
//! strings that follow their length.

use bytes::{Buf, BufMut, Bytes};

/// Builds a value.
#[derive(Default)]
pub struct Writer(Vec<u8>);

impl Writer {
    /// Starts a value of about `capacity` bytes.
    pub fn with_capacity(capacity: usize) -> Self {
        Self(Vec::with_capacity(capacity))
    }

    /// Adds a number, in seven bits a byte.
    pub fn number(&mut self, mut number: u64) -> &mut Self {
        while number >= 0x80 {
            self.0.put_u8(number as u8 | 0x80);
            number >>= 7;
        }
        self.0.put_u8(number as u8);
        self
    }

    /// Adds bytes or text.
    pub fn bytes(&mut self, bytes: impl AsRef<[u8]>) -> &mut Self {
        let bytes = bytes.as_ref();
        self.number(bytes.len() as u64).0.put_slice(bytes);
        self
    }

    /// The value.
    pub fn finish(self) -> Bytes {
        self.0.into()
    }
}

/// Takes a value apart, in the order that it was built. Each method gives `None` if the value is malformed.
pub struct Reader<'a> {
    whole: &'a Bytes,
    rest: &'a [u8],
}

impl<'a> Reader<'a> {
    /// Starts at the beginning of `value`.
    pub fn new(value: &'a Bytes) -> Self {
        Self { whole: value, rest: value }
    }

    /// The next number.
    pub fn number(&mut self) -> Option<u64> {
        let mut number = 0;
        for shift in (0..64).step_by(7) {
            let byte = self.rest.try_get_u8().ok()?;
            number |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(number);
            }
        }
        None
    }

    /// The next bytes, borrowed.
    pub fn slice(&mut self) -> Option<&'a [u8]> {
        let length = usize::try_from(self.number()?).ok()?;
        self.rest.split_off(..length)
    }

    /// The next bytes, sharing the value's memory.
    pub fn bytes(&mut self) -> Option<Bytes> {
        self.slice().map(|slice| self.whole.slice_ref(slice))
    }

    /// The next text.
    pub fn text(&mut self) -> Option<&'a str> {
        str::from_utf8(self.slice()?).ok()
    }
}
