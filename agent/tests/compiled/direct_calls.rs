//! A recursive function calls its own code, and its exits are finished by the interpreter.

use jitd_agent::build::*;
use jitd_agent::ir::*;
use jitd_agent::*;
use std::cell::Cell;
use std::rc::Rc;

jitd_agent::kinds! {
    KINDS:
    INT "int" Int 0,
}

/// Sums the numbers up to slot 0, into slot 0: pc 0 tests for zero, pc 1 calls, pc 2 adds, and pc 3 returns.
struct Machine {
    vm: Vm,
    function: Function,
    flow: Rc<Flow>,
    stack: Box<[Cell<u64>]>,
    interpreted_calls: Cell<u32>,
    finished_exits: Cell<u32>,
}

extern "C" fn step(machine: &Machine, slots: usize, _: usize, pc: Pc) -> i64 {
    let base = (slots - machine.stack.as_ptr().addr()) / 8;
    let [own, callees] = [0, 1].map(|slot| &machine.stack[base + slot]);
    match pc {
        0 if own.get() == 0 => return 3,
        1 => {
            callees.set(own.get() - 2);
            machine.call(slots + 8);
        }
        2 => own.set(own.get() + callees.get()),
        _ => {}
    }
    i64::from(pc) + 1
}

fn finish(machine: &Machine, slots: usize, exited: Exited) -> u64 {
    machine.finished_exits.update(|count| count + 1);
    machine.interpret(slots, exited.frames[0].pc);
    0
}

impl Machine {
    fn new(agent: &Agent) -> Machine {
        let steps = [
            Step::new().reading([0]).going_to([1, 3]),
            Step::new().reading([0]).writing([1]).going_to([2]),
            Step::new().reading(0..2).writing([0]).going_to([3]),
            Step::new().reading([0]),
        ];
        Machine {
            vm: Vm::new(agent, Schema::new(Encoding::LowBits(1), KINDS, &[]), ()),
            function: Function::new(FunctionInfo::new(9, "sum", 0..4)),
            flow: Flow::new(&steps).into(),
            stack: vec![Cell::new(0); 100].into(),
            interpreted_calls: 0.into(),
            finished_exits: 0.into(),
        }
    }

    fn sum(&self, limit: u64) -> u64 {
        self.stack[0].set(limit * 2);
        self.call(self.stack.as_ptr().addr());
        self.stack[0].get() / 2
    }

    fn call(&self, slots: usize) {
        self.interpreted_calls.update(|count| count + 1);
        let entry = self.vm.count(&self.function, 0, |b| self.translate(b));
        // SAFETY: the unit is for these slots and this machine, and no test goes deeper than the stack.
        match entry.map(|entry| unsafe { self.vm.run(entry, slots as *const u64, self) }) {
            Some(Ok(_)) => {}
            Some(Err(exited)) => self.interpret(slots, exited.frames[0].pc),
            None => self.interpret(slots, 0),
        }
    }

    fn interpret(&self, slots: usize, mut pc: Pc) {
        while pc < 3 {
            pc = step(self, slots, 0, pc) as Pc;
        }
    }

    fn translate(&self, b: &mut Request) {
        b.translate(FrameSpec::new(&self.function, &self.flow).interpreted_by(step), |b, pc| {
            let frames: Vec<_> = b.frames().map(|it| (it.token, it.pc, it.base)).collect();
            assert_eq!(frames, [(9, pc, Slot(0))]);
            let own = b.get(Slot(0));
            match pc {
                1 => {
                    let is_unlucky = b.op_int(Op::Ieq, own, 13);
                    b.require_not(is_unlucky, Otherwise::Exit(Reason::Interrupt));
                    let (entry, less) =
                        (b.require_code(&self.function), b.op_int(Op::Isub, own, 1));
                    b.set(Slot(1), less);
                    b.call_code(entry, Slot(1), finish);
                }
                3 => {
                    b.write_out();
                    let status = b.int(0);
                    b.ret(status);
                }
                _ => b.fall_back(),
            }
        });
    }
}

#[test]
fn a_call_goes_from_code_to_code_unless_the_callee_exits() {
    let machine = Machine::new(&Agent::new(Options::parse("sync,threshold=2").0));
    assert_eq!(machine.sum(10), 55);
    machine.interpreted_calls.set(0);
    assert_eq!((machine.sum(12), machine.interpreted_calls.take()), (78, 1));
    assert_eq!((machine.sum(40), machine.interpreted_calls.take()), (820, 2));
    assert_eq!(machine.finished_exits.get(), 1);
}

#[test]
fn it_holds_under_stress() {
    let sums = stress(|agent| {
        let machine = Machine::new(agent);
        (0..90).map(|limit| machine.sum(limit)).sum::<u64>()
    });
    assert_eq!(sums.unwrap(), 89 * 90 * 91 / 6);
}
