//! Where the builder adds reference counts, and what it tells an exit of them.

use crate::samples::*;
use jitd_compiler::Error;
use jitd_compiler::build::{Builder, Counting, Otherwise};
use jitd_compiler::ir::*;
use std::cell::RefCell;
use std::rc::Rc;

/// The samples' ints stand for objects here.
#[derive(Default)]
struct Retained(RefCell<Vec<Value>>);

impl Counting for Retained {
    fn kinds(&self) -> KindSet {
        INT.into()
    }

    fn retain(&self, _: &mut Builder, value: Value) {
        self.0.borrow_mut().push(value);
    }
}

fn counting_builder() -> (Builder, Rc<Retained>) {
    let (mut b, retained) = (builder_at(&NESTED_LOOPS, 0), Rc::new(Retained::default()));
    b.count_references(retained.clone());
    (b, retained)
}

fn load_into(b: &mut Builder, slot: u32) -> Value {
    let value = b.load_value(b.argument(), Access::new(HEAP, Width::U64, 0), INT.into());
    b.set(Slot(slot), value);
    value
}

fn unknown_condition(b: &mut Builder) -> Value {
    b.op_int(Op::Ieq, b.argument(), 0)
}

#[test]
fn a_copy_costs_no_count_and_the_last_slot_leaves_it_spare() {
    let (mut b, retained) = counting_builder();
    let value = load_into(&mut b, 0);
    b.own(value);
    b.set(Slot(1), value);
    b.forget(Slot(0));
    assert!(b.spare_counts().next().is_none());
    b.forget(Slot(1));
    assert_eq!(b.take_spare_counts().collect::<Vec<_>>(), [value]);
    assert!(b.spare_counts().next().is_none() && retained.0.borrow().is_empty());
}

#[test]
fn giving_takes_the_count_that_the_code_has_before_it_adds_one() {
    let (mut b, retained) = counting_builder();
    let value = load_into(&mut b, 0);
    b.own(value);
    b.give(value);
    assert!(retained.0.borrow().is_empty());
    b.give(value);
    assert_eq!(retained.0.take(), [value]);
}

#[test]
fn only_a_call_that_sees_frames_counts_what_is_borrowed_and_only_once() {
    let (mut b, retained) = counting_builder();
    let [borrowed, owned, lasting] = [0, 1, 2].map(|slot| load_into(&mut b, slot));
    b.own(owned);
    b.set_uncounted(lasting);
    b.call(Callee::pure(Type::Int), b.argument(), &[], &[]);
    assert!(retained.0.borrow().is_empty());
    for _ in 0..2 {
        b.call(Callee::new(Type::Void), b.argument(), &[], &[]);
    }
    assert_eq!(retained.0.take(), [borrowed]);
}

#[test]
fn a_path_that_borrows_adds_a_count_where_it_meets_one_that_owns() {
    let (mut b, retained) = counting_builder();
    let (other, merged, condition) = (b.label(), b.label(), unknown_condition(&mut b));
    b.require(condition, Otherwise::Goto(other));
    let owned = load_into(&mut b, 0);
    b.own(owned);
    b.goto(merged, &[]);
    b.bind(other);
    let borrowed = load_into(&mut b, 0);
    b.rejoin(merged);
    assert_eq!(retained.0.take(), [borrowed]);
    let either = b.get(Slot(0));
    b.forget(Slot(0));
    assert_eq!(b.spare_counts().collect::<Vec<_>>(), [either]);
}

#[test]
fn a_spare_count_where_paths_meet_is_a_misuse() {
    let (mut b, _) = counting_builder();
    let (merged, condition) = (b.label(), unknown_condition(&mut b));
    b.require(condition, Otherwise::Goto(merged));
    let value = load_into(&mut b, 0);
    b.own(value);
    b.forget(Slot(0));
    b.rejoin(merged);
    let problem = b.finish().map(|unit| unit.to_string());
    assert!(
        matches!(&problem, Err(Error::Misuse { problem, .. }) if problem.contains("spare count")),
        "{problem:?}"
    );
}

#[test]
fn an_exit_lists_what_is_owned_in_the_order_that_the_host_sets() {
    let (mut b, _) = counting_builder();
    let [first, _borrowed, second] = [0, 1, 2].map(|slot| load_into(&mut b, slot));
    b.own(first);
    b.own(second);
    b.sort_counts(std::cmp::Reverse);
    b.resume_at(1);
    b.exit(Reason::Type);
    let graph = b.finish().unwrap().graph;
    let exit = graph.placed().last().unwrap();
    let state = &graph[graph[exit].args[0]];
    let Imm::Frame(frame) = state.imm else { panic!("{state:?}") };
    let listed = graph.frames[frame].slots.iter().zip(&state.args);
    let counts: Vec<_> =
        listed.filter(|(slot, _)| **slot >= Slot::FIRST_COUNT).map(|(_, &it)| it).collect();
    assert_eq!(counts, [second, first]);
}

#[test]
fn a_fact_outlives_a_merge_only_if_all_paths_have_it() {
    let (mut b, _) = counting_builder();
    let (other, merged, condition) = (b.label(), b.label(), unknown_condition(&mut b));
    let learn = |b: &mut Builder, facts: [u64; 2]| {
        for (slot, fact) in (0..).zip(facts) {
            let value = load_into(b, slot);
            b.learn(value, fact);
        }
    };
    b.require(condition, Otherwise::Goto(other));
    learn(&mut b, [7, 8]);
    b.goto(merged, &[]);
    b.bind(other);
    learn(&mut b, [7, 9]);
    b.rejoin(merged);
    let values = [0, 1].map(|slot| b.get(Slot(slot)));
    assert_eq!(values.map(|value| b.fact(value)), [Some(7), None]);
}

#[test]
fn no_exit_is_forced_between_a_call_and_the_end_of_its_instruction() {
    let forces_exit = |is_complete: bool| {
        let (mut b, _) = counting_builder();
        b.options.deopt_countdown = Some(b.declare_symbol("countdown".into()));
        let target = b.argument();
        let address = b.call(Callee::pure(Type::Int).with(Effects::ALLOCATE), target, &[], &[]);
        if is_complete {
            b.resume_at(1);
        }
        let failed = b.op_int(Op::Ieq, address, 0);
        b.require_not(failed, Otherwise::Exit(Reason::Memory));
        b.ret(address);
        b.finish().unwrap().to_string().contains("forced")
    };
    assert_eq!([false, true].map(forces_exit), [false, true]);
}

#[test]
fn a_value_can_become_uncounted_while_a_waiting_edge_owns_it() {
    let (mut b, retained) = counting_builder();
    let (value, other, merged) = (load_into(&mut b, 0), b.label(), b.label());
    let condition = unknown_condition(&mut b);
    b.require(condition, Otherwise::Goto(other));
    b.protect_one(value);
    b.goto(merged, &[]);
    b.bind(other);
    b.set_uncounted(value);
    b.rejoin(merged);
    // Both edges bring a reference, which the host then releases.
    assert_eq!(retained.0.take(), [value, value]);
    assert_eq!(b.take_spare_counts().collect::<Vec<_>>(), [value]);
}

#[test]
fn a_spare_count_that_all_paths_have_outlasts_their_merge() {
    let (mut b, retained) = counting_builder();
    let value = load_into(&mut b, 0);
    b.own(value);
    let (merged, condition) = (b.label(), unknown_condition(&mut b));
    b.forget(Slot(0));
    b.require(condition, Otherwise::Goto(merged));
    b.rejoin(merged);
    assert_eq!(b.take_spare_counts().collect::<Vec<_>>(), [value]);
    assert!(retained.0.borrow().is_empty());
}
