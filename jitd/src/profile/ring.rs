//! The buffer in which the kernel leaves a perf event's records, as perf_event_open(2) lays it out.

#![allow(unsafe_code)]

use crate::x86_64::PAGE_BYTES;
use memmap2::{MmapOptions, MmapRaw};
use perf_event::Counter;
use std::ffi::{CStr, OsStr};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

/// `PERF_SAMPLE_TID`, `_TIME`, `_CPU`, `_REGS_USER` and `_STACK_USER`.
pub const SAMPLE_FIELDS: u64 = 1 << 1 | 1 << 2 | 1 << 7 | 1 << 12 | 1 << 13;
/// How much of the native stack a sample has. The routines that compiled code calls without writing its frames use less.
pub const STACK_BYTES: usize = 1024;
/// A ring holds the samples of this time, if an unprivileged user may lock so many pages for each CPU.
const CAPACITY: Duration = Duration::from_millis(500);
const MAX_PAGES: usize = 128;
/// The offsets of `data_head` and `data_tail` in `perf_event_mmap_page`.
const HEAD_OFFSET: usize = 1024;
const TAIL_OFFSET: usize = 1032;
/// `PERF_EVENT_IOC_SET_OUTPUT`.
const SET_OUTPUT: libc::Ioctl = 0x2405;
const COMM_IS_EXEC: u16 = 1 << 13;

pub struct Ring {
    mapping: MmapRaw,
    pub counter: Counter,
}

#[derive(Clone)]
pub struct Mapping {
    pub addresses: std::ops::Range<u64>,
    pub offset: u64,
    pub path: PathBuf,
}

pub struct Record {
    pub time: u64,
    pub pid: u32,
    pub thread: u32,
    pub kind: RecordKind,
}

/// Where a thread was in user space, or had entered the kernel.
pub struct Sample {
    pub core: usize,
    pub address: u64,
    /// The top of its native stack, innermost first.
    pub stack: Vec<u64>,
}

pub enum RecordKind {
    Sample(Sample),
    /// The process mapped executable memory.
    Mmap(Mapping),
    Exec,
    /// This many records did not fit in the ring.
    Lost(u64),
}

impl Ring {
    pub fn new(counter: Counter, period: Duration) -> io::Result<Ring> {
        let bytes = CAPACITY.div_duration_f64(period) as usize * STACK_BYTES;
        let pages = bytes.div_ceil(PAGE_BYTES).next_power_of_two().clamp(4, MAX_PAGES);
        Ok(Ring {
            mapping: MmapOptions::new().len((1 + pages) * PAGE_BYTES).map_raw(&counter)?,
            counter,
        })
    }

    /// Redirects another event of the same CPU into this ring.
    pub fn share_with(&self, other: Counter) -> io::Result<Counter> {
        // SAFETY: the request takes a descriptor by value, and both are open.
        match unsafe { libc::ioctl(other.as_raw_fd(), SET_OUTPUT, self.counter.as_raw_fd()) } {
            0 => Ok(other),
            _ => Err(io::Error::last_os_error()),
        }
    }

    fn word(&self, offset: usize) -> &AtomicU64 {
        // SAFETY: both offsets are of aligned words in the first page, which lives as long as we do.
        unsafe { AtomicU64::from_ptr(self.mapping.as_mut_ptr().add(offset).cast()) }
    }

    pub fn drain_into(&mut self, records: &mut Vec<Record>) {
        let (head, tail) = (self.word(HEAD_OFFSET), self.word(TAIL_OFFSET));
        let unread = tail.load(Ordering::Relaxed)..head.load(Ordering::Acquire);
        // SAFETY: each place is in the data pages, and the kernel leaves unread bytes alone.
        let byte = |at: u64| unsafe {
            self.mapping
                .as_ptr()
                .add(PAGE_BYTES + at as usize % (self.mapping.len() - PAGE_BYTES))
                .read()
        };
        let bytes: Vec<u8> = unread.clone().map(byte).collect();
        tail.store(unread.end, Ordering::Release);

        let mut rest = bytes.as_slice();
        while let Some(size @ 8..) = field(rest, 6).map(u16::from_le_bytes)
            && let Some(record) = rest.split_off(..size.into())
        {
            records.extend(parse(record));
        }
    }
}

fn field<const N: usize>(record: &[u8], offset: usize) -> Option<[u8; N]> {
    record.get(offset..)?.first_chunk().copied()
}

fn parse(record: &[u8]) -> Option<Record> {
    const MMAP: u32 = 1;
    const LOST: u32 = 2;
    const COMM: u32 = 3;
    const SAMPLE: u32 = 9;
    let half = |offset| field(record, offset).map(u32::from_le_bytes);
    let word = |offset| field(record, offset).map(u64::from_le_bytes);
    let text = |offset| CStr::from_bytes_until_nul(record.get(offset..)?).ok();
    // Every record but a sample ends with its time and its CPU, because of `sample_id_all`.
    let (pid, thread, mut time) = (half(8)?, half(12)?, word(record.len().checked_sub(16)?)?);
    let kind = match half(0)? {
        SAMPLE => {
            time = word(16)?;
            // The registers are missing if their ABI is zero. The stack's size comes before it, and how much is valid after it.
            word(32).filter(|&abi| abi != 0)?;
            let valid = word(56 + word(48)? as usize).unwrap_or(0) as usize;
            let stack =
                record.get(56..56 + valid)?.as_chunks().0.iter().map(|&it| u64::from_le_bytes(it));
            RecordKind::Sample(Sample {
                core: half(24)? as usize,
                address: word(40)?,
                stack: stack.collect(),
            })
        }
        MMAP => RecordKind::Mmap(Mapping {
            addresses: word(16)?..word(16)?.checked_add(word(24)?)?,
            offset: word(32)?,
            path: OsStr::from_bytes(text(40)?.to_bytes()).into(),
        }),
        COMM if u16::from_le_bytes(field(record, 4)?) & COMM_IS_EXEC != 0 => RecordKind::Exec,
        LOST => RecordKind::Lost(word(16)?),
        _ => return None,
    };
    Some(Record { time, pid, thread, kind })
}
