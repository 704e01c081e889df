//! Fast paths for the methods of lists, dicts, sets and strings.
//!
//! Most are a leaf call of CPython's own function, behind guards that its arguments need no guest code.

use crate::cpython::Method;
use crate::cpython::TypeTag::{Bool, Int, List, Str, Tuple};
use crate::translate::continuation::Sequel;
use crate::translate::prelude::*;
use crate::translate::routines::{
    CHANGES_LIST, CHANGES_TABLE, CONTAINS, IS_TEXT_OPERAND, READS_SEQUENCES,
};

impl Translator<'_, '_> {
    /// `args` start with the receiver.
    pub fn call_method(&mut self, callable: Object, method: Method, args: &[Value]) {
        let Some(class) = callable.class_of_method() else { return self.b.fall_back() };
        self.require_class(args[0], class, Reason::Override);
        match (method, args) {
            _ if !self.b.is_reachable() => {}
            (Method::Append, &[list, item]) => {
                self.append(list, item);
                let none = self.constant(Object::none());
                self.complete(&[none]);
            }
            (Method::Plain | Method::TakesIndex, [_]) => {
                self.call_leaf_method(callable, args, CHANGES_LIST, None)
            }
            (Method::TakesIndex, &[_, index, ..]) => {
                self.require_class(index, Class::int(), Reason::Override);
                self.call_leaf_method(callable, args, CHANGES_LIST, None)
            }
            (Method::TakesSequence, [_, _]) => self.by_types(
                args,
                |[_, items]| matches!(items, List | Tuple),
                |this, _| {
                    this.call_leaf_method(
                        callable,
                        args,
                        CHANGES_LIST,
                        Some(Object::none().class()),
                    )
                },
            ),
            (Method::Get, &[dict, key] | &[dict, key, _]) => {
                self.get_or(dict, key, args.len() == 3)
            }
            (Method::SetDefault, &[dict, key, default]) => {
                self.require_plain_dict(dict);
                let place = self.add_if_missing([dict, key, default], Some(default));
                let value = self.load_object(place, at::DICT_VALUE);
                self.complete(&[value]);
            }
            (Method::TakesKey, &[container, key, ..]) => {
                if class == Class::dict() {
                    self.require_plain_dict(container);
                }
                let answer = self.b.call_routine(&CONTAINS, &[container, key]);
                self.require_op(0, Op::Ile, answer, Reason::Override);
                // The container's own key may be released, which is this one or else a builtin that is equal to it.
                self.protect_from(None);
                self.call_leaf_method(callable, args, CHANGES_TABLE, None)
            }
            (Method::View(class), &[dict]) => {
                let view = self.new_object(Layout::View(class), &[dict]);
                self.complete(&[view]);
            }
            (Method::Text(result), _) => {
                for (index, &arg) in args.iter().enumerate().skip(1) {
                    self.require_text_operand(arg, index == 1);
                }
                self.call_leaf_method(callable, args, READS_SEQUENCES, result.class())
            }
            _ => self.b.fall_back(),
        }
    }

    fn require_text_operand(&mut self, value: Value, is_profiled: bool) {
        let known = self.class_of(value).map(Class::instance_tag);
        let is_plain_constant = self
            .constant_of(value)
            .is_some_and(|it| it.type_tag() == Tuple && runtime::jitd_is_text_operand(it) != 0);
        if is_plain_constant || matches!(known, Some(Str | Int | Bool | TypeTag::None)) {
            return;
        }
        let (mut pairs, has_more) = self.site().types();
        if is_profiled
            && !has_more
            && pairs.all(|[_, first]| first == Str)
            && self.b.may_speculate(Reason::Type)
        {
            return self.require_class(value, Class::str(), Reason::Type);
        }
        let is_plain = self.b.call_routine(&IS_TEXT_OPERAND, &[value]);
        self.require_unequal(is_plain, 0, Reason::Override);
    }

    fn get_or(&mut self, dict: Value, key: Value, has_default: bool) {
        if self.i().popped == 3 + u32::from(has_default) && self.operand(1) == dict {
            self.try_hashed_key(key, Sequel::ValueOrDefault);
        }
        match self.virtual_entry(dict, key) {
            Some(Some(value)) => return self.complete(&[value]),
            Some(None) => {}
            None => {
                let (missing, place) = (self.b.label(), self.place_in_dict(dict, key));
                let is_missing = self.b.op_int(Op::Ieq, place, 0);
                let is_found = self.b.not(is_missing);
                let place = self.b.require_for(place, is_found, Otherwise::Goto(missing));
                let value = self.load_object(place, at::DICT_VALUE);
                self.complete(&[value]);
                self.b.bind(missing);
            }
        }
        // The operand is read again, since the lookup may have materialized it along with the key.
        let default = match has_default {
            true => self.operand(self.i().popped - 1),
            false => self.constant(Object::none()),
        };
        self.complete(&[default]);
    }
}
