//! Strings. Lua interns the short ones, so two of those are equal only if their handles are.

use super::value::{Value, object};
use crate::abi;
use crate::schema::{LONG_STRING, STRING};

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

    pub fn to_text(self) -> String {
        String::from_utf8_lossy(self.bytes()).into()
    }
}
