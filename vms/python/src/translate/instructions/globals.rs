//! Globals, builtins and the attributes of modules.
//!
//! A name is a constant, under an assumption that its dict's watcher invalidates. If it has been bound
//! again of late, or warm code assigns it, it is a variable: a load from where the dict has its value.

use crate::abi;
use crate::bytecode::Opcode::*;
use crate::translate::prelude::*;
use crate::translate::schema::CONSTANT;

pub const GLOBALS: usize = 0;
const BUILTINS: usize = 1;

impl Translator<'_, '_> {
    /// Makes the unit depend on a namespace, and returns its address.
    pub fn watch_namespace(&mut self, dict: Dict) -> Option<Value> {
        let handle = self.jit.watches.namespaces.track(&self.jit.vm, dict)?;
        let symbol = self.b.object(handle, || "namespace".into());
        Some(self.b.address_of(symbol))
    }

    fn require_in_frame(&mut self, field: usize, expected: Value) {
        let frame = self.b.argument();
        let actual = self.b.load(frame, Access::new(CONSTANT, Width::U64, field));
        self.require_op(actual, Op::Ieq, expected, Reason::Target);
    }

    /// The current function's globals or builtins. A guard is needed, since code can run with several.
    pub fn namespace(&mut self, which: usize) -> Option<Dict> {
        let (namespaces, is_certain) = self.current().namespaces?;
        let expected = self.watch_namespace(namespaces[which])?;
        if matches!(self.i().op, LOAD_NAME | STORE_NAME) && which == GLOBALS {
            if !self.has_globals_for_locals || !self.is_outermost() {
                return None;
            }
            self.require_in_frame(abi::FRAME_NAMESPACE, expected);
        }
        if self.is_outermost() {
            self.require_in_frame([abi::FRAME_GLOBALS, abi::FRAME_BUILTINS][which], expected);
        } else if !is_certain {
            let function = self.current_function();
            let actual = match self.parts_of(function) {
                Some((_, fields)) => fields[1 + which],
                None => self.b.load(function, [at::FUNCTION_GLOBALS, at::FUNCTION_BUILTINS][which]),
            };
            self.require_op(actual, Op::Ieq, expected, Reason::Target);
        }
        Some(namespaces[which])
    }

    fn place_of_variable(&mut self, dict: Dict, name: Object) -> Option<(Value, Access)> {
        let (namespace, address) = (self.watch_namespace(dict)?, dict.place_of(name)?);
        if !self.jit.watches.namespaces.depend_on_place(self.b, dict, name) {
            // Names come and go there, so the value keeps moving.
            let name = self.address_of(name);
            return Some((self.place_of_entry(namespace, name), at::DICT_VALUE));
        }
        // `update` may move the values before any watcher hears of it.
        let keys = self.b.load(namespace, at::DICT_KEYS);
        let is_in_place = self.is_address(keys, dict.keys(), "keys");
        self.require(is_in_place, Reason::Shape);
        let place = self.b.symbol(address, || name.text());
        Some((self.b.address_of(place), at::DICT_VALUE.keyed(place)))
    }

    /// Loads a name from a namespace that is watched. None if it lacks the name.
    pub fn read_name(&mut self, dict: Dict, name: Object) -> Option<Value> {
        let value = dict.get(name).filter(|value| !value.is_lazy_import())?;
        if self.jit.watches.namespaces.depend_on_binding(self.b, dict, name) {
            return Some(self.rooted_constant(value));
        }
        let (place, access) = self.place_of_variable(dict, name)?;
        let value = self.load_object(place, access);
        self.require_loaded(value);
        Some(value)
    }

    /// On 3.15 a variable may be given an import that has yet to happen.
    fn require_loaded(&mut self, value: Value) {
        if let Some(lazy) = runtime::jitd_lazy_import_class() {
            let (class, lazy) = (self.b.load(value, at::FINAL_CLASS), self.address_of(*lazy));
            self.require_unequal(class, lazy, Reason::Override);
        }
    }

    fn read_global(&mut self, name: Object) -> Option<Value> {
        let globals = self.namespace(GLOBALS)?;
        if !globals.is_sure_to_lack(name) {
            return self.read_name(globals, name);
        }
        if !self.jit.watches.namespaces.depend_on_binding(self.b, globals, name) {
            return None;
        }
        let builtins = self.namespace(BUILTINS)?;
        self.read_name(builtins, name)
    }

    /// What a name is for the activation at `depth`, if that is a constant.
    pub fn constant_global(&mut self, depth: usize, name: Object) -> Option<Object> {
        let (namespaces, is_certain) = self.activations[depth].namespaces?;
        for (dict, field) in namespaces.into_iter().zip([abi::FRAME_GLOBALS, abi::FRAME_BUILTINS]) {
            let expected = self.watch_namespace(dict).filter(|_| is_certain || depth == 0)?;
            if depth == 0 {
                self.require_in_frame(field, expected);
            }
            if !self.jit.watches.namespaces.depend_on_binding(self.b, dict, name) {
                return None;
            } else if !dict.is_sure_to_lack(name) {
                return dict.get(name);
            }
        }
        None
    }

    pub fn load_global(&mut self) {
        let Some(value) = self.read_global(self.name()) else { return self.b.fall_back() };
        let results = [value, self.absent()];
        self.complete(&results[..self.i().pushed as usize]);
    }

    pub fn store_global(&mut self) {
        let (name, value) = (self.name(), self.operand(0));
        let (namespaces, globals) = (&self.jit.watches.namespaces, self.namespace(GLOBALS));
        let globals = globals.filter(|&dict| namespaces.is_assigned(dict, name));
        let found = globals
            .and_then(|dict| self.watch_namespace(dict).zip(self.place_of_variable(dict, name)));
        let Some((dict, (place, access))) = found else { return self.b.fall_back() };
        // Any other watcher has to hear of the store. The one that 3.15 has on every module's dict
        // cares only if the value is a lazy import.
        let lazy = runtime::jitd_lazy_import_class();
        if self.class_of(value).is_none_or(|class| Some(class) == lazy) {
            self.require_loaded(value);
        }
        let watchers = self.b.load(dict, at::DICT_WATCHERS);
        let watchers = self.b.op_int(Op::Iand, watchers, !abi::MODULE_WATCHER_MARK);
        self.require_op(watchers, Op::Ieq, namespaces.own_mark(), Reason::Override);
        let old = self.b.load(place, access);
        self.replace(place, access, old, value);
    }
}
