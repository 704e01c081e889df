//! Keeps a sampling thread on the core of the thread that it samples.
//!
//! A thread on another core takes 100 µs or so to wake, by when a service may have answered its request and gone to
//! sleep. On the same core, and with a short time slice, it preempts the sampled thread at once, and finds it exactly
//! where the timer did. That also costs half as much, since no idle core is woken.
//!
//! Hardened services are often killed for the two calls that this takes. So it is left out under a seccomp filter.

use crate::base::peek::Memory;
use crate::base::sandbox::is_filtered;
use rustix::thread::{CpuSet, sched_getcpu, sched_setaffinity};
use std::fs::File;
use std::io::Read;
use std::sync::atomic::{AtomicIsize, Ordering::Relaxed};

/// The shortest that Linux grants. It ignores the request before 6.12.
const SLICE_NANOSECONDS: u64 = 100_000;
/// Where `struct rseq` has the core on which its thread last ran.
const RSEQ_CORE: usize = 4;

/// How far a thread's `struct rseq` is from its handle. Zero if the C library has none.
static RSEQ_OFFSET: AtomicIsize = AtomicIsize::new(0);

/// Asking takes a lock of the loader's, so a host's thread does it as an agent is made.
pub(crate) fn find_rseq() {
    // SAFETY: since glibc 2.35 the symbol is a `ptrdiff_t`. A failure must not show in the host's next `dlerror`.
    unsafe {
        match libc::dlsym(libc::RTLD_DEFAULT, c"__rseq_offset".as_ptr()).cast::<isize>().as_ref() {
            Some(&offset) => RSEQ_OFFSET.store(offset, Relaxed),
            None => _ = libc::dlerror(),
        }
    }
}

/// Whether a thread is blocked, and so was sampled too late. Without `/proc`, none is known to be.
pub(crate) fn is_asleep(id: u32) -> bool {
    let mut status = [0; 64];
    let Ok(length) =
        File::open(format!("/proc/self/task/{id}/stat")).and_then(|mut it| it.read(&mut status))
    else {
        return false;
    };
    // The state follows the thread's name, which is in parentheses and may hold more of them.
    status[..length]
        .rsplit(|&byte| byte == b')')
        .next()
        .is_some_and(|rest| !rest.starts_with(b" R"))
}

/// The placement of the thread that has made it.
pub(crate) struct Placement {
    /// Where the last sampled thread was.
    last_seen: Option<u32>,
}

impl Placement {
    pub fn new() -> Placement {
        // SAFETY: the attributes are plain data, and the calls concern only this thread.
        unsafe {
            let (mut attributes, size) = (std::mem::zeroed(), size_of::<libc::sched_attr>());
            let read = |it: &mut libc::sched_attr| {
                libc::syscall(libc::SYS_sched_getattr, 0, it, size, 0) == 0
            };
            if !is_filtered()
                && read(&mut attributes)
                && attributes.sched_policy == libc::SCHED_OTHER as u32
            {
                attributes.sched_runtime = SLICE_NANOSECONDS;
                libc::syscall(libc::SYS_sched_setattr, 0, &raw const attributes, 0);
            }
        }
        Placement { last_seen: None }
    }

    /// Moves to a thread's core. Threads that are sampled in turns on several cores are not followed.
    pub fn follow(&mut self, memory: &Memory, handle: usize) {
        let offset = Some(RSEQ_OFFSET.load(Relaxed)).filter(|&offset| offset != 0);
        let core =
            offset.and_then(|it| memory.read::<u32>(handle.wrapping_add_signed(it), RSEQ_CORE));
        let Some(core) = core.filter(|&core| (core as usize) < CpuSet::MAX_CPU) else { return };
        let is_steady = self.last_seen.replace(core).is_none_or(|last| last == core);
        if is_steady && sched_getcpu() != core as usize && !is_filtered() {
            let mut cores = CpuSet::new();
            cores.set(core as usize);
            _ = sched_setaffinity(None, &cores);
        }
    }
}
