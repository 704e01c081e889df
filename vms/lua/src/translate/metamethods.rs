//! Inlines a metamethod that is a Lua function, where a site has met one metatable.
//!
//! Its frame lies past its caller's registers, as in the interpreter. If the code exits inside it,
//! the interpreter finishes the instruction when it returns, as it would after a yield.

use super::Translator;
use crate::abi::{self, Event};
use crate::bytecode::{Instruction, Opcode};
use crate::deopt::note::Note;
use crate::heap::{self, Closure};
use crate::profile::profiler::Seen;
use crate::runtime::routines::LACKS_KEY;
use crate::schema::*;
use jitd_agent::SiteProfile;
use jitd_agent::build::Otherwise;
use jitd_agent::ir::{Op, Reason, Value};

/// A call of a metamethod that an instruction may make.
struct Override {
    event: Event,
    arguments: Vec<Value>,
}

impl<'a> Translator<'a, '_> {
    /// Translates the instruction for the usual metatable. The current path is left for any other
    /// case, and is dead if there is none.
    pub(super) fn inline_metamethod(&mut self, i: Instruction) {
        let site = self.metamethod_site(i);
        let is_only_handled =
            Seen::from_bits_retain(site.flags()) & Seen::METATABLE == Seen::HANDLER;
        let usual =
            site.targets.only().filter(|_| is_only_handled && self.b.may_speculate(Reason::Target));
        let Some(metatable) = usual.and_then(|it| self.jit.recall(it)?.as_value().as_table())
        else {
            return;
        };
        let Some(Override { event, arguments }) = self.describe_override(i) else { return };
        let name = self.jit.global.event_name(event);
        let frame = self.current().proto.end_slot();
        let handler =
            metatable.field(name).as_closure().filter(|it| self.fits_inline(frame, it.proto()));
        // A number's own metatable comes first, so it must have none.
        let holder = usize::from(site.operands[0].kinds().is_some_and(|it| it.is_within(NUMBERS)));
        let Some(handler) = handler.filter(|_| {
            (holder == 0 || self.watch_numbers_lack_metatable())
                && self.watch(metatable, Some(name))
        }) else {
            return;
        };

        let other = self.b.label();
        let has_others = Seen::from_bits_retain(site.flags())
            .intersects(Seen::VALUE | Seen::NO_METATABLE)
            || site.operands[holder].only() != Some(TABLE)
            || site.runs() < self.site().runs();
        let otherwise = self.exit_or(other, Reason::Target, has_others || i.op == Opcode::Eq);
        if holder == 1 {
            self.b.require_kind(arguments[0], NUMBERS, otherwise);
        }
        let table = self.require_metatable(arguments[holder], metatable, otherwise);
        self.require_override(i, table, &arguments, otherwise);
        self.call_handler(i, handler, &arguments);
        self.b.bind(other);
    }

    /// An operator's metamethod is called, and so profiled, by the instruction after it.
    fn metamethod_site(&self, i: Instruction) -> &'a SiteProfile {
        &self.current().record.function.profile()[i.waiting_pc() as usize]
    }

    fn describe_override(&mut self, i: Instruction) -> Option<Override> {
        use Opcode::*;
        let (event, arguments) = match i.op {
            GetTable | GetI | GetField => (Event::Index, vec![self.b.get(i.rb()), self.key_of(i)]),
            SetTable | SetI | SetField => {
                let arguments =
                    vec![self.b.get(i.ra()), self.key_of(i), self.constant_or_register(i)];
                (Event::NewIndex, arguments)
            }
            Len | Unm | Bnot => (i.op.event()?, vec![self.b.get(i.rb()); 2]),
            Eq | Lt | Le => (i.op.event()?, vec![self.b.get(i.ra()), self.b.get(i.rb())]),
            op if op.is_arithmetic() => {
                let call = self.current().proto.instruction(i.waiting_pc());
                let second = match call.op {
                    MmBin => self.b.get(call.rb()),
                    MmBinI => self.b.int(call.signed_b()),
                    _ => self.constant(call.b()),
                };
                let mut arguments = vec![self.b.get(call.ra()), second];
                if call.op != MmBin && call.k() {
                    arguments.reverse();
                }
                (call.metamethod_event(), arguments)
            }
            _ => return None,
        };
        Some(Override { event, arguments })
    }

    fn watch_numbers_lack_metatable(&mut self) -> bool {
        let (metatable, place) = self.jit.global.metatable_of_type(abi::LUA_TNUMBER);
        metatable.is_none() && self.jit.watches.start(self.b, place, None)
    }

    fn require_metatable(
        &mut self,
        value: Value,
        expected: heap::Table,
        otherwise: Otherwise,
    ) -> Value {
        let table = self.b.require_kind(value, TABLE, otherwise);
        let operands = [self.metatable_of(table), self.weak_address(expected, "metatable")];
        let is_it = self.b.op(Op::Ieq, &operands);
        self.b.require(is_it, otherwise);
        table
    }

    /// Goes on only if the instruction would not have its answer without the metamethod.
    fn require_override(
        &mut self,
        i: Instruction,
        table: Value,
        arguments: &[Value],
        otherwise: Otherwise,
    ) {
        use Opcode::*;
        let is_needless = match i.op {
            Eq => {
                let other = self.b.require_kind(arguments[1], TABLE, otherwise);
                self.is_same_table(table, other)
            }
            GetTable | GetI | GetField | SetTable | SetI | SetField => {
                let name = self.known_object(arguments[1]).and_then(heap::Value::as_short_string);
                match self.virtual_table(table).zip(name) {
                    Some((table, name)) => self.b.bool(table.field(name).is_some()),
                    None => {
                        let lacks_it = self.b.call_routine(&LACKS_KEY, &[table, arguments[1]]);
                        self.is_zero(lacks_it)
                    }
                }
            }
            _ => return,
        };
        self.b.require_not(is_needless, otherwise);
    }

    fn call_handler(&mut self, i: Instruction, handler: Closure, arguments: &[Value]) {
        if !self.b.is_reachable() {
            return;
        }
        let has_result = !matches!(i.op, Opcode::SetTable | Opcode::SetI | Opcode::SetField);
        let note = Note { results: has_result.into(), is_metamethod: true, ..Note::default() };
        let frame = [&[self.weak_constant(handler.into())], arguments].concat();
        let first = self.current().proto.end_slot();
        // The interpreter calls an operator's metamethod from an instruction of its own.
        self.charge(i.op.is_arithmetic().into());
        let Some(results) =
            self.inline_frame(first, handler.proto(), frame, note, has_result.into())
        else {
            return;
        };
        if i.op.is_test() {
            let is_false = self.b.label();
            self.b.require_kind(results[0], value_kinds() - FALSY, Otherwise::Goto(is_false));
            self.continue_at(i.destination(true));
            self.b.bind(is_false);
            return self.continue_at(i.destination(false));
        }
        self.set_slots(i.ra(), &results);
        self.require_budget_within_block(i.next());
        self.continue_at(i.next());
    }

    /// Likewise for a call of a table, whose handler takes it as a first argument.
    pub(super) fn inline_call_handler(&mut self, i: Instruction, callee: Value) {
        let usual = self.site().targets.only().filter(|_| self.b.may_speculate(Reason::Target));
        let Some(metatable) = usual.and_then(|it| self.jit.recall(it)?.as_value().as_table())
        else {
            return;
        };
        let name = self.jit.global.event_name(Event::Call);
        let handler =
            metatable.field(name).as_closure().filter(|it| self.can_inline(i, it.proto()));
        if let Some(handler) =
            handler.filter(|_| i.op == Opcode::Call && self.watch(metatable, Some(name)))
        {
            self.require_metatable(callee, metatable, Otherwise::Exit(Reason::Target));
            let constant = self.weak_constant(handler.into());
            self.inline(i, handler.proto(), &[constant]);
        }
    }
}
