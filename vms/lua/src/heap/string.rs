//! Strings. Lua interns the short ones, so two of those are equal only if their handles are.

use super::value::{Value, object};
use crate::abi;
use crate::schema::{LONG_STRING, STRING};
use std::mem::offset_of;

object!(Str(abi::TString));

impl Value {
    pub fn as_short_string(self) -> Option<Str> {
        Str::wrap(self.pointer(STRING))
    }

    pub fn as_string(self) -> Option<Str> {
        self.as_short_string().or(Str::wrap(self.pointer(LONG_STRING)))
    }
}

impl Str {
    pub fn hash(self) -> u32 {
        self.raw().hash
    }

    pub fn bytes(&self) -> &[u8] {
        let length =
            if self.raw().shrlen == 0xFF { self.raw().lnglen } else { self.raw().shrlen.into() };
        // SAFETY: a string's bytes follow its header.
        unsafe {
            std::slice::from_raw_parts((&raw const (*self.pointer()).contents).cast(), length)
        }
    }

    /// The number that stands for a short string in a table's node, or zero: see `ljit_stamp.h`.
    pub fn stamp(self) -> u16 {
        let offset = offset_of!(abi::TString, contents) + self.bytes().len() + 1;
        // SAFETY: the stamp follows the zero at the end of the text.
        unsafe { self.pointer().byte_add(offset).cast::<u16>().read_unaligned() }
    }

    pub fn to_text(self) -> String {
        String::from_utf8_lossy(self.bytes()).into()
    }
}
