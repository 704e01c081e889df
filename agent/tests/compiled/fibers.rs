//! A unit's frame is suspended at a call, and goes on later with its values.

use crate::rig::*;
use jitd_agent::ir::*;
use jitd_agent::*;

const SUSPENDED: i64 = -1;
const MISSING: u64 = 0x3155;

/// The unit's context. It reads the first two words.
#[repr(C)]
struct Fiber<'a> {
    key: u64,
    addend: u64,
    frames: SuspendedFrames,
    vm: &'a Vm,
}

extern "C" fn suspend(fiber: &Fiber, key: usize, _: usize, frame: NativeFrame) -> i64 {
    // SAFETY: the frame is that of this routine's caller.
    unsafe { fiber.frames.save(fiber.vm, frame, key) };
    SUSPENDED
}

const SUSPEND: Routine = Routine::new("suspend", suspend as *const (), &[], Callee::new(Type::Int));

/// The unit returns the call's result plus the addend that it has read before the call.
fn compile(rig: &Rig) -> Entry {
    rig.compile(|b| {
        b.assume(Assumption::new(1, 1));
        let fiber = b.argument();
        let [key, addend] = [0, 1].map(|index| b.load(fiber, word(index)));
        let result = b.call_suspending(&SUSPEND, [key, key], SUSPENDED);
        let sum = b.op(Op::Iadd, &[result, addend]);
        b.ret(sum);
    })
}

impl<'a> Fiber<'a> {
    fn new(rig: &'a Rig) -> Fiber<'a> {
        Fiber { key: 0, addend: 0, frames: SuspendedFrames::default(), vm: &rig.vm }
    }

    fn start(&mut self, entry: Entry, key: u64, addend: u64) {
        (self.key, self.addend) = (key, addend);
        let address = (&raw const *self).expose_provenance();
        // SAFETY: the unit is for a fiber.
        assert_eq!(unsafe { enter(address, address, entry) }, SUSPENDED as u64);
        self.addend = 0;
    }

    fn resume(&self, key: usize, result: u64) -> u64 {
        let context = (&raw const *self).expose_provenance();
        // SAFETY: this thread has run the frames, with this context.
        unsafe { self.frames.resume(self.vm, key, context, result, MISSING) }
    }
}

#[test]
fn frames_go_on_once_each_in_the_order_that_they_were_saved() {
    let rig = Rig::new(EAGER);
    let (entry, mut fiber) = (compile(&rig), Fiber::new(&rig));
    fiber.start(entry, 1, 100);
    fiber.start(entry, 2, 200);
    assert_eq!(fiber.resume(2, 5), MISSING);
    assert_eq!(fiber.resume(1, 5), 105);
    assert_eq!(fiber.resume(2, 7), 207);
    assert_eq!(fiber.resume(2, 7), MISSING);
}

#[test]
fn frames_are_lost_when_they_are_cleared_or_their_code_is_freed() {
    let rig = Rig::new(EAGER);
    let (entry, mut fiber) = (compile(&rig), Fiber::new(&rig));
    fiber.start(entry, 1, 100);
    fiber.frames.clear(&rig.vm);
    assert_eq!(fiber.resume(1, 5), MISSING);

    fiber.start(entry, 1, 100);
    rig.agent.invalidate(Assumption::new(1, 1), String::new);
    wait_until("the code is freed", || {
        rig.vm.free_dead_code();
        rig.agent.stats().code_bytes == 0
    });
    assert_eq!(fiber.resume(1, 5), MISSING);
}
