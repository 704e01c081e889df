//! Sequences that keep numbers without boxes: bytes, bytearrays, memoryviews and the module `array`'s.

use super::handles::{Class, Object};
use super::runtime;
use jitd_agent::ir::Width;

/// The type of an item, as the `array` module's code for it. None is zero, which a profile reserves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::FromRepr)]
#[repr(u8)]
pub enum Packed {
    Byte = b'B',
    SignedByte = b'b',
    Half = b'H',
    SignedHalf = b'h',
    Word = b'I',
    SignedWord = b'i',
    Long = b'l',
    LongLong = b'q',
    Single = b'f',
    Double = b'd',
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Container {
    Bytes,
    ByteArray,
    Array,
    View,
}

impl Container {
    pub fn of(class: Class) -> Option<Container> {
        match class {
            _ if class == Class::bytes() => Some(Container::Bytes),
            _ if class == Class::bytearray() => Some(Container::ByteArray),
            _ if class == Class::memoryview() => Some(Container::View),
            _ => runtime::jitd_is_array_class(class).then_some(Container::Array),
        }
    }
}

impl Packed {
    pub fn of(object: Object) -> Option<Packed> {
        match Container::of(object.class())? {
            // SAFETY: it is an array.
            Container::Array => Packed::from_repr(unsafe { runtime::jitd_array_code(object) }),
            // SAFETY: it is a memoryview.
            Container::View => Packed::from_repr(unsafe { runtime::jitd_view_code(object) }),
            Container::Bytes | Container::ByteArray => Some(Packed::Byte),
        }
    }

    pub fn width(self) -> Width {
        match self {
            Packed::Byte | Packed::SignedByte => Width::U8,
            Packed::Half | Packed::SignedHalf => Width::U16,
            Packed::Word | Packed::SignedWord | Packed::Single => Width::U32,
            Packed::Long | Packed::LongLong | Packed::Double => Width::U64,
        }
    }

    pub fn is_float(self) -> bool {
        matches!(self, Packed::Single | Packed::Double)
    }

    pub fn is_signed(self) -> bool {
        (self as u8).is_ascii_lowercase()
    }
}
