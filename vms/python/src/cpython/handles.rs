//! The handle types. Their methods are in the files beside this one.

use std::num::NonZeroUsize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Object(pub(super) NonZeroUsize);

/// An interpreter frame, which is not a Python object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Frame(pub(super) NonZeroUsize);

/// Defines handles on objects whose class is known.
macro_rules! subtypes {
    ($($name:ident),*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[repr(transparent)]
        pub struct $name(pub(super) Object);

        impl std::ops::Deref for $name {
            type Target = Object;
            fn deref(&self) -> &Object {
                &self.0
            }
        }
    )*};
}

subtypes!(Class, Code, Dict, PyFunction);

/// The exact class of an object, if it is one of the builtins that operators have fast paths for.
/// An instance of a subclass is `Other`. Saved profiles hold these numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::FromRepr, strum::EnumIter)]
#[repr(u8)]
pub enum TypeTag {
    Other,
    Int,
    Float,
    Bool,
    Str,
    List,
    Tuple,
    Dict,
    Set,
    None,
}
