//! Entries at any pc, and what the builder says to a host that misuses it.

use crate::samples::*;
use jitd_compiler::build::{Builder, FrameSpec, MAX_NODES, Otherwise};
use jitd_compiler::ir::*;
use jitd_compiler::{Compiler, Error, Settings, verify};

#[test]
fn an_entry_at_depth_finishes_the_inner_loops_before_it_opens_the_outer() {
    let loops = |entry| {
        let (unit, loops) = translate(&NESTED_LOOPS, entry);
        verify(&unit).unwrap();
        loops
    };
    assert_eq!(loops(0), [0, 1, 2]);
    assert_eq!(loops(1), [1, 2, 0, 1, 2]);
    assert_eq!(loops(2), [2, 1, 2, 0, 1, 2]);
}

#[test]
fn an_entry_at_depth_starts_with_a_patchpoint_that_resumes_there() {
    let code = Compiler::default().compile(translate(&NESTED_LOOPS, 2).0, Settings::default());
    let code = code.unwrap();
    let exit = code.exits.exit(0);
    let frame = exit.frames().next().unwrap();
    assert_eq!((code.patchpoints.len(), exit.reason), (1, Reason::Invalidated));
    assert_eq!((frame.site.pc, frame.slots().len()), (2, 0));
}

#[test]
fn any_entry_into_any_control_flow_compiles() {
    let (mut compiler, settings) =
        (Compiler::default(), Settings { verify: true, ..Settings::default() });
    for unit in random_units() {
        let code = compiler
            .compile(unit.clone(), settings)
            .unwrap_or_else(|error| panic!("{error}\n{unit}"));
        assert!(code.patchpoints.iter().all(|patchpoint| patchpoint.at.bytes() % 8 <= 3));
    }
}

/// Finishes a unit whose instruction at pc 1 is `build`.
fn finish(build: impl FnOnce(&mut Builder, Value)) -> Result<Unit, Error> {
    let mut b = builder_at(&NESTED_LOOPS, 1);
    let argument = b.argument();
    build(&mut b, argument);
    b.ret(argument);
    b.finish()
}

fn assert_misuse(expected: &str, build: impl FnOnce(&mut Builder, Value)) {
    let result = finish(build).map(|unit| unit.to_string());
    let is_it =
        matches!(&result, Err(Error::Misuse { pc: 1, problem, .. }) if problem.contains(expected));
    assert!(is_it, "{result:?}");
}

#[test]
fn a_guard_after_a_store_is_a_misuse_until_the_instruction_is_complete() {
    let store = |b: &mut Builder, word| b.store(word, Access::new(HEAP, Width::U64, 0), word);
    assert_misuse("a guard follows a change", |b, word| {
        store(b, word);
        int_in(b, 0);
    });
    let completed = finish(|b, word| {
        store(b, word);
        b.resume_at(2);
        int_in(b, 0);
    });
    verify(&completed.unwrap()).unwrap();
}

#[test]
fn a_guard_after_setting_a_slot_needs_a_checkpoint() {
    let set_then_guard = |checkpoint| {
        move |b: &mut Builder, word| {
            b.resume_at(1);
            if checkpoint {
                b.checkpoint();
            }
            b.set(Slot(1), word);
            int_in(b, 0);
        }
    };
    assert_misuse("a guard follows a change", set_then_guard(false));
    verify(&finish(set_then_guard(true)).unwrap()).unwrap();
}

#[test]
fn an_operand_of_the_wrong_type_is_a_misuse() {
    assert_misuse("it needs a float", |b, word| _ = b.op(Op::Fneg, &[word]));
    assert_misuse("it needs an integer", |b, word| {
        let unchecked = b.get(Slot(0));
        b.op(Op::Iadd, &[unchecked, word]);
    });
}

#[test]
fn a_wrong_number_of_operands_is_a_misuse() {
    assert_misuse("it got 1 operands; give it 2", |b, word| _ = b.op(Op::Iadd, &[word]));
    assert_misuse("1 parameters got 0", |b, word| {
        b.call(Callee::pure(Type::Int), word, &[Operand::Int], &[]);
    });
}

#[test]
fn a_label_is_bound_after_its_paths_end_with_equally_many_values() {
    assert_misuse("not bound afterwards", |b, _| {
        let label = b.label();
        b.goto(label, &[]);
    });
    assert_misuse("has not ended", |b, _| {
        let label = b.label();
        b.bind(label);
    });
    assert_misuse("different numbers of values", |b, word| {
        let (label, test) = (b.label(), b.op_int(Op::Ieq, word, 0));
        b.require(test, Otherwise::Goto(label));
        b.join(label, word);
    });
}

#[test]
fn a_unit_that_grows_too_large_is_declined() {
    let result = finish(|b, word| {
        (0..MAX_NODES).for_each(|_| _ = b.op(Op::Imul, &[word, word]));
        assert_eq!(b.next_instruction(), None);
    });
    assert_eq!(result.err(), Some(Error::TooLarge(MAX_NODES)));
}

#[test]
fn a_checkpoint_does_not_outlive_a_merge_that_overwrites_its_slots_in_memory() {
    let guard_after_setting = |slots: [u32; 2]| {
        move |b: &mut Builder, word| {
            let (other, done, test) = (b.label(), b.label(), b.op_int(Op::Ieq, word, 0));
            b.checkpoint();
            b.require(test, Otherwise::Goto(other));
            b.set(Slot(slots[0]), word);
            b.goto(done, &[]);
            b.bind(other);
            b.set(Slot(slots[1]), word);
            b.rejoin(done);
            int_in(b, 3);
        }
    };
    // A slot that only one path holds is written out at the merge.
    assert_misuse("a guard follows a change", guard_after_setting([0, 1]));
    verify(&finish(guard_after_setting([0, 0])).unwrap()).unwrap();
}

#[test]
fn a_guard_after_an_inlined_call_is_a_misuse_until_the_call_is_complete() {
    let guard_after_call = |completes| {
        move |b: &mut Builder, word| {
            let (returned, spec) = (b.label(), frame_of(b, &[Toy::Call, Toy::Return(0)], 0));
            b.push_frame(FrameSpec { base: Slot(5), ..spec });
            b.call(Callee::pure(Type::Void).with(Effects::RUN_GUEST), word, &[], &[]);
            b.resume_at(1);
            b.goto(returned, &[]);
            b.pop_frame();
            b.bind(returned);
            if completes {
                b.resume_at(2);
            }
            int_in(b, 0);
        }
    };
    assert_misuse("a guard follows a change", guard_after_call(false));
    verify(&finish(guard_after_call(true)).unwrap()).unwrap();
}
