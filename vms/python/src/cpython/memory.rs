//! Reads and writes the fields of CPython's structures by their offsets.

/// # Safety
///
/// There is a `T` at that offset from the address.
pub unsafe fn read<T>(address: usize, offset: usize) -> T {
    // SAFETY: the caller's promise.
    unsafe { (address.wrapping_add(offset) as *const T).read() }
}

/// # Safety
///
/// There is a place for a `T` at that offset from the address.
pub unsafe fn write<T>(address: usize, offset: usize, value: T) {
    // SAFETY: the caller's promise.
    unsafe { (address.wrapping_add(offset) as *mut T).write(value) }
}

/// Defines a getter for each field of the structure behind a handle.
macro_rules! fields {
    ($($(#[$doc:meta])* $visibility:vis $name:ident: $type:ty = $offset:ident;)*) => {$(
        $(#[$doc])*
        $visibility fn $name(self) -> $type {
            const _: () = assert!(size_of::<$type>() == $crate::abi::$offset::BYTES, concat!(stringify!($offset), " has another size in C"));
            // SAFETY: the handle is to a live structure, whose layout has this field.
            unsafe { $crate::cpython::memory::read(self.address(), $crate::abi::$offset) }
        }
    )*};
}

pub(super) use fields;
