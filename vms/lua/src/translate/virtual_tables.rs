//! Operations on virtual tables, whose fields are SSA values and which have not been allocated.
//!
//! Each operation gives up if it cannot tell the answer at compile time. The usual translation then
//! takes over, and the builder materializes the table.

use super::shapes::layout_of;
use super::translator::Translator;
use crate::abi::Event;
use crate::deopt::{Layout, TableLayout};
use crate::heap::{self, Str};
use crate::schema::*;
use jitd_agent::build::{Definition, Otherwise};
use jitd_agent::ir::{Op, Reason, Value};

/// Chains of `__index` can be cycles.
const MAX_VIRTUAL_CHAIN: usize = 4;

pub struct VirtualTable {
    layout: TableLayout,
    fields: Vec<Value>,
}

impl VirtualTable {
    pub fn metatable(&self) -> Option<Value> {
        self.layout.has_metatable.then(|| self.fields[TableLayout::METATABLE])
    }

    pub fn field(&self, key: Str) -> Option<Value> {
        self.layout.field_of_key(key).map(|index| self.fields[index])
    }
}

impl Translator<'_, '_> {
    pub fn new_virtual_table(&mut self, elements: usize, nodes: usize) -> Option<Value> {
        let layout = TableLayout::new(elements, nodes).filter(|_| self.can_sink_allocations())?;
        let (shape, nil) = (self.shape(Layout::Table(layout)), self.b.singleton(NIL));
        Some(self.b.new_object(shape, &vec![nil; 1 + elements]))
    }

    pub fn virtual_table(&self, value: Value) -> Option<VirtualTable> {
        let object = self.b.virtual_object(value)?;
        let Layout::Table(layout) = layout_of(&*object.shape) else { return None };
        Some(VirtualTable { layout: layout.clone(), fields: object.fields.clone() })
    }

    fn update(&mut self, value: Value, table: VirtualTable) {
        let shape = self.shape(Layout::Table(table.layout));
        self.b.update_object(value, shape, &table.fields);
    }

    /// The field of an element, in a table that no metamethod can answer for.
    fn plain_element(&self, table: &VirtualTable, key: Value) -> Option<usize> {
        let index = match self.b.definition(key) {
            Definition::Boxed(INTEGER, payload) => payload,
            _ => key,
        };
        table.layout.field_of_element(self.b.as_int(index)?).filter(|_| !table.layout.has_metatable)
    }

    pub fn get_virtual(&mut self, receiver: Value, key: Value) -> Option<Value> {
        let mut table = self.virtual_table(receiver)?;
        let Some(name) = self.known_name(key) else {
            let element = table.fields[self.plain_element(&table, key)?];
            return Some(self.b.narrow(element, value_kinds()));
        };
        for _ in 0..MAX_VIRTUAL_CHAIN {
            if let Some(value) = table.field(name) {
                return Some(self.b.narrow(value, non_nil()));
            }
            let Some(metatable) = table.metatable() else { return Some(self.b.singleton(NIL)) };
            let Some(metatable) = self.virtual_table(metatable) else {
                let inherited = self.watched_inherited(self.known_table(metatable)?, name)?;
                return Some(self.weak_constant(inherited));
            };
            let Some(class) = metatable.field(self.jit.global.event_name(Event::Index)) else {
                return Some(self.b.singleton(NIL));
            };
            if let Some(class) = self.known_table(class) {
                return self.watched_field(class, name).map(|value| self.weak_constant(value));
            }
            table = self.virtual_table(class)?;
        }
        None
    }

    /// Compares two tables. A virtual one equals only itself, so it need not be materialized.
    pub fn is_same_table(&mut self, left: Value, right: Value) -> Value {
        match self.b.virtual_object(left).or(self.b.virtual_object(right)) {
            Some(_) => self.b.bool(left == right),
            None => self.b.op(Op::Ieq, &[left, right]),
        }
    }

    /// Stores into a virtual table. Returns false, with nothing emitted, if it cannot.
    pub fn set_virtual(&mut self, receiver: Value, key: Value, value: Value) -> bool {
        let Some(mut table) = self.virtual_table(receiver) else { return false };
        let Some(name) = self.known_name(key) else {
            let Some(index) = self.plain_element(&table, key) else { return false };
            table.fields[index] = value;
            self.update(receiver, table);
            return true;
        };
        let (known, seen) = (self.b.kinds(value), self.site().result.kinds());
        let likely = seen.map(|seen| seen & known).filter(|it| !it.is_empty()).unwrap_or(known);
        let index = table.layout.field_of_key(name);
        let may_remove =
            known.contains(NIL) && (likely.contains(NIL) || !self.b.may_speculate(Reason::Type));
        let layout = match index {
            Some(_) => Some(table.layout).filter(|_| !may_remove),
            None => table.layout.with_key(name),
        };
        let Some(layout) = layout else { return false };
        if index.is_none() {
            self.require_no_metamethod(receiver, Event::NewIndex);
        }

        // Storing nil adds no key.
        let (is_nil, done) = (self.b.label(), self.b.label());
        if likely == NIL.into() && self.b.may_speculate(Reason::Type) {
            self.b.require_kind(value, NIL, Otherwise::Exit(Reason::Type));
            return true;
        }
        let otherwise = self.exit_or(is_nil, Reason::Type, likely.contains(NIL));
        let value = self.b.require_kind(value, non_nil(), otherwise);
        if let Some(mut table) = self.virtual_table(receiver) {
            match index {
                Some(index) => table.fields[index] = value,
                None => table.fields.push(value),
            }
            self.update(receiver, VirtualTable { layout, ..table });
        }
        self.b.goto(done, &[]);
        self.b.bind(is_nil);
        self.b.rejoin(done);
        true
    }

    /// Sets the elements that follow the first `before`, and returns whether that is done.
    pub fn set_virtual_list(&mut self, receiver: Value, before: usize, values: &[Value]) -> bool {
        let Some(mut table) = self.virtual_table(receiver) else { return false };
        let count = before + values.len();
        if count > table.layout.elements {
            let Some(layout) = table.layout.with_elements(count) else { return false };
            table.layout = layout;
            table.fields.resize(1 + count, self.b.singleton(NIL));
        }
        table.fields[1 + before..][..values.len()].copy_from_slice(values);
        self.update(receiver, table);
        true
    }

    /// The elements of a virtual table, if they are known to be all that `#` counts.
    pub fn virtual_sequence(&self, operand: Value) -> Option<Vec<Value>> {
        let table = self.virtual_table(operand).filter(|table| !table.layout.has_metatable)?;
        let elements = &table.fields[1..=table.layout.elements];
        let is_full = elements.iter().all(|&element| !self.b.kinds(element).contains(NIL));
        is_full.then(|| elements.to_vec())
    }

    /// Returns whether it could set the metatable. A table with a finalizer cannot stay virtual.
    pub fn set_virtual_metatable(&mut self, receiver: Value, metatable: Value) -> bool {
        if self.virtual_table(receiver).is_none_or(|table| table.layout.has_metatable)
            || self.has_metamethod(metatable, Event::Gc) == Some(true)
            || !self.b.may_speculate(Reason::Override)
        {
            return false;
        }
        self.require_metatable_lacks(metatable, Event::Gc);
        if let Some(mut table) = self.virtual_table(receiver) {
            (table.layout.has_metatable, table.fields[TableLayout::METATABLE]) = (true, metatable);
            self.update(receiver, table);
        }
        true
    }

    /// Whether a metatable has a metamethod, if that is known for as long as the code is valid.
    pub fn has_metamethod(&mut self, metatable: Value, event: Event) -> Option<bool> {
        let name = self.jit.global.event_name(event);
        if let Some(table) = self.virtual_table(metatable) {
            return Some(table.field(name).is_some());
        }
        let table = self.known_table(metatable)?;
        self.watch(table, Some(name)).then(|| table.field(name) != heap::Value::NIL)
    }
}
