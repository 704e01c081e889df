//! Reads memory that another thread may be changing, freeing or unmapping.
//!
//! The kernel makes each copy, so a bad address gives an error and no signal. A copy costs a system call, so whole
//! blocks are copied, and kept for the rest of one sample.

use bytemuck::AnyBitPattern;
use rustc_hash::FxHashMap;
use std::cell::RefCell;
use std::collections::hash_map::Entry;

/// A block lies within one page, so it can be read either whole or not at all.
const BLOCK: usize = 1024;
/// Longer reads are refused, since their length comes from memory that may be anything.
const LONGEST_READ: usize = 4 << 20;

/// This process's memory, as an [`Inspector`](crate::Inspector) sees it. Any address may be tried, and what comes back
/// may be stale, torn, or part of another object.
pub struct Memory {
    process: libc::pid_t,
    cache: RefCell<Cache>,
}

#[derive(Default)]
struct Cache {
    /// The index in `blocks` of the copy from each address.
    places: FxHashMap<usize, usize>,
    blocks: Vec<[u8; BLOCK]>,
}

impl Memory {
    pub(crate) fn new() -> Memory {
        Memory { process: std::process::id() as libc::pid_t, cache: RefCell::default() }
    }

    /// Has later reads see the memory as it is then.
    pub(crate) fn refresh(&mut self) {
        let Cache { places, blocks } = self.cache.get_mut();
        places.clear();
        blocks.clear();
    }

    /// The value at `offset` bytes past an address.
    pub fn read<T: AnyBitPattern>(&self, address: usize, offset: usize) -> Option<T> {
        let (mut bytes, mut at) = ([0; 32], address.checked_add(offset)?);
        let bytes = bytes.get_mut(..size_of::<T>())?;
        let mut rest = &mut *bytes;
        while let Some(part) = rest.split_off_mut(..rest.len().min(BLOCK - at % BLOCK))
            && !part.is_empty()
        {
            self.read_in_block(at, part)?;
            at += part.len();
        }
        Some(bytemuck::pod_read_unaligned(bytes))
    }

    /// The pointer at `offset` bytes past an address, unless it is null.
    pub fn pointer(&self, address: usize, offset: usize) -> Option<usize> {
        self.read(address, offset).filter(|&pointer| pointer != 0)
    }

    /// Up to 4 MiB.
    pub fn bytes(&self, address: usize, length: usize) -> Option<Vec<u8>> {
        let mut bytes = Vec::new();
        if length > LONGEST_READ || bytes.try_reserve_exact(length).is_err() {
            return None;
        }
        bytes.resize(length, 0);
        self.copy(address, &mut bytes)?;
        Some(bytes)
    }

    fn read_in_block(&self, address: usize, bytes: &mut [u8]) -> Option<()> {
        let Cache { places, blocks } = &mut *self.cache.borrow_mut();
        let start = address - address % BLOCK;
        if let Entry::Vacant(place) = places.entry(start) {
            let mut block = [0; BLOCK];
            self.copy(start, &mut block)?;
            place.insert(blocks.len());
            blocks.push(block);
        }
        bytes.copy_from_slice(&blocks[places[&start]][address - start..][..bytes.len()]);
        Some(())
    }

    fn copy(&self, address: usize, bytes: &mut [u8]) -> Option<()> {
        let to = libc::iovec { iov_base: bytes.as_mut_ptr().cast(), iov_len: bytes.len() };
        let from = libc::iovec { iov_base: std::ptr::without_provenance_mut(address), ..to };
        // SAFETY: the kernel checks the source, and writes only to `bytes`.
        let copied = unsafe { libc::process_vm_readv(self.process, &to, 1, &from, 1, 0) };
        (copied == bytes.len() as isize).then_some(())
    }
}
