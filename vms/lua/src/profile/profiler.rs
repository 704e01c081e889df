//! Records what each instruction sees, while the interpreter runs a frame under the profiler.

use super::facts::{KeyPosition, Seen};
use crate::abi::Event;
use crate::bytecode::{Instruction, Opcode};
use crate::heap::{Frame, Proto, Table, Thread, Value};
use crate::runtime::builtins::{Builtin, Control};
use crate::schema::*;
use crate::state::{FunctionRecord, Jit};
use jitd_agent::SiteProfile;
use jitd_agent::ir::Pc;

/// Records the result or the branch of the instruction that ran last, now that control is at `pc`.
pub fn record_outcome(record: &FunctionRecord, thread: Thread, pc: Pc) {
    use Opcode::*;
    let frame = thread.frame();
    let Some(previous) = frame.previous_pc() else { return };
    let Some(site) = record.function.profile().get(previous as usize) else { return };
    let i = frame.proto().instruction(previous);
    let result = match i.op {
        op if op.is_test() => return site.record_branch(pc != i.next()),
        TForCall => {
            // The interpreter goes from here to the loop's body without stopping.
            record.site(previous + 1).record_run();
            Some(i.ra() + 4).filter(|&first| frame.kind(first) != NIL)
        }
        Call if i.c() == 0 => {
            let count = frame.slot_at(thread.top()).0.saturating_sub(i.ra().0);
            site.shapes[0].record(count);
            Some(i.ra()).filter(|_| count > 0)
        }
        Vararg if i.c() == 0 => Some(i.ra()).filter(|_| frame.extra_argument_count() > 0),
        Call | Vararg => Some(i.ra()).filter(|_| i.c() > 1),
        GetUpval | GetTabUp | GetTable | GetI | GetField | Method => Some(i.ra()),
        _ => None,
    };
    if let Some(result) = result {
        site.result.record(frame.kind(result));
    }
}

/// Records the operands of the instruction at `pc`, which is about to run.
pub fn record(jit: &Jit, thread: Thread, pc: Pc) {
    let frame = thread.frame();
    let Some(record) = FunctionRecord::of(frame.proto()) else { return };
    record_outcome(record, thread, pc);
    let mut i = frame.proto().instruction(pc);
    if i.op == Opcode::TForPrep {
        // The interpreter goes on to the first call of the iterator without stopping.
        let site = record.site(pc);
        site.record_run();
        site.operands[0].record(frame.kind(i.ra() + 3));
        i = frame.proto().instruction(i.target().unwrap_or(pc));
    }

    Observer { jit, frame, site: record.site(i.pc) }.instruction(i);
}

/// A callee needs a profile of its own before it can be inlined. Its compile comes no sooner for that.
fn profile_callee(callee: Proto) {
    match FunctionRecord::of(callee) {
        None => callee.set_warm(),
        Some(record)
            if record.site(callee.start_of_body()).runs() == 0 && callee.countdown() > 0 =>
        {
            record.function.postpone(callee.countdown());
            callee.set_countdown(0);
        }
        Some(_) => {}
    }
}

struct Observer<'a> {
    jit: &'a Jit,
    frame: Frame,
    site: &'a SiteProfile,
}

impl Observer<'_> {
    fn instruction(&self, i: Instruction) {
        use Opcode::*;
        self.site.record_run();
        let (frame, proto) = (self.frame, self.frame.proto());
        if matches!(i.op, SetTable | SetField) {
            let stored = if i.k() { proto.constant(i.c()).kind() } else { frame.kind(i.rc()) };
            self.site.result.record(stored);
        }
        let upvalue =
            |index| frame.closure().upvalue(index).map_or(Value::NIL, |upvalue| upvalue.value());
        let (a, b, c) = (|| frame.get(i.ra()), || frame.get(i.rb()), || frame.get(i.rc()));
        match i.op {
            GetTabUp => self.global_access(upvalue(i.b()), proto.constant(i.c()), Event::Index),
            SetTabUp => self.global_access(upvalue(i.a()), proto.constant(i.b()), Event::NewIndex),
            GetTable => self.access(b(), c(), Event::Index),
            GetI => self.access(b(), Value::integer(i.c().into()), Event::Index),
            GetField => self.access(b(), proto.constant(i.c()), Event::Index),
            Method => {
                self.access(b(), if i.k() { proto.constant(i.c()) } else { c() }, Event::Index);
                let seen = Seen::from_bits_retain(self.site.flags());
                let is_own = !seen.intersects(Seen::VACANT | Seen::NO_PLACE);
                if let Some(receiver) = b().as_table().filter(|_| is_own) {
                    self.target(|| self.jit.track(receiver));
                }
            }
            SetTable => self.access(a(), b(), Event::NewIndex),
            SetI => self.access(a(), Value::integer(i.b().into()), Event::NewIndex),
            SetField => self.access(a(), proto.constant(i.b()), Event::NewIndex),
            Add | Sub | Mul | Mod | Pow | Div | Idiv | Band | Bor | Bxor | Shl | Shr => {
                self.operands(&[b(), c()])
            }
            MmBin | MmBinI | MmBinK => {
                let second = if i.op == MmBin { b() } else { Value::integer(0) };
                let is_flipped = i.op != MmBin && i.k();
                let operands = if is_flipped { [second, a()] } else { [a(), second] };
                self.operands(&operands);
                self.operator(&operands, i.metamethod_event());
            }
            Unm | Bnot | Not | TestSet => self.operands(&[b()]),
            op if op.is_arithmetic() => self.operands(&[b()]),
            Len => self.overridable(&[b()], Event::Len),
            Eq => self.overridable(&[a(), b()], Event::Eq),
            Lt | Le => self.operands(&[a(), b()]),
            op if op.is_test() => self.operands(&[a()]),
            ForPrep => self.operands(&[a(), frame.get(i.ra() + 1)]),
            ForLoop => self.operands(&[frame.get(i.ra() + 2)]),
            Concat => {
                let mut kinds = (0..i.b()).map(|offset| frame.kind(i.ra() + offset));
                if kinds.any(|kind| !(STRINGS | NUMBERS).contains(kind)) {
                    self.saw(Seen::HANDLER);
                }
            }
            Vararg => _ = self.site.shapes[0].record(frame.extra_argument_count()),
            Call | TailCall | TForCall => {
                if i.b() != 4 || frame.get(i.ra() + 2) != frame.get(i.ra() + 3) {
                    self.saw(Seen::RANGE);
                }
                self.call(a(), if i.b() == 1 { Value::NIL } else { frame.get(i.ra() + 1) })
            }
            _ => {}
        }
        match (i.op, i.op.event()) {
            (Lt | Le, Some(event)) => self.operator(&[a(), b()], event),
            (Unm | Bnot, Some(event)) => self.operator(&[b()], event),
            _ => {}
        }
    }

    fn operator(&self, operands: &[Value], event: Event) {
        if let Some(metatable) = operands.iter().find_map(|it| it.as_table()?.metatable()) {
            self.handler(metatable, event);
        }
    }

    /// Notes a metatable whose metamethod for `event` is called, so that it can be inlined.
    fn handler(&self, metatable: Table, event: Event) {
        if let Some(handler) = metatable.field(self.jit.global.event_name(event)).as_closure() {
            profile_callee(handler.proto());
            self.saw(Seen::HANDLER);
            self.target(|| self.jit.track(metatable));
        }
    }

    fn operands(&self, values: &[Value]) {
        for (kinds, value) in self.site.operands.iter().zip(values) {
            kinds.record(value.kind());
        }
    }

    fn saw(&self, seen: Seen) {
        self.site.record_flags(seen.bits());
    }

    fn target(&self, track: impl FnOnce() -> usize) {
        if !self.site.targets.is_megamorphic() {
            self.site.targets.record(track());
        }
    }

    fn call(&self, callee: Value, first_argument: Value) {
        self.operands(&[callee, first_argument]);
        let is = |control| callee == Value::c_function(Builtin::Control(control).address());
        if let Some(closure) = callee.as_closure() {
            self.lua_call(closure.proto());
        } else if is(Control::Pcall) || is(Control::Xpcall) {
            self.saw(if is(Control::Pcall) { Seen::PCALL } else { Seen::XPCALL });
            match first_argument.as_closure() {
                Some(closure) => self.lua_call(closure.proto()),
                None => self.saw(Seen::NEEDS_FRAMES),
            }
        } else if callee.kind() == C_FUNCTION {
            self.target(|| callee.payload() as usize);
        } else {
            self.operator(&[callee], Event::Call);
        }
    }

    fn lua_call(&self, callee: Proto) {
        profile_callee(callee);
        self.target(|| self.jit.track(callee));
    }

    fn overridable(&self, values: &[Value], event: Event) {
        self.operands(values);
        for table in values.iter().filter_map(|value| value.as_table()) {
            self.metamethod(table, event);
        }
    }

    /// Records the table's metamethod for an event, and returns it if it is an `__index` table.
    fn metamethod(&self, table: Table, event: Event) -> Option<Table> {
        let Some(metatable) = table.metatable() else {
            self.saw(Seen::NO_METATABLE);
            return None;
        };
        self.handler(metatable, event);
        let handler = metatable.field(self.jit.global.event_name(event));
        let index_table = handler.as_table().filter(|_| event == Event::Index);
        self.saw(match index_table {
            Some(_) => Seen::INDEX_TABLE,
            None if handler == Value::NIL => Seen::NO_METAMETHOD,
            None => Seen::HANDLER,
        });
        index_table
    }

    fn global_access(&self, environment: Value, key: Value, event: Event) {
        self.own_access(environment, key, event);
        if let Some(table) = environment.as_table() {
            self.target(|| self.jit.track(table));
        }
    }

    fn access(&self, receiver: Value, key: Value, event: Event) {
        let Some((metatable, index_table)) = self.own_access(receiver, key, event) else { return };
        self.target(|| self.jit.track(index_table));
        self.site.shapes[1]
            .record(KeyPosition::of(metatable, self.jit.global.event_name(Event::Index)).encode());
        if metatable != index_table {
            self.saw(Seen::SEPARATE_INDEX);
        }
    }

    /// Returns the metatable and its `__index` table, if the access goes on to that.
    fn own_access(&self, receiver: Value, key: Value, event: Event) -> Option<(Table, Table)> {
        self.operands(&[receiver, key]);
        let table = receiver.as_table()?;
        let key = key.to_integer().map_or(key, Value::integer);
        let held = match key.as_short_string() {
            Some(key) => {
                self.site.shapes[0].record(KeyPosition::of(table, key).encode());
                table.find(key).map(|node| table.node_value(node))
            }
            None if key.kind() == INTEGER => table.element(key.payload() as i64),
            None => None,
        };
        if table.is_watched() {
            self.saw(Seen::WATCHED);
        }
        match held {
            Some(Value::NIL) => self.saw(Seen::VACANT),
            Some(value) => {
                let fingerprint =
                    (value.payload() ^ value.payload() >> 32) as u32 ^ u32::from(value.kind().0);
                if self.site.replace_last(fingerprint).is_some_and(|last| last != fingerprint) {
                    self.saw(Seen::CHANGING);
                }
                self.saw(Seen::VALUE);
                return None;
            }
            None if table.may_hash(key) => self.saw(Seen::NO_PLACE | Seen::HASHED),
            None => self.saw(Seen::NO_PLACE),
        }
        table.metatable().zip(self.metamethod(table, event))
    }
}
