//! Tells the builder how to add a reference to a value. `references.rs` has the releases.

use super::host_ops::{RETAIN, RETAIN_ANY};
use super::schema::OBJECT;
use super::shapes::is_index;
use super::symbols::Symbols;
use jitd_agent::build::{Builder, Counting, Definition};
use jitd_agent::ir::{KindSet, Value};
use rustc_hash::FxHashSet;
use smallvec::SmallVec;
use std::cell::RefCell;
use std::rc::Rc;

pub type References = SmallVec<[Value; 8]>;

pub struct RefCounting {
    pub symbols: Rc<Symbols>,
    /// The values, other than merged ones, that may be NULL or a tagged integer.
    pub maybe_odd: RefCell<FxHashSet<Value>>,
}

impl RefCounting {
    pub fn may_be_odd(&self, b: &Builder, value: Value) -> bool {
        b.definition(value) == Definition::Merge || self.maybe_odd.borrow().contains(&value)
    }
}

impl Counting for RefCounting {
    fn kinds(&self) -> KindSet {
        OBJECT.into()
    }

    fn retain(&self, b: &mut Builder, value: Value) {
        if self.symbols.literal(b, value).is_none() && !is_index(b, value) {
            let retain = if self.may_be_odd(b, value) { RETAIN_ANY } else { RETAIN };
            retain.emit(b, &self.symbols, &[value]);
        }
    }
}
