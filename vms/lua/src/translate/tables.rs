//! Table access by any key, array parts, constructors and length. Constant strings are in `fields`.

use super::translator::Translator;
use crate::abi::Event;
use crate::bytecode::{Instruction, Opcode};
use crate::deopt::Top;
use crate::profile::Seen;
use crate::runtime::*;
use crate::schema::*;
use jitd_agent::Routine;
use jitd_agent::build::{HostOp, Label, Otherwise};
use jitd_agent::ir::{Access, Op, Reason, Value};

impl Translator<'_, '_> {
    /// The table of a global access, as a constant if it is always the same one.
    fn environment(&mut self, upvalue: u32) -> Value {
        let environment = self.upvalue(upvalue);
        match self.usual_table(self.site()) {
            Some(usual) if self.known_object(environment).is_none() => {
                self.require_identity(environment, usual.into(), Otherwise::Exit(Reason::Target))
            }
            _ => environment,
        }
    }

    pub fn key_of(&mut self, i: Instruction) -> Value {
        match i.op {
            Opcode::GetTable => self.b.get(i.rc()),
            Opcode::SetTable => self.b.get(i.rb()),
            Opcode::GetI => self.b.int(i.c().into()),
            Opcode::SetI => self.b.int(i.b().into()),
            Opcode::Method => self.constant_or_register(i),
            Opcode::SetField | Opcode::SetTabUp => self.constant(i.b()),
            _ => self.constant(i.c()),
        }
    }

    pub fn get(&mut self, i: Instruction) -> Value {
        let receiver =
            if i.op == Opcode::GetTabUp { self.environment(i.b()) } else { self.b.get(i.rb()) };
        let key = self.key_of(i);
        let value = match (self.get_virtual(receiver, key), self.known_name(key)) {
            (Some(value), _) => value,
            (None, Some(name)) => self.get_field(receiver, key, name),
            (None, None) => {
                let (table, key) =
                    (self.guard_operand(receiver, 0, TABLE), self.speculate_operand(key, 1));
                let key = self.normal_key(key);
                self.get_element(table, key)
            }
        };
        let value = self.speculate_result(value);
        if i.op == Opcode::Method {
            let receiver = self.b.get(i.rb());
            self.b.set(i.ra() + 1, receiver);
        }
        value
    }

    /// The place of an element. Any key outside the array goes to `elsewhere`.
    fn element_place(&mut self, table: Value, key: Value, elsewhere: Label) -> Value {
        let likely = self.likely_key_kinds(key);
        if !likely.contains(INTEGER) || !self.saw(Seen::VALUE | Seen::VACANT) {
            self.b.goto(elsewhere, &[]);
        }
        let otherwise = self.exit_or(elsewhere, Reason::Type, likely != INTEGER.into());
        let index = self.b.require_kind(key, INTEGER, otherwise);
        let outside = self.exit_or(elsewhere, Reason::Bounds, self.saw(Seen::NO_PLACE));
        self.place_in_array(table, index, outside)
    }

    pub fn place_in_array(&mut self, table: Value, index: Value, outside: Otherwise) -> Value {
        let (offset, limit) =
            (self.b.op_int(Op::Iadd, index, -1), self.b.load(table, at::ARRAY_LIMIT));
        let is_inside = self.b.op(Op::Ult, &[offset, limit]);
        let offset = self.b.require_for(offset, is_inside, outside);
        let array = self.b.load(table, at::ARRAY);
        self.slots_past(array, offset)
    }

    /// Guards that a table's entry is not nil, and for its usual kind if it has never been.
    pub fn require_present(&mut self, entry: Value, vacant: Label, lacks: Seen) -> Value {
        let otherwise = self.exit_or(vacant, Reason::Type, self.saw(lacks));
        let usual = self.worth_guarding(self.site().result.kinds());
        let usual = usual.filter(|it| matches!(otherwise, Otherwise::Exit(_)) && !it.contains(NIL));
        self.b.require_kind(entry, usual.unwrap_or(non_nil()), otherwise)
    }

    fn get_element(&mut self, table: Value, key: Value) -> Value {
        let (vacant, elsewhere, done) = (self.b.label(), self.b.label(), self.b.label());
        let place = self.element_place(table, key, elsewhere);
        let entry = self.b.load_value(place, at::ELEMENT, entry_kinds());
        let value = self.require_present(entry, vacant, Seen::VACANT);
        self.b.goto(done, &[value]);

        self.b.bind(vacant);
        let metatable = self.b.load(table, at::METATABLE);
        let otherwise = self.exit_or(elsewhere, Reason::Override, self.saw(Seen::METATABLE));
        self.require_zero(metatable, otherwise);
        let nil = self.b.singleton(NIL);
        self.b.goto(done, &[nil]);

        self.b.bind(elsewhere);
        self.get_by_string(table, key, done);
        self.get_by_hash(table, key, done);
        let value = self.get_by_routine(table, key);
        self.b.join(done, value)
    }

    pub fn get_by_routine(&mut self, table: Value, key: Value) -> Value {
        let found = self.b.call_routine(&GET, &[self.state, table, key]);
        let otherwise = self.exit_or_general_case(Reason::Override, self.saw(Seen::HANDLER));
        let found = self.require_non_null(found, otherwise);
        self.b.load_value(found, at::ANY_VALUE, value_kinds())
    }

    pub fn set(&mut self, i: Instruction) {
        let receiver =
            if i.op == Opcode::SetTabUp { self.environment(i.a()) } else { self.b.get(i.ra()) };
        let mut key = self.key_of(i);
        let (table, value) = (self.guard_operand(receiver, 0, TABLE), self.constant_or_register(i));
        if self.set_virtual(table, key, value) {
            return;
        }
        let (elsewhere, done) = (self.b.label(), self.b.label());
        let (place, access) = match self.known_name(key) {
            Some(name) => {
                self.advise_on_definition(i, name, value);
                (self.writable_node(table, name, elsewhere), at::FIELD.keyed(self.key_symbol(name)))
            }
            None => {
                key = self.speculate_operand(key, 1);
                key = self.normal_key(key);
                (self.element_place(table, key, elsewhere), at::ELEMENT)
            }
        };
        if self.saw(Seen::VACANT) && !self.saw(Seen::HANDLER) {
            self.require_no_metamethod(table, Event::NewIndex);
        } else {
            let old = self.b.load_value(place, access, entry_kinds());
            let otherwise = self.exit_or(elsewhere, Reason::Type, self.saw(Seen::VACANT));
            self.b.require_kind(old, non_nil(), otherwise);
        }
        self.store_entry(table, place, access, value);
        self.b.goto(done, &[]);

        self.b.bind(elsewhere);
        self.set_by_string(table, key, value, done);
        self.extend_sequence(table, key, value, done);
        self.set_by_hash(table, key, value, done);
        let otherwise = self.exit_or_general_case(Reason::Override, self.saw(Seen::HANDLER));
        self.b.try_routine(&SET, &[self.state, table, key, value], otherwise);
        self.b.rejoin(done);
    }

    /// Emits the write barrier, which tells the collector that `parent` now refers to `value`.
    pub fn barrier(&mut self, op: &HostOp, routine: &Routine, parent: Value, value: Value) {
        if self.b.kinds(value).intersects(COLLECTABLE) {
            let address = self.b.address_of_routine(routine);
            self.b.host_op(op, &[address, parent, value]);
        }
    }

    /// Stores into an element or a node of `table`, with the write barrier.
    pub fn store_entry(&mut self, table: Value, place: Value, access: Access, value: Value) {
        self.b.store_value(place, access, value);
        self.barrier(&TABLE_BARRIER, &BARRIER_BACK, table, value);
    }

    /// The address of the table's metatable, or zero.
    pub fn metatable_of(&mut self, table: Value) -> Value {
        match self.virtual_table(table).map(|table| table.metatable()) {
            Some(Some(metatable)) => self.b.unboxed(metatable),
            Some(None) => self.b.int(0),
            None => self.b.load(table, at::METATABLE),
        }
    }

    pub fn require_no_metamethod(&mut self, table: Value, event: Event) {
        if let Some(table) = self.virtual_table(table) {
            if let Some(metatable) = table.metatable() {
                self.require_metatable_lacks(metatable, event);
            }
            return;
        }
        let (done, metatable) = (self.b.label(), self.b.load(table, at::METATABLE));
        let is_plain = self.is_zero(metatable);
        let was_always_plain = self.saw(Seen::NO_METATABLE) && !self.saw(Seen::METATABLE);
        if was_always_plain && self.b.may_speculate(Reason::Override) {
            return self.b.require(is_plain, Otherwise::Exit(Reason::Override));
        }
        let metatable = self.require_non_null(metatable, Otherwise::Goto(done));
        self.require_metatable_lacks(metatable, event);
        self.b.rejoin(done);
    }

    /// Goes on only if `metatable` has no metamethod for `event`.
    pub fn require_metatable_lacks(&mut self, metatable: Value, event: Event) {
        let (done, uncached) = (self.b.label(), self.b.label());
        let lacks_it = match self.has_metamethod(metatable, event) {
            Some(has_it) => self.b.bool(!has_it),
            None => {
                let may_have_it =
                    lacks_bits(self.b, metatable, at::TABLE_ABSENCES, 1 << event as u8);
                self.b.require_not(may_have_it, Otherwise::Cold(uncached));
                self.b.goto(done, &[]);
                self.b.bind(uncached);
                let event = self.b.int(event as i64);
                let has_it = self.b.call_routine(&HAS_METAMETHOD, &[self.state, metatable, event]);
                self.is_zero(has_it)
            }
        };
        let otherwise = self.exit_or_general_case(Reason::Override, self.saw(Seen::HANDLER));
        self.b.require(lacks_it, otherwise);
        self.b.rejoin(done);
    }

    pub fn new_table(&mut self, i: Instruction) -> Value {
        let nodes: i64 = i.b().checked_sub(1).map_or(0, |log_size| 1 << log_size.min(32));
        if let Some(table) = self.new_virtual_table(i.extended_c() as usize, nodes as usize) {
            return table;
        }
        let sizes = [self.b.int(i.extended_c().into()), self.b.int(nodes)];
        let table = self.b.call_routine(&NEW_TABLE, &[self.state, sizes[0], sizes[1]]);
        let table = self.require_non_null(table, Otherwise::Exit(Reason::Memory));
        self.b.boxed(TABLE, table)
    }

    pub fn set_list(&mut self, i: Instruction) {
        let end = if i.b() > 0 { Top::At(i.ra() + 1 + i.b()) } else { self.current().note.top };
        // The constructor has made room for the values that it counted. Others need a resize.
        let otherwise = self.b.otherwise(Reason::Bounds);
        let table = self.b.get(i.ra());
        let table = self.b.require_kind(table, TABLE, otherwise);
        let Top::At(last) = end else {
            self.b.write_out();
            return self.set_open_list(i, table, end, otherwise);
        };
        let values = self.get_slots(i.ra() + 1, last);
        if self.set_virtual_list(table, i.extended_c() as usize, &values) {
            return;
        }
        if i.b() == 0 {
            self.pass_in_slots(i.ra() + 1, &values);
            return self.set_open_list(i, table, end, otherwise);
        }
        let (limit, last) =
            (self.b.load(table, at::ARRAY_LIMIT), self.b.int((i.extended_c() + i.b()).into()));
        let (array, fits) = (self.b.load(table, at::ARRAY), self.b.op(Op::Ile, &[last, limit]));
        let array = self.b.require_for(array, fits, otherwise);
        let first = self.b.op_int(Op::Iadd, array, i64::from(i.extended_c()) * VALUE_SIZE);
        for (index, value) in (0..).zip(values) {
            let place = self.b.op_int(Op::Iadd, first, index * VALUE_SIZE);
            self.store_entry(table, place, at::ELEMENT, value);
        }
    }

    fn set_open_list(&mut self, i: Instruction, table: Value, end: Top, otherwise: Otherwise) {
        let (before, first) = (self.b.int(i.extended_c().into()), self.b.slot_address(i.ra() + 1));
        let end = self.top_address(end);
        self.b.try_routine(&SET_LIST, &[self.state, table, before, first, end], otherwise);
    }

    pub fn length(&mut self, i: Instruction) -> Value {
        let operand = self.b.get(i.rb());
        if let Some(elements) = self.virtual_sequence(operand) {
            return self.b.int(elements.len() as i64);
        }
        let operand = self.specialize_operand(operand, 0, STRINGS | TABLE);
        let is_table = self.b.label();
        let string = self.b.require_kind(operand, STRINGS, Otherwise::Goto(is_table));
        let length = self.string_length(string);
        self.or_else(length, is_table, |this| {
            let table = this.b.narrow(operand, TABLE.into());
            this.require_no_metamethod(table, Event::Len);
            this.border(table)
        })
    }

    /// The raw length of a table.
    pub fn border(&mut self, table: Value) -> Value {
        let routine = self.b.address_of_routine(&BORDER);
        self.b.host_op(&FIND_BORDER, &[routine, table])
    }
}
