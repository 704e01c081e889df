//! Takes for a constant a table that is the only one of its kind, such as a module.
//!
//! A table with methods of its own often is. If a method call has always had the same such
//! receiver, that is guarded by identity, and its methods are then watched like a class's.

use super::translator::Translator;
use crate::bytecode::{Instruction, Opcode, register};
use crate::heap::{Str, Table};
use crate::profile::Seen;
use crate::schema::*;
use jitd_agent::build::Otherwise;
use jitd_agent::ir::{Pc, Reason, Value};

/// How far ahead the entry of a unit looks for a method call on `self`, in instructions.
const LOOKAHEAD: usize = 64;

impl Translator<'_, '_> {
    fn sole_receiver_of(&self, access: Instruction) -> Option<Table> {
        let site = self.current().record.site(access.pc);
        let inherits =
            Seen::from_bits_retain(site.flags()).intersects(Seen::VACANT | Seen::NO_PLACE);
        (access.op == Opcode::Method && site.runs() > 0 && !inherits)
            .then(|| self.usual_table(site))?
    }

    /// Returns the receiver of `access`, as a constant if that calls a method of its sole receiver.
    pub fn speculate_sole_receiver(&mut self, receiver: Value, access: Instruction) -> Value {
        let is_unknown =
            self.known_object(receiver).is_none() && self.b.virtual_object(receiver).is_none();
        let Some(usual) = self.sole_receiver_of(access).filter(|_| is_unknown) else {
            return receiver;
        };
        self.sole_receivers.push(usual);
        self.require_identity(receiver, usual.into(), Otherwise::Exit(Reason::Target))
    }

    /// Guards `self` at the unit's entry. A store before the first method call would otherwise find
    /// a table that this very unit has come to watch, and exit.
    pub fn speculate_sole_self(&mut self, start: Pc) {
        let (proto, slot) = (self.current().proto, register(0));
        let flow = &self.current().flow;
        if !flow.live(start).contains(slot) || flow.shared(start).contains(slot) {
            return;
        }
        let ahead =
            (start..proto.code().len() as Pc).take(LOOKAHEAD).map(|pc| proto.instruction(pc));
        let call = ahead.filter(|i| i.rb() == slot).find(|&i| self.sole_receiver_of(i).is_some());
        let receiver = self.b.get(slot);
        if let Some(call) = call.filter(|_| self.b.kinds(receiver) == TABLE.into()) {
            self.speculate_sole_receiver(receiver, call);
        }
    }

    /// The other fields of a sole receiver are its state, which a profile is too short to see changing.
    pub fn is_worth_watching(&self, table: Table, name: Str) -> bool {
        FUNCTIONS.contains(table.field(name).kind())
            || !(self.saw(Seen::CHANGING) || self.sole_receivers.contains(&table))
    }
}
