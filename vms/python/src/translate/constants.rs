//! Objects that are known while compiling.
//!
//! A unit must not keep alive what the program has dropped. So it borrows a constant from its holder, such
//! as a class or a namespace, and an assumption about that holder invalidates it before the constant dies.
//! Only numbers and short strings are kept alive, since no program can tell. Those need no counting.

use super::prelude::*;
use crate::abi::ABSENT;
use crate::cpython::Strong;
use crate::jit::{Record, watch, with_jit};
use std::rc::Rc;

/// A fact is the address of a value's class, or with this bit, of the value itself.
pub const IS_ITSELF: u64 = 1;

/// A unit's own reference to a constant.
struct Kept(Option<Strong>);

impl Drop for Kept {
    /// A unit can outlive its interpreter, whose objects must then be left alone.
    fn drop(&mut self) {
        with_jit(|_| drop(self.0.take()));
        std::mem::forget(self.0.take());
    }
}

impl Translator<'_, '_> {
    /// The stack's NULL, which is also what an unbound local holds.
    pub fn absent(&mut self) -> Value {
        let word = self.b.int(ABSENT as i64);
        self.b.set_uncounted(word);
        self.object_at(word)
    }

    /// The caller has made the unit depend on whatever keeps the object alive.
    pub fn address_of(&mut self, object: Object) -> Value {
        let symbol = match object.as_function() {
            _ if object.is_immortal() => self.symbols.declare_immortal(self.b, object),
            Some(function) => {
                if let Some(analysis) =
                    self.jit.record_of(function.code()).and_then(Record::analysis)
                {
                    analysis.is_compiled_against.set(true);
                }
                self.b.object(watch::track_function(&self.jit.vm, function), || object.describe())
            }
            None => self.b.symbol(object.address(), || object.describe()),
        };
        self.b.address_of(symbol)
    }

    /// Has the unit keep the object alive.
    fn kept_address_of(&mut self, leaf: Object) -> Value {
        if !leaf.is_immortal() && self.kept.insert(leaf) {
            let kept = Rc::new(Kept(Some(Strong::new(leaf))));
            self.b.keep(kept, || format!("reference to {}", leaf.describe()));
        }
        let address = self.address_of(leaf);
        self.b.set_uncounted(address);
        address
    }

    /// The caller has made the unit depend on the object's holder. A number becomes a virtual object.
    pub fn constant(&mut self, object: Object) -> Value {
        let number = match object.type_tag() {
            TypeTag::Int => object.as_int().map(|number| (Layout::Int, self.b.int(number))),
            TypeTag::Float => object.as_float().map(|number| (Layout::Float, self.b.float(number))),
            _ => None,
        };
        if let Some((layout, number)) = number {
            if object.is_small_int() {
                return self.new_int(number);
            }
            let origin = self.kept_address_of(object);
            return self.new_object(layout, &[number, origin]);
        }
        // A long string's memory must come back as soon as the program drops it.
        let is_kept = object.class().is_leaf() && !object.is_long_string();
        let address = match object.is_immortal() || is_kept {
            true => self.kept_address_of(object),
            false => self.address_of(object),
        };
        let value = self.object_at(address);
        self.constants.insert(value, object);
        match object.type_tag() {
            // A fact survives a merge only if all paths agree, and True and False agree on their class.
            TypeTag::Bool => self.learn_class(value, Class::bool()),
            _ => self.b.learn(value, object.address() as u64 | IS_ITSELF),
        }
        value
    }

    /// A constant held by a class, a namespace or a code object, so that only guest code can free it.
    pub fn rooted_constant(&mut self, object: Object) -> Value {
        let value = self.constant(object);
        self.rooted.insert(value);
        value
    }

    pub fn constant_of(&self, value: Value) -> Option<Object> {
        let fact = self.b.fact(value).filter(|fact| fact & IS_ITSELF != 0);
        let learned = fact.map(|it| (it ^ IS_ITSELF) as usize);
        // SAFETY: facts and literals are made from objects, and no guest code runs meanwhile.
        let found = || unsafe { Object::at(learned.or(self.symbols.literal(self.b, value))?) };
        self.constants.get(&value).copied().or_else(found)
    }

    pub fn load_constant(&mut self) {
        let Some(object) = self.current().record.constant_of(&self.i()) else {
            return self.b.exit(Reason::Size);
        };
        let value = self.rooted_constant(object);
        self.complete(&[value]);
    }

    pub fn bool_at(&mut self, address: Value) -> Value {
        self.b.set_uncounted(address);
        let value = self.object_at(address);
        self.learn_class(value, Class::bool());
        value
    }

    pub fn new_bool(&mut self, condition: Value) -> Value {
        let [yes, no] = [true, false].map(|truth| self.address_of(Object::boolean(truth)));
        let address = self.b.select(condition, yes, no);
        let result = self.bool_at(address);
        self.truths.insert(result, condition);
        result
    }

    pub fn complete_with_truth(&mut self, condition: Value) {
        let result = self.new_bool(condition);
        self.complete(&[result]);
    }

    /// An address that is not that of an object, and that outlives the unit. `name` is for dumps.
    pub fn address(&mut self, address: usize, name: impl FnOnce() -> String) -> Value {
        let symbol = self.b.symbol(address, name);
        self.b.address_of(symbol)
    }

    pub fn is_address(&mut self, word: Value, address: usize, name: &str) -> Value {
        let address = self.address(address, || name.into());
        self.b.op(Op::Ieq, &[word, address])
    }

    /// Whether two real objects are the same. The builder cannot tell that of two symbols.
    pub fn have_same_address(&mut self, left: Value, right: Value) -> Value {
        match [left, right].map(|it| self.symbols.literal(self.b, it)) {
            [Some(left), Some(right)] => self.b.bool(left == right),
            _ => self.b.op(Op::Ieq, &[left, right]),
        }
    }

    /// The condition for a value that is a bool.
    pub fn truth_of(&mut self, value: Value) -> Value {
        self.truths.get(&value).copied().unwrap_or_else(|| self.is(value, Object::boolean(true)))
    }

    /// The condition `value is object`, for an object that the unit depends on and that is no number.
    pub fn is(&mut self, value: Value, object: Object) -> Value {
        if let Some(known) = self.constant_of(value) {
            return self.b.bool(known == object);
        }
        let is_other_class = self.class_of(value).is_some_and(|class| class != object.class());
        if is_other_class || self.b.virtual_object(value).is_some() {
            return self.b.bool(false);
        }
        let address = self.address_of(object);
        self.b.op(Op::Ieq, &[value, address])
    }

    pub fn is_absent(&mut self, value: Value) -> Value {
        match self.symbols.literal(self.b, value) {
            Some(word) => self.b.bool(word == ABSENT),
            None if self.class_of(value).is_some() || !self.counting.may_be_odd(self.b, value) => {
                self.b.bool(false)
            }
            None => self.b.op_int(Op::Ieq, value, ABSENT as i64),
        }
    }
}
