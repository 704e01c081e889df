//! Loads and stores of attributes, as polymorphic inline caches on the class of their owner.
//!
//! `cpython/lookup.rs` resolves the name for each class, and this emits the result: a field of the
//! instance, a constant from the class, or a call of a property. A virtual instance needs no code at all.

use crate::cpython::Place;
use crate::cpython::lookup::{self, Load, Receiver, ShadowCheck, Store};
use crate::jit::IS_OWNER;
use crate::translate::continuation::{Continuation, Sequel};
use crate::translate::plans::{Action, Arguments, CallPlan, Callee};
use crate::translate::prelude::*;
use crate::translate::routines::{ATTRIBUTE_ELSEWHERE, OWN_ATTRIBUTE};
use crate::translate::shapes::{attribute_at, note_insertion};

/// A virtual instance that gets more attributes is materialized.
const MAX_VIRTUAL_ATTRIBUTES: usize = 16;

impl<'a> Translator<'a, '_> {
    fn attribute_access(&mut self, place: Place) -> Access {
        attribute_at(place)
            .keyed(self.b.symbol(place.offset(), || format!("attribute at {}", place.offset())))
    }

    fn require_inline_values(&mut self, owner: Value, values: usize) {
        let is_valid = self.b.load(owner, at::VALUES_VALID.plus(values as i32));
        self.require_unequal(is_valid, 0, Reason::Shape);
    }

    /// The address of the attribute's value in a real instance, or zero.
    fn field_of(&mut self, owner: Value, place: Place) -> Value {
        if let Place::Inline { values, .. } = place {
            self.require_inline_values(owner, values);
        }
        let access = self.attribute_access(place);
        self.b.load(owner, access)
    }

    /// None for a real instance, and `Some(None)` for a virtual one that lacks the attribute.
    fn virtual_field_of(&self, owner: Value, place: Place) -> Option<Option<Value>> {
        let (layout, fields) = self.parts_of(owner)?;
        let Layout::Instance(_, places) = &*layout else { return None };
        Some(places.iter().position(|&it| it == place).map(|index| fields[1 + index]))
    }

    pub fn complete_with_attribute(&mut self, value: Value, receiver: Option<Value>) {
        let results = [value, receiver.unwrap_or_else(|| self.absent())];
        self.complete(&results[..self.i().pushed as usize]);
    }

    fn complete_with_shared(&mut self, found: (Object, Receiver), instance: Value, class: Class) {
        let receiver = match found.1 {
            Receiver::Nothing => None,
            Receiver::Instance => Some(instance),
            Receiver::Class => Some(self.rooted_constant(*class)),
        };
        let value = self.rooted_constant(found.0);
        match receiver.filter(|_| self.i().pushed == 1) {
            // A method in C that is bound names its receiver's class in its errors.
            Some(_)
                if found.0.as_function().is_none() && found.0.class_of_method() != Some(class) =>
            {
                self.b.fall_back()
            }
            Some(receiver) if self.is_called() => {
                // This does the PUSH_NULL too, with the receiver in place of the NULL.
                self.replace_operands(&[value, receiver]);
                self.go_to(self.pc_at(self.bytecode().at(self.next_pc()).end));
            }
            Some(receiver) => {
                let method = self.new_object(Layout::Method, &[value, receiver]);
                self.complete(&[method]);
            }
            None => self.complete_with_attribute(value, receiver),
        }
    }

    fn is_called(&self) -> bool {
        self.bytecode().loads_callee(self.i())
    }

    pub fn load_attribute(&mut self) {
        let (owner, name, is_called) = (self.operand(0), self.name(), self.is_called());
        let known = self.constant_of(owner).or_else(|| self.guess_owner(owner));
        if let Some(class) = known.and_then(Object::as_class) {
            return match lookup::resolve_class_load(class, name, is_called, self) {
                Some(found) => self.complete_with_shared(found, owner, class),
                None => self.b.fall_back(),
            };
        } else if let Some(dict) = known.and_then(Object::module_dict) {
            self.require_class(owner, Class::module(), Reason::Type);
            let is_plain = self.depend_on_entry(Class::module(), Some(name))
                && Class::module().lookup(name).is_none()
                && self.watch_namespace(dict).is_some();
            return match is_plain.then(|| self.read_name(dict, name)).flatten() {
                Some(value) => self.complete_with_attribute(value, None),
                None => self.b.fall_back(),
            };
        }
        let has_dicts = self.site().saw(Seen::UNUSUAL);
        let plan = |this: &mut Self, class| {
            let load = lookup::resolve_load(class, name, is_called, has_dicts, this)?;
            let call = match load {
                Load::Property(getter) => {
                    Some(this.plan_call(Callee::Known(getter), Arguments(1, &[]))?)
                }
                Load::Hook(hook, _) => Some(this.plan_special(hook, Arguments(2, &[]))?),
                Load::Getter(getter, ..) => Some(this.plan_special(getter, Arguments(3, &[]))?),
                _ => None,
            };
            Some((load, call))
        };
        self.by_class(owner, plan, |this, class, (load, call)| {
            this.emit_load(owner, class, load, call)
        });
    }

    fn emit_load(&mut self, owner: Value, class: Class, load: Load, call: Option<CallPlan<'a>>) {
        let describes_errors = Continuation::Then(Sequel::Attribute);
        match (load, call) {
            (Load::Field(place, default), _) => self.load_field(owner, place, default),
            (Load::Item(index), _) => {
                let (index, length) =
                    (self.b.int(index as i64), self.length_of(owner, TypeTag::Tuple));
                self.require_op(
                    index,
                    Op::Ult,
                    length.expect("a tuple has a length"),
                    Reason::Bounds,
                );
                let item = self.item_at(owner, TypeTag::Tuple, index);
                self.complete_with_attribute(item, None);
            }
            (Load::Search(default), _) => {
                let mut address = self.search_from_position(owner, class);
                if let Some(default) = default {
                    address = self.or_default(address, default);
                }
                let is_found = self.test(crate::abi::ABSENT as i64, Op::Ult, address);
                self.require_usual(is_found, self.may_lack_attribute());
                let value = self.object_at(address);
                self.complete_with_attribute(value, None);
            }
            (Load::Shared(value, receiver, shadow_check), _) => {
                self.require_unshadowed(owner, shadow_check);
                self.complete_with_shared((value, receiver), owner, class);
            }
            (Load::Property(_), Some(plan)) => self.call_accessor(plan, &[owner]),
            (Load::Hook(_, shadow_check), Some(plan)) => {
                self.require_unshadowed(owner, shadow_check);
                let name = self.rooted_constant(self.name());
                self.call_known(plan, &[owner, name], describes_errors);
            }
            (Load::Getter(_, descriptor, shadow_check), Some(plan)) => {
                self.require_unshadowed(owner, shadow_check);
                let [descriptor, class] = [descriptor, *class].map(|it| self.rooted_constant(it));
                self.call_known(plan, &[descriptor, owner, class], describes_errors);
            }
            (_, None) => self.b.fall_back(),
        }
    }

    fn search(&mut self, owner: Value) -> Value {
        let name = self.address_of(self.name());
        self.b.call_routine(&OWN_ATTRIBUTE, &[owner, name])
    }

    /// If the site has always found the attribute at one position in a dict, this looks there first.
    fn search_from_position(&mut self, owner: Value, class: Class) -> Value {
        let Some(position) = self.site().only_position().filter(|_| class.has_managed_dict())
        else {
            return self.search(owner);
        };
        let (owner, name) = (self.b.materialize(owner), self.address_of(self.name()));
        let (elsewhere, done) = (self.b.label(), self.b.label());
        let dict = self.b.load(owner, at::MANAGED_DICT);
        let has_dict = self.test(0, Op::Ult, dict);
        let dict = self.require_for(dict, has_dict, Otherwise::Cold(elsewhere));
        let place = self.place_at(dict, name, position, elsewhere);
        let found = self.b.load(place, at::DICT_VALUE);
        self.b.goto(done, &[found]);
        self.b.bind(elsewhere);
        let found = self.b.call_routine(&ATTRIBUTE_ELSEWHERE, &[owner, name]);
        self.b.join(done, found)
    }

    /// Whether some instances get the attribute only at its first load, from a descriptor or a `__getattr__`.
    /// Frequent exits here, whatever their cause, are taken as a sign of that.
    fn may_lack_attribute(&self) -> bool {
        self.site().saw(Seen::UNCACHED) || self.keeps_exiting()
    }

    /// Like `require`, but ignores `Seen::UNUSUAL`. Here that means a dict, which the fast path handles.
    fn require_usual(&mut self, condition: Value, is_known_to_fail: bool) {
        let otherwise = match !is_known_to_fail && self.b.may_speculate(Reason::Shape) {
            true => Otherwise::Exit(Reason::Shape),
            false => Otherwise::Cold(self.b.general_case()),
        };
        self.b.require(condition, otherwise);
    }

    fn or_default(&mut self, address: Value, default: Object) -> Value {
        let (is_missing, default) = (self.b.op_int(Op::Ieq, address, 0), self.address_of(default));
        self.b.select(is_missing, default, address)
    }

    /// If one class has itself been the owner every time, guards that it is now.
    fn guess_owner(&mut self, owner: Value) -> Option<Object> {
        let seen = self.site().0.targets.only().filter(|seen| seen & IS_OWNER != 0)?;
        let class =
            self.jit.resolve_class(seen ^ IS_OWNER).filter(|&class| self.depend_on(class))?;
        self.require_identity(owner, *class, Reason::Target);
        Some(*class)
    }

    fn load_field(&mut self, owner: Value, place: Place, default: Option<Object>) {
        let value = match (self.virtual_field_of(owner, place), default) {
            (Some(Some(value)), _) => value,
            (Some(None), Some(default)) => self.rooted_constant(default),
            (Some(None), None) => return self.b.fall_back(),
            (None, _) => {
                let mut address = self.field_of(owner, place);
                if let Some(default) = default {
                    address = self.or_default(address, default);
                } else if self.may_lack_attribute() {
                    let is_found = self.test(0, Op::Ult, address);
                    self.require_usual(is_found, true);
                } else {
                    self.require_unequal(address, 0, Reason::Shape);
                }
                self.object_at(address)
            }
        };
        self.complete_with_attribute(value, None);
    }

    fn count_names(&mut self, owner: Value, values: usize, keys: usize) -> Value {
        self.require_inline_values(owner, values);
        let keys = self.address(keys, || "attribute names".into());
        self.b.load(keys, at::KEY_COUNT)
    }

    fn require_unshadowed(&mut self, owner: Value, shadow_check: ShadowCheck) {
        let is_virtual = self.parts_of(owner).is_some();
        let (word, expected) = match shadow_check {
            ShadowCheck::EmptyField(place)
                if self.virtual_field_of(owner, place).flatten().is_some() =>
            {
                return self.b.fall_back();
            }
            ShadowCheck::KeyCount { .. } | ShadowCheck::EmptyField(_) if is_virtual => return,
            ShadowCheck::Needless => return,
            ShadowCheck::DictSearch => (self.search(owner), 0),
            // The class's instances keep gaining attributes.
            ShadowCheck::KeyCount { .. } if !self.b.may_speculate(Reason::Shape) => {
                (self.search(owner), 0)
            }
            // This process may have yet to make an instance, and would then fail at once.
            ShadowCheck::KeyCount { values, keys, count } if self.site().0.own_runs() == 0 => {
                let (has_grown, done, zero) = (self.b.label(), self.b.label(), self.b.int(0));
                let names = self.count_names(owner, values, keys);
                self.require_op(names, Op::Ieq, count as i64, Otherwise::Goto(has_grown));
                self.b.goto(done, &[zero]);
                self.b.bind(has_grown);
                let found = self.search(owner);
                (self.b.join(done, found), 0)
            }
            ShadowCheck::EmptyField(place) => (self.field_of(owner, place), 0),
            ShadowCheck::KeyCount { values, keys, count } => {
                (self.count_names(owner, values, keys), count as i64)
            }
        };
        let holds = self.b.op_int(Op::Ieq, word, expected);
        // A count of keys that has changed is mended by the next compile. An instance that shadows the name is not.
        let is_shadowed = self.site().saw(Seen::CALLS_VALUE) || self.keeps_exiting();
        self.require_usual(
            holds,
            is_shadowed && !matches!(shadow_check, ShadowCheck::KeyCount { .. }),
        );
    }

    pub fn load_super_attribute(&mut self) {
        let (proxy, start, instance) = (self.operand(0), self.operand(1), self.operand(2));
        let (name, is_called) = (self.name(), self.i().pushed == 2);
        let expected = self.jit.resolve_class(self.current().analysis.owner.get());
        let is_plain = self.constant_of(proxy) == Some(*Class::super_proxy());
        let Some(expected) = expected.filter(|&class| is_plain && self.depend_on(class)) else {
            return self.b.fall_back();
        };
        self.require_identity(start, *expected, Reason::Target);
        if let Some(class) = self.constant_of(instance).and_then(Object::as_class) {
            // As in `__new__` and in class methods.
            let is_subclass =
                self.depend_on_entry(class, Some(name)) && class.is_subclass_of(expected);
            let entry = class.lookup_after(expected, name).filter(|_| is_subclass);
            let entry = entry.filter(|&it| self.depend_on_class_of(it));
            return match entry.and_then(|it| lookup::bind(it, false, is_called, self)) {
                Some(found) => self.complete_with_shared(found, instance, class),
                None => self.b.fall_back(),
            };
        }
        let plan = |this: &mut Self, class: Class| {
            let is_instance = this.depend_on_entry(class, Some(name))
                && class.is_subclass_of(expected)
                && !class.is_subclass_of(Class::metaclass());
            let entry = class.lookup_after(expected, name).filter(|_| is_instance)?;
            let method = Some(entry).filter(|it| it.class().is_method_descriptor())?;
            lookup::bind(method, true, is_called, this)
        };
        self.by_class(instance, plan, |this, class, found| {
            this.complete_with_shared(found, instance, class)
        });
    }

    pub fn store_attribute(&mut self) {
        let (value, owner, name) = (self.operand(0), self.operand(1), self.name());
        let plan = |this: &mut Self, class| match lookup::resolve_store(class, name, this)? {
            Store::Property(setter) => this.plan_accessor(setter, 2),
            Store::Hook(hook) => this.plan_accessor(hook, 3),
            Store::Field(place) => Some(Action::Plain(place)),
        };
        self.by_class(owner, plan, |this, class, action| match action {
            Action::Call(plan) if !class.sets_like_object() => {
                let name = this.rooted_constant(name);
                this.call_accessor(plan, &[owner, name, value])
            }
            Action::Call(plan) => this.call_accessor(plan, &[owner, value]),
            Action::Plain(place) if this.store_virtual_field(owner, place, value) => {
                this.complete(&[])
            }
            Action::Plain(place) => this.store_field(place),
        });
    }

    pub fn leads_to(&self, from: Value, object: Value) -> bool {
        let fields = self.parts_of(from).map(|(_, fields)| fields).unwrap_or_default();
        from == object || fields.into_iter().any(|field| self.leads_to(field, object))
    }

    /// Returns whether the owner stays virtual. A cycle must be real, since only the collector can free it.
    pub fn store_virtual_field(&mut self, owner: Value, place: Place, value: Value) -> bool {
        let parts = self.parts_of(owner).filter(|_| !self.leads_to(value, owner));
        let Some((layout, mut fields)) = parts else { return false };
        let Layout::Instance(class, mut places) = (*layout).clone() else { return false };
        match places.iter().position(|&it| it == place) {
            Some(index) => fields[1 + index] = value,
            None if places.len() == MAX_VIRTUAL_ATTRIBUTES => return false,
            None => {
                places.push(place);
                fields.push(value);
            }
        }
        let shape = self.shape(Layout::Instance(class, places));
        self.b.update_object(owner, shape, &fields);
        true
    }

    fn store_field(&mut self, place: Place) {
        let owner = self.operand(1);
        let owner = self.b.materialize(owner);
        let (value, old, access) =
            (self.operand(0), self.field_of(owner, place), self.attribute_access(place));
        if let Place::Inline { .. } = place {
            let dict = self.b.load(owner, at::MANAGED_DICT);
            self.require_op(dict, Op::Ieq, 0, Reason::Shape);
        }
        let (is_new, added) = (self.b.op_int(Op::Ieq, old, 0), self.b.label());
        let [adds, replaces] = [Seen::ADDS, Seen::REPLACES]
            .map(|it| self.site().saw(it) || !self.b.may_speculate(Reason::Arity));
        if replaces || !adds {
            let otherwise =
                if adds { Otherwise::Goto(added) } else { Otherwise::Exit(Reason::Arity) };
            self.b.require_not(is_new, otherwise);
            self.replace(owner, access, old, value);
            self.b.bind(added);
        } else {
            self.b.require(is_new, Otherwise::Exit(Reason::Arity));
        }
        let given = self.b.give(value);
        self.b.store(owner, access, given);
        if let Place::Inline { values, index } = place {
            let position = self.b.load(owner, at::VALUES_SIZE.plus(values as i32));
            note_insertion(self.b, owner, values, index, position);
        }
        self.complete(&[]);
    }
}
