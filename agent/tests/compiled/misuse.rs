//! A host's mistake gives its unit up, with an error that names the call and the instruction.

use crate::rig::*;
use jitd_agent::build::*;
use jitd_agent::ir::*;
use jitd_agent::*;
use std::rc::Rc;
use std::sync::{Arc, Mutex};

/// The instruction at pc 1 is a loop. Slot 2 is dead, and the loop writes no slot.
fn flow() -> Rc<Flow> {
    let steps = [[1, 1], [1, 2], [3, 3]].map(|next| Step::new().reading(0..2).going_to(next));
    Flow::new(&[&steps[..], &[Step::new()]].concat()).into()
}

/// With default options but for the threshold, so with no `verify`.
fn problem_of(translate: impl Fn(&mut Request, FrameSpec)) -> String {
    let (rig, problem) = (Rig::new("sync,threshold=2"), Arc::new(Mutex::new(String::new())));
    let seen = problem.clone();
    rig.agent.observe(move |event| {
        if let Event::Abort { problem, .. } = event {
            seen.lock().unwrap().clone_from(problem);
        }
    });
    for _ in 0..5 {
        let frame = FrameSpec::new(&rig.function, &flow());
        assert_eq!(rig.vm.count(&rig.function, 0, |b| translate(b, frame)), None);
    }
    assert_eq!(rig.agent.stats().compile_failures, 1);
    problem.lock().unwrap().clone()
}

fn problem_at_1(instruction: impl Fn(&mut Request)) -> String {
    problem_of(|b, frame| {
        b.translate(frame, |b, pc| match pc {
            0 => b.copy(Slot(0), Slot(2)),
            1 => instruction(b),
            _ => return_int(b, 0),
        });
    })
}

#[track_caller]
fn assert_refused(call: &str, words: &str, instruction: impl Fn(&mut Request)) {
    let problem = problem_at_1(instruction);
    let place = format!("`{call}` at pc 1 of area shapes.src:10");
    assert!(problem.contains(&place) && problem.contains(words), "{problem}");
}

#[test]
fn an_operand_of_the_wrong_type() {
    assert_refused("iadd", "may be int or nil", |b| {
        let unchecked = b.get(Slot(0));
        b.op_int(Op::Iadd, unchecked, 1);
    });
    assert_refused("require", "it needs a condition", |b| {
        let word = b.argument();
        b.require(word, Otherwise::Exit(Reason::Type));
    });
}

#[test]
fn a_kind_or_a_class_that_the_schema_lacks() {
    assert_refused("singleton", "no kind 200", |b| _ = b.singleton(Kind(200)));
    assert_refused("singleton", "declared as int", |b| _ = b.singleton(INT));
    assert_refused("load", "no alias class 9", |b| {
        let address = b.argument();
        let word = b.load(address, Access::of(AliasClass(9)));
        b.ret(word);
    });
}

#[test]
fn a_value_from_another_path() {
    let problem = problem_at_1(|b| {
        let (other, address) = (b.label(), b.argument());
        let is_null = b.op_int(Op::Ieq, address, 0);
        b.require_not(is_null, Otherwise::Goto(other));
        let loaded = b.load(address, word(0));
        b.ret(loaded);
        b.bind(other);
        b.ret(loaded);
    });
    assert!(problem.contains("at pc 1 of area shapes.src:10, on a path that has not"), "{problem}");
}

#[test]
fn a_step_that_lacks_a_read_or_a_write() {
    assert_refused("get", "slot 2 was dropped as dead", |b| _ = b.get(Slot(2)));
    assert_refused("set", "does not say that this loop writes slot 1", |b| {
        let value = b.get(Slot(1));
        let number = b.require_kind(value, INT, Otherwise::Exit(Reason::Type));
        let next = b.op_int(Op::Iadd, number, 1);
        b.set(Slot(1), next);
        b.continue_at(1);
    });
}

#[test]
fn a_slot_or_an_instruction_that_is_out_of_range() {
    assert_refused("get", "at most", |b| _ = b.get(Slot(u32::MAX)));
    assert_refused("continue_at", "no pc 4", |b| b.continue_at(4));
}

#[test]
fn a_label_that_is_never_bound() {
    assert_refused("goto", "not bound", |b| {
        let label = b.label();
        b.goto(label, &[]);
    });
}

#[test]
fn a_call_with_more_arguments_than_registers() {
    assert_refused("call", "do not fit the registers", |b| {
        let word = b.argument();
        b.call(Callee::new(Type::Int), word, &[Operand::Int; 7], &[word; 7]);
    });
}

#[test]
fn a_virtual_object_that_no_exit_could_make() {
    struct Empty(Symbol);
    impl Shape for Empty {
        fn kind(&self) -> Kind {
            OBJECT
        }
        fn token(&self) -> Symbol {
            self.0
        }
        fn allocate(&self, b: &mut Builder, _: &[Value]) -> Value {
            b.address_of(self.0)
        }
        fn fill(&self, _: &mut Builder, _: Value, _: &[Value]) {}
    }
    assert_refused("new_object", "give the VM an object maker", |b| {
        let token = b.symbol(8, String::new);
        b.new_object(Rc::new(Empty(token)), &[]);
    });
}

#[test]
fn a_new_object_that_is_not_boxed() {
    assert_refused("set", "its kind with `boxed`", |b| {
        let (address, zero) = (b.argument(), b.int(0));
        b.initialize(address, word(0), zero);
        b.set(Slot(3), address);
    });
}

#[test]
fn a_handle_for_a_kind_that_does_not_move() {
    assert_refused("moving_object", "not declared to move", |b| {
        _ = b.moving_object(OBJECT, 8, String::new)
    });
}

#[test]
fn a_slot_with_no_frame() {
    assert!(problem_of(|b, _| _ = b.get(Slot(0))).contains("`get` at pc 0 of area"));
}

#[test]
fn a_panic_names_its_instruction() {
    let problem = problem_of(|b, frame| _ = b.translate(frame, |_, pc| assert!(pc < 2, "too far")));
    assert!(problem.contains("too far, at pc 2 of area"), "{problem}");
}
