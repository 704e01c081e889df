//! Profiles as bytes: the same records go over the socket, into stores and into exported files.
//!
//! A record is a 32-bit length, a 64-bit XXH3 of the payload, both little-endian, and the payload in
//! postcard. A damaged payload costs only its own record.

use super::function::Profile;
use crate::file::replace_file;
use crate::text::MAX_NAME;
use serde::Deserialize;
use std::io;
use std::path::Path;
use xxhash_rust::xxh3::xxh3_64;

/// The version of records, and so of stores and files.
pub const FORMAT: u16 = 1;
/// The most bytes in a record. That holds a function of which about 3,000 instructions have run.
pub const MAX_RECORD: usize = 64 << 10;
/// The most bytes of records that one service has in a file, or is sent by a daemon.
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

/// The first fields of a [`Profile`], which can be read without decoding the rest.
#[derive(Clone, Copy, Debug, Deserialize)]
pub struct Head<'a> {
    pub key: u64,
    pub name: &'a str,
    pub learned_at: u64,
    /// The length of [`Profile::entries`], which postcard writes before its items.
    pub entries: usize,
}

/// An encoded profile whose length and checksum have been verified.
#[derive(Clone, Copy, Debug)]
pub struct Record<'a> {
    pub head: Head<'a>,
    /// The whole record, including its header.
    pub bytes: &'a [u8],
}

impl<'a> Record<'a> {
    pub fn new(bytes: &'a [u8]) -> Result<Record<'a>, Damage> {
        if length_of(bytes)? != bytes.len() {
            return Err(Damage::Malformed);
        }
        let (header, payload) = bytes.split_at(HEADER);
        if header[4..] != xxh3_64(payload).to_le_bytes() {
            return Err(Damage::Checksum);
        }
        let head: Head = postcard::from_bytes(payload).map_err(|_| Damage::Malformed)?;
        if head.name.len() > MAX_NAME {
            return Err(Damage::Malformed);
        }
        Ok(Record { head, bytes })
    }

    pub fn decode(self) -> Result<Profile, Damage> {
        postcard::from_bytes(&self.bytes[HEADER..]).map_err(|_| Damage::Malformed)
    }
}

impl Profile {
    /// Returns the profile as a record, or `None` if that would exceed [`MAX_RECORD`].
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

/// The length of the first record in `bytes`, including its header.
fn length_of(bytes: &[u8]) -> Result<usize, Damage> {
    let length =
        HEADER + u32::from_le_bytes(*bytes.first_chunk().ok_or(Damage::CutShort)?) as usize;
    match length {
        _ if length > MAX_RECORD => Err(Damage::TooLarge),
        _ if length > bytes.len() => Err(Damage::CutShort),
        _ => Ok(length),
    }
}

/// Iterates over a stream of records. It continues after a damaged payload, but ends after a
/// damaged length, which hides where the next record starts.
pub fn records(mut rest: &[u8]) -> impl Iterator<Item = Result<Record<'_>, Damage>> {
    std::iter::from_fn(move || {
        let all = Some(std::mem::take(&mut rest)).filter(|all| !all.is_empty())?;
        Some(length_of(all).and_then(|length| {
            rest = &all[length..];
            Record::new(&all[..length])
        }))
    })
}

/// Reassembles records from pieces of any size.
#[derive(Default)]
pub struct RecordReader(Vec<u8>);

impl RecordReader {
    /// Returns the records that `piece` completes. After an error, the rest of the stream is lost.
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

/// Checks the header of an exported file, and returns the records after it.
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
    replace_file(path, &[&file_header(), records].concat())
}
