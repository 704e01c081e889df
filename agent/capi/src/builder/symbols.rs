//! Addresses, assumptions and advice.

use super::*;
use crate::agent::JitdAdvice;
use crate::terms;
use jitd_agent::Assumption;
use jitd_agent::ir::Symbol;

/// Stands for an address in one unit. Zero is none.
#[derive(Clone, Copy, Default)]
#[repr(transparent)]
pub struct JitdSymbol(pub(super) u32);

impl From<Symbol> for JitdSymbol {
    fn from(symbol: Symbol) -> JitdSymbol {
        JitdSymbol(symbol.as_u32() + 1)
    }
}

impl JitdSymbol {
    pub(super) fn read(self, b: &Builder) -> Result<Symbol> {
        let index = self.0.checked_sub(1).filter(|&index| (index as usize) < b.symbol_count());
        index.map(Symbol::from_u32).ok_or_else(|| format!("{} is no symbol of this unit", self.0))
    }
}

/// A symbol for an address that outlives the code. `name` is for dumps.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_symbol(b: JitdBuilder, address: usize, name: JitdText) -> JitdSymbol {
    b.request("jitd_symbol", |b| Ok(b.symbol(address, || name.read()).into()))
}

/// A symbol for a remembered object, whose death invalidates the code.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_object(b: JitdBuilder, address: usize, name: JitdText) -> JitdSymbol {
    b.request("jitd_object", |b| Ok(b.object(address, || name.read()).into()))
}

#[unsafe(no_mangle)]
pub extern "C" fn jitd_address_of(b: JitdBuilder, symbol: JitdSymbol) -> JitdValue {
    b.emit("jitd_address_of", |b| Ok(b.address_of(symbol.read(b)?)))
}

#[unsafe(no_mangle)]
pub extern "C" fn jitd_address_bound_to(b: JitdBuilder, symbol: JitdSymbol) -> usize {
    b.request("jitd_address_bound_to", |b| Ok(b.address_bound_to(symbol.read(b)?)))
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

/// Makes the code depend on an assumption, which the two words name. Call it before reading the value.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_assume(b: JitdBuilder, subject: usize, property: usize) {
    b.request("jitd_assume", |b| {
        b.assume(Assumption::new(subject, property));
        Ok(())
    });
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
