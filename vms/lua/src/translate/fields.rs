//! Access by a constant short string: fields, globals and methods.
//!
//! Lua's tables have no hidden classes, but tables that were built alike have a key in the same
//! node. So a site that always found its key in one node guards on that node, as an inline cache
//! would, and any other walks the key's chain. A field of a constant table, or of a class (an
//! `__index` table) that the receiver inherits from, is watched and becomes a constant.

use super::translator::Translator;
use crate::abi::{self, Event};
use crate::deopt::key_bits;
use crate::heap::Str;
use crate::profile::{KeyPosition, Seen};
use crate::runtime::*;
use crate::schema::*;
use jitd_agent::Distribution;
use jitd_agent::build::{Label, Otherwise};
use jitd_agent::ir::{Access, Op, Reason, Value};

const RESHAPED: Otherwise = Otherwise::Exit(Reason::Shape);

impl Translator<'_, '_> {
    pub fn get_field(&mut self, receiver: Value, key: Value, name: Str) -> Value {
        if self.likely_kinds(receiver, 0).is_within(STRINGS)
            && let Some(method) = self.watched_string_method(name)
        {
            self.guard_operand(receiver, 0, STRINGS);
            return self.weak_constant(method);
        }
        let table = self.guard_operand(receiver, 0, TABLE);
        let table = self.speculate_sole_receiver(table, self.instruction());
        if let Some(known) = self.known_table(table)
            && self.is_worth_watching(known, name)
            && let Some(value) = self.watched_field(known, name)
        {
            return self.weak_constant(value);
        }

        let (absent, done) = (self.b.label(), self.b.label());
        if self.virtual_table(table).is_some_and(|table| table.field(name).is_none()) {
            self.b.goto(absent, &[]);
        }
        let otherwise = self.exit_or(absent, Reason::Shape, self.saw(Seen::NO_PLACE));
        let node = self.find_node(table, name, &self.site().shapes[0], otherwise);
        let entry = self.load_field(node, name);
        let value = self.require_present(entry, absent, Seen::VACANT | Seen::NO_PLACE);
        self.b.goto(done, &[value]);
        if self.b.bind(absent).is_some() {
            self.inherit(table, key, name, done);
        }
        self.b.bind(done).map_or(value, |values| values[0])
    }

    fn load_field(&mut self, node: Value, name: Str) -> Value {
        let access = at::FIELD.keyed(self.key_symbol(name));
        self.b.load_value(node, access, entry_kinds())
    }

    /// Finds the node in which to store. A store that needs a new node goes to `elsewhere`.
    pub fn writable_node(&mut self, table: Value, name: Str, elsewhere: Label) -> Value {
        // Storing a metamethod must also reset the table's cache of absent ones, which C does.
        if name.to_text().starts_with("__") || !self.saw(Seen::VALUE | Seen::VACANT) {
            self.b.goto(elsewhere, &[]);
        }
        match self.known_table(table) {
            Some(known) if self.b.is_reachable() => {
                self.jit.watches.never_watch(&self.jit.vm, known.address(), name, &|| self.place())
            }
            _ => self.require_unwatched(table, name),
        }
        let otherwise = self.exit_or(elsewhere, Reason::Shape, self.saw(Seen::NO_PLACE));
        let node = self.find_node(table, name, &self.site().shapes[0], otherwise);
        if self.saw(Seen::VACANT) {
            // The collector may kill the key of a node with no value, even in a pause.
            self.require_string_key(node, at::CURRENT_KEY_TAG, otherwise);
        } else if self.saw(Seen::NO_PLACE) {
            self.require_string_key(node, at::NODE_KEY_TAG, otherwise);
        }
        node
    }

    /// Guards that no code depends on this field. The table's flag and the key's mark rule out
    /// most.
    fn require_unwatched(&mut self, table: Value, name: Str) {
        let (watched, done) = (self.b.label(), self.b.label());
        let is_unwatched = lacks_bits(self.b, table, at::TABLE_WATCH, abi::WATCHED);
        let otherwise = self.exit_or(watched, Reason::Target, self.saw(Seen::WATCHED));
        self.b.require(is_unwatched, otherwise);
        self.b.goto(done, &[]);

        self.b.bind(watched);
        let (key, suspect) = (self.key_address(name), self.b.label());
        let is_never_watched = lacks_bits(self.b, key, at::MARKED, abi::WATCHED_KEY);
        self.b.require(is_never_watched, Otherwise::Cold(suspect));
        self.b.goto(done, &[]);

        self.b.bind(suspect);
        let answer = self.b.call_routine(&IS_WATCHED_KEY, &[self.state, table, key]);
        // The general case also copes with storing the value that is already there.
        let is_free = self.is_zero(answer);
        self.guard(is_free, Reason::Override);
        self.b.rejoin(done);
    }

    pub fn key_address(&mut self, name: Str) -> Value {
        let symbol = self.key_symbol(name);
        self.b.address_of(symbol)
    }

    /// Finds the key's node. If the table lacks the key, it goes to `absent` or gives the dummy
    /// node.
    fn find_node(
        &mut self,
        table: Value,
        name: Str,
        shapes: &Distribution<u32>,
        absent: Otherwise,
    ) -> Value {
        use KeyPosition::*;
        let usual = shapes.only().filter(|_| self.b.may_speculate(Reason::Shape));
        let usual = usual.map_or(Irregular, KeyPosition::decode);
        let (At { log_size, .. } | Missing { log_size, .. }) = usual else {
            return self.search_for_name(table, name, shapes.usual().map(KeyPosition::decode));
        };
        let (nodes, log_count) =
            (self.b.load(table, at::NODE_VECTOR), self.b.load(table, at::LOG_NODE_COUNT));
        let has_size = match usual {
            // Every table has a first node.
            At { node: 0, .. } => self.b.bool(true),
            _ => self.b.op_int(Op::Ieq, log_count, log_size.into()),
        };
        let nodes = self.b.require_for(nodes, has_size, RESHAPED);
        let node_at = |this: &mut Self, index: u32| {
            this.b.op_int(Op::Iadd, nodes, i64::from(index) * NODE_SIZE)
        };
        if let At { node, .. } = usual {
            let node = node_at(self, node);
            self.require_name(node, name);
            return node;
        }

        // The key was always missing, so guard that its chain is still the same and lacks it.
        let first = name.hash() & ((1 << log_size) - 1);
        let second = if let Missing { second, .. } = usual { second } else { None };
        let end_of_chain = second.map(|second| (second, None));
        for (index, next) in [(first, second)].into_iter().chain(end_of_chain) {
            let node = node_at(self, index);
            let (is_ours, link) =
                (self.has_key_payload(node, name), self.b.load(node, at::NODE_NEXT));
            self.b.require_not(is_ours, RESHAPED);
            let distance = next.map_or(0, |next| next.wrapping_sub(index));
            let is_same_link = self.b.op_int(Op::Ieq, link, distance.into());
            self.b.require(is_same_link, RESHAPED);
        }
        self.b.give_up(absent);
        nodes
    }

    /// Walks the name's chain, after a look at the node where it mostly was.
    fn search_for_name(&mut self, table: Value, name: Str, usual: Option<KeyPosition>) -> Value {
        // No table has enough nodes for the hash's top bit to matter.
        let hash = self.b.int((name.hash() & i32::MAX as u32).into());
        let Some(key_bits) = self.stamped_key(name) else {
            let key = self.key_address(name);
            return self.search_nodes(table, key, hash);
        };
        let dummy = self.dummy_node();
        let Some(KeyPosition::At { log_size, node }) = usual else {
            return self.b.host_op(&FIND_STAMPED_NODE, &[table, key_bits, hash, dummy]);
        };
        let (log_size, offset) =
            (self.b.int(log_size.into()), self.b.int(i64::from(node) * NODE_SIZE));
        self.b.host_op(&GUESS_STAMPED_NODE, &[table, key_bits, hash, dummy, log_size, offset])
    }

    fn stamped_key(&mut self, name: Str) -> Option<Value> {
        (name.stamp() != 0).then(|| self.b.int((key_bits(name) >> 8) as i64))
    }

    fn require_name(&mut self, node: Value, name: Str) {
        let Some(key_bits) = self.stamped_key(name) else {
            let is_ours = self.has_key_payload(node, name);
            self.b.require(is_ours, RESHAPED);
            return self.require_string_key(node, at::NODE_KEY_TAG, RESHAPED);
        };
        let is_ours = has_stamped_key(self.b, node, key_bits);
        self.b.require(is_ours, RESHAPED);
    }

    fn has_key_payload(&mut self, node: Value, name: Str) -> Value {
        let operands = [self.b.load(node, at::NODE_KEY), self.key_address(name)];
        self.b.op(Op::Ieq, &operands)
    }

    fn require_string_key(&mut self, node: Value, key_tag: Access, otherwise: Otherwise) {
        let tag = self.b.load(node, key_tag);
        let is_string = self.b.op_int(Op::Ieq, tag, tag_of(STRING).into());
        self.b.require(is_string, otherwise);
    }

    /// The node of a short string, or else the dummy node, which has no key and no value.
    pub fn search_nodes(&mut self, table: Value, key: Value, hash: Value) -> Value {
        let dummy = self.dummy_node();
        self.b.host_op(&FIND_NODE, &[table, key, hash, dummy])
    }

    pub fn dummy_node(&mut self) -> Value {
        self.address(abi::luaJ_dummynode, || "dummy node".into())
    }

    /// Sends to `done` the value that a table inherits for a field that it lacks.
    fn inherit(&mut self, table: Value, key: Value, name: Str, done: Label) {
        let (plain, unknown) = (self.b.label(), self.b.label());
        let metatable = self.metatable_of(table);
        if self.saw(Seen::METATABLE) {
            let otherwise = self.exit_or(plain, Reason::Override, self.saw(Seen::NO_METATABLE));
            let metatable = self.require_non_null(metatable, otherwise);
            self.dispatch_on_class(metatable, name, done, unknown);
        } else {
            self.require_zero(metatable, self.exit_or(unknown, Reason::Override, false));
            self.b.goto(plain, &[]);
        }
        self.b.bind(plain);
        let nil = self.b.singleton(NIL);
        self.b.goto(done, &[nil]);

        self.b.bind(unknown);
        if self.saw(Seen::HANDLER) && !self.saw(Seen::NO_METAMETHOD | Seen::INDEX_TABLE) {
            let general_case = self.general_case_edge();
            self.b.give_up(general_case);
        }
        let value = self.get_by_routine(table, key);
        self.b.goto(done, &[value]);
    }

    /// Tests for each `__index` table that the site has seen, and takes its field as a constant.
    fn dispatch_on_class(&mut self, metatable: Value, name: Str, done: Label, unknown: Label) {
        let targets = &self.site().targets;
        let is_separate = self.saw(Seen::SEPARATE_INDEX);
        let mut has_others = targets.has_others() || self.saw(Seen::NO_METAMETHOD | Seen::HANDLER);
        let mut classes = Vec::new();
        for class in targets.ranked().filter_map(|address| self.jit.resolve_table(address)) {
            let field = match is_separate {
                true => self.watched_field(class, name),
                false => self.watched_inherited(class, name),
            };
            has_others |= field.is_none();
            classes.extend(field.map(|field| (class.into(), field)));
        }
        // Classes that keep dying would take the code with them.
        if classes.is_empty() || !self.b.may_speculate(Reason::Target) {
            return self.b.goto(unknown, &[]);
        }
        let otherwise = self.exit_or(unknown, Reason::Target, has_others);
        let class = if is_separate {
            let index = self.jit.global.event_name(Event::Index);
            let node = self.find_node(metatable, index, &self.site().shapes[1], otherwise);
            let entry = self.load_field(node, index);
            self.b.require_kind(entry, TABLE, otherwise)
        } else {
            self.b.boxed(TABLE, metatable)
        };
        for (index, &(expected, field)) in classes.iter().enumerate() {
            let next = self.b.label();
            let mismatch =
                if index + 1 < classes.len() { Otherwise::Goto(next) } else { otherwise };
            self.require_identity(class, expected, mismatch);
            let value = self.weak_constant(field);
            self.b.goto(done, &[value]);
            self.b.bind(next);
        }
    }
}
