//! What the builder does for a host whose objects move. `agent/tests/moving_vm` runs such code.

use crate::samples::*;
use jitd_compiler::build::{Builder, Otherwise};
use jitd_compiler::ir::*;
use jitd_compiler::{Error, verify};

const OBJECT: Kind = Kind(3);

/// Finishes a unit in which `build` is given an object that is in slot 0 but not yet in memory.
fn finish(moves: bool, build: impl FnOnce(&mut Builder, Value)) -> Result<Unit, Error> {
    let mut schema = Schema::clone(&unit("").schema);
    schema.values.kinds.push(KindInfo::new("object", 5, Repr::Pointer));
    let mut b = Builder::new(if moves { schema.moving(OBJECT) } else { schema }.into());
    let frame = frame_of(&mut b, &NESTED_LOOPS, 1);
    b.push_frame(frame);
    let object = b.load_value(b.argument(), Access::new(HEAP, Width::U64, 0), OBJECT.into());
    b.set(Slot(0), object);
    b.resume_at(1);
    build(&mut b, object);
    b.ret(b.argument());
    let unit = b.finish()?;
    verify(&unit).unwrap();
    Ok(unit)
}

fn collect(b: &mut Builder) {
    b.call(Callee::pure(Type::Void).with(Effects::COLLECT), b.argument(), &[], &[]);
}

fn collect_rarely(b: &mut Builder) {
    let (due, done, has_room) = (b.label(), b.label(), b.op_int(Op::Ieq, b.argument(), 0));
    b.require(has_room, Otherwise::Cold(due));
    b.goto(done, &[]);
    b.bind(due);
    collect(b);
    b.rejoin(done);
}

fn assert_misuse_only_if_objects_move(expected: &str, build: impl Fn(&mut Builder, Value)) {
    finish(false, &build).unwrap();
    let error = finish(true, &build).err();
    let is_it = matches!(&error, Some(Error::Misuse { problem, .. }) if problem.contains(expected));
    assert!(is_it, "{error:?}");
}

#[test]
fn a_slot_is_loaded_again_after_a_collection_and_keeps_its_kind() {
    for moves in [false, true] {
        let build = |b: &mut Builder, before| {
            collect(b);
            let after = b.get(Slot(0));
            assert_eq!((after != before, b.kinds(after)), (moves, OBJECT.into()));
        };
        finish(moves, build).unwrap();
    }
}

#[test]
fn a_rare_collection_costs_the_other_path_no_load_or_store() {
    let build = |b: &mut Builder, _| {
        collect_rarely(b);
        b.get(Slot(0));
    };
    let graph = finish(true, build).unwrap().graph;
    let frame_accesses = |cold| {
        let blocks = graph.blocks.values().filter(|block| block.cold == cold);
        let nodes = blocks.flat_map(|block| &block.nodes).map(|&value| &graph[value]);
        nodes
            .filter(|it| matches!(it.imm, Imm::Access(at) if at.class == AliasClass::FRAME))
            .count()
    };
    assert_eq!((frame_accesses(false), frame_accesses(true)), (0, 2));
}

#[test]
fn a_reference_that_is_kept_across_a_collection_is_a_misuse() {
    for may_collect in [collect, collect_rarely] {
        assert_misuse_only_if_objects_move("may have moved", |b, object| {
            may_collect(b);
            b.set(Slot(1), object);
        });
        assert_misuse_only_if_objects_move("may have moved", |b, object| {
            let field = b.op_int(Op::Iadd, object, 8);
            may_collect(b);
            b.load(field, Access::new(HEAP, Width::U64, 0));
        });
    }
}

#[test]
fn a_collection_in_a_loop_inside_one_instruction_is_a_misuse() {
    assert_misuse_only_if_objects_move("in a loop inside", |b, _| {
        let (done, (again, count)) = (b.label(), b.start_loop(b.argument()));
        let is_last = b.op_int(Op::Ieq, count, 0);
        b.require_not(is_last, Otherwise::Goto(done));
        collect(b);
        b.repeat(again, count);
        b.bind(done);
    });
}

#[test]
fn a_guard_after_a_collection_does_not_resume_with_an_old_reference() {
    let build = |b: &mut Builder, _| {
        b.checkpoint();
        collect(b);
        int_in(b, 3);
    };
    let graph = finish(true, build).unwrap().graph;
    let guard = graph.placed().find(|&value| graph[value].op == Op::GuardKind).unwrap();
    assert!(graph[graph[guard].args[0]].args.is_empty());
}

#[test]
fn a_collection_is_followed_by_a_patchpoint() {
    let build = |b: &mut Builder, _| {
        collect(b);
        b.resume_at(2);
    };
    let graph = finish(false, build).unwrap().graph;
    assert_eq!(graph.placed().filter(|&value| graph[value].op == Op::Patchpoint).count(), 2);
}
