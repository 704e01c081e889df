//! From a side exit back to the interpreter.
//!
//! A guard that fails, a patchpoint that has been patched, and a pause all jump to an exit stub. That calls the
//! trampoline in `base/x64`, which saves the registers and calls the unit's handler, which is here.

use super::{Explanation, Vm};
use crate::base::activity::Activity;
use crate::base::x64::trampolines::ExitHandler;
use crate::code::units::UnitRecord;
use crate::deopt::exit::{Exit, Outcome};
use crate::deopt::objects::materialize;
use crate::ir::Reason;
use crate::telemetry::deopts::Deopt;
use jitd_proto::costs::State;
use std::rc::Rc;

impl Vm {
    /// The unit owns its handler, and the VM owns the unit, so the handler's references are weak.
    pub(super) fn exit_handler(&self, unit: &Rc<UnitRecord>) -> ExitHandler {
        let (vm, unit) = (Rc::downgrade(&self.0), Rc::downgrade(unit));
        ExitHandler(Box::new(move |machine| {
            let _activity = Activity::enter(State::Deopt);
            let vm = Vm(vm.upgrade().expect("a VM outlives the frames of its code"));
            let unit = unit.upgrade().expect("code with a frame is not freed");
            let exit = Exit::new(&unit, machine, &vm.0.handles);
            match vm.0.policy.weigh_exit(&exit, || vm.handle_exit(&exit)) {
                Outcome::Leave(result) => Some(result),
                Outcome::Resume => None,
            }
        }))
    }

    fn handle_exit(&self, exit: &Exit) -> Outcome {
        self.0.policy.note_exit(exit, self.expects_profiles());
        match exit.reason() {
            // The unit has just been patched. The patchpoint that follows is the one that leaves.
            Reason::ForcedInvalidation => return Outcome::Resume,
            Reason::Forced => self.restart_deopt_countdown(),
            _ => {}
        }
        if let Some(maker) = self.0.host.object_maker() {
            materialize(exit, maker);
        }
        let outcome = self.0.host.exit(self, exit);
        if outcome != Outcome::Resume {
            // The host may have learned something about each function, or may go on to profile it.
            for function in exit.frames().map(|frame| frame.function).chain([exit.blame().0]) {
                self.0.warm.mark_changed(function);
            }
            let Explanation { reason, seen } = self.0.host.explain(exit);
            let name_classes = &|seen| self.0.host.name_classes(exit, seen);
            self.agent().telemetry().report_deopt(&Deopt { exit, reason, seen, name_classes });
        }
        outcome
    }

    pub(super) fn restart_deopt_countdown(&self) {
        let every = self.agent().options().deopt_every;
        self.0.deopt_countdown.set(every.map_or(0, |every| every.get().into()));
    }
}
