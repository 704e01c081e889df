//! Reads memory that another thread may be changing, freeing or unmapping.
//!
//! The kernel makes each copy, so a bad address gives an error and no signal. A copy costs a system call, so whole
//! blocks are copied, and kept for the rest of one sample.
//!
//! The call for this is `process_vm_readv`, but seccomp filters often forbid it along with `ptrace`. Under a filter,
//! the bytes are written to a file in memory and read back, which costs a descriptor and two more calls.

use super::descriptor::Descriptor;
use super::sandbox;
use bytemuck::AnyBitPattern;
use rustc_hash::FxHashMap;
use rustix::fs::{MemfdFlags, memfd_create};
use std::cell::RefCell;
use std::collections::hash_map::Entry;
use std::os::fd::AsRawFd;

/// A block lies within one page, so it can be read either whole or not at all.
const BLOCK: usize = 1024;
/// Longer reads are refused, since their length comes from memory that may be anything.
const LONGEST_READ: usize = 4 << 20;
/// The file grows no larger.
const FILE_BYTES: usize = 16 << 10;

/// This process's memory, as an [`Inspector`](crate::Inspector) sees it. Any address may be tried, and what comes back
/// may be stale, torn, or part of another object.
pub struct Memory {
    route: Route,
    cache: RefCell<Cache>,
}

enum Route {
    Direct(libc::pid_t),
    /// None if no file could be made.
    ThroughFile(Option<Descriptor>),
}

#[derive(Default)]
struct Cache {
    /// The index in `blocks` of the copy from each address.
    places: FxHashMap<usize, usize>,
    blocks: Vec<[u8; BLOCK]>,
}

impl Memory {
    pub(crate) fn new() -> Memory {
        let route = Route::Direct(std::process::id() as libc::pid_t);
        let mut memory = Memory { route, cache: RefCell::default() };
        memory.refresh();
        memory
    }

    /// Has later reads see the memory as it is then.
    pub(crate) fn refresh(&mut self) {
        let Cache { places, blocks } = self.cache.get_mut();
        places.clear();
        blocks.clear();
        let needs_file = match &self.route {
            Route::Direct(_) => sandbox::is_filtered(),
            Route::ThroughFile(file) => !file.as_ref().is_some_and(Descriptor::is_ours),
        };
        if needs_file {
            let file = memfd_create(c"jitd-peek", MemfdFlags::CLOEXEC).ok();
            self.route = Route::ThroughFile(file.and_then(|it| Descriptor::new(it).ok()));
        }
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
        match &self.route {
            Route::Direct(process) => copy_directly(*process, address, bytes),
            Route::ThroughFile(file) => copy_through(file.as_ref()?, address, bytes),
        }
    }
}

fn copy_directly(process: libc::pid_t, address: usize, bytes: &mut [u8]) -> Option<()> {
    let to = libc::iovec { iov_base: bytes.as_mut_ptr().cast(), iov_len: bytes.len() };
    let from = libc::iovec { iov_base: std::ptr::without_provenance_mut(address), ..to };
    // SAFETY: the kernel checks the source, and writes only to `bytes`.
    let copied = unsafe { libc::process_vm_readv(process, &to, 1, &from, 1, 0) };
    (copied == bytes.len() as isize).then_some(())
}

fn copy_through(file: &Descriptor, address: usize, bytes: &mut [u8]) -> Option<()> {
    for (index, part) in bytes.chunks_mut(FILE_BYTES).enumerate() {
        let (file, length) = (file.get().ok()?, part.len());
        let from = std::ptr::without_provenance(address.checked_add(index * FILE_BYTES)?);
        // SAFETY: the kernel checks the source.
        let written = unsafe { libc::pwrite(file.as_raw_fd(), from, length, 0) };
        if written != length as isize || rustix::io::pread(file, part, 0) != Ok(length) {
            return None;
        }
    }
    Some(())
}
