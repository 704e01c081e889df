//! Reference counts: which values are owned, and how an instruction releases those that it leaves dead.
//!
//! The interpreter counts every reference. Here a loaded value is only *borrowed* from its holder, and
//! the builder adds a reference where the object could otherwise die: before a reentrant call, or before
//! the release of something that might hold it.
//!
//! Finalizers must run in the interpreter's order, and see real frames. So dead references are released
//! at the end of their instruction, in that order. A release that would run guest code is deferred, and
//! the unit then exits. Where the profile says that this is usual, the release is a reentrant call.

use super::guards::OnFailure;
use super::host_ops::{
    NOTHING_DEFERRED, OUTLIVES, RELEASE, RELEASE_ANY, RELEASE_FLOAT, RELEASE_INT, RELEASE_LEAF,
};
use super::prelude::*;
use super::ref_counting::References;
use super::routines::RELEASE_REENTRANT;
use super::schema::OBJECT;
use super::shapes::is_index;
use super::translator::Dropped;
use crate::abi::RELEASES_LEFT_FIRST;
use crate::bytecode::Opcode::BINARY_OP;

fn is_immortal(class: Option<Class>) -> bool {
    class.is_some_and(|class| matches!(class.instance_tag(), TypeTag::Bool | TypeTag::None))
}

/// Each reference that has to be released, with the class of its object if that is known.
type DeadReferences = Vec<(Value, Option<Class>)>;

impl Translator<'_, '_> {
    /// Makes a guest value of an object's address, as a borrowed reference.
    pub fn object_at(&mut self, address: Value) -> Value {
        self.b.boxed(OBJECT, address)
    }

    /// Likewise, for a word that may be NULL or a tagged integer.
    pub fn any_value(&mut self, word: Value) -> Value {
        let value = self.object_at(word);
        self.counting.maybe_odd.borrow_mut().insert(value);
        value
    }

    pub fn load_object(&mut self, base: Value, field: Access) -> Value {
        let address = self.b.load(base, field);
        self.object_at(address)
    }

    pub fn owned_object_at(&mut self, address: Value) -> Value {
        let value = self.object_at(address);
        self.b.own(value);
        value
    }

    /// The references that are dropped when these values are, with virtual objects taken apart.
    pub fn in_order_of_release(&self, values: &[Value]) -> References {
        let mut order = References::new();
        for &value in values {
            if let Some((layout, fields)) = self.parts_of(value) {
                for index in layout.order_of_release(fields.len()) {
                    order.extend(self.in_order_of_release(&[fields[index]]));
                }
            } else if self.b.is_counted(value) {
                order.push(value);
            }
        }
        order
    }

    /// Some of the current instruction's operands, in the order in which the interpreter drops them.
    pub fn operands_as_dropped(&mut self, indices: std::ops::Range<u32>) -> Vec<Value> {
        let mut operands = Vec::from_iter(indices.map(|index| self.operand(index)));
        if !(RELEASES_LEFT_FIRST && self.i().op == BINARY_OP) {
            operands.reverse();
        }
        operands
    }

    /// Notes that the current instruction drops these values next.
    pub fn note_dropped(&mut self, values: &[Value]) {
        let dropped = self.in_order_of_release(values);
        self.current_mut().dropped.order.extend(dropped);
    }

    /// Makes owned references of the borrowed ones that the death of an object of this class could free.
    pub fn protect_from(&mut self, dying: Option<Class>) {
        let leaf = dying.filter(|class| class.is_leaf());
        for value in self.b.references() {
            let class = self.class_of(value);
            let is_other = leaf.zip(class).is_some_and(|(leaf, class)| leaf != class);
            if !(is_other || is_immortal(class) || self.rooted.contains(&value)) {
                self.b.protect_one(value);
            }
        }
    }

    /// Guards that to release all these references, in this order, would run no finalizer.
    pub fn require_survivors(&mut self, values: &[Value], or: impl OnFailure + Copy) {
        for (index, &value) in values.iter().enumerate() {
            if self.class_of(value).is_some_and(Class::is_leaf) {
                continue;
            }
            let (zero, one) = (self.b.int(0), self.b.int(1));
            let mut releases = one;
            // The unit owns one reference for each value, however many slots hold that.
            for &earlier in values[..index].iter().filter(|&&it| it != value) {
                let is_same = self.test(earlier, Op::Ieq, value);
                let more = self.b.select(is_same, one, zero);
                releases = self.b.op(Op::Iadd, &[releases, more]);
            }
            let survives = self.host_op(&OUTLIVES, &[value, releases]);
            self.require_unequal(survives, 0, or);
        }
    }

    /// Sorts the owned references for release. An object dies when the last reference to it is dropped.
    pub fn order_releases(&mut self) {
        let dropped = &self.activations[self.activations.len() - 1].dropped.order;
        self.b.sort_counts(|value| dropped.iter().rposition(|&it| it == value));
    }

    /// A borrowed reference that is dropped after an owned one must not die with that, which may be its holder.
    fn keep_until_their_turn(&mut self) {
        let Dropped { order, follows_call: false } = self.current().dropped.clone() else { return };
        let may_finalize = |it: &Value| {
            !self.class_of(*it).is_some_and(Class::is_leaf) && !self.rooted.contains(it)
        };
        let holders = References::from_iter(self.b.spare_counts().filter(may_finalize));
        let later = order.into_iter().skip_while(|it| !holders.contains(it));
        for value in
            References::from_iter(later.filter(|it| may_finalize(it) && !self.b.is_held(*it)))
        {
            self.b.protect_one(value);
        }
    }

    /// Takes the dead references from the builder, as of the instruction `next` if there is one.
    fn take_dead(&mut self, next: Option<Pc>) -> DeadReferences {
        let is_any_dead = self.b.spare_counts().next().is_some();
        if is_any_dead {
            self.keep_until_their_turn();
        }
        self.order_releases();
        // The builder forgets the class of a value with its last slot, so the classes come first.
        let mut classes = DeadReferences::new();
        if is_any_dead {
            classes.extend(self.b.spare_counts().map(|it| (it, self.class_of(it))));
        }
        if let Some(pc) = next {
            self.b.resume_at(pc);
        }
        let class_of = |value| classes.iter().find(|it| it.0 == value).and_then(|it| it.1);
        let mut dead = Vec::from_iter(self.b.take_spare_counts().map(|it| (it, class_of(it))));
        dead.retain(|&(value, class)| {
            !is_immortal(class) && !is_index(self.b, value) && !self.indices.contains(&value)
        });
        dead
    }

    /// Returns [`NOTHING_DEFERRED`] unless an object now waits for its finalizer, and else all ones.
    fn release_or_defer(&mut self, dead: &DeadReferences) -> Value {
        let mut bound = self.b.int(NOTHING_DEFERRED);
        for &(value, class) in dead {
            self.protect_from(class);
            let may_be_odd = class.is_none() && self.counting.may_be_odd(self.b, value);
            match class.filter(|it| it.is_leaf()).map(Class::instance_tag) {
                Some(TypeTag::Float) => _ = self.host_op(&RELEASE_FLOAT, &[value]),
                Some(TypeTag::Int) => _ = self.host_op(&RELEASE_INT, &[value]),
                Some(_) => _ = self.host_op(&RELEASE_LEAF, &[value]),
                None => {
                    let release = if may_be_odd { &RELEASE_ANY } else { &RELEASE };
                    bound = self.host_op(release, &[value, bound]);
                }
            }
        }
        bound
    }

    /// Releases the dead references on a path that returns, after which the runtime runs any finalizers. It gives
    /// one if there are such, and else zero.
    pub fn release_dead(&mut self) -> Value {
        let dead = self.take_dead(None);
        let bound = self.release_or_defer(&dead);
        self.b.op_int(Op::Iand, bound, 1)
    }

    /// Releases the dead references, after which any exit resumes at `pc`.
    pub fn release_before(&mut self, pc: Pc) {
        let dead = self.take_dead(Some(pc));
        let may_finalize = dead.iter().any(|(_, class)| !class.is_some_and(Class::is_leaf));
        if may_finalize && self.site().saw(Seen::FINALIZES) {
            self.call_reentrant(None, |this| {
                for &(value, _) in &dead {
                    this.b.call_routine(&RELEASE_REENTRANT, &[value]);
                }
                this.b.int(0)
            });
            self.guard_after_call(pc);
        } else {
            let bound = self.release_or_defer(&dead);
            self.require_op(bound, Op::Ieq, NOTHING_DEFERRED, Otherwise::Exit(Reason::Collect));
        }
    }

    /// Ends the current instruction on this path, once its results are in their slots.
    pub fn go_to(&mut self, pc: Pc) {
        if !self.b.is_reachable() {
            return;
        }
        self.release_before(pc);
        self.publish_loop_entry(pc);
        if pc > self.current().pc && self.current().flow.starts_loop_with_calls(pc) {
            // No local would stay virtual through such a loop.
            self.b.write_out();
        }
        self.b.continue_at(pc);
    }
}
