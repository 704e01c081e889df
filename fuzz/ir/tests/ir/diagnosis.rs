//! A fault that is put in on purpose is found, blamed on its pass, and shrunk.

use jitd_compiler::Unit;
use jitd_compiler::ir::{Op, Value};
use jitd_compiler::opt::{PIPELINE, Pass};
use jitd_fuzz_ir::{Case, Coverage, check, first_wrong_pass, generate, shrink};

fn nodes(unit: &Unit, op: Op) -> Vec<Value> {
    unit.graph.placed().filter(|&value| unit.graph[value].op == op).collect()
}

fn remove(unit: &mut Unit, op: Op) {
    let doomed = nodes(unit, op);
    unit.graph.blocks.values_mut().for_each(|it| it.nodes.retain(|node| !doomed.contains(node)));
}

fn swap_operands(unit: &mut Unit, op: Op) {
    for value in nodes(unit, op) {
        if let [first, second] = unit.graph[value].args.as_mut_slice() {
            std::mem::swap(first, second);
        }
    }
}

const FAULTS: [Pass; 5] = [
    Pass { name: "swap_subtraction", run: |unit| swap_operands(unit, Op::Isub) },
    Pass { name: "drop_guards", run: |unit| remove(unit, Op::Guard) },
    Pass { name: "drop_stores", run: |unit| remove(unit, Op::Store) },
    Pass { name: "drop_pauses", run: |unit| remove(unit, Op::Pause) },
    Pass { name: "drop_patchpoints", run: |unit| remove(unit, Op::Patchpoint) },
];

#[test]
fn a_wrong_pass_is_named_and_its_case_is_shrunk() {
    for fault in FAULTS {
        let passes = [&PIPELINE[..2], &[fault], &PIPELINE[2..3]].concat();
        let fails = |case: &Case| first_wrong_pass(case, &passes).is_err();
        let large = (0..5000).map(generate).filter(|case| case.unit.graph.placed().count() > 40);
        let case = shrink(large.into_iter().find(fails).expect(fault.name), fails);
        let blame = first_wrong_pass(&case, &passes).unwrap_err().to_string();
        assert!(blame.starts_with(&format!("pass 3, {}, is wrong", fault.name)), "{blame}");
        assert!(case.unit.graph.placed().count() <= 10 && case.runs.len() == 1, "{case}");
    }
}

#[test]
fn a_wrong_expectation_fails() {
    let case = "b0(v0: int):\n return v0\n; run: 1 => return 2".parse().unwrap();
    let failure = check(&case, &mut Coverage::default()).unwrap_err().to_string();
    assert!(failure.ends_with("expected: return 2\n  observed: return 1"), "{failure}");
}
