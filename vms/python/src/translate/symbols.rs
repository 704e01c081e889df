//! The symbols for addresses that are needed where no `Request` is at hand.
//!
//! A unit holds no address, so that its text and its machine code are the same in every process. It
//! names each object, routine and global by a symbol, which only the `Request` can declare. But host
//! ops, virtual objects and reference counts are emitted by callbacks that get just the `Builder`.
//! Their symbols are thus declared ahead, and kept here.

use super::routines;
use crate::abi::{SMALL_INTS_END, SMALL_INTS_START};
use crate::cpython::{Object, runtime};
use jitd_agent::build::{Builder, Definition};
use jitd_agent::ir::{Symbol, Value};
use jitd_agent::{Request, Routine};
use rustc_hash::FxHashMap;
use std::cell::RefCell;
use strum::VariantArray;

/// What host ops call or access.
#[derive(Clone, Copy, PartialEq, Eq, strum::Display, VariantArray)]
#[strum(serialize_all = "snake_case", prefix = "jitd_")]
pub enum Global {
    Retain,
    ReleaseOrDefer,
    IsLeaf,
    WideInt,
    NewInt,
    NewFloat,
    FreeInts,
    FreeFloats,
    /// The int zero, within CPython's array of cached ints.
    SmallInts,
}

impl Global {
    pub fn routine(self) -> Option<Routine> {
        match self {
            Global::Retain => Some(routines::RETAIN),
            Global::ReleaseOrDefer => Some(routines::RELEASE_OR_DEFER),
            Global::IsLeaf => Some(routines::IS_LEAF),
            Global::WideInt => Some(routines::WIDE_INT),
            Global::NewInt => Some(routines::NEW_INT),
            Global::NewFloat => Some(routines::NEW_FLOAT),
            Global::FreeInts | Global::FreeFloats | Global::SmallInts => None,
        }
    }

    fn address(self) -> usize {
        match (self.routine(), self) {
            (Some(routine), _) => routine.address().addr(),
            (_, Global::FreeInts) => runtime::jitd_free_ints,
            (_, Global::FreeFloats) => runtime::jitd_free_floats,
            _ => Object::small_int(0).address(),
        }
    }
}

pub struct Symbols {
    globals: Vec<Symbol>,
    immortals: RefCell<FxHashMap<Symbol, Object>>,
    small_ints: RefCell<FxHashMap<i64, Symbol>>,
}

impl Symbols {
    pub fn new(request: &mut Request) -> Symbols {
        let declare = |it: &Global| request.symbol(it.address(), || it.to_string());
        let globals = Global::VARIANTS.iter().map(declare).collect();
        Symbols { globals, immortals: RefCell::default(), small_ints: RefCell::default() }
    }

    pub fn global(&self, b: &mut Builder, global: Global) -> Value {
        b.address_of(self.globals[global as usize])
    }

    pub fn declare_immortal(&self, request: &mut Request, object: Object) -> Symbol {
        let symbol = request.symbol(object.address(), || object.describe());
        self.immortals.borrow_mut().insert(symbol, object);
        symbol
    }

    /// If CPython caches this int, declares it for [`Symbols::small_int`].
    pub fn declare_int(&self, request: &mut Request, number: i64) {
        if (SMALL_INTS_START..SMALL_INTS_END).contains(&number) {
            let symbol = self.declare_immortal(request, Object::small_int(number));
            self.small_ints.borrow_mut().insert(number, symbol);
        }
    }

    pub fn small_int(&self, number: i64) -> Option<Symbol> {
        self.small_ints.borrow().get(&number).copied()
    }

    /// The word that a value is, if it is a constant that needs no reference: an immortal object, NULL
    /// or a tagged integer.
    pub fn literal(&self, b: &Builder, value: Value) -> Option<usize> {
        let Definition::Boxed(_, word) = b.definition(value) else { return None };
        match b.definition(word) {
            Definition::Address(symbol) => Some(self.immortals.borrow().get(&symbol)?.address()),
            _ => b.as_int(word).map(|it| it as usize),
        }
    }
}
