//! Counts: how one is added, and how an instruction lets go of those that it leaves spare.

use super::host_ops::{RELEASE, RELEASE_ANY, RELEASE_FLOAT, RELEASE_INT};
use super::ref_counting::References;
use super::routines::RELEASE_REENTRANT;
use super::schema::OBJECT;
use super::shapes::is_index;
use super::translator::Translator;
use crate::cpython::{Class, TypeTag};
use crate::jit::Seen;
use jitd_agent::build::Otherwise;
use jitd_agent::ir::{Op, Pc, Reason, Value};

fn is_immortal(class: Option<Class>) -> bool {
    class.is_some_and(|class| matches!(class.instance_tag(), TypeTag::Bool | TypeTag::None))
}

/// A count that has to be released, and the class of its object if that is known.
type DeadReferences = Vec<(Value, Option<Class>)>;

impl Translator<'_, '_> {
    /// A borrowed reference.
    pub fn object_at(&mut self, address: Value) -> Value {
        self.b.boxed(OBJECT, address)
    }

    /// Likewise, for a word that may be no object.
    pub fn any_value(&mut self, word: Value) -> Value {
        let value = self.object_at(word);
        self.counting.maybe_odd.borrow_mut().insert(value);
        value
    }

    pub fn owned_object_at(&mut self, address: Value) -> Value {
        let value = self.object_at(address);
        self.b.own(value);
        value
    }

    /// The references that go when these values do, one after another.
    pub fn in_order_of_release(&self, values: impl Iterator<Item = Value>) -> References {
        let mut order = References::new();
        for value in values {
            match self.parts_of(value) {
                Some((layout, fields)) => {
                    let indices = layout.order_of_release(fields.len());
                    order.extend(self.in_order_of_release(
                        indices.into_iter().map(|it| fields[it]).collect::<Vec<_>>().into_iter(),
                    ));
                }
                None if self.b.is_counted(value) => order.push(value),
                None => {}
            }
        }
        order
    }

    /// Counts the borrowed references that the death of an object of this class could free.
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

    /// An object dies with the last reference to it.
    pub fn order_releases(&mut self) {
        let dropped = &self.activations[self.activations.len() - 1].dropped;
        self.b.sort_counts(|value| dropped.iter().rposition(|&it| it == value));
    }

    /// The builder forgets the class of a value with its last slot, so this comes first.
    fn classes_of_dead(&mut self) -> DeadReferences {
        self.order_releases();
        self.b.spare_counts().map(|value| (value, self.class_of(value))).collect()
    }

    fn take_dead(&mut self, classes: &DeadReferences) -> DeadReferences {
        let class_of =
            |value| classes.iter().find(|(known, _)| *known == value).and_then(|it| it.1);
        let mut dead: DeadReferences =
            self.b.take_spare_counts().map(|it| (it, class_of(it))).collect();
        dead.retain(|&(value, class)| {
            !is_immortal(class) && !is_index(self.b, value) && !self.indices.contains(&value)
        });
        dead
    }

    /// Returns a word that is not zero if an object now waits for its finalizer.
    fn release_or_defer(&mut self, dead: &DeadReferences) -> Value {
        let mut has_deferred = self.b.int(0);
        for &(value, class) in dead {
            self.protect_from(class);
            let release = match class.map(Class::instance_tag) {
                Some(TypeTag::Float) => &RELEASE_FLOAT,
                Some(TypeTag::Int) => &RELEASE_INT,
                None if self.counting.may_be_odd(self.b, value) => &RELEASE_ANY,
                _ => &RELEASE,
            };
            let deferred = self.host_op(release, &[value]);
            if !class.is_some_and(Class::is_leaf) {
                has_deferred = self.b.op(Op::Ior, &[has_deferred, deferred]);
            }
        }
        has_deferred
    }

    /// For a path that leaves the unit, where the runtime sees to finalizers.
    pub fn release_dead(&mut self) -> Value {
        let classes = self.classes_of_dead();
        let dead = self.take_dead(&classes);
        self.release_or_defer(&dead)
    }

    /// Ends the current instruction on this path, once its results are in their slots.
    pub fn go_to(&mut self, pc: Pc) {
        if !self.b.is_reachable() {
            return;
        }
        let classes = self.classes_of_dead();
        self.b.resume_at(pc);
        let dead = self.take_dead(&classes);
        if self.site().saw(Seen::FINALIZES)
            && dead.iter().any(|(_, class)| !class.is_some_and(Class::is_leaf))
        {
            self.call_reentrant(None, |this| {
                dead.iter()
                    .for_each(|&(value, _)| _ = this.b.call_routine(&RELEASE_REENTRANT, &[value]));
                this.b.int(0)
            });
            self.guard_after_call(pc);
        } else {
            let has_deferred = self.release_or_defer(&dead);
            let is_done = self.b.op_int(Op::Ieq, has_deferred, 0);
            self.b.require(is_done, Otherwise::Exit(Reason::Collect));
        }
        self.publish_loop_entry(pc);
        if pc > self.current().pc && self.current().flow.starts_loop_with_calls(pc) {
            // No local would stay virtual through such a loop.
            self.b.write_out();
        }
        self.b.continue_at(pc);
    }
}
