//! Addresses, which code names by symbols, and advice.

use super::*;
use crate::agent::JitdAdvice;
use crate::terms;
use jitd_agent::ir::Symbol;

/// Stands for an address in one unit.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct JitdSymbol {
    /// Zero is none.
    pub(super) id: u32,
}

impl From<Symbol> for JitdSymbol {
    fn from(symbol: Symbol) -> JitdSymbol {
        JitdSymbol { id: symbol.as_u32() + 1 }
    }
}

impl JitdSymbol {
    pub(super) fn read(self, b: &Builder) -> Result<Symbol> {
        let index = self.id.checked_sub(1).filter(|&index| (index as usize) < b.symbol_count());
        index.map(Symbol::from_u32).ok_or_else(|| not_of_this_unit("symbol", self.id))
    }
}

/// A symbol for an address that outlives the code. `name` is for dumps.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_symbol(b: JitdBuilder, address: usize, name: JitdText) -> JitdSymbol {
    b.just("jitd_symbol", |b| b.symbol(address, || name.read()).into())
}

/// Such an address as an integer value, which is jitd_address_of its symbol.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_address(b: JitdBuilder, address: usize, name: JitdText) -> JitdValue {
    b.just("jitd_address", |b| b.address(address, || name.read()).into())
}

/// A symbol for a remembered object, whose death invalidates the code.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_object(b: JitdBuilder, address: usize, name: JitdText) -> JitdSymbol {
    b.request("jitd_object", |b| Ok(b.object(address, || name.read()).into()))
}

/// A symbol's address, as an integer value.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_address_of(b: JitdBuilder, symbol: JitdSymbol) -> JitdValue {
    b.emit("jitd_address_of", |b| Ok(b.address_of(symbol.read(b)?)))
}

/// The address that a symbol was made from.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_address_bound_to(b: JitdBuilder, symbol: JitdSymbol) -> usize {
    b.build("jitd_address_bound_to", |b| Ok(b.address_bound_to(symbol.read(b)?)))
}

/// The address that a value is known to be, bare or boxed, or zero.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_as_address(b: JitdBuilder, value: JitdValue) -> usize {
    b.on("jitd_as_address", value, |b, value| b.as_address(value).unwrap_or(0))
}

/// The object of a live jitd_vm_handle, loaded from wherever it is when the code runs.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_moving_object(
    b: JitdBuilder,
    kind: u32,
    handle: usize,
    name: JitdText,
) -> JitdValue {
    b.request("jitd_moving_object", |b| {
        Ok(b.moving_object(terms::kind(kind)?, handle, || name.read()).into())
    })
}

/// Has the code count each pass in which the condition holds as one case of the advice.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn jitd_advise_if(
    b: JitdBuilder,
    condition: JitdValue,
    advice: *const JitdAdvice,
) {
    b.request("jitd_advise_if", |b| {
        // SAFETY: it comes from C.
        let advice = unsafe { JitdAdvice::read(advice) }?;
        condition.read(b).map(|condition| b.advise_if(condition, || advice))
    });
}
