//! Inlines a metamethod that is a Lua function, where a site has met only one metatable.
//!
//! Its frame lies past its caller's registers, as in the interpreter. After a side exit inside it,
//! the interpreter finishes the caller's instruction when it returns, as it would after a yield.

use super::translator::Translator;
use crate::abi::Event;
use crate::bytecode::{Instruction, Opcode};
use crate::deopt::Note;
use crate::heap::{Closure, Table};
use crate::profile::Seen;
use crate::runtime::LACKS_KEY;
use crate::schema::*;
use jitd_agent::build::Otherwise;
use jitd_agent::ir::{Reason, Value};

impl Translator<'_, '_> {
    /// Translates the instruction for the usual metatable. Any other case falls through.
    pub fn inline_metamethod(&mut self, i: Instruction) {
        // An operator's metamethod is called, and so profiled, by the instruction after it.
        let site = self.current().record.site(i.calling_pc());
        let seen = Seen::from_bits_retain(site.flags());
        let usual = self.usual_table(site).filter(|_| seen & Seen::METATABLE == Seen::HANDLER);
        let Some(metatable) = usual else { return };
        let Some((event, arguments)) = self.metamethod_call(i) else { return };
        let name = self.jit.global.event_name(event);
        let frame = self.current().proto.end_slot();
        let Some(handler) = metatable.field(name).as_closure() else { return };
        // This is the argument whose metatable it is. A number's own would come first, so it must have none.
        let holder = usize::from(site.operands[0].kinds().is_some_and(|it| it.is_within(NUMBERS)));
        if !self.fits_inline(frame, 1 + arguments.len() as u32, handler.proto())
            || (holder == 1 && !self.watch_numbers_lack_metatable())
            || !self.watch(metatable, Some(name))
        {
            return;
        }

        let other = self.b.label();
        let has_others = seen.intersects(Seen::VALUE | Seen::NO_METATABLE)
            || site.operands[holder].only() != Some(TABLE)
            || site.runs() < self.site().runs();
        let otherwise = self.exit_or(other, Reason::Target, has_others || i.op == Opcode::Eq);
        if holder == 1 {
            self.b.require_kind(arguments[0], NUMBERS, otherwise);
        }
        let table = self.require_metatable(arguments[holder], metatable, otherwise);
        self.require_override(table, &arguments, otherwise);
        self.call_handler(i, handler, &arguments);
        self.b.bind(other);
    }

    /// The event and the arguments of the metamethod that an instruction may call.
    fn metamethod_call(&mut self, i: Instruction) -> Option<(Event, Vec<Value>)> {
        use Opcode::*;
        Some(match i.op {
            GetTable | GetI | GetField => (Event::Index, vec![self.b.get(i.rb()), self.key_of(i)]),
            SetTable | SetI | SetField => {
                let arguments =
                    vec![self.b.get(i.ra()), self.key_of(i), self.constant_or_register(i)];
                (Event::NewIndex, arguments)
            }
            Len | Unm | Bnot => (i.op.event()?, vec![self.b.get(i.rb()); 2]),
            Eq | Lt | Le => (i.op.event()?, vec![self.b.get(i.ra()), self.b.get(i.rb())]),
            op if op.is_arithmetic() => {
                let call = self.current().proto.instruction(i.calling_pc());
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
        })
    }

    fn require_metatable(&mut self, value: Value, expected: Table, otherwise: Otherwise) -> Value {
        let table = self.b.require_kind(value, TABLE, otherwise);
        let operands = [self.metatable_of(table), self.weak_address(expected, "metatable")];
        self.require_equal(operands, otherwise);
        table
    }

    /// Guards that the instruction does call the metamethod, and has no answer of its own.
    fn require_override(&mut self, table: Value, arguments: &[Value], otherwise: Otherwise) {
        use Opcode::*;
        let has_own_answer = match self.instruction().op {
            Eq => {
                let other = self.b.require_kind(arguments[1], TABLE, otherwise);
                self.is_same_table(table, other)
            }
            GetTable | GetI | GetField | SetTable | SetI | SetField => {
                let name = self.known_name(arguments[1]);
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
        self.b.require_not(has_own_answer, otherwise);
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
        self.count_instructions(i.op.is_arithmetic().into());
        let results = self.inline_frame(first, handler.proto(), frame, note, has_result.into());
        let Some(results) = results else { return };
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

    /// Inlines `__call` for a table, which becomes the first argument. Any other case falls
    /// through.
    pub fn inline_call_handler(&mut self, i: Instruction, callee: Value) {
        let Some(metatable) = self.usual_table(self.site()) else { return };
        let name = self.jit.global.event_name(Event::Call);
        let Some(handler) = metatable.field(name).as_closure() else { return };
        if i.op == Opcode::Call
            && self.refusal_of_call(i, handler.proto(), 1).is_none()
            && self.watch(metatable, Some(name))
        {
            self.require_metatable(callee, metatable, Otherwise::Exit(Reason::Target));
            let constant = self.weak_constant(handler.into());
            self.inline(i, handler.proto(), &[constant]);
        }
    }
}
