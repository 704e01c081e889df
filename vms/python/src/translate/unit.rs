//! Builds a unit: the walk over its instructions, and the choice of a fast path for each opcode.

use super::prelude::*;
use super::ref_counting::RefCounting;
use super::symbols::Symbols;
use crate::abi::WORD;
use crate::bytecode::{Opcode::*, Operator};
use crate::jit::{Jit, Record};
use jitd_agent::Request;
use std::rc::Rc;

/// Loops of up to this many instructions have their first iteration peeled, which is also what lets
/// their numbers go without boxes.
const LONGEST_PEELED_LOOP: Pc = 200;

/// Where the frames that enter a unit are expected to find names.
#[derive(Clone, Copy)]
pub struct Scope {
    /// Their globals and builtins.
    pub namespaces: Option<[Dict; 2]>,
    pub has_globals_for_locals: bool,
}

/// Builds the unit that enters the record's code at `pc`. The unit's argument is a frame of that code.
pub fn unit(jit: &Jit, b: &mut Request, record: &Record, scope: Scope, pc: Pc) {
    b.peel_loops_up_to(LONGEST_PEELED_LOOP);
    // Even a unit that makes no reentrant call has to ask, or else it would never be freed.
    let frame_count = b.frame_count();
    let (thread, stack_bytes, depth) = (b.context(), b.unsettled(), b.unsettled());
    let symbols = Rc::new(Symbols::new(b));
    let mut translator = Translator {
        b,
        jit,
        activations: Vec::new(),
        published: 0,
        thread,
        frame_count,
        needs_real_frame: record.needs_real_frame.get(),
        has_globals_for_locals: scope.has_globals_for_locals,
        readonly_locals: Default::default(),
        stack_words: 0,
        depth: 0,
        counting: Rc::new(RefCounting { symbols: symbols.clone(), maybe_odd: Default::default() }),
        symbols,
        constants: Default::default(),
        rooted: Default::default(),
        kept: Default::default(),
        is_collector_eager: runtime::jitd_is_collector_eager(),
        may_patch_functions: runtime::jitd_may_patch_functions(),
        likely_callees: Default::default(),
        indices: Default::default(),
        truths: Default::default(),
        shapes: Default::default(),
    };
    translator.enter(record, scope.namespaces, pc, [stack_bytes, depth]);
    translator.walk();
    record.stack_words.update(|words| words.max(translator.stack_words));
    translator.b.settle(stack_bytes, i64::from(translator.stack_words) * WORD as i64);
    translator.b.settle(depth, translator.depth.into());
    let is_worth_entering = translator.b.is_worth_entering()
        || record.analysis().is_some_and(|it| it.bytecode.has_loop());
    record.is_small.set(!is_worth_entering && !jit.vm.counts_all_code());
    record.set_counted(true);
}

impl Translator<'_, '_> {
    /// Translates every instruction of the current function that control reaches.
    pub fn walk(&mut self) {
        while let Some(position) = self.b.next_instruction() {
            let activation = self.current_mut();
            (activation.pc, activation.i) =
                (position.pc, activation.analysis.bytecode.at(position.pc));
            if position.starts_loop {
                self.forget_changeable_classes();
                self.require_nothing_pending(Otherwise::Exit(Reason::Interrupt));
            }
            if !self.is_worth_code(position.pc) {
                self.b.exit(Reason::Unreached);
                continue;
            }
            let operands = self.operands_as_dropped(self.i().staying()..self.i().popped);
            self.current_mut().dropped = self.in_order_of_release(&operands).into();
            self.fast_paths();
            if self.b.bind_general_case() {
                let operands = self.operands_as_dropped(self.i().staying()..self.i().popped);
                self.current_mut().dropped = self.in_order_of_release(&operands).into();
                self.try_in_place();
                self.try_attribute_cache();
                if self.b.is_reachable() {
                    self.general_case();
                }
            }
        }
    }

    fn fast_paths(&mut self) {
        let i = self.i();
        match i.op {
            NOP | NOT_TAKEN | RESUME | POP_TOP | POP_ITER | END_FOR => self.complete(&[]),
            PUSH_NULL => {
                let absent = self.absent();
                self.complete(&[absent]);
            }
            COPY | END_SEND => {
                let value = self.operand(if i.op == COPY { 0 } else { i.popped - 1 });
                self.complete(&[value]);
            }
            SWAP => {
                let mut values = self.operands_from(0);
                values.swap(0, i.popped as usize - 1);
                self.complete(&values);
            }
            LOAD_CONST | LOAD_SMALL_INT | LOAD_COMMON_CONSTANT => self.load_constant(),

            LOAD_FAST
            | LOAD_FAST_BORROW
            | LOAD_FAST_LOAD_FAST
            | LOAD_FAST_BORROW_LOAD_FAST_BORROW
            | LOAD_FAST_CHECK
            | LOAD_FAST_AND_CLEAR
            | STORE_FAST
            | STORE_FAST_LOAD_FAST
            | STORE_FAST_STORE_FAST
            | DELETE_FAST => self.move_locals(),
            MAKE_CELL => self.make_cell(),
            LOAD_DEREF => self.load_cell(),
            STORE_DEREF => self.store_cell(),
            LOAD_GLOBAL | LOAD_NAME => self.load_global(),
            STORE_GLOBAL | STORE_NAME => self.store_global(),
            LOAD_ATTR => self.load_attribute(),
            LOAD_SUPER_ATTR => self.load_super_attribute(),
            LOAD_SPECIAL => self.load_special(),
            STORE_ATTR => self.store_attribute(),

            BINARY_OP => match Operator::of(i.arg) {
                Operator::Subscript => self.load_item(),
                operator => self.arithmetic(operator),
            },
            UNARY_NEGATIVE | UNARY_INVERT => self.unary(),
            STORE_SUBSCR => self.store_item(),
            CONTAINS_OP => self.contains(),
            COMPARE_OP => self.compare(),
            IS_OP => self.compare_identities(),
            TO_BOOL => self.convert_to_bool(),
            UNARY_NOT => self.logical_not(),
            // The conversion `!s`.
            CONVERT_VALUE if i.arg != 1 => self.b.fall_back(),
            FORMAT_SIMPLE | CONVERT_VALUE => {
                let value = self.operand(0);
                self.format(value)
            }
            BUILD_STRING => self.join_pieces(),
            BINARY_SLICE => {
                let [sequence, start, stop] = [0, 1, 2].map(|index| self.operand(index));
                self.slice(sequence, [start, stop])
            }
            BUILD_TUPLE => self.build_tuple(),
            BUILD_LIST => self.build_list(),
            BUILD_MAP => self.build_dict(),
            DICT_MERGE => self.merge_keywords(),
            LIST_APPEND => self.list_append(),
            MATCH_CLASS => self.match_class(),
            UNPACK_SEQUENCE => self.unpack(),

            JUMP_FORWARD | JUMP_BACKWARD | JUMP_BACKWARD_NO_INTERRUPT => self.go_to(self.jump_pc()),
            POP_JUMP_IF_FALSE | POP_JUMP_IF_TRUE | POP_JUMP_IF_NONE | POP_JUMP_IF_NOT_NONE => {
                self.branch()
            }
            GET_ITER | GET_YIELD_FROM_ITER => self.get_iterator(),
            GET_AWAITABLE => self.get_awaitable(),
            FOR_ITER | SEND | CALL if let Some(fusion) = self.plan_fusion() => self.fuse(fusion),
            FOR_ITER => self.iterate(),
            MAKE_FUNCTION => self.make_function(),
            SET_FUNCTION_ATTRIBUTE => self.set_function_attribute(),
            CALL | CALL_KW if !self.is_collector_eager => self.call(),
            CALL_FUNCTION_EX if !self.is_collector_eager => self.call_unpacked(),
            RAISE_VARARGS => self.raise(),
            RETURN_VALUE => self.return_value(),
            YIELD_VALUE => self.yield_value(),
            _ => self.b.fall_back(),
        }
    }
}
