//! The entry of a unit, and the walk over its bytecode that sends each opcode to its translation.

use super::pacing::Allocation;
use super::translator::{Activation, Destination, Translator};
use crate::bytecode::{FUNCTION_SLOT, Instruction, Opcode};
use crate::deopt::Note;
use crate::heap::Thread;
use crate::schema::*;
use crate::state::{Jit, assumptions};
use jitd_agent::Request;
use jitd_agent::ir::{Pc, Reason, Slot};

/// Builds the unit that enters the running function at `pc`. Its argument is the `CallInfo`.
pub fn unit(jit: &Jit, b: &mut Request, thread: Thread, pc: Pc) {
    let (state, extent_bytes) = (b.context(), b.unsettled());
    let (activations, fresh_closures, sole_receivers, shapes) = Default::default();
    let mut translator = Translator {
        b,
        jit,
        thread,
        activations,
        state,
        extent: Slot(0),
        extent_bytes,
        spare_frames: 0,
        fresh_closures,
        sole_receivers,
        decided_test: None,
        shapes,
    };
    translator.enter(pc);
    translator.walk();
    translator.b.settle(extent_bytes, i64::from(translator.extent.0) * VALUE_SIZE);
    translator.current().proto.raise_stack_needs(translator.extent.0, translator.spare_frames);
}

impl Translator<'_, '_> {
    /// Emits the unit's prologue, which guards on the kinds that the live slots have had at `pc`.
    fn enter(&mut self, pc: Pc) {
        let closure = self.thread.frame().closure();
        self.start_meter();
        self.reload_base();
        self.activate(closure.proto(), Slot(0), pc, Note::default(), Destination::Caller);
        let unknown = self.b.get(FUNCTION_SLOT);
        let known = self.b.narrow(unknown, FUNCTION.into());
        if closure.proto().has_one_closure() {
            self.b.assume(assumptions::one_closure(closure.proto()));
            let constant = self.weak_constant(closure.into());
            self.b.refine(known, constant);
        }
        let Activation { record, flow, .. } = self.current();
        let (seen, flow) = (record.entry_kinds(pc), flow.clone());
        for slot in flow.live(pc).iter().filter(|&slot| !flow.shared(pc).contains(slot)) {
            let value = self.b.get(slot);
            self.speculate(value, seen.get(slot.index()).copied());
        }
        if closure.proto().instruction(pc).op != Opcode::VarargPrep {
            self.reserve_unit_stack();
            self.speculate_sole_self(pc);
            self.speculate_steps(pc);
        }
    }

    /// Translates each instruction of the current function that control reaches. Inlining recurses
    /// here.
    pub fn walk(&mut self) {
        loop {
            // A loop's patchpoint is placed on the way to its first instruction, so this comes first.
            let top = std::mem::take(&mut self.current_mut().next_top);
            self.set_note(Note { top, ..self.current().note });
            let Some(position) = self.b.next_instruction() else { return };
            let i = self.current().proto.instruction(position.pc);
            self.current_mut().instruction = i;
            if position.starts_loop {
                self.poll();
            }
            if self.has_never_run(i) && self.b.may_speculate(Reason::Unreached) {
                self.b.exit(Reason::Unreached);
                continue;
            }
            self.meter(i);
            self.advise_on_types(i);
            self.inline_metamethod(i);
            if self.b.is_reachable() {
                self.fast_path(i);
            }
            if self.b.bind_general_case() {
                self.general_case(i);
            }
        }
    }

    fn has_never_run(&self, i: Instruction) -> bool {
        // The profiler never stops at `VARARGPREP`, nor at the return after a tail call.
        self.site().runs() == 0 && i.op != Opcode::VarargPrep && !self.follows_tail_call(i)
    }

    pub fn follows_tail_call(&self, i: Instruction) -> bool {
        i.pc > 0 && self.current().proto.instruction(i.pc - 1).op == Opcode::TailCall
    }

    /// Emits the fast path. The opcodes that are matched here give a value for register A.
    fn fast_path(&mut self, i: Instruction) {
        use Opcode::*;
        let result = match i.op {
            Move => self.b.get(i.rb()),
            LoadI => self.b.int(i.signed_bx()),
            LoadF => self.b.float(i.signed_bx() as f64),
            LoadK => self.constant(i.bx()),
            LoadKx => self.constant(i.extra_argument()),
            LoadFalse | LFalseSkip => self.b.singleton(FALSE),
            LoadTrue => self.b.singleton(TRUE),
            LoadNil => {
                let nil = self.b.singleton(NIL);
                (1..=i.b()).for_each(|offset| self.b.set(i.ra() + offset, nil));
                nil
            }
            GetUpval => {
                let value = self.upvalue(i.b());
                self.speculate_result(value)
            }
            GetTabUp | GetTable | GetI | GetField | Method => self.get(i),
            NewTable => self.new_table(i),
            Closure => self.new_closure(i),
            Unm | Bnot => self.unary(i),
            Not => self.logical_not(i),
            Len => self.length(i),
            op if op.is_arithmetic() => self.arithmetic(i),
            _ => return self.statement(i),
        };
        self.b.set(i.ra(), result);
        if matches!(i.op, NewTable | Closure) {
            let is_virtual = self.b.virtual_object(result).is_some();
            self.b.resume_at(i.next());
            self.collect_if_due(if is_virtual { Allocation::Elided } else { Allocation::Real });
        }
        self.continue_at(i.next());
    }

    fn statement(&mut self, i: Instruction) {
        use Opcode::*;
        match i.op {
            SetUpval => self.set_upvalue(i),
            SetTabUp | SetTable | SetI | SetField => self.set(i),
            SetList => self.set_list(i),
            Close => self.close(i.ra(), FUNCTION_SLOT..i.ra()),
            VarargPrep => self.prepare_varargs(i),
            Vararg => self.varargs(i),
            Concat => return self.concatenate(i),
            Jmp => return self.jump(i),
            op if op.is_test() => return self.test(i),
            Call | TailCall | TForCall => return self.call(i),
            Return | Return0 | Return1 => return self.return_from(i),
            ForPrep => return self.for_prepare(i),
            ForLoop => return self.for_loop(i),
            TForPrep => return self.iterator_prepare(i),
            TForLoop => return self.iterator_loop(i),
            // This is a call into the runtime in the interpreter too.
            Tbc => return self.general_case(i),
            // The rest belong to the instruction before them, so only damaged bytecode gets here.
            _ => return self.b.exit(Reason::Override),
        }
        self.continue_at(i.next());
    }
}
