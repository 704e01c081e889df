//! Finds the code that frames can still return into.
//!
//! **Problem.** Code may be freed only when it has no frame. A count in prologue and epilogue would cost time
//! on every call, and would be wrong, because `longjmp` skips the epilogue.
//!
//! **Approach.** A compiled frame that is not running has a return address into its code on some thread's
//! stack. So the stacks of all threads that have entered the VM's code are scanned conservatively: any word that
//! points into a unit counts as a frame.
//!
//! **Invariant.** Frames on any other stack, such as a fiber's, are not found here. Once code has run on one,
//! [`NativeStacks::has_unknown`] says so for good.

use crate::base::fork::{self, Preparation};
use crate::base::memory::has_address_space;
use crate::base::threads::ExitHook;
use crate::base::x64::{PAGE, read_racy_word, stack_pointer};
use rustix::mm::{Advice, madvise};
use std::cell::{Cell, RefCell};
use std::ffi::c_void;
use std::fs::File;
use std::mem::ManuallyDrop;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};

/// What compiled recursion may have of a stack, and what is left for whatever that calls.
const ROOM_FOR_RECURSION: usize = 4 << 20;
const ROOM_FOR_ROUTINES: usize = 256 << 10;
const MAPPED_AHEAD: usize = ROOM_FOR_RECURSION + ROOM_FOR_ROUTINES;
/// In an entry of `/proc/self/pagemap`.
const PRESENT_OR_SWAPPED: u64 = 0b11 << 62;

/// No thread that has run compiled code ends while this is held.
static READING: Mutex<()> = Mutex::new(());

/// How many such threads have ended. A later thread may get the same addresses for its stack.
static ENDED: AtomicU32 = AtomicU32::new(0);

struct Stack {
    addresses: Range<usize>,
    /// The process that has the thread, or zero once it has ended.
    process: AtomicU32,
    /// It has the address space for compiled frames.
    is_mapped: AtomicBool,
}

thread_local! {
    /// `ON_EXIT` stands in for its destructor.
    static OWN: RefCell<ManuallyDrop<Option<Arc<Stack>>>> =
        const { RefCell::new(ManuallyDrop::new(None)) };
}

static ON_EXIT: ExitHook = ExitHook::new(forget_own_stack);

extern "C" fn forget_own_stack(_: *mut c_void) {
    if let Some(own) = OWN.with_borrow_mut(|own| own.take()) {
        while_no_thread_ends(|| own.process.store(0, Relaxed));
        ENDED.fetch_add(1, Relaxed);
    }
}

fn while_no_thread_ends<R>(work: impl FnOnce() -> R) -> R {
    let _no_fork = fork::hold_off();
    let _reading = READING.lock().unwrap_or_else(PoisonError::into_inner);
    work()
}

/// This is tried once for each thread.
fn find_own_stack() -> Option<Arc<Stack>> {
    if !ON_EXIT.set() {
        return None;
    }
    // SAFETY: the attributes are read only once they are filled in, and then destroyed.
    let (bottom, size) = unsafe {
        let (mut attributes, mut bottom, mut size) = (std::mem::zeroed(), std::ptr::null_mut(), 0);
        if libc::pthread_getattr_np(libc::pthread_self(), &mut attributes) != 0 {
            return None;
        }
        libc::pthread_attr_getstack(&attributes, &mut bottom, &mut size);
        libc::pthread_attr_destroy(&mut attributes);
        (bottom.addr(), size)
    };
    let (addresses, process) = (bottom..bottom + size, std::process::id().into());
    let is_mapped = (rustix::thread::gettid() != rustix::process::getpid()).into();
    Some(Arc::new(Stack { addresses, process, is_mapped }))
}

fn with_own_stack<T>(work: impl FnOnce(&Arc<Stack>) -> T) -> Option<T> {
    OWN.with_borrow_mut(|own| {
        if own.is_none() && !ON_EXIT.is_set() {
            **own = find_own_stack();
        }
        let stack = own.as_ref()?;
        stack.map_ahead();
        Some(work(stack))
    })
}

/// The bytes below the current frame, if that is on the thread's own stack.
pub(crate) fn room_left() -> Option<usize> {
    with_own_stack(|own| {
        let room =
            own.addresses.contains(&stack_pointer()).then(|| stack_pointer() - own.addresses.start);
        if own.is_mapped.load(Relaxed) { room } else { Some(0) }
    })?
}

/// Only the thread that forks lives on in the child, so only its stack becomes the child's.
pub(crate) fn prepare_to_fork(fork: &mut Preparation) {
    fork.in_child(|| {
        ENDED.fetch_add(1, Relaxed);
        OWN.with_borrow(|own| {
            if let Some(stack) = own.as_ref() {
                stack.process.store(std::process::id(), Relaxed);
            }
        })
    });
}

fn kernel_can_read(word: usize) -> bool {
    let no_wait = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    let operation = libc::FUTEX_WAIT | libc::FUTEX_PRIVATE_FLAG;
    // SAFETY: the call only compares the word with 1, and does not wait.
    unsafe { libc::syscall(libc::SYS_futex, word, operation, 1, &raw const no_wait) };
    std::io::Error::last_os_error().raw_os_error() != Some(libc::EFAULT)
}

impl Stack {
    /// The main thread's stack grows as it is used, and if there is no address space for that, the process
    /// dies. Compiled calls use stack where an interpreter's do not, so it is grown beforehand. A read by
    /// the kernel does that, takes no memory, and fails without a signal.
    fn map_ahead(&self) {
        if self.is_mapped.load(Relaxed) {
            return;
        }
        let Range { start, end } = self.addresses;
        let word = end.saturating_sub(MAPPED_AHEAD).max(start + PAGE).next_multiple_of(PAGE);
        if !kernel_can_read(word) {
            if !has_address_space(MAPPED_AHEAD) {
                return;
            }
            // Either space has just been freed, or the read always fails, as it does under Valgrind.
            kernel_can_read(word);
        }
        self.is_mapped.store(true, Relaxed);
    }

    fn has_thread(&self) -> bool {
        self.process.load(Relaxed) == std::process::id()
    }

    /// The numbers of the pages that are mapped.
    fn pages(&self) -> Range<usize> {
        let Range { start, end } = self.addresses;
        // The main thread's stack is mapped only as far as it has grown.
        let (mut low, mut high) = (start.div_ceil(PAGE), end / PAGE);
        while low < high {
            let middle = low.midpoint(high);
            // SAFETY: this advice changes no contents.
            let advised =
                unsafe { madvise((middle * PAGE) as _, end - middle * PAGE, Advice::Normal) };
            if advised == Err(rustix::io::Errno::NOMEM) { low = middle + 1 } else { high = middle }
        }
        low..end.div_ceil(PAGE)
    }

    /// A stack pointer is no bound: another thread's is unknown, and our own may be that of a fiber
    /// whose stack lies above suspended frames. So each page that was ever touched counts.
    fn words(&self, page_map: Option<&File>) -> impl Iterator<Item = usize> {
        let pages = self.pages();
        let mut entries = vec![[0u8; 8]; pages.len()];
        let is_known = page_map.is_some_and(|map| {
            map.read_exact_at(entries.as_flattened_mut(), 8 * pages.start as u64).is_ok()
        });
        let is_touched =
            move |entry| !is_known || u64::from_ne_bytes(entry) & PRESENT_OR_SWAPPED != 0;
        let touched = pages.zip(entries).filter(move |&(_, entry)| is_touched(entry));
        let addresses = touched.flat_map(|(page, _)| (page * PAGE..(page + 1) * PAGE).step_by(8));
        // SAFETY: the stack is mapped while its thread lives.
        addresses.map(|address| unsafe { read_racy_word(address) })
    }
}

/// The stacks of the threads that have entered one VM's code.
#[derive(Default)]
pub(crate) struct NativeStacks {
    /// The latest is last.
    known: RefCell<Vec<Arc<Stack>>>,
    /// Code has run on a stack that is no thread's, which may hold frames at any time.
    has_unknown: Cell<bool>,
    /// The start and the end of the latest, while the VM runs on it.
    latest: Cell<(usize, usize)>,
    /// [`ENDED`] as of then.
    ended: Cell<u32>,
    /// Compiled code calls other compiled code only while the stack pointer is above this.
    pub limit: Cell<usize>,
}

impl NativeStacks {
    pub fn add_unknown(&self) {
        self.has_unknown.set(true);
    }

    pub fn has_unknown(&self) -> bool {
        self.has_unknown.get()
    }

    pub fn add_current(&self) {
        self.ended.set(ENDED.load(Relaxed));
        let addresses = with_own_stack(|own| {
            let mut known = self.known.borrow_mut();
            if known.last().is_none_or(|latest| !Arc::ptr_eq(latest, own)) {
                known.retain(|stack| !Arc::ptr_eq(stack, own) && stack.process.load(Relaxed) != 0);
                known.push(own.clone());
            }
            own.addresses.contains(&stack_pointer()).then(|| own.addresses.clone())
        });
        let Range { start, end } = addresses.flatten().unwrap_or_else(|| {
            self.add_unknown();
            0..0
        });
        self.latest.set((start, end));
        let reserve = ((end - start) / 4).min(ROOM_FOR_ROUTINES);
        self.limit.set((start + reserve).max(end.saturating_sub(ROOM_FOR_RECURSION)));
    }

    /// Whether [`NativeStacks::add_current`] would change nothing.
    #[inline]
    pub fn has_current(&self) -> bool {
        let (start, end) = self.latest.get();
        (start..end).contains(&stack_pointer()) && self.ended.get() == ENDED.load(Relaxed)
    }

    /// For each of `code`, which is sorted and disjoint, whether a frame on a known stack may return
    /// into it.
    pub fn find_frames(&self, code: &[Range<usize>]) -> Vec<bool> {
        let mut found = vec![false; code.len()];
        let Some((first, last)) = code.first().zip(code.last()) else { return found };
        while_no_thread_ends(|| {
            let (known, page_map) = (self.known.borrow(), File::open("/proc/self/pagemap").ok());
            let words = known
                .iter()
                .filter(|stack| stack.has_thread())
                .flat_map(|it| it.words(page_map.as_ref()));
            for word in words.filter(|word| (first.start..last.end).contains(word)) {
                let index = code.partition_point(|range| range.end <= word);
                found[index] |= code[index].contains(&word);
            }
        });
        found
    }
}
