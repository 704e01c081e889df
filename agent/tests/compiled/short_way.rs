//! What the agent does by itself for a host that uses `Vm::count` and `Vm::run`.

use crate::rig::{INT, model, return_int, wait_until};
use jitd_agent::build::{Flow, FrameSpec, Otherwise, Step};
use jitd_agent::ir::*;
use jitd_agent::*;
use std::rc::Rc;

const THRESHOLD: u32 = 1_000;

/// Its functions have two instructions, of which the second returns.
struct Machine {
    agent: Agent,
    vm: Vm,
    flow: Rc<Flow>,
}

fn function(token: usize) -> Function {
    Function::new(FunctionInfo::new(token, "f", 0..2))
}

impl Machine {
    fn new() -> Machine {
        Machine::with(&format!("sync,threshold={THRESHOLD}"))
    }

    fn with(options: &str) -> Machine {
        let agent = Agent::new(Options::parse(options).0);
        let vm = Vm::new(&agent, Schema::of_model(model(Encoding::LowBits(3)), &[]), ());
        let steps = [Step::new().reading([0]).going_to([1]), Step::new().reading([0])];
        Machine { agent, vm, flow: Flow::new(&steps).into() }
    }

    /// Counts a call and records a run. Returns how the function's code has ended, if it has some.
    fn call(
        &self,
        function: &Function,
        argument: GuestValue,
        first: impl Fn(&mut Request),
    ) -> Option<Result<u64, Exited>> {
        let entry = self.vm.count(function, 0, |b| {
            b.translate(FrameSpec::new(function, &self.flow), |b, pc| match pc {
                0 => first(b),
                _ => return_int(b, 7),
            });
        });
        let mut slots = [self.vm.encode(argument); 4];
        // SAFETY: the units are for these slots, and use no context.
        let outcome = entry.map(|it| unsafe { self.vm.run(it, slots.as_mut_ptr(), &()) });
        _ = (function.record(0), function.record(1));
        outcome
    }

    fn heat(&self, function: &Function, first: impl Fn(&mut Request)) -> Result<u64, Exited> {
        (0..2 * THRESHOLD).find_map(|_| self.call(function, ZERO, &first)).expect("it got no code")
    }
}

const ZERO: GuestValue = GuestValue { kind: INT, payload: 0 };

#[test]
fn a_function_is_profiled_after_its_guard_has_failed() {
    let (machine, f) = (Machine::new(), function(1));
    let guard = |b: &mut Request| {
        let argument = b.get(Slot(0));
        b.require_kind(argument, INT, Otherwise::Exit(Reason::Type));
    };
    assert_eq!(machine.heat(&f, guard).ok(), Some(7));
    assert!(f.record(0).is_none());
    let nil = GuestValue { kind: crate::rig::NIL, payload: 0 };
    assert_eq!(machine.call(&f, nil, guard).unwrap().unwrap_err().reason, Reason::Type);
    assert!(f.record(0).is_some());
}

#[test]
fn a_cold_callee_is_profiled_with_its_caller() {
    let (machine, caller, callee) = (Machine::new(), function(1), function(2));
    for call in 0..THRESHOLD {
        machine.call(&caller, ZERO, |_| {});
        if call % 10 == 0 {
            assert!(machine.call(&callee, ZERO, |_| {}).is_none());
        }
    }
    assert!(callee.profile()[0].runs() > 0);
}

#[test]
fn a_callee_is_compiled_on_demand_and_suspends_its_caller() {
    let (machine, caller, callee) = (Machine::new(), function(1), function(2));
    let call = |b: &mut Request| {
        let entry = b.require_code(&callee);
        b.call_suspendable_code(entry, Slot(2));
    };
    assert_eq!(machine.heat(&caller, call).unwrap_err().reason, Reason::Uncompiled);
    let calls = (0..).position(|_| machine.call(&callee, ZERO, |b| b.suspend_at(1)).is_some());
    assert!(calls.unwrap() < THRESHOLD as usize / 2, "{calls:?}");

    let exited = machine.call(&caller, ZERO, call).unwrap().unwrap_err();
    let frames = Vec::from_iter(exited.frames.iter().map(|it| (it.token, it.pc, it.base)));
    assert_eq!(
        (exited.reason, frames),
        (Reason::Suspended, vec![(1, 0, Slot(0)), (2, 1, Slot(2))])
    );
}

#[test]
fn code_that_always_leaves_at_once_is_dropped() {
    let (machine, f) = (Machine::with(""), function(1));
    let call = || machine.call(&f, ZERO, |b| b.fall_back());
    wait_until(
        "the code exits",
        || matches!(call(), Some(Err(it)) if it.reason == Reason::Unsupported),
    );
    wait_until("the code is dropped", || (0..10_000).all(|_| call().is_none()));
    assert_eq!(machine.agent.stats().compiles, 1);
}
