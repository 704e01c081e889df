//! Stops a compile thread in the middle of a compile, by making one of its allocations wait.

use crate::harness::eventually;
use crate::host::is_jit_on;
use std::alloc::{GlobalAlloc, Layout, System};
use std::ffi::CStr;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use std::time::Duration;

/// More than a thread needs to start, and fewer than any compile.
const ALLOCATIONS_BEFORE_HOLD: u32 = 20;

static IS_WANTED: AtomicBool = AtomicBool::new(false);
static ALLOCATIONS: AtomicU32 = AtomicU32::new(0);

struct Holding;

#[global_allocator]
static HEAP: Holding = Holding;

fn is_on_compile_thread() -> bool {
    let mut name = [0; 16];
    // SAFETY: the buffer has the size that the call fills.
    unsafe { libc::prctl(libc::PR_GET_NAME, name.as_mut_ptr()) };
    CStr::from_bytes_until_nul(&name) == Ok(c"jitd-compile")
}

// SAFETY: the system's allocator does the work.
unsafe impl GlobalAlloc for Holding {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if IS_WANTED.load(SeqCst)
            && is_on_compile_thread()
            && ALLOCATIONS.fetch_add(1, SeqCst) >= ALLOCATIONS_BEFORE_HOLD
        {
            while IS_WANTED.load(SeqCst) {
                std::thread::sleep(Duration::from_millis(1));
            }
        }
        // SAFETY: the caller's promises are passed on.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's promises are passed on.
        unsafe { System.dealloc(block, layout) }
    }
}

/// Returns once the first compile that `cause` brings about is held.
pub fn hold(cause: impl FnOnce()) {
    IS_WANTED.store(true, SeqCst);
    cause();
    eventually("a compile is held", || {
        !is_jit_on() || ALLOCATIONS.load(SeqCst) > ALLOCATIONS_BEFORE_HOLD
    });
}

pub extern "C" fn release() {
    IS_WANTED.store(false, SeqCst);
}
