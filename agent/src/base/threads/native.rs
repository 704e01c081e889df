//! Threads that cost the host as little as a thread can.
//!
//! glibc gives a thread an arena of 64 MiB of address space at its first `malloc` or `free`. A thread
//! of `std` makes such calls as it starts, so ours come straight from `pthread_create`. In a host
//! that has [`crate::Allocator`], they then never call `malloc`.

use crate::base::x64::image::ask_for_static_tls;
use std::ffi::{CStr, c_int, c_void};
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering};
use std::thread::{Builder, JoinHandle};

/// A thread inherits its creator's signal mask, and the host's handlers must never run on ours.
fn with_signals_blocked<T>(spawn: impl FnOnce() -> T) -> T {
    // SAFETY: both sets are plain data that the calls fill in, and the mask is put back.
    unsafe {
        let (mut all, mut original) = (std::mem::zeroed(), std::mem::zeroed());
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut original);
        let thread = spawn();
        libc::pthread_sigmask(libc::SIG_SETMASK, &original, std::ptr::null_mut());
        thread
    }
}

/// Starts a thread that takes none of the process's signals. It is the host's to stop; the thread of a
/// [`Sampler`](crate::Sampler) is the agent's.
pub fn spawn_thread(
    name: &str,
    work: impl FnOnce() + Send + 'static,
) -> io::Result<JoinHandle<()>> {
    crate::base::membarrier::register();
    with_signals_blocked(|| Builder::new().name(name.into()).spawn(work))
}

/// glibc takes the room for the program's thread-local variables out of each thread's stack.
pub(super) fn thread_local_bytes() -> usize {
    unsafe extern "C" fn add(info: *mut libc::dl_phdr_info, _: usize, sum: *mut c_void) -> c_int {
        // SAFETY: the loader passes an object's headers, and the sum that it was given below.
        unsafe {
            let headers = std::slice::from_raw_parts((*info).dlpi_phdr, (*info).dlpi_phnum.into());
            for header in headers.iter().filter(|header| header.p_type == libc::PT_TLS) {
                *sum.cast::<usize>() += (header.p_memsz + header.p_align) as usize;
            }
        }
        0
    }
    // Asking takes a lock of the loader's, which a forked child may find held.
    static SUM: AtomicUsize = AtomicUsize::new(0);
    let mut sum = SUM.load(Ordering::Relaxed);
    if sum == 0 {
        // SAFETY: the callback has the right type, and `sum` outlives the call.
        unsafe { libc::dl_iterate_phdr(Some(add), (&raw mut sum).cast()) };
        SUM.store(sum, Ordering::Relaxed);
    }
    sum
}

pub(super) fn name_this_thread(name: &CStr) {
    _ = rustix::thread::set_name(name);
}

/// What a thread runs. Unlike a closure, it needs no allocation of its own.
pub(super) trait Runnable: Send + Sync {
    fn run(self: Arc<Self>);
}

pub(super) struct Thread(libc::pthread_t);

impl Thread {
    pub fn spawn<T: Runnable>(stack_bytes: usize, argument: Arc<T>) -> io::Result<Thread> {
        extern "C" fn start<T: Runnable>(argument: *mut c_void) -> *mut c_void {
            // SAFETY: `spawn` has passed on its reference.
            unsafe { Arc::<T>::from_raw(argument.cast()) }.run();
            rustix::thread::gettid().as_raw_pid() as usize as *mut c_void
        }
        std::hint::black_box(ask_for_static_tls as extern "C" fn());
        let (mut thread, argument) = (0, Arc::into_raw(argument));
        // SAFETY: the attributes are set up before their use. The reference is dropped if no thread takes it.
        with_signals_blocked(|| unsafe {
            let mut attributes = std::mem::zeroed();
            libc::pthread_attr_init(&mut attributes);
            libc::pthread_attr_setstacksize(&mut attributes, stack_bytes);
            let error = libc::pthread_create(&mut thread, &attributes, start::<T>, argument as _);
            libc::pthread_attr_destroy(&mut attributes);
            if error != 0 {
                drop(Arc::from_raw(argument));
                return Err(io::Error::from_raw_os_error(error));
            }
            Ok(Thread(thread))
        })
    }

    pub fn is_current(&self) -> bool {
        // SAFETY: the call has no conditions.
        self.0 == unsafe { libc::pthread_self() }
    }

    /// Returns once the kernel no longer counts the thread, which is a little after it can be joined.
    pub fn join(self) {
        let mut id = std::ptr::null_mut();
        // SAFETY: the thread is joinable, and this uses up its handle. Signal 0 is not sent.
        unsafe {
            libc::pthread_join(self.0, &mut id);
            // A tracer can keep the thread from going, so the wait has an end.
            for _ in 0..1000 {
                if libc::syscall(libc::SYS_tgkill, libc::getpid(), id.addr(), 0) != 0 {
                    break;
                }
                std::thread::sleep(std::time::Duration::from_micros(10));
            }
        }
    }

    pub fn detach(self) {
        // SAFETY: the thread is joinable, and this uses up its handle.
        unsafe { libc::pthread_detach(self.0) };
    }
}

/// A function that runs at the end of each thread that has asked for it. Unlike the destructor of a
/// `thread_local!`, it also runs when the main thread calls `pthread_exit`, does not run at `exit`,
/// and does not abort if there is no memory to note it.
pub(crate) struct ExitHook {
    key: AtomicU32,
    on_exit: unsafe extern "C" fn(*mut c_void),
}

const NO_KEY: libc::pthread_key_t = libc::pthread_key_t::MAX;

impl ExitHook {
    pub const fn new(on_exit: extern "C" fn(*mut c_void)) -> ExitHook {
        ExitHook { key: AtomicU32::new(NO_KEY), on_exit }
    }

    fn key(&self) -> Option<libc::pthread_key_t> {
        let mut key = self.key.load(Ordering::Acquire);
        // SAFETY: the destructor is a plain function. A key that loses the race has not been used.
        unsafe {
            if key == NO_KEY && libc::pthread_key_create(&mut key, Some(self.on_exit)) == 0 {
                let order = Ordering::Acquire;
                if let Err(first) = self.key.compare_exchange(NO_KEY, key, Ordering::AcqRel, order)
                {
                    libc::pthread_key_delete(std::mem::replace(&mut key, first));
                }
            }
        }
        (key != NO_KEY).then_some(key)
    }

    pub fn is_set(&self) -> bool {
        // SAFETY: the key is never deleted.
        self.key().is_some_and(|key| !unsafe { libc::pthread_getspecific(key) }.is_null())
    }

    /// Asks for it on this thread. Returns whether that is new.
    pub fn set(&self) -> bool {
        // SAFETY: the key is never deleted, and the value is never followed.
        let set = |key| unsafe { libc::pthread_setspecific(key, std::ptr::dangling()) } == 0;
        !self.is_set() && self.key().is_some_and(set)
    }
}
