//! The short way to drive the JIT, the tally, and `stress`.

use crate::encodings::{encode, samples};
use crate::rig::*;
use jitd_agent::build::*;
use jitd_agent::ir::*;
use jitd_agent::*;

/// Runs three instructions, of which the second may repeat, until they have code.
fn run(
    agent: &Agent,
    encoding: Encoding,
    slots: &mut [u64],
    instruction: impl Fn(&mut Request, Pc),
) -> Option<Result<u64, Exited>> {
    let vm = Vm::new(agent, Schema::of_model(model(encoding), &[]), ());
    let function = Function::new(FunctionInfo::new(7, "f", 0..3));
    let step = |next: &[Pc]| Step::new().reading(0..2).writing(0..2).going_to(next.to_vec());
    let flow = Flow::new(&[step(&[1]), step(&[1, 2]), step(&[])]).into();
    let translate = |b: &mut Request| {
        b.start_tally();
        b.translate(FrameSpec::new(&function, &flow), &instruction);
    };
    let entry = (0..50).find_map(|_| vm.count(&function, 0, translate))?;
    // SAFETY: each test passes the slots that its translation uses.
    Some(unsafe { vm.run(entry, slots.as_mut_ptr(), &()) })
}

fn eager() -> Agent {
    Agent::new(Options::parse(EAGER).0)
}

#[test]
fn an_instruction_that_is_not_translated_exits_with_its_slots_written() {
    for encoding in ENCODINGS {
        for value in samples(encoding) {
            let (mut slots, words) = ([0; 4], encoding.stride() as usize / 8);
            let outcome = run(&eager(), encoding, &mut slots, |b, pc| match pc {
                0 => {
                    let constant = b.constant(value);
                    b.set(Slot(1), constant);
                }
                _ => b.fall_back(),
            });
            let Exited { reason, frames, .. } = outcome.unwrap().unwrap_err();
            assert_eq!(
                (reason, frames.len(), frames[0].token, frames[0].pc),
                (Reason::Unsupported, 1, 7, 1)
            );
            assert_eq!(slots[words..2 * words], encode(encoding, value)[..words], "{encoding:?}");
        }
    }
}

#[test]
fn a_return_from_inside_a_loop_may_write_any_slot() {
    let (agent, step) = (eager(), || Step::new().reading(0..2));
    let vm = Vm::new(&agent, Schema::of_model(model(Encoding::Pair), &[]), ());
    let function = Function::new(FunctionInfo::new(7, "f", 0..3));
    let flow = Flow::new(&[step().going_to([1, 2]), step(), step().going_to([0])]).into();
    let translate = |b: &mut Request| {
        b.translate(FrameSpec::new(&function, &flow), |b, pc| {
            if pc == 1 {
                b.copy(Slot(1), Slot(0));
                return_int(b, 0);
            }
        });
    };
    assert!((0..5).any(|_| vm.count(&function, 0, translate).is_some()));
}

#[test]
fn an_exit_reports_the_tally_from_before_its_instruction() {
    for limit in [1, 2, 3, 1000] {
        let outcome = run(&eager(), Encoding::Pair, &mut [0, 1, 0, 1], |b, pc| {
            let tally = b.tally();
            let tally = b.op_int(Op::Iadd, tally, 1);
            b.set_tally(tally);
            let is_within = b.op_int(Op::Ile, tally, limit);
            b.require(is_within, Otherwise::Exit(Reason::Interrupt));
            b.continue_at(pc.max(1));
        });
        assert_eq!(outcome.unwrap().unwrap_err().tally, limit);
    }
}

#[test]
fn a_payload_fits_up_to_the_limits_of_its_encoding() {
    for (encoding, bits) in [(Encoding::NanBoxed, 47), (Encoding::LowBits(3), 60)] {
        for (number, fits) in
            [((1i64 << bits) - 1, 1), (1 << bits, 0), (-1 << bits, 1), ((-1 << bits) - 1, 0)]
        {
            let outcome = run(&eager(), encoding, &mut [number as u64, 0], |b, _| {
                let (slots, [yes, no]) = (b.argument(), [1, 0].map(|it| b.int(it)));
                let number: Value = b.load(slots, Access::of(AliasClass::FRAME));
                let fits = b.fits_payload(number);
                let result = b.select(fits, yes, no);
                b.ret(result);
            });
            assert_eq!(outcome.unwrap().unwrap(), fits, "{encoding:?} {number}");
        }
    }
}

/// The interpreter's result is 1.
fn stressed(instruction: impl Fn(&mut Request, Pc)) -> Result<u64, StressFailure> {
    stress(|agent| {
        run(agent, Encoding::Pair, &mut [0, 1, 0, 1], &instruction)
            .and_then(Result::ok)
            .unwrap_or(1)
    })
}

#[test]
fn stress_passes_only_a_program_that_compiles_runs_and_agrees() {
    assert_eq!(stressed(|b, _| return_int(b, 1)).unwrap(), 1);
    let failure = stressed(|b, _| return_int(b, 2)).unwrap_err().to_string();
    assert_eq!(
        failure,
        "with JITD=sync,threshold=2,verify: the result is 2, and not 1, from unit 1 on: f ?:0"
    );
    assert!(stressed(|b, _| b.continue_at(9)).unwrap_err().problem.contains("no pc 9"));
    assert_eq!(stress(|_| 1).unwrap_err().problem, "no compiled code ran");
}
