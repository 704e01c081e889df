//! The addresses that a unit names. They stay beside the unit, which holds none, until its code is installed.

use super::Builder;
use crate::ir::{Symbol, Value};
use rustc_hash::FxHashMap;

#[derive(Default)]
pub(super) struct Bindings {
    /// By symbol.
    addresses: Vec<usize>,
    symbols: FxHashMap<usize, Symbol>,
}

impl Builder {
    /// A symbol for an address that outlives the code. `name` is for dumps.
    pub fn symbol(&mut self, address: usize, name: impl FnOnce() -> String) -> Symbol {
        *self.bindings.symbols.entry(address).or_insert_with(|| {
            self.bindings.addresses.push(address);
            self.emitter.declare_symbol(name())
        })
    }

    /// Such an address as a value, which is [`Builder::address_of`] its symbol.
    pub fn address(&mut self, address: usize, name: impl FnOnce() -> String) -> Value {
        let symbol = self.symbol(address, name);
        self.address_of(symbol)
    }

    /// The address that a symbol stands for.
    pub fn address_bound_to(&self, symbol: Symbol) -> usize {
        self.bindings.addresses[symbol.as_u32() as usize]
    }

    #[doc(hidden)]
    pub fn take_bindings(&mut self) -> Vec<usize> {
        std::mem::take(&mut self.bindings).addresses
    }
}
