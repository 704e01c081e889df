//! Errors and text.
//!
//! Also the arrays and growing structs that cross between C and Rust.

use std::cell::RefCell;
use std::ffi::{CStr, CString, c_char};

pub type Result<T> = std::result::Result<T, String>;

thread_local! {
    static LAST_ERROR: RefCell<CString> = RefCell::default();
}

/// Says why this thread's last failed call failed. The text lasts until the next failure.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_last_error() -> *const c_char {
    LAST_ERROR.try_with(|error| error.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}

pub fn c_string(text: impl Into<String>) -> CString {
    CString::new(text.into().replace('\0', "\u{FFFD}")).unwrap_or_default()
}

/// Work that is run once.
pub type Work<'a> = &'a mut dyn FnMut() -> Result<()>;

pub fn contain(work: Work) -> Result<()> {
    jitd_agent::contain_panic(work).map_err(|panic| format!("jitd {panic}"))?
}

/// An error or a panic becomes the last error, and a result of zero.
pub fn guard<T: Default>(work: impl FnOnce() -> Result<T>) -> T {
    let (mut work, mut result) = (Some(work), T::default());
    guard_any(&mut || work.take().map_or(Ok(()), |work| work().map(|it| result = it)));
    result
}

/// It is not generic, since a copy for each function of the API would be a tenth of the library.
#[inline(never)]
pub fn guard_any(work: Work) {
    if let Err(problem) = contain(work) {
        _ = LAST_ERROR.try_with(|error| error.replace(c_string(problem)));
    }
}

pub fn given<T>(pointer: Option<T>, what: &str) -> Result<T> {
    pointer.ok_or_else(|| is_null(what))
}

#[cold]
fn is_null(what: &str) -> String {
    format!("the {what} is NULL; it must be given, and the call that makes it may have failed")
}

/// Makes what is kept for code of so many instructions, unless the process is out of memory.
pub fn allocate<T>(instructions: usize, make: impl FnOnce() -> T) -> Result<Option<Box<T>>> {
    let made = jitd_agent::with_memory_for(instructions, || Box::new(make()));
    made.map(Some).ok_or_else(|| "the process is out of memory".into())
}

/// Guards a function of one handle that cannot fail otherwise.
pub fn with<H, T: Default>(handle: Option<H>, work: impl FnOnce(H) -> T) -> T {
    guard(|| given(handle, "handle").map(work))
}

pub fn free<T>(handle: Option<Box<T>>) {
    with(Some(handle), drop);
}

/// A string that ends with a zero. NULL is empty, and bytes that are not UTF-8 are replaced.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct JitdText(*const c_char);

impl JitdText {
    pub fn bytes(&self) -> Option<&[u8]> {
        // SAFETY: only C makes one, which promises that it is null or a string.
        (!self.0.is_null()).then(|| unsafe { CStr::from_ptr(self.0) }.to_bytes())
    }

    pub fn read(self) -> String {
        String::from_utf8_lossy(self.bytes().unwrap_or_default()).into()
    }
}

/// # Safety
///
/// `items` is null or has `count` items, which stay as they are while the slice is used.
pub unsafe fn array<'a, T>(items: *const T, count: usize) -> Result<&'a [T]> {
    match count {
        0 => Ok(&[]),
        _ if items.is_null() => {
            Err(format!("an array of {count} is NULL; give its items, or a count of zero"))
        }
        // SAFETY: the caller's promise.
        _ => Ok(unsafe { std::slice::from_raw_parts(items, count) }),
    }
}

/// Writes as many as fit, and returns how many there are.
///
/// # Safety
///
/// `out` is null or has room for `capacity` items.
pub unsafe fn fill<T>(out: *mut T, capacity: usize, items: impl Iterator<Item = T>) -> usize {
    let write = |(index, item)| {
        if index < capacity && !out.is_null() {
            // SAFETY: the caller's promise.
            unsafe { out.add(index).write(item) }
        }
    };
    items.enumerate().map(write).count()
}

/// Reads a struct that starts with its size. What an older caller lacks is zero. So a field that is
/// added must start past the old size, and not in its padding.
///
/// # Safety
///
/// `from` is null or has as many bytes as it says, and zeros are a valid `T`.
pub unsafe fn read_sized<T>(from: *const T) -> Result<T> {
    // SAFETY: the caller's promise.
    unsafe {
        let size = *given(from.cast::<usize>().as_ref(), "struct")?;
        if !(size_of::<usize>()..=size_of::<T>()).contains(&size) {
            return Err(format!(
                "a struct's size is {size}; set it to its sizeof, at most {}",
                size_of::<T>()
            ));
        }
        let mut whole = std::mem::MaybeUninit::<T>::zeroed();
        std::ptr::copy_nonoverlapping(from.cast::<u8>(), whole.as_mut_ptr().cast(), size);
        Ok(whole.assume_init())
    }
}
