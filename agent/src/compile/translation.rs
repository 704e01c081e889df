//! The usual way through a function: the host translates the cases that it cares for, and its
//! interpreter gets the rest.

use super::frame::FrameSpec;
use super::request::Request;
use crate::ir::{Callee, Op, Operand, Pc, Reason, Repr, Slot, Type, Value};
use crate::profile::site::GuestValue;
use jitd_compiler::build::Otherwise;

impl Request<'_> {
    /// Translates a frame, the unit's own or an inlined one, and gives what it
    /// [returns](Request::return_value). If it never does, the path is dead.
    ///
    /// `instruction` is called for each pc that control reaches. A path that it leaves open goes on at
    /// the instruction's nearest successor ahead, or else at its only one. One that it sends to the [general case](Request::general_case) is left to the
    /// frame's [routine](FrameSpec::interpreted_by), or without one exits as
    /// [`Reason::Unsupported`]. In a function that has a profile, code that has not run is an exit.
    pub fn translate(
        &mut self,
        frame: FrameSpec,
        mut instruction: impl FnMut(&mut Self, Pc),
    ) -> Option<Value> {
        let has_profile = frame.function.profile().iter().any(|site| site.runs() > 0);
        if self.frames.is_empty() {
            self.clear_dead_slots();
        }
        let returns = self.label();
        self.push_frame(frame.clone());
        self.frames.last_mut()?.returns = Some(returns);
        while let Some(position) = self.next_instruction() {
            if has_profile && self.profile().runs() == 0 && self.may_speculate(Reason::Unreached) {
                self.exit(Reason::Unreached);
                continue;
            }
            instruction(self, position.pc);
            self.continue_at(frame.flow.fall_through(position.pc));
            if self.bind_general_case() {
                self.interpret(&frame, position.pc);
            }
        }
        self.pop_frame();
        self.bind(returns).map(|values| values[0])
    }

    /// Ends the current path, and the frame of [`Request::translate`], with a result.
    pub fn return_value(&mut self, value: Value) {
        let Some(returns) = self.frames.last().and_then(|frame| frame.returns) else {
            return self.misuse(
                "return_value",
                "the frame was not started by `translate`; jump to a label of your own",
            );
        };
        // Otherwise the merge would keep this frame's slots alive.
        self.leave_slots();
        self.goto(returns, &[value]);
    }

    /// A guest value that is known. An object of a moving kind is named by its
    /// [handle](crate::Vm::handle). Any other must outlive the code, or else see [`Request::object`].
    pub fn constant(&mut self, GuestValue { kind, payload }: GuestValue) -> Value {
        let payload = match self.vm.schema.values.kinds.get(usize::from(kind.0)).map(|it| it.repr) {
            Some(Repr::Int) => self.int(payload as i64),
            Some(Repr::Float) => self.float(f64::from_bits(payload)),
            Some(Repr::Pointer) if self.vm.schema.moving_kinds.contains(kind) => {
                return self.moving_object(
                    kind,
                    self.vm.handles.of_moving(payload as usize),
                    || "constant".into(),
                );
            }
            Some(Repr::Pointer) => self.address(payload as usize, || "constant".into()),
            _ => return self.singleton(kind),
        };
        self.boxed(kind, payload)
    }

    /// The general case: calls the interpreter for one instruction, and branches on the pc that it returns.
    fn interpret(&mut self, frame: &FrameSpec, pc: Pc) {
        let Some(routine) = frame.interpreter else { return self.exit(Reason::Unsupported) };
        let (written, successors) = frame.flow.outcome(pc);
        if successors.is_empty() && self.depth() > 0 {
            // It may be a return, which only the interpreter could then take to the caller.
            return self.exit(Reason::Unsupported);
        }
        let target = self.address(routine, || "interpreter".into());
        let token = self.address(frame.function.token(), || "token".into());
        let args = [self.context(), self.slot_address(Slot(0)), token, self.int(pc.into())];
        let next = self.call(Callee::new(Type::Int), target, &[Operand::Int; 4], &args);
        written.iter().for_each(|slot| self.forget(slot));
        for (index, &successor) in successors.iter().enumerate() {
            let (other, is_it) = (self.label(), self.op_int(Op::Ieq, next, successor.into()));
            let is_last = index + 1 == successors.len();
            self.require(
                is_it,
                if is_last { Otherwise::Cold(other) } else { Otherwise::Goto(other) },
            );
            self.continue_at(successor);
            self.bind(other);
        }
        self.ret(next);
    }
}
