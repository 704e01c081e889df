//! Names that code and objects have in every process, where a live profile has addresses.

use crate::ir::Pc;
use crate::profile::function::{Function, WeakFunction};
use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::Xxh3Default;

/// A target's lowest bits are the host's, and are saved as they are.
const TAG: usize = 7;
/// Objects past so many get no name, in case a host never reports their deaths.
const MAX_NAMES: usize = 1 << 16;

/// Stands for a function's code, or for another object, in any process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Key(#[doc(hidden)] pub u64);

/// Makes a [`Key`] that is the same on every host, and in every version of jitd.
pub struct KeyHasher(Xxh3Default);

impl KeyHasher {
    /// `dialect` names the VM, and changes whenever its bytecode or the meaning of its profiles does.
    pub fn new(dialect: &str) -> KeyHasher {
        let mut hasher = KeyHasher(Xxh3Default::new());
        hasher.add(dialect);
        hasher
    }

    /// Adds a part. Where one part ends and the next begins makes a difference.
    pub fn add(&mut self, part: impl AsRef<[u8]>) -> &mut KeyHasher {
        self.0.update(&(part.as_ref().len() as u32).to_le_bytes());
        self.0.update(part.as_ref());
        self
    }

    /// The key of all parts so far.
    pub fn finish(&self) -> Key {
        Key(self.0.digest() & !(TAG as u64))
    }
}

/// A site that has inherited a target whose object has no name yet.
struct Waiter {
    function: WeakFunction,
    pc: Pc,
    tag: usize,
    count: u16,
}

#[derive(Default)]
pub(super) struct Names {
    keys: FxHashMap<usize, Key>,
    addresses: FxHashMap<Key, usize>,
    waiters: FxHashMap<Key, Vec<Waiter>>,
}

impl Names {
    /// What is saved for a target. Zero names no object, and so needs no name.
    pub fn saved_form(&self, target: usize) -> Option<u64> {
        let key = if target & !TAG == 0 { Key(0) } else { *self.keys.get(&(target & !TAG))? };
        Some(key.0 | (target & TAG) as u64)
    }

    /// Adds a saved target to a site, now or once its object is named.
    pub fn restore(&mut self, saved: u64, count: u16, function: &Function, pc: Pc) {
        let (key, tag) = (Key(saved & !(TAG as u64)), saved as usize & TAG);
        match if key.0 == 0 { Some(&0) } else { self.addresses.get(&key) } {
            Some(address) => function.profile()[pc as usize].targets.inherit(address | tag, count),
            None => {
                let waiter = Waiter { function: function.downgrade(), pc, tag, count };
                let waiters = self.waiters.entry(key).or_default();
                if waiters.len() == waiters.capacity() {
                    waiters.retain(|it| it.function.upgrade().is_some());
                }
                waiters.push(waiter);
            }
        }
    }

    pub fn awaits(&self, key: Key) -> bool {
        self.waiters.contains_key(&key)
    }

    /// Whether the object has no name yet, and can get one.
    pub fn wants(&self, address: usize) -> bool {
        self.keys.len() < MAX_NAMES && !self.keys.contains_key(&(address & !TAG))
    }

    /// Names an object, and adds it to the sites that have inherited it as a target.
    pub fn insert(&mut self, address: usize, key: Key) {
        let address = address & !TAG;
        self.keys.insert(address, key);
        self.addresses.insert(key, address);
        for Waiter { function, pc, tag, count } in self.waiters.remove(&key).unwrap_or_default() {
            if let Some(function) = function.upgrade() {
                function.profile()[pc as usize].targets.inherit(address | tag, count);
            }
        }
    }

    pub fn forget(&mut self, address: usize) {
        if let Some(key) = self.keys.remove(&address)
            && self.addresses.get(&key) == Some(&address)
        {
            self.addresses.remove(&key);
        }
    }
}
