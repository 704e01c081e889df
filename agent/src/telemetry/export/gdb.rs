//! gdb's JIT interface: a list of object files that it reads from our memory, and a function on
//! which it keeps a breakpoint.

use crate::base::fork::{self, Preparation};
use crate::code::installed::InstalledCode;
use std::ptr::{NonNull, null_mut};
use std::sync::{Mutex, MutexGuard};

const REGISTER: u32 = 1;
const UNREGISTER: u32 = 2;

#[repr(C)]
struct Entry {
    next: *mut Entry,
    previous: *mut Entry,
    file: *const u8,
    size: u64,
}

#[repr(C)]
struct Descriptor {
    version: u32,
    action: u32,
    relevant: *mut Entry,
    first: *mut Entry,
}

#[unsafe(no_mangle)]
static mut __jit_debug_descriptor: Descriptor =
    Descriptor { version: 1, action: 0, relevant: null_mut(), first: null_mut() };

#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn __jit_debug_register_code() {
    // SAFETY: the instruction does nothing, but keeps the call and the stores before it.
    unsafe { std::arch::asm!("/* {} */", in(reg) &raw mut __jit_debug_descriptor) };
}

/// Guards the descriptor and the links of its entries.
fn lock() -> MutexGuard<'static, ()> {
    static LIST: Mutex<()> = Mutex::new(());
    fork::lock(&LIST)
}

pub(crate) fn prepare_to_fork(fork: &mut Preparation) {
    fork.hold(lock);
}

/// gdb knows of the code for as long as this lives.
pub(crate) struct Registration {
    entry: NonNull<Entry>,
    _file: Vec<u8>,
}

// SAFETY: the entry is only touched under the lock.
unsafe impl Send for Registration {}
// SAFETY: a shared reference can do nothing.
unsafe impl Sync for Registration {}

impl Registration {
    pub fn new(installed: &InstalledCode) -> Result<Registration, String> {
        let file = super::elf::describe(installed).map_err(|error| error.to_string())?;
        let (size, _lock) = (file.len() as u64, lock());
        // SAFETY: we have the lock, and each entry in the list belongs to a live registration.
        unsafe {
            let next = __jit_debug_descriptor.first;
            let entry = Entry { next, previous: null_mut(), file: file.as_ptr(), size };
            let entry = NonNull::from(Box::leak(Box::new(entry)));
            if !next.is_null() {
                (*next).previous = entry.as_ptr();
            }
            __jit_debug_descriptor.first = entry.as_ptr();
            (__jit_debug_descriptor.action, __jit_debug_descriptor.relevant) =
                (REGISTER, entry.as_ptr());
            __jit_debug_register_code();
            Ok(Registration { entry, _file: file })
        }
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        let (entry, _lock) = (self.entry.as_ptr(), lock());
        // SAFETY: as above, and the entry is freed only once it has left the list.
        unsafe {
            let Entry { next, previous, .. } = *entry;
            match previous.is_null() {
                true => __jit_debug_descriptor.first = next,
                false => (*previous).next = next,
            }
            if !next.is_null() {
                (*next).previous = previous;
            }
            (__jit_debug_descriptor.action, __jit_debug_descriptor.relevant) = (UNREGISTER, entry);
            __jit_debug_register_code();
            drop(Box::from_raw(entry));
        }
    }
}
