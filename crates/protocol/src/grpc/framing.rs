//! Messages in a stream of bytes: each follows a compression flag and its length.

use std::mem;

use bytes::{Buf, BufMut, Bytes, BytesMut};

const PREFIX: usize = 5;

/// Encodes a message with its prefix.
pub fn frame(message: &impl prost::Message) -> Bytes {
    let length = message.encoded_len();
    let mut framed = Vec::with_capacity(PREFIX + length);
    framed.put_u8(0);
    // A peer refuses this length, as it would the true one.
    framed.put_u32(u32::try_from(length).unwrap_or(u32::MAX));
    message.encode_raw(&mut framed);
    framed.into()
}

/// Why a stream's next message cannot be read.
#[derive(Debug, thiserror::Error, PartialEq, Eq)]
pub enum FrameError {
    #[error("compressed messages are not supported")]
    Compressed,
    #[error("the message has {length} bytes, and the limit is {limit}")]
    TooLarge { length: usize, limit: usize },
}

/// Finds messages in the chunks of a stream. One that arrives in a single chunk is not copied.
#[derive(Default)]
pub struct Deframer {
    pending: Bytes,
}

impl Deframer {
    /// Adds the next chunk.
    pub fn push(&mut self, chunk: Bytes) {
        self.pending = if self.pending.is_empty() {
            chunk
        } else {
            let mut joined = BytesMut::from(mem::take(&mut self.pending));
            joined.extend_from_slice(&chunk);
            joined.freeze()
        };
    }

    /// Takes the next message if it is whole. One over `limit` is refused as soon as its length is known.
    pub fn pop(&mut self, limit: usize) -> Result<Option<Bytes>, FrameError> {
        let Some(&[compressed, ref length @ ..]) = self.pending.first_chunk::<PREFIX>() else { return Ok(None) };
        let length = u32::from_be_bytes(*length) as usize;
        if compressed != 0 {
            return Err(FrameError::Compressed);
        }
        if length > limit {
            return Err(FrameError::TooLarge { length, limit });
        }
        if self.pending.len() < PREFIX + length {
            return Ok(None);
        }
        self.pending.advance(PREFIX);
        Ok(Some(self.pending.split_to(length)))
    }

    /// As much of the next message as has arrived.
    pub fn partial(&self) -> Bytes {
        self.pending.slice(PREFIX.min(self.pending.len())..)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_same_messages_however_the_stream_is_cut() {
        let messages = ["first".to_owned(), String::new(), "x".repeat(300)];
        let stream: Vec<u8> = messages.iter().flat_map(frame).collect();
        for size in 1..=stream.len() {
            let mut deframer = Deframer::default();
            let mut found = Vec::new();
            for chunk in stream.chunks(size) {
                deframer.push(Bytes::copy_from_slice(chunk));
                while let Some(message) = deframer.pop(1000).unwrap() {
                    found.push(<String as prost::Message>::decode(message).unwrap());
                }
            }
            assert_eq!(found, messages, "in chunks of {size}");
        }
    }

    #[test]
    fn refuses_by_the_prefix_alone() {
        for (prefix, error) in [
            (&[0, 0, 0, 1, 1], FrameError::TooLarge { length: 257, limit: 256 }),
            (&[1, 0, 0, 0, 1], FrameError::Compressed),
        ] {
            let mut deframer = Deframer::default();
            deframer.push(Bytes::from_static(prefix));
            assert_eq!(deframer.pop(256), Err(error));
        }
    }
}
