//! What every handle has.

/// Declares a handle to a structure of `abi`.
macro_rules! handle {
    ($(#[$doc:meta])* $name:ident($raw:ty)) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[repr(transparent)]
        pub struct $name(std::ptr::NonNull<$raw>);

        #[allow(dead_code, reason = "no handle needs them all")]
        impl $name {
            pub(super) fn wrap(pointer: *mut $raw) -> Option<$name> {
                std::ptr::NonNull::new(pointer).map($name)
            }

            pub fn pointer(self) -> *mut $raw {
                self.0.as_ptr()
            }

            pub fn address(self) -> usize {
                self.0.as_ptr() as usize
            }

            pub(super) fn raw(&self) -> &$raw {
                // SAFETY: the structure is alive, by the rule of `heap`.
                unsafe { self.0.as_ref() }
            }

            pub(super) fn update(self, change: impl FnOnce(&mut $raw)) {
                // SAFETY: the structure is alive, and no reference to it outlives an accessor.
                change(unsafe { &mut *self.0.as_ptr() });
            }
        }
    };
}

pub(super) use handle;

/// # Safety
///
/// If `count` is positive, `first` points to so many items, which outlive the result.
pub unsafe fn items<'a, T>(first: *const T, count: i32) -> &'a [T] {
    // SAFETY: the caller's promise.
    if count > 0 { unsafe { std::slice::from_raw_parts(first, count as usize) } } else { &[] }
}
