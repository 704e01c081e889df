//! The prologue of a unit, for a call, an OSR entry at a loop, or the resumption of a generator.
//!
//! It first tests that the thread has enough stack and nothing pending, and otherwise *declines*, with the
//! frame untouched. Then it moves the frame's locals and stack into slots, and owns them from there on.

use super::frame_place::FramePlace;
use super::host_ops::TAKE;
use super::prelude::*;
use crate::abi::{self, ABSENT, BORROWED, INT_MARK};
use crate::bytecode::Opcode::*;
use crate::jit::{FrameNote, HEADER, Record, local_slot};

impl<'a> Translator<'a, '_> {
    /// `needs` are the bytes of data stack and the number of frames that the unit will turn out to use.
    pub fn enter(
        &mut self,
        record: &'a Record,
        namespaces: Option<[Dict; 2]>,
        pc: Pc,
        needs: [Value; 2],
    ) {
        let (code, counting) = (record.code, self.counting.clone());
        self.b.count_references(counting);
        self.b.assume(crate::jit::may_run());
        let area = self.b.load(self.thread, private(abi::THREAD_DATA_TOP));
        self.decline_unless_ready(area, needs);

        let code_address = self.address(code.address(), || code.describe());
        let place = FramePlace::outermost(self.b.argument(), area, code, code_address);
        // An exit at the first patchpoint has no note yet, and leaves the frame as it is.
        self.activate(record, place, HEADER, pc, namespaces.map(|both| (both, false)), None);
        if let Some(frame_count) = self.frame_count {
            self.b.limit_suspended_frames(frame_count);
        }
        self.set_note(FrameNote::empty());
        if !self.needs_real_frame {
            self.take_locals(record, pc);
        }
        if pc == 0 {
            self.resume_generator();
        }
        self.take_stack(self.bytecode().at(pc).depth);
        self.b.resume_at(pc);
    }

    fn decline_unless_ready(&mut self, area: Value, [stack_bytes, depth]: [Value; 2]) {
        let (declined, ready) = (self.b.label(), self.b.label());
        let shifted = |offset: usize| offset.wrapping_add_signed(runtime::jitd_thread_shift);
        let [data_limit, stack_top, stack_limit] = [
            abi::THREAD_DATA_LIMIT,
            shifted(abi::THREAD_STACK_TOP),
            shifted(abi::THREAD_STACK_LIMIT),
        ]
        .map(|offset| self.b.load(self.thread, private(offset)));
        let end = self.b.op(Op::Iadd, &[area, stack_bytes]);
        self.require_op(end, Op::Ult, data_limit, Otherwise::Cold(declined));

        // As in `jitd_has_stack`.
        let (pointer, both) =
            (self.b.op(Op::StackPointer, &[]), self.b.op(Op::Iadd, &[stack_top, stack_limit]));
        let half_way = self.b.op_int(Op::Shr, both, 1);
        self.require_op(half_way, Op::Ult, pointer, Otherwise::Cold(declined));

        let left = self.b.load(self.thread, at::RECURSION_LEFT);
        let spare = self.b.op(Op::Isub, &[left, depth]);
        self.require_op(spare, Op::Ult, i64::from(i32::MAX), Otherwise::Cold(declined));
        self.require_nothing_pending(Otherwise::Cold(declined));
        self.b.goto(ready, &[]);
        self.b.bind(declined);
        let status = self.b.int(abi::DECLINED);
        self.b.ret(status);
        self.b.bind(ready);
    }

    /// The value of a stack reference that is known to be an object.
    pub fn untagged(&mut self, bits: Value) -> Value {
        let address = self.b.op_int(Op::Iand, bits, !(BORROWED as i64));
        self.object_at(address)
    }

    /// Likewise for one that may be NULL or a tagged integer.
    pub fn untagged_any(&mut self, bits: Value) -> Value {
        let is_absent = self.test(bits, Op::Ieq, ABSENT as i64);
        let mark = self.b.op_int(Op::Iand, bits, INT_MARK as i64);
        let is_int = self.test(mark, Op::Ieq, INT_MARK as i64);
        let is_odd = self.b.op(Op::Or, &[is_absent, is_int]);
        let address = self.b.op_int(Op::Iand, bits, !(BORROWED as i64));
        let word = self.b.select(is_odd, bits, address);
        self.any_value(word)
    }

    fn load_from_frame(&mut self, index: u32) -> Value {
        let frame = self.b.argument();
        self.b.load(frame, private(Frame::place(index)))
    }

    fn take_locals(&mut self, record: &Record, pc: Pc) {
        let (code, cells) = (record.code, self.bytecode().prologue.as_ref().map(|it| &it.cells));
        let is_given =
            |index: u32| index < code.parameters() || cells.is_some_and(|it| it.contains(&index));
        let assigned = record.readonly_parameters.get()..code.locals() - code.free_variables();
        for index in 0..code.locals() {
            let bits = self.load_from_frame(index);
            if !assigned.contains(&index) {
                let value = self.untagged(bits);
                self.b.set_uncounted(value);
                self.readonly_locals.insert(index, value);
                continue;
            }
            let value = match pc {
                0 if is_given(index) => self.untagged(bits),
                // A direct call leaves these unset.
                0 if cells.is_some() => self.absent(),
                _ => self.untagged_any(bits),
            };
            self.b.own(value);
            self.b.set(local_slot(index), value);
        }
    }

    fn take_stack(&mut self, depth: u32) {
        let locals = self.code().locals();
        for index in locals..locals + depth {
            let bits = self.load_from_frame(index);
            let word = self.host_op(&TAKE, &[bits]);
            let value = self.any_value(word);
            self.b.own(value);
            self.b.set(local_slot(index), value);
        }
        if depth > 0 {
            self.set_stack_pointer(0);
        }
    }

    pub fn set_stack_pointer(&mut self, depth: u32) {
        let (frame, locals) = (self.b.argument(), self.code().locals());
        let top = self.b.op_int(Op::Iadd, frame, Frame::place(locals + depth) as i64);
        self.b.store(frame, private(abi::FRAME_STACK_POINTER), top);
    }

    /// One unit serves the start of a generator and each of its resumptions, by the frame's position.
    fn resume_generator(&mut self) {
        let (frame, bytecode) = (self.b.argument(), &self.bytecode());
        let position = self.b.load(frame, private(abi::FRAME_INSTRUCTION));
        for &pc in &bytecode.resumptions {
            let (other, place) = (self.b.label(), self.place());
            let expected = place.address_of_unit(self.b, bytecode.at(pc).start);
            self.require_op(position, Op::Ieq, expected, Otherwise::Goto(other));
            let (i, sent) = (bytecode.at(pc), self.b.label());
            let next = bytecode.at(self.pc_at(i.end));
            if i.op == RESUME && next.op == POP_TOP {
                // A generator is mostly sent None, and drops that at once.
                let bits = self.load_from_frame(self.code().locals() + i.depth - 1);
                let is_none =
                    self.is_address(bits, Object::none().address() | BORROWED, "borrowed None");
                self.b.require(is_none, Otherwise::Cold(sent));
                self.set_stack_pointer(0);
                self.take_stack(i.depth - 1);
                let after = self.pc_at(next.end);
                self.b.continue_at(after);
                self.b.bind(sent);
            }
            self.take_stack(i.depth);
            self.b.continue_at(pc);
            self.b.bind(other);
        }
    }
}
