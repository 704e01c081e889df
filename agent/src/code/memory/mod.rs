//! The process's executable memory, in chunks that are mapped as they are needed.
//!
//! **Problem.** Code must be written and patched while other threads run it, no page may be writable and
//! executable at one address, and a forked child must not see its parent's patches.
//!
//! **Approach.** Each chunk is a `region` with two views, and is divided by a range allocator. A patch is one
//! atomic store through the writable view, and then a barrier on all cores.
//!
//! **Invariants.** Code is never moved. It is freed when its [`Allocation`] is dropped, which `units` allows only
//! once no frame can return into it.

mod region;
mod unwinding;

use crate::base::fork::{self, Preparation};
use crate::base::membarrier::synchronize_cores;
use crate::base::x64::PAGE;
use crate::base::x64::patch::{self, TRAP, Word};
use jitd_compiler::output::{ALIGNMENT, Patchpoint};
use range_alloc::RangeAllocator;
use region::{ChildRegion, Region, Snapshot, SparePages};
use std::io;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// A larger unit gets a chunk of its own.
const CHUNK_BYTES: usize = 2 << 20;
const TRAPS: [u8; PAGE] = [TRAP; _];

/// Oldest first.
static CHUNKS: Mutex<Vec<Chunk>> = Mutex::new(Vec::new());

fn lock() -> MutexGuard<'static, Vec<Chunk>> {
    fork::lock(&CHUNKS)
}

struct Chunk {
    /// Comes first, so that the unwinder lets go of the addresses before they are unmapped.
    registration: Option<unwinding::Registration>,
    region: Region,
    free: RangeAllocator<usize>,
    units: usize,
    /// Nothing past this offset has been written.
    written: usize,
    /// A `fork` could not copy the chunk, so another process runs code from the same pages.
    is_shared: bool,
    /// What the children of all forks since its last change share.
    snapshot: Option<Snapshot>,
    /// The words that were patched while a `fork` was under way, and so after it had made its copy.
    late_patches: Vec<(usize, Word)>,
}

#[derive(Clone, Copy)]
pub(crate) struct Placement {
    /// Bytes after the code that no other code may have.
    pub padding: usize,
    /// The mapping must be private, so that a debugger can put breakpoints in it.
    pub is_private: bool,
}

impl Chunk {
    fn new(region: Region) -> Chunk {
        let free = RangeAllocator::new(0..region.addresses().len());
        Chunk {
            registration: None,
            region,
            free,
            units: 0,
            written: 0,
            is_shared: false,
            snapshot: None,
            late_patches: Vec::new(),
        }
    }

    fn place(&mut self, bytes: &[u8], placement: Placement) -> Option<io::Result<Allocation>> {
        if self.is_shared || self.region.is_private() != placement.is_private {
            return None;
        }
        let reserved = (bytes.len() + placement.padding).next_multiple_of(ALIGNMENT);
        let Range { start, end } = self.free.allocate_range(reserved).ok()?;
        self.snapshot = None;
        let written = self.region.spare_pages(start..end).and_then(|spare| {
            self.region.write(start, bytes)?;
            Ok(spare)
        });
        let spare_pages = match written {
            Ok(spare) => Mutex::new(spare),
            Err(error) => {
                self.free.free_range(start..end);
                return Some(Err(error));
            }
        };
        self.region.forget_writes();
        (self.units, self.written) = (self.units + 1, self.written.max(end));
        let (address, length) = (self.region.addresses().start + start, bytes.len());
        Some(Ok(Allocation {
            address,
            length,
            reserved,
            spare_pages,
            keeps_address: AtomicBool::new(false),
        }))
    }

    fn for_child(&mut self) -> io::Result<ChildRegion> {
        if self.snapshot.is_none() {
            self.snapshot = self.region.snapshot(self.written)?;
        }
        self.region.for_child(self.snapshot.as_ref(), self.written)
    }
}

/// Code that is in executable memory, and that every core can run.
pub(crate) struct Allocation {
    pub address: usize,
    pub length: usize,
    reserved: usize,
    /// In a private mapping: the memory for its one patch, which must not fail.
    spare_pages: Mutex<Option<SparePages>>,
    keeps_address: AtomicBool,
}

/// Copies code into executable memory.
pub(crate) fn allocate(bytes: &[u8], placement: Placement) -> io::Result<Allocation> {
    let mut chunks = lock();
    let allocation = loop {
        if let Some(allocation) = chunks.iter_mut().find_map(|chunk| chunk.place(bytes, placement))
        {
            break allocation?;
        }
        let length = (bytes.len() + placement.padding).next_multiple_of(CHUNK_BYTES);
        let has_static = chunks.iter().any(|chunk| chunk.region.is_static());
        chunks.push(Chunk::new(match has_static || placement.is_private {
            true => Region::new(length, placement.is_private)?,
            // SAFETY: there is no other, since the static chunk is never removed.
            false => unsafe { Region::in_static_area()? },
        }));
    };
    synchronize_cores();
    Ok(allocation)
}

impl Allocation {
    /// The index of its chunk, and its offset there.
    fn locate(&self, chunks: &[Chunk]) -> (usize, usize) {
        let holds_it = |chunk: &Chunk| chunk.region.addresses().contains(&self.address);
        let index = chunks.iter().position(holds_it).expect("a chunk outlives its code");
        (index, self.address - chunks[index].region.addresses().start)
    }

    pub fn read(&self) -> Vec<u8> {
        let chunks = lock();
        let (index, offset) = self.locate(&chunks);
        chunks[index].region.read(offset..offset + self.length).to_vec()
    }

    /// Tells the unwinder of the code's chunk, unless it knows. This is for a thread of the host's, before
    /// the code first runs. It fails without memory.
    pub fn make_unwindable(&self) -> bool {
        let mut chunks = lock();
        let (index, _) = self.locate(&chunks);
        let Chunk { registration, region, .. } = &mut chunks[index];
        if registration.is_none() && !region.is_static() {
            *registration = unwinding::Registration::new(region.addresses());
        }
        registration.is_some() || region.is_static()
    }

    /// Keeps later code from getting this address, for a tool that cannot be told of its end.
    pub fn keep_address(&self) {
        self.keeps_address.store(true, Ordering::Relaxed);
    }

    /// Turns each NOP into a jump with one atomic store, and returns once all cores see that.
    pub fn patch(&self, patchpoints: &[Patchpoint]) {
        let mut chunks = lock();
        let (index, offset) = self.locate(&chunks);
        let Chunk { region, late_patches, snapshot, .. } = &mut chunks[index];
        *snapshot = None;
        let owned = region.own_pages(offset..offset + self.reserved);
        let words = patchpoints.iter().map(|&patchpoint| {
            let code = region.read(offset..offset + self.reserved);
            let (within, word) = patch::jump_to_exit(code, patchpoint);
            (offset + within, word)
        });
        if fork::is_under_way() {
            late_patches.extend(words.clone());
        }
        let spare = self.spare_pages.lock().unwrap_or_else(PoisonError::into_inner).take();
        // SAFETY: the lock keeps other readers out, and each word has been read before it is written.
        if let Err(error) = owned.and_then(|()| unsafe { region.write_words(words, spare) }) {
            cannot_patch(error);
        }
        synchronize_cores();
    }
}

/// To go on would run code that is known to be wrong. It takes the kernel refusing to move a page.
fn cannot_patch(error: io::Error) -> ! {
    crate::base::stderr::warn(format!("cannot patch code: {error}"));
    std::process::abort()
}

impl Drop for Allocation {
    fn drop(&mut self) {
        let mut chunks = lock();
        let ((index, offset), has_others) = (self.locate(&chunks), chunks.len() > 1);
        let (chunk, offsets) = (&mut chunks[index], offset..offset + self.reserved);
        chunk.units -= 1;
        if chunk.is_shared || fork::is_under_way() {
            return;
        }
        chunk.snapshot = None;
        // A frame that returned here would be a fault of ours, which should not pass unseen.
        for piece in offsets.clone().step_by(TRAPS.len()) {
            let _ = chunk.region.write(piece, &TRAPS[..TRAPS.len().min(offsets.end - piece)]);
        }
        if !*self.keeps_address.get_mut() {
            chunk.free.free_range(offsets);
        }
        if chunk.free.is_empty() && has_others && !chunk.region.is_static() {
            chunks.remove(index);
        } else if chunk.units == 0 && has_others {
            chunk.region.empty();
            chunk.written = 0;
        }
    }
}

fn shared_mappings(chunks: &mut [Chunk]) -> impl Iterator<Item = &mut Chunk> {
    chunks.iter_mut().filter(|chunk| !chunk.region.is_private())
}

/// Makes other pages for each chunk that a `fork` would leave shared; the kernel copies the private ones. The child
/// puts them at the old addresses, so that it and its parent do not see each other's patches.
pub(crate) fn prepare_to_fork(fork: &mut Preparation) {
    let mut chunks = lock();
    let mut copies = Vec::new();
    for chunk in shared_mappings(&mut chunks) {
        let copy = chunk.for_child().ok();
        chunk.is_shared |= copy.is_none();
        chunk.late_patches.clear();
        copies.push(copy);
    }
    fork.hold(|| chunks);
    fork.in_child(|| {
        for (chunk, copy) in shared_mappings(&mut lock()).zip(copies) {
            chunk.is_shared = copy.is_none_or(|copy| chunk.region.adopt(copy).is_err());
            chunk.snapshot = None;
            for (offset, word) in chunk.late_patches.drain(..).filter(|_| !chunk.is_shared) {
                chunk.region.write(offset, &word).unwrap_or_else(|error| cannot_patch(error));
            }
        }
    });
}
