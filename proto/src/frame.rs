//! Framing: a 16-bit tag, a 32-bit length, both little-endian, and that many bytes of postcard.
//!
//! The length lets a reader skip a message that it does not know. The peer is not trusted, so the
//! decoder checks the length before it waits for the payload, and checks every name before it
//! returns a message. Together these bound what a peer can make the reader keep.

use crate::message::Message;
use crate::text::MAX_NAME;

/// The most bytes in a frame after its header.
pub const MAX_PAYLOAD: usize = 8 << 10;
const HEADER: usize = 6;

/// Why a stream cannot be decoded. The reader must close the connection after any of these.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum DecodeError {
    #[error("a message of {0} bytes is over the limit of {MAX_PAYLOAD}")]
    TooLarge(usize),
    #[error("a message with tag {tag} is malformed: {problem}")]
    Malformed { tag: u16, problem: String },
    #[error("a name of {0} bytes is over the limit of {MAX_NAME}")]
    LongName(usize),
}

impl Message {
    /// Appends the message to `stream` as one frame.
    pub fn encode_to(&self, stream: &mut Vec<u8>) {
        let (tag, payload) = self.to_payload();
        let payload = payload.expect("every message is plain data");
        stream.extend(tag.to_le_bytes());
        stream.extend((payload.len() as u32).to_le_bytes());
        stream.extend(payload);
    }

    /// Cuts a stream of records into pieces that each fit in a frame, and wraps each as a message.
    pub fn pieces(stream: &[u8], wrap: fn(Vec<u8>) -> Message) -> impl Iterator<Item = Message> {
        stream.chunks(MAX_PAYLOAD / 2).map(move |piece| wrap(piece.into()))
    }
}

/// Turns the bytes of a stream, in pieces of any size, into messages.
#[derive(Default)]
pub struct Decoder {
    bytes: Vec<u8>,
    /// How many of `bytes` have been decoded.
    start: usize,
    skipped: u64,
}

impl Decoder {
    pub fn feed(&mut self, bytes: &[u8]) {
        self.bytes.drain(..std::mem::take(&mut self.start));
        self.bytes.extend_from_slice(bytes);
    }

    /// Whether some of a message has been fed, but not all.
    pub fn is_mid_message(&self) -> bool {
        self.start < self.bytes.len()
    }

    /// How many messages with unknown tags were skipped since the last call.
    pub fn take_skipped(&mut self) -> u64 {
        std::mem::take(&mut self.skipped)
    }

    /// The next message with a known tag, or none until more is fed.
    pub fn next_message(&mut self) -> Result<Option<Message>, DecodeError> {
        while let Some((&[tag_low, tag_high, ref length @ ..], rest)) =
            self.bytes[self.start..].split_first_chunk::<HEADER>()
        {
            let (tag, length) =
                (u16::from_le_bytes([tag_low, tag_high]), u32::from_le_bytes(*length) as usize);
            if length > MAX_PAYLOAD {
                return Err(DecodeError::TooLarge(length));
            }
            let Some(payload) = rest.get(..length) else { break };
            self.start += HEADER + length;
            let Some(decoded) = Message::from_payload(tag, payload) else {
                self.skipped += 1;
                continue;
            };
            let message = decoded
                .map_err(|error| DecodeError::Malformed { tag, problem: error.to_string() })?;
            if let Some(name) = message.names().into_iter().find(|name| name.len() > MAX_NAME) {
                return Err(DecodeError::LongName(name.len()));
            }
            return Ok(Some(message));
        }
        // A daemon has a decoder for each of thousands of agents, most of them silent.
        if !self.is_mid_message() {
            (self.bytes, self.start) = (Vec::new(), 0);
        }
        Ok(None)
    }
}
