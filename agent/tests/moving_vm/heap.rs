//! Values, objects, and a copying collector that moves every object each time.
//!
//! Each collection copies to words that have not been used for a long time, and poisons the old
//! ones. So a stale reference never happens to be right again.

use jitd_agent::GuestValue;
use jitd_agent::ir::Kind;
use std::cell::Cell;

jitd_agent::kinds! {
    KINDS:
    INT "int" Int 0,
    OBJECT "object" Pointer 1,
}

/// The words of an object: the function that calling it runs, a value that it is given when it is
/// made, and two fields that can be set.
pub const FUNCTION: usize = 0;
pub const ORIGIN: usize = 1;
pub const OBJECT_WORDS: usize = 4;
pub const OBJECT_BYTES: usize = OBJECT_WORDS * size_of::<Value>();

const ARENA_WORDS: usize = 1 << 16;
/// An integer, so that code that loads it gives a wrong result and does not crash.
const POISON: Value = Value::int(0xDEAD);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Value(usize);

impl Value {
    pub const ZERO: Value = Value::int(0);

    pub const fn int(number: usize) -> Value {
        Value(number << 1)
    }

    pub fn object(address: usize) -> Value {
        Value(address | 1)
    }

    pub fn kind(self) -> Kind {
        Kind(self.0 as u8 & 1)
    }

    pub fn as_int(self) -> Option<usize> {
        (self.kind() == INT).then_some(self.0 >> 1)
    }

    pub fn address(self) -> Option<usize> {
        (self.kind() == OBJECT).then(|| self.0 - 1)
    }
}

impl From<GuestValue> for Value {
    fn from(GuestValue { kind, payload }: GuestValue) -> Value {
        if kind == INT { Value::int(payload as usize) } else { Value::object(payload as usize) }
    }
}

/// Objects lie from the address `start` up to `end`.
pub struct Heap {
    arena: Box<[Cell<Value>]>,
    start: Cell<usize>,
    pub end: Cell<usize>,
    /// A collection is due once `end` has reached this.
    pub limit: Cell<usize>,
    allocations_per_collection: usize,
}

impl Heap {
    pub fn new(allocations_per_collection: usize) -> Heap {
        let arena: Box<[_]> = vec![Cell::new(POISON); ARENA_WORDS].into();
        let [start, end, limit] = [arena.as_ptr() as usize; 3].map(Cell::new);
        Heap { arena, start, end, limit, allocations_per_collection }
    }

    fn index_of(&self, address: usize) -> usize {
        (address - self.arena.as_ptr() as usize) / size_of::<Value>()
    }

    fn words(&self, start: usize, end: usize) -> &[Cell<Value>] {
        &self.arena[self.index_of(start)..self.index_of(end)]
    }

    pub fn object(&self, address: usize) -> &[Cell<Value>] {
        assert!((self.start.get()..self.end.get()).contains(&address), "a reference is stale");
        self.words(address, address + OBJECT_BYTES)
    }

    pub fn is_due(&self) -> bool {
        self.end.get() >= self.limit.get()
    }

    pub fn allocate(&self, function: usize, origin: Value) -> Value {
        let address = self.end.replace(self.end.get() + OBJECT_BYTES);
        let words = [Value::int(function), origin, Value::ZERO, Value::ZERO];
        self.object(address).iter().zip(words).for_each(|(word, value)| word.set(value));
        Value::object(address)
    }

    /// Where an object went during the current collection, which is kept in place of its function.
    pub fn forwarding_address(&self, address: usize) -> Option<usize> {
        self.object(address)[FUNCTION].get().address()
    }

    /// Calls `copied` while forwarding addresses can still be read.
    pub fn collect<'a>(&self, roots: impl Iterator<Item = &'a Cell<Value>>, copied: impl FnOnce()) {
        let wraps = self.index_of(self.end.get()) > ARENA_WORDS * 3 / 4;
        let start = if wraps { self.arena.as_ptr() as usize } else { self.end.get() };
        let end = Cell::new(start);
        let update = |place: &Cell<Value>| {
            let Some(old) = place.get().address() else { return };
            let new = self.forwarding_address(old).unwrap_or_else(|| {
                let new = end.replace(end.get() + OBJECT_BYTES);
                let words = self.words(new, end.get()).iter().zip(self.object(old));
                words.for_each(|(to, from)| to.set(from.get()));
                self.object(old)[FUNCTION].set(Value::object(new));
                new
            });
            place.set(Value::object(new));
        };
        roots.for_each(update);
        let unscanned = |index: &usize| *index < self.index_of(end.get());
        (self.index_of(start)..).take_while(unscanned).for_each(|index| update(&self.arena[index]));
        copied();
        let old = self.words(self.start.replace(start), self.end.replace(end.get()));
        old.iter().for_each(|word| word.set(POISON));
        self.limit.set(end.get() + self.allocations_per_collection * OBJECT_BYTES);
    }

    /// The roots and then all objects, in a form that does not depend on where the heap lies.
    pub fn image<'a>(&'a self, roots: impl Iterator<Item = &'a Cell<Value>>) -> Vec<Value> {
        let (start, end) = (self.start.get(), self.end.get());
        let relative = |value: Value| value.address().map_or(value, |at| Value::object(at - start));
        roots.chain(self.words(start, end)).map(|word| relative(word.get())).collect()
    }
}
