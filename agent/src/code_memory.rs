//! The process's executable memory.
//!
//! One shared anonymous mapping is seen at two addresses: writable at one, executable at the other.
//! Unlike a memfd, that keeps perf maps working; unlike `mprotect`, it is allowed under systemd's
//! `MemoryDenyWriteExecute`. Code is never moved, and its address is never used again.

use jitd_compiler::output::{ALIGNMENT, PATCHPOINT_NOP, Patchpoint};
use rustix::mm::{self, MapFlags, MprotectFlags, MremapFlags, ProtFlags};
use rustix::thread::{MembarrierCommand, membarrier};
use std::ffi::c_void;
use std::io;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

/// Address space; pages are only backed once they hold code.
pub(crate) const CAPACITY: usize = 256 << 20;
const JMP_REL32: u8 = 0xE9;

static ARENA: Mutex<Option<Arena>> = Mutex::new(None);

/// Registering takes milliseconds once there is a second thread, so the pool asks before it starts.
static HAS_BARRIER: LazyLock<bool> =
    LazyLock::new(|| membarrier(MembarrierCommand::RegisterPrivateExpeditedSyncCore).is_ok());

/// Whether code that one thread writes can safely be run by another.
pub(crate) fn can_publish_across_threads() -> bool {
    *HAS_BARRIER
}

/// Returns once every core will fetch the code as it now is.
fn synchronize_cores() {
    if *HAS_BARRIER {
        // This cannot fail after registering.
        let _ = membarrier(MembarrierCommand::PrivateExpeditedSyncCore);
    }
}

fn lock() -> MutexGuard<'static, Option<Arena>> {
    ARENA.lock().unwrap_or_else(PoisonError::into_inner)
}

/// `CAPACITY` bytes of address space.
struct View(*mut c_void);

// SAFETY: a mapping belongs to the process, not to a thread.
unsafe impl Send for View {}

impl Drop for View {
    fn drop(&mut self) {
        // SAFETY: the view owns its mapping. The arena in use is never dropped.
        let _ = unsafe { mm::munmap(self.0, CAPACITY) };
    }
}

struct Arena {
    executable: View,
    writable: View,
    used: usize,
}

impl Arena {
    fn new() -> io::Result<Arena> {
        let (protection, flags) =
            (ProtFlags::READ | ProtFlags::EXEC, MapFlags::SHARED | MapFlags::NORESERVE);
        // SAFETY: the kernel picks free addresses for both views. An old size of zero makes mremap
        // map the same pages again, and only that second view loses execute and gains write.
        unsafe {
            let executable =
                View(mm::mmap_anonymous(std::ptr::null_mut(), CAPACITY, protection, flags)?);
            let writable = View(mm::mremap(executable.0, 0, CAPACITY, MremapFlags::MAYMOVE)?);
            mm::mprotect(writable.0, CAPACITY, MprotectFlags::READ | MprotectFlags::WRITE)?;
            Ok(Arena { executable, writable, used: 0 })
        }
    }

    fn append(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let offset = self.used.next_multiple_of(ALIGNMENT);
        if bytes.len() > CAPACITY - offset {
            return Err(io::Error::other(format!("code memory is full at {} MiB", CAPACITY >> 20)));
        }
        // SAFETY: the range is inside the view, and nothing has used it.
        unsafe {
            self.writable
                .0
                .byte_add(offset)
                .copy_from_nonoverlapping(bytes.as_ptr().cast(), bytes.len())
        };
        self.used = offset + bytes.len();
        Ok(offset)
    }
}

/// Code that has been placed, and that every core can run.
pub(crate) struct Placed {
    offset: usize,
    pub address: usize,
    pub length: usize,
}

pub(crate) fn place(bytes: &[u8]) -> io::Result<Placed> {
    crate::fork::install_handlers();
    let mut guard = lock();
    let arena = match &mut *guard {
        Some(arena) => arena,
        none => none.insert(Arena::new()?),
    };
    let offset = arena.append(bytes)?;
    synchronize_cores();
    Ok(Placed { offset, address: arena.executable.0 as usize + offset, length: bytes.len() })
}

impl Placed {
    /// Turns each NOP into a jump with one atomic store, and returns once all cores see that.
    pub fn patch(&self, patchpoints: &[Patchpoint]) {
        let Some(arena) = &*lock() else { return };
        for Patchpoint { at, exit } in patchpoints {
            let (start, within) = (at.bytes() & !7, at.bytes() & 7);
            assert!(at.bytes() + PATCHPOINT_NOP.len() <= self.length);
            // SAFETY: the word is aligned and in this code's part of the arena, and the lock keeps
            // out every other writer.
            let word = unsafe {
                AtomicU64::from_ptr(arena.writable.0.byte_add(self.offset + start).cast())
            };
            let mut bytes = word.load(Ordering::Relaxed).to_le_bytes();
            let distance = exit.0.wrapping_sub(at.0 + PATCHPOINT_NOP.len() as u32);
            bytes[within] = JMP_REL32;
            bytes[within + 1..within + PATCHPOINT_NOP.len()]
                .copy_from_slice(&distance.to_le_bytes());
            word.store(u64::from_le_bytes(bytes), Ordering::Release);
        }
        synchronize_cores();
    }
}

/// Holds the arena still across a `fork`, with a copy of it for the child.
pub(crate) struct Forking {
    arena: MutexGuard<'static, Option<Arena>>,
    copy: Option<Arena>,
}

impl Forking {
    pub fn prepare() -> Forking {
        let arena = lock();
        let copy = arena.as_ref().and_then(|arena| {
            let mut copy = Arena::new().ok()?;
            // SAFETY: these bytes are mapped, and the lock keeps writers out.
            copy.append(unsafe { std::slice::from_raw_parts(arena.writable.0.cast(), arena.used) })
                .ok()?;
            Some(copy)
        });
        Forking { arena, copy }
    }

    /// Puts the copy at the old addresses, so that parent and child do not see each other's writes.
    pub fn finish_in_child(mut self) {
        let Some(arena) = &mut *self.arena else { return };
        let Some(copy) = self.copy.take() else {
            // The pages are still the parent's, which will go on filling them.
            arena.used = CAPACITY;
            return;
        };
        for (from, to) in [(copy.executable, &arena.executable), (copy.writable, &arena.writable)] {
            // SAFETY: the child has one thread, and the copy has the same bytes as what it replaces.
            if unsafe { mm::mremap_fixed(from.0, CAPACITY, CAPACITY, MremapFlags::MAYMOVE, to.0) }
                .is_ok()
            {
                std::mem::forget(from);
            }
        }
    }
}
