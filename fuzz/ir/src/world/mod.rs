//! The host that a unit runs in, which is the same for the interpreter and for machine code.
//!
//! The context points to 1 KiB of memory. Symbols name places in it, or routines. A pause for
//! `collect` resumes unless the unit has been invalidated, and every other exit ends the run.

mod binding;
pub(crate) mod encoding;
pub(crate) mod memory;
pub(crate) mod observation;

pub use binding::{Binding, Param, Routine};
pub use memory::Content;
pub(crate) use memory::object_address;

use encoding::{decode, fitted, word_count};
use jitd_compiler::ir::{Kind, Reason, Schema, Symbol, Unit};
use memory::{CLOCK, FIRST_SLOT, Memory, SIZE, cells};
use observation::{Event, ExitRecord, Observation};
use std::rc::Rc;
use std::sync::Arc;

/// What a unit returns once it has left through an exit.
pub const LEFT: u64 = 0x1EF7_1EF7_1EF7_1EF7;
/// Only so many symbols can be routines, since each needs an entry in machine code.
pub const ROUTINE_COUNT: usize = 32;
pub const ROUTINE_SPACING: usize = 16;

/// The last decimal digit of a shape's token says how many fields it has.
pub(crate) fn field_count(shape: u64) -> usize {
    (shape % 10) as usize
}

#[derive(Clone, Debug, Default)]
pub struct Input {
    pub argument: u64,
    /// By offset. Any other word is zero, and any other slot has the first kind and payload zero.
    pub memory: Vec<(usize, Content)>,
}

/// The argument registers of a call.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(crate) struct Arguments {
    pub ints: [u64; 6],
    pub floats: [u64; 8],
}

pub(crate) struct World {
    schema: Arc<Schema>,
    pub bindings: Rc<[Binding]>,
    pub memory: Box<Memory>,
    /// Each cell, as it was when the host last looked.
    seen: Vec<Content>,
    events: Vec<Event>,
    pub is_invalidated: bool,
}

pub(crate) fn bindings(unit: &Unit) -> Rc<[Binding]> {
    unit.symbols.values().map(|name| Binding::named(name)).collect()
}

/// The address of each symbol, given that of the memory and of the first routine.
pub(crate) fn addresses(bindings: &[Binding], memory: u64, routines: u64) -> Vec<u64> {
    let address = |(index, binding): (usize, &Binding)| match binding {
        Binding::Number(number) => *number,
        Binding::Memory(offset) => memory.wrapping_add(*offset),
        Binding::Routine(_) => routines + (index * ROUTINE_SPACING) as u64,
    };
    bindings.iter().enumerate().map(address).collect()
}

impl World {
    pub fn new(unit: &Unit) -> World {
        World {
            schema: unit.schema.clone(),
            bindings: bindings(unit),
            memory: Memory::new(),
            seen: Vec::new(),
            events: Vec::new(),
            is_invalidated: false,
        }
    }

    pub fn start(&mut self, input: &Input) {
        let model = &self.schema.values;
        *self.memory = *Memory::new();
        if !model.kinds.is_empty() {
            let blank = fitted(model, Kind(0), 0);
            cells(FIRST_SLOT..SIZE).for_each(|slot| self.memory.write_value(model, slot, blank));
        }
        for &(offset, content) in &input.memory {
            self.memory.set_content(model, offset, content);
        }
        self.seen = cells(0..SIZE).map(|offset| self.memory.content(model, offset)).collect();
        self.is_invalidated = false;
    }

    pub fn record(&mut self, event: Event) {
        self.events.push(event);
    }

    /// Records what has been written since the last look.
    fn look_at_memory(&mut self) {
        for (offset, seen) in cells(0..SIZE).zip(&mut self.seen) {
            let content = self.memory.content(&self.schema.values, offset);
            if std::mem::replace(seen, content) != content {
                self.events.push(Event::Wrote(offset, content));
            }
        }
    }

    /// Advances the clock word. That is the host's own write, so it is not observed as one of the
    /// unit's.
    fn tick(&mut self) {
        self.memory.write(CLOCK, 8, self.memory.read(CLOCK, 8).wrapping_add(1));
        if let Content::Word(seen) = &mut self.seen[CLOCK / 8] {
            *seen = seen.wrapping_add(1);
        }
    }

    /// Returns the result as an integer, and as the bits of a float.
    pub fn call(&mut self, symbol: Symbol, routine: &Routine, registers: &Arguments) -> [u64; 2] {
        let model = &self.schema.values;
        let (mut ints, mut floats) = (registers.ints.into_iter(), registers.floats.into_iter());
        let argument = |param: &Param| match param {
            Param::Int => Content::Word(ints.next().unwrap_or(0)),
            Param::Float => Content::Word(floats.next().unwrap_or(0)),
            Param::Guest => {
                let mut words = ints.by_ref().take(word_count(model));
                let words = [words.next().unwrap_or(0), words.next().unwrap_or(0)];
                decode(model, words).map_or(Content::Garbled, Content::Value)
            }
        };
        let args: Vec<Content> = routine.params.iter().map(argument).collect();
        let read = routine.reads.iter().cloned().flat_map(cells);
        let read = read.map(|offset| self.memory.content(model, offset));
        let result = args.iter().copied().chain(read).fold(0, mix);
        for offset in routine.writes.iter().cloned().flat_map(cells) {
            let bits = result.wrapping_add(offset as u64);
            let content = match bits.checked_rem(model.kinds.len() as u64) {
                Some(kind) if offset >= FIRST_SLOT => {
                    Content::Value(fitted(model, Kind(kind as u8), bits))
                }
                _ => Content::Word(bits),
            };
            self.memory.set_content(model, offset, content);
        }
        if routine.logged {
            self.record(Event::Call(symbol, args));
            self.tick();
        }
        self.is_invalidated |= routine.invalidates;
        [result, (result as i64 as f64).to_bits()]
    }

    /// Returns whether the code goes on.
    pub fn exit(&mut self, exit: ExitRecord, can_resume: bool) -> bool {
        let resumes = can_resume && exit.reason == Reason::Collect;
        self.look_at_memory();
        self.record(if resumes { Event::Pause(exit) } else { Event::Exit(exit) });
        if resumes {
            self.tick();
        }
        resumes
    }

    pub fn finish(&mut self, result: u64) -> Observation {
        self.look_at_memory();
        if result != LEFT || !matches!(self.events.last(), Some(Event::Exit(_))) {
            self.record(Event::Return(result));
        }
        Observation { schema: self.schema.clone(), events: std::mem::take(&mut self.events) }
    }
}

fn mix(sum: u64, content: Content) -> u64 {
    let add = |sum: u64, word| sum.wrapping_mul(101).wrapping_add(word);
    match content {
        Content::Word(word) => add(sum, word),
        Content::Value(value) => add(add(sum, value.kind.0.into()), value.payload),
        Content::Garbled => add(sum, u64::MAX),
    }
}
