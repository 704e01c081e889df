//! Access by a constant short string: fields, globals and methods.
//!
//! A site that always found its key in one node checks that node. Any other walks the key's chain.
//! What a constant table holds, or a class that the receiver inherits from, is watched.

use super::Translator;
use crate::abi::{self, Event};
use crate::heap::{self, Str};
use crate::profile::profiler::{Seen, Shape};
use crate::runtime::host_ops::FIND_NODE;
use crate::runtime::routines::IS_WATCHED_KEY;
use crate::schema::*;
use jitd_agent::Distribution;
use jitd_agent::build::{Label, Otherwise};
use jitd_agent::ir::{Access, Op, Reason, Value};

const RESHAPED: Otherwise = Otherwise::Exit(Reason::Shape);

impl Translator<'_, '_> {
    pub(super) fn get_field(&mut self, receiver: Value, key: Value, name: Str) -> Value {
        if self.likely_kinds(receiver, 0).is_within(STRINGS)
            && let Some(method) = self.watched_string_method(name)
        {
            self.expect(receiver, 0, STRINGS);
            return self.weak_constant(method);
        }
        let table = self.expect(receiver, 0, TABLE);
        if let Some(known) = self.known_object(table).and_then(|table| table.as_table())
            && (!self.saw(Seen::CHANGING) || FUNCTIONS.contains(known.field(name).kind()))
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

    /// The node to store in. A store that needs a new one goes to `elsewhere`.
    pub(super) fn writable_node(&mut self, table: Value, name: Str, elsewhere: Label) -> Value {
        // A metamethod's name also concerns the table's cache of those that it lacks.
        if name.to_text().starts_with("__") || !self.saw(Seen::VALUE | Seen::VACANT) {
            self.b.goto(elsewhere, &[]);
        }
        match self.known_object(table).and_then(|table| table.as_table()) {
            Some(known) if self.b.is_reachable() => {
                self.jit.never_watch(known.address(), name, || self.place())
            }
            _ => self.require_unwatched(table, name),
        }
        // The collector may kill the key of a node with no value, even in a pause.
        let key_tag = if self.saw(Seen::VACANT) { at::CURRENT_KEY_TAG } else { at::NODE_KEY_TAG };
        let otherwise = self.exit_or(elsewhere, Reason::Shape, self.saw(Seen::NO_PLACE));
        let node = self.find_node(table, name, &self.site().shapes[0], otherwise);
        self.require_string_key(node, key_tag, otherwise);
        node
    }

    fn require_unwatched(&mut self, table: Value, name: Str) {
        let (watched, done, flags) =
            (self.b.label(), self.b.label(), self.b.load(table, at::TABLE_WATCH));
        let is_unwatched = self.lacks_bits(flags, abi::WATCHED);
        let otherwise = self.exit_or(watched, Reason::Target, self.saw(Seen::WATCHED));
        self.b.require(is_unwatched, otherwise);
        self.b.goto(done, &[]);

        self.b.bind(watched);
        let (key, suspect) = (self.key_address(name), self.b.label());
        let marks = self.b.load(key, at::MARKED);
        let is_never_watched = self.lacks_bits(marks, abi::TRACKED);
        self.b.require(is_never_watched, Otherwise::Cold(suspect));
        self.b.goto(done, &[]);

        self.b.bind(suspect);
        let answer = self.b.call_routine(&IS_WATCHED_KEY, &[self.state, table, key]);
        // The general case also copes with storing the value that is already there.
        let (is_free, otherwise) = (self.is_zero(answer), self.unhandled(Reason::Override, false));
        self.b.require(is_free, otherwise);
        self.b.rejoin(done);
    }

    pub(super) fn key_address(&mut self, name: Str) -> Value {
        let symbol = self.key_symbol(name);
        self.b.address_of(symbol)
    }

    /// For a key that the table lacks, this either gives up or gives the dummy node.
    fn find_node(
        &mut self,
        table: Value,
        name: Str,
        shapes: &Distribution<u32>,
        absent: Otherwise,
    ) -> Value {
        let usual = shapes
            .only()
            .filter(|_| self.b.may_speculate(Reason::Shape))
            .map_or(Shape::Irregular, Shape::decode);
        let key = self.key_address(name);
        let (Shape::At { log_size, .. } | Shape::Missing { log_size, .. }) = usual else {
            // No table has enough nodes for the hash's top bit to matter.
            let hash = self.b.int((name.hash() & i32::MAX as u32).into());
            return self.search_nodes(table, key, hash);
        };
        let (nodes, log_count) =
            (self.b.load(table, at::NODE_VECTOR), self.b.load(table, at::LOG_NODE_COUNT));
        let has_size = match usual {
            // Every table has a first node.
            Shape::At { node: 0, .. } => self.b.bool(true),
            _ => self.b.op_int(Op::Ieq, log_count, log_size.into()),
        };
        let nodes = self.b.require_for(nodes, has_size, RESHAPED);
        let node_at = |this: &mut Self, index: u32| {
            this.b.op_int(Op::Iadd, nodes, i64::from(index) * NODE_SIZE)
        };
        if let Shape::At { node, .. } = usual {
            let node = node_at(self, node);
            let is_ours = self.has_key_payload(node, key);
            self.b.require(is_ours, RESHAPED);
            self.require_string_key(node, at::NODE_KEY_TAG, RESHAPED);
            return node;
        }

        let first = name.hash() & ((1 << log_size) - 1);
        let second = if let Shape::Missing { second, .. } = usual { second } else { None };
        for (index, next) in
            [(first, second)].into_iter().chain(second.map(|second| (second, None)))
        {
            let node = node_at(self, index);
            let (is_ours, link) =
                (self.has_key_payload(node, key), self.b.load(node, at::NODE_NEXT));
            self.b.require_not(is_ours, RESHAPED);
            let is_same_link = self.b.op_int(
                Op::Ieq,
                link,
                next.map_or(0, |next| next.wrapping_sub(index)).into(),
            );
            self.b.require(is_same_link, RESHAPED);
        }
        self.b.give_up(absent);
        nodes
    }

    fn has_key_payload(&mut self, node: Value, key: Value) -> Value {
        let operands = [self.b.load(node, at::NODE_KEY), key];
        self.b.op(Op::Ieq, &operands)
    }

    fn require_string_key(&mut self, node: Value, key_tag: Access, otherwise: Otherwise) {
        let tag = self.b.load(node, key_tag);
        let is_string = self.b.op_int(Op::Ieq, tag, tag_of(STRING).into());
        self.b.require(is_string, otherwise);
    }

    /// The node of a short string, or else the dummy node, which has no key and no value.
    pub(super) fn search_nodes(&mut self, table: Value, key: Value, hash: Value) -> Value {
        let dummy = self.address(abi::luaJ_dummynode, || "dummy node".into());
        self.b.host_op(&FIND_NODE, &[table, key, hash, dummy])
    }

    /// Sends to `done` what a table that lacks the field inherits.
    fn inherit(&mut self, table: Value, key: Value, name: Str, done: Label) {
        let (plain, unknown) = (self.b.label(), self.b.label());
        let metatable = self.metatable_of(table);
        if self.saw(Seen::METATABLE) {
            let otherwise = self.exit_or(plain, Reason::Override, self.saw(Seen::NO_METATABLE));
            let metatable = self.require_non_null(metatable, otherwise);
            self.dispatch_on_class(metatable, name, done, unknown);
        } else {
            let is_plain = self.is_zero(metatable);
            let otherwise = self.exit_or(unknown, Reason::Override, false);
            self.b.require(is_plain, otherwise);
            self.b.goto(plain, &[]);
        }
        self.b.bind(plain);
        let nil = self.b.singleton(NIL);
        self.b.goto(done, &[nil]);

        self.b.bind(unknown);
        if self.saw(Seen::HANDLER) && !self.saw(Seen::NO_METAMETHOD | Seen::INDEX_TABLE) {
            let general_case = self.leave_fast_path();
            self.b.give_up(general_case);
        }
        let value = self.get_by_routine(table, key);
        self.b.goto(done, &[value]);
    }

    /// Tests for each `__index` table that the site has seen, and takes its field as a constant.
    fn dispatch_on_class(&mut self, metatable: Value, name: Str, done: Label, unknown: Label) {
        let targets = &self.site().targets;
        let is_separate = self.saw(Seen::SEPARATE_INDEX);
        let (mut classes, mut has_others) =
            (Vec::new(), targets.has_others() || self.saw(Seen::NO_METAMETHOD | Seen::HANDLER));
        for class in
            targets.ranked().filter_map(|address| self.jit.recall(address)?.as_value().as_table())
        {
            let field = if is_separate {
                self.watched_field(class, name)
            } else {
                self.watched_inherited(class, name)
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
        self.first_match(class, classes, otherwise, |this, field: heap::Value| {
            let value = this.weak_constant(field);
            this.b.goto(done, &[value]);
        });
    }

    /// Runs `matched`, which must end the path, for whichever case's object `value` is.
    fn first_match<T>(
        &mut self,
        value: Value,
        cases: Vec<(heap::Value, T)>,
        otherwise: Otherwise,
        mut matched: impl FnMut(&mut Self, T),
    ) {
        let count = cases.len();
        for (index, (object, case)) in cases.into_iter().enumerate() {
            let next = self.b.label();
            self.require_identity(
                value,
                object,
                if index + 1 < count { Otherwise::Goto(next) } else { otherwise },
            );
            matched(self, case);
            self.b.bind(next);
        }
    }
}
