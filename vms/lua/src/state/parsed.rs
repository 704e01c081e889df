//! The patterns and formats that the string library has been given often, in their parsed forms.
//!
//! Each is found by the address of its string, so it is dropped before that string is freed.

use crate::heap::Str;
use jitd_agent::Vm;
use rustc_hash::FxHashMap;
use std::cell::RefCell;

const MOST_ENTRIES: usize = 512;
const LONGEST_TEXT: usize = 1024;
/// Parsing takes about as long as so many short calls of the library.
const COST_OF_PARSING: usize = 8;

enum Entry<T> {
    /// The work that the library has done with the string so far.
    Counted(usize),
    Parsed(Box<T>),
    Refused,
}

pub struct Parsed<T>(RefCell<FxHashMap<Str, Entry<T>>>);

impl<T> Default for Parsed<T> {
    fn default() -> Self {
        Parsed(RefCell::default())
    }
}

impl<T> Parsed<T> {
    /// Runs `apply` on the string's parsed form, if it has one. If not, `work` counts towards parsing it, in
    /// short calls of the library.
    #[inline]
    pub fn with<R>(
        &self,
        vm: &Vm,
        (text, work): (Str, usize),
        parse: fn(&[u8]) -> Option<T>,
        apply: impl FnOnce(&T) -> R,
    ) -> Option<R> {
        let mut entries = self.0.borrow_mut();
        if let Some(Entry::Parsed(parsed)) = entries.get(&text) {
            return Some(apply(parsed));
        }
        count_use(&mut entries, vm, (text, work), parse).map(apply)
    }

    pub fn retain(&self, survives: impl Fn(Str) -> bool) {
        self.0.borrow_mut().retain(|&text, _| survives(text));
    }
}

#[inline(never)]
fn count_use<'a, T>(
    entries: &'a mut FxHashMap<Str, Entry<T>>,
    vm: &Vm,
    (text, work): (Str, usize),
    parse: fn(&[u8]) -> Option<T>,
) -> Option<&'a T> {
    if vm.agent().is_off() || text.bytes().len() > LONGEST_TEXT {
        return None;
    }
    if entries.len() >= MOST_ENTRIES {
        entries.retain(|_, entry| matches!(entry, Entry::Parsed(_)));
        if entries.len() >= MOST_ENTRIES * 3 / 4 {
            entries.clear();
        }
    }
    entries.try_reserve(1).ok()?;
    let entry = entries.entry(text).or_insert(Entry::Counted(0));
    let Entry::Counted(done) = entry else { return None };
    *done = done.saturating_add(work);
    if *done >= COST_OF_PARSING {
        let parsed =
            vm.with_memory_for(text.bytes().len(), || parse(text.bytes()).map(Box::new))?;
        *entry = parsed.map_or(Entry::Refused, Entry::Parsed);
    }
    if let Entry::Parsed(parsed) = entry { Some(parsed) } else { None }
}
