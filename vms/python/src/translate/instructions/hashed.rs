//! Lookups of a key whose `__hash__` is in Python, such as a member of an enum.
//!
//! That method is inlined, and the lookup is its sequel. If that would have to call an `__eq__`, the unit exits.

use crate::abi::ABSENT;
use crate::translate::continuation::{Continuation, Sequel};
use crate::translate::prelude::*;
use crate::translate::routines::{CONTAINS_BY_HASH, HASH_FROM, SEARCH_BY_HASH};

impl Translator<'_, '_> {
    /// Completes the instruction if the key is of the class that the function last had to hash. The path goes on
    /// for any other key. The container is known to be a dict. For `in` it may also be a set.
    pub fn try_hashed_key(&mut self, key: Value, sequel: Sequel) {
        let seen = self.jit.resolve_class(self.current().analysis.hashed.get());
        let class = self.class_of(key).or(self.constant_of(key).map(Object::class)).or(seen);
        // A set that is looked for in a set is frozen first.
        let class =
            class.filter(|it| self.site().saw(Seen::HASHES) && !it.is_subclass_of(Class::set()));
        let Some((class, plan)) =
            class.and_then(|it| Some((it, self.plan_method(it, c"__hash__", 1)?)))
        else {
            return;
        };
        let (other, dropped) = (self.b.label(), self.current().dropped.clone());
        let site = self.site();
        let has_other_keys = site.has_replaced() || site.saw(Seen::REENTRANT) || site.exits() > 0;
        let is_only = !has_other_keys && self.b.may_speculate(Reason::Target);
        self.require_class(
            key,
            class,
            if is_only { Otherwise::Exit(Reason::Target) } else { Otherwise::Goto(other) },
        );
        self.call_known(plan, &[key], Continuation::Then(sequel));
        self.current_mut().dropped = dropped;
        self.b.bind(other);
    }

    /// At the return of `__hash__`, gives what the calling instruction pushes.
    pub fn look_up_by_hash(&mut self, sequel: Sequel, result: Value, unusual: Otherwise) -> Value {
        self.require_class(result, Class::int(), unusual);
        let hash = match self.parts_of(result) {
            // The lookups give up on minus one, which would have to become minus two.
            Some(_) => self.int_of(result),
            None => self.b.call_routine(&HASH_FROM, &[result]),
        };
        let operands = self.operands_of_caller();
        match (sequel, &operands[..]) {
            _ if !self.b.is_reachable() => result,
            (Sequel::Presence, &[key, container]) => {
                let answer = self.b.call_routine(&CONTAINS_BY_HASH, &[container, key, hash]);
                self.require_op(0, Op::Ile, answer, unusual);
                let is_inverted = self.activations[self.activations.len() - 2].i.arg != 0;
                let holds = self.test(answer, Op::Ieq, i64::from(!is_inverted));
                self.new_bool(holds)
            }
            (Sequel::Value, &[dict, key]) => {
                let place = self.b.call_routine(&SEARCH_BY_HASH, &[dict, key, hash]);
                let is_found = self.test(ABSENT as i64, Op::Ult, place);
                let place = self.require_for(place, is_found, unusual);
                self.load_object(place, at::DICT_VALUE)
            }
            (_, &[_, dict, key, ..]) => {
                let place = self.b.call_routine(&SEARCH_BY_HASH, &[dict, key, hash]);
                self.require_unequal(place, ABSENT as i64, unusual);
                let default =
                    operands.get(3).copied().unwrap_or_else(|| self.constant(Object::none()));
                let default = self.b.materialize(default);
                let (missing, done, is_found) =
                    (self.b.label(), self.b.label(), self.test(0, Op::Ult, place));
                let place = self.require_for(place, is_found, Otherwise::Goto(missing));
                let value = self.b.load(place, at::DICT_VALUE);
                self.b.goto(done, &[value]);
                self.b.bind(missing);
                let default = self.b.unboxed(default);
                let address = self.b.join(done, default);
                self.object_at(address)
            }
            _ => unreachable!("a lookup holds its operands"),
        }
    }
}
