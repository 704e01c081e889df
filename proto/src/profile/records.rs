//! Profiles as bytes: the same records go over the socket, into stores and into exported files.
//!
//! A record is a 32-bit length, a 64-bit XXH3 of the payload, both little-endian, and the payload in
//! postcard. A damaged payload costs only its own record.

use super::Profile;
use serde::Deserialize;
use std::io;
use std::path::Path;
use xxhash_rust::xxh3::xxh3_64;

/// The version of records, and so of stores and files.
pub const FORMAT: u16 = 1;
/// In bytes. It holds a function of which about 3,000 instructions have run.
pub const MAX_RECORD: usize = 64 << 10;
/// In bytes, for one service.
pub const MAX_FILE: usize = 8 << 20;
const HEADER: usize = 12;
const MAGIC: &[u8; 8] = b"jitdprof";

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Damage {
    #[error("a profile does not match its checksum")]
    Checksum,
    #[error("a profile is malformed")]
    Malformed,
    #[error("a profile is over the limit of {MAX_RECORD} bytes")]
    TooLarge,
    #[error("the last profile is cut short")]
    CutShort,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum FileError {
    #[error("it is not a file of jitd's profiles")]
    Foreign,
    #[error("it has format {0}, and this jitd reads up to {FORMAT}")]
    Newer(u16),
    #[error("it is over the limit of {} MiB", MAX_FILE >> 20)]
    TooLarge,
}

/// The first fields of a [`Profile`], which are quick to read.
#[derive(Clone, Copy, Debug, Deserialize)]
pub struct Head<'a> {
    pub key: u64,
    pub name: &'a str,
    pub learned_at: u64,
    /// How many there are.
    pub entries: usize,
}

/// One whose checksum is right.
#[derive(Clone, Copy, Debug)]
pub struct Record<'a> {
    pub head: Head<'a>,
    /// With its header.
    pub bytes: &'a [u8],
}

impl<'a> Record<'a> {
    pub fn new(bytes: &'a [u8]) -> Result<Record<'a>, Damage> {
        (length_of(bytes)? == bytes.len()).then_some(()).ok_or(Damage::Malformed)?;
        let (header, payload) = bytes.split_at(HEADER);
        (header[4..] == xxh3_64(payload).to_le_bytes()).then_some(()).ok_or(Damage::Checksum)?;
        let head: Head = postcard::from_bytes(payload).map_err(|_| Damage::Malformed)?;
        (head.name.len() <= crate::MAX_NAME)
            .then_some(Record { head, bytes })
            .ok_or(Damage::Malformed)
    }

    pub fn decode(self) -> Result<Profile, Damage> {
        postcard::from_bytes(&self.bytes[HEADER..]).map_err(|_| Damage::Malformed)
    }
}

impl Profile {
    /// None if it is too large.
    pub fn encode(&self) -> Option<Vec<u8>> {
        let payload =
            postcard::to_stdvec(self).ok().filter(|it| HEADER + it.len() <= MAX_RECORD)?;
        let (length, checksum) = (payload.len() as u32, xxh3_64(&payload));
        Some([&length.to_le_bytes()[..], &checksum.to_le_bytes(), &payload].concat())
    }

    pub fn decode(record: &[u8]) -> Result<Profile, Damage> {
        Record::new(record)?.decode()
    }
}

/// Of the record at the start of the bytes, with its header.
fn length_of(bytes: &[u8]) -> Result<usize, Damage> {
    let length =
        HEADER + u32::from_le_bytes(*bytes.first_chunk().ok_or(Damage::CutShort)?) as usize;
    match length {
        _ if length > MAX_RECORD => Err(Damage::TooLarge),
        _ if length > bytes.len() => Err(Damage::CutShort),
        _ => Ok(length),
    }
}

/// It ends after damage that hides where the next record starts.
pub fn records(mut rest: &[u8]) -> impl Iterator<Item = Result<Record<'_>, Damage>> {
    std::iter::from_fn(move || {
        let all = Some(std::mem::take(&mut rest)).filter(|all| !all.is_empty())?;
        Some(length_of(all).and_then(|length| {
            rest = &all[length..];
            Record::new(&all[..length])
        }))
    })
}

/// Puts records together from pieces of any size.
#[derive(Default)]
pub struct RecordReader(Vec<u8>);

impl RecordReader {
    /// Returns the records that are whole by now. After an error, the stream is of no more use.
    pub fn feed(&mut self, piece: &[u8]) -> Result<Vec<u8>, Damage> {
        self.0.extend_from_slice(piece);
        let mut whole = 0;
        loop {
            match length_of(&self.0[whole..]) {
                Ok(length) => whole += length,
                Err(Damage::CutShort) => return Ok(self.0.drain(..whole).collect()),
                Err(damage) => return Err(damage),
            }
        }
    }
}

/// What comes before the records of a file.
pub fn file_header() -> Vec<u8> {
    [&MAGIC[..], &FORMAT.to_le_bytes()].concat()
}

/// Returns the file's records.
pub fn open_file(bytes: &[u8]) -> Result<&[u8], FileError> {
    let after_magic = bytes.strip_prefix(MAGIC).and_then(<[u8]>::split_first_chunk);
    let (&version, records) = after_magic.ok_or(FileError::Foreign)?;
    match u16::from_le_bytes(version) {
        0 => Err(FileError::Foreign),
        version if version > FORMAT => Err(FileError::Newer(version)),
        _ if records.len() > MAX_FILE => Err(FileError::TooLarge),
        _ => Ok(records),
    }
}

pub fn write_file(path: &Path, records: &[u8]) -> io::Result<()> {
    crate::replace_file(path, &[&file_header(), records].concat())
}
