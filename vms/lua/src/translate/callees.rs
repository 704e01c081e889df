//! Finds out which function a call goes to, from constants or from the profile, and then chooses
//! among a builtin's fast path, inlining, a direct call and a call through the runtime.

use super::translator::{Destination, Translator};
use crate::abi::LUA_MULTRET;
use crate::bytecode::{FUNCTION_SLOT, Instruction, Opcode};
use crate::deopt::Top;
use crate::heap::{self, Proto};
use crate::profile::Seen;
use crate::runtime::builtins::{Builtin, Control};
use crate::schema::*;
use jitd_agent::build::Otherwise;
use jitd_agent::ir::{Reason, Slot, Value};

impl Translator<'_, '_> {
    pub fn call(&mut self, i: Instruction) {
        let call = self.describe_call(i);
        if i.op == Opcode::TailCall {
            self.close_upvalues(FUNCTION_SLOT, i.ra()..Slot(u32::MAX));
        } else if call.results == LUA_MULTRET {
            let end = self.usual_value_count().map(|count| Top::At(call.function + count));
            self.current_mut().next_top = end.unwrap_or(Top::Dynamic);
        }

        let callee = self.b.get(i.ra());
        if let Some(known) = self.known_object(callee) {
            return self.call_known(i, known);
        }
        if let Some(proto) = self.known_proto(callee) {
            return self.call_lua(i, Some(proto));
        }
        let (likely, targets) = (self.likely_kinds(callee, 0), &self.site().targets);
        let can_guess = self.b.may_speculate(Reason::Target) && !targets.is_megamorphic();
        if let Some(builtin) = self.usual_builtin().filter(|_| likely == C_FUNCTION.into()) {
            let builtin = heap::Value::c_function(builtin.address());
            self.require_identity(callee, builtin, Otherwise::Exit(Reason::Target));
            return self.call_known(i, builtin);
        }
        if !likely.contains(FUNCTION) {
            if likely == TABLE.into() {
                self.inline_call_handler(i, callee);
            }
            return self.call_through_runtime(i);
        }
        let closure = self.guard_operand(callee, 0, FUNCTION);
        if can_guess {
            self.call_profiled_closures(i, closure);
        }
        self.call_lua(i, None);
    }

    fn usual_builtin(&self) -> Option<Builtin> {
        let builtin = match (self.saw(Seen::PCALL), self.saw(Seen::XPCALL)) {
            (false, false) => Builtin::at(self.site().targets.only()?)?,
            (true, false) => Builtin::Control(Control::Pcall),
            (false, true) => Builtin::Control(Control::Xpcall),
            (true, true) => return None,
        };
        self.b.may_speculate(Reason::Target).then_some(builtin)
    }

    fn call_known(&mut self, i: Instruction, callee: heap::Value) {
        if let Some(closure) = callee.as_closure() {
            return self.call_lua(i, Some(closure.proto()));
        }
        let builtin =
            Builtin::at(callee.payload() as usize).filter(|_| callee.kind() == C_FUNCTION);
        if !builtin.is_some_and(|builtin| self.call_builtin(i, builtin)) {
            let callee = self.b.get(i.ra());
            self.inline_call_handler(i, callee);
            self.call_through_runtime(i);
        }
    }

    /// Tests for each function that the site has called, where that lets it be inlined. A call is also
    /// cheaper if its callee is known, which is worth a guard if there has been only one.
    fn call_profiled_closures(&mut self, i: Instruction, closure: Value) {
        let seen: Vec<Proto> = self.profiled_callees().collect();
        let is_only = self.site().targets.only().is_some();
        let chosen: Vec<Proto> =
            seen.iter().copied().filter(|&it| is_only || self.can_inline(i, it)).collect();
        for (index, &proto) in chosen.iter().enumerate() {
            let has_others = index + 1 < seen.len() || self.site().targets.has_others();
            let other = self.b.label();
            let otherwise = self.exit_or(other, Reason::Target, has_others);
            self.require_proto(closure, proto, otherwise);
            self.call_lua(i, Some(proto));
            self.b.bind(other);
        }
    }

    pub fn require_proto(&mut self, closure: Value, proto: Proto, otherwise: Otherwise) {
        if let Some(only) = self.jit.only_closure(proto) {
            self.require_identity(closure, only.into(), otherwise);
        } else {
            let actual = self.b.load(closure, at::PROTO);
            let expected = self.weak_address(proto, "prototype");
            self.require_equal([actual, expected], otherwise);
        }
    }

    fn call_lua(&mut self, i: Instruction, proto: Option<Proto>) {
        if !self.b.is_reachable() {
            return;
        }
        if let Some(proto) = proto.filter(|&proto| self.can_inline(i, proto)) {
            return self.inline(i, proto, &[]);
        }
        self.advise_on_call(i, proto);
        if let Some(proto) = proto {
            self.inline_quick_exit(i, proto);
        }
        if !self.b.is_reachable() {
            return;
        }
        match i.op == Opcode::TailCall && self.current().destination == Destination::Caller {
            true => self.jump_to_compiled(i, proto),
            false => self.call_compiled(i, proto),
        }
    }
}
