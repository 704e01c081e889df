//! Lets a higher layer keep state of its own in each function, without this layer knowing the type.

use std::any::Any;
use std::cell::OnceCell;

/// One layer uses it, always with the same type.
#[derive(Default)]
pub(crate) struct Attachment(OnceCell<Box<dyn Any>>);

impl Attachment {
    #[inline]
    pub fn get<T: Any>(&self) -> Option<&T> {
        self.0.get()?.downcast_ref()
    }

    #[inline]
    pub fn get_or_init<T: Any>(&self, make: impl FnOnce() -> T) -> &T {
        let state = self.0.get_or_init(|| Box::new(make()));
        state.downcast_ref().expect("an attachment has one type")
    }
}
