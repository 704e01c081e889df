//! Small dicts whose keys are known, such as literals and `**kwargs`, as virtual objects.
//!
//! The keys are part of the layout, and the values are its fields. Any use that is not here
//! materializes the dict.

use crate::cpython::MAX_VIRTUAL_KEYS;
use crate::translate::prelude::*;

/// The entries of a virtual dict, in their order.
pub type Entries = Vec<(Object, Value)>;

/// Whether the key can be told from others by its address, and the unit may keep it alive.
pub fn is_virtual_key(key: Object) -> bool {
    runtime::jitd_is_interned(key) && !key.is_long_string()
}

fn fit_a_virtual_dict(entries: &Entries) -> bool {
    let is_new = |index: usize| entries[..index].iter().all(|it| it.0 != entries[index].0);
    entries.len() <= MAX_VIRTUAL_KEYS && (0..entries.len()).all(is_new)
}

impl Translator<'_, '_> {
    fn layout_and_fields(&mut self, entries: Entries) -> (Layout, Vec<Value>) {
        for &(key, _) in &entries {
            self.constant(key);
        }
        let (keys, values) = entries.into_iter().unzip();
        (Layout::Dict(keys), values)
    }

    pub fn new_dict(&mut self, entries: Entries) -> Value {
        let (layout, fields) = self.layout_and_fields(entries);
        self.new_object(layout, &fields)
    }

    /// Returns false, and changes nothing, if the dict cannot stay virtual with these entries.
    fn set_entries(&mut self, dict: Value, entries: Entries) -> bool {
        let stays_virtual =
            fit_a_virtual_dict(&entries) && !entries.iter().any(|it| self.leads_to(it.1, dict));
        if stays_virtual {
            let (layout, fields) = self.layout_and_fields(entries);
            let shape = self.shape(layout);
            self.b.update_object(dict, shape, &fields);
        }
        stays_virtual
    }

    pub fn entries_of(&self, dict: Value) -> Option<Entries> {
        let (layout, values) = self.parts_of(dict)?;
        let Layout::Dict(keys) = &*layout else { return None };
        Some(keys.iter().copied().zip(values).collect())
    }

    fn virtual_key(&self, key: Value) -> Option<Object> {
        self.constant_of(key).filter(|&it| is_virtual_key(it))
    }

    /// None unless the dict is virtual and the key is known, and `Some(None)` if it lacks that key.
    pub fn virtual_entry(&self, dict: Value, key: Value) -> Option<Option<Value>> {
        let (entries, key) = (self.entries_of(dict)?, self.virtual_key(key)?);
        Some(entries.iter().find(|it| it.0 == key).map(|it| it.1))
    }

    /// Returns whether the dict is virtual, and has taken the value.
    pub fn store_virtual_entry(&mut self, dict: Value, key: Value, value: Value) -> bool {
        let Some((mut entries, key)) = self.entries_of(dict).zip(self.virtual_key(key)) else {
            return false;
        };
        match entries.iter_mut().find(|it| it.0 == key) {
            Some(entry) => entry.1 = value,
            None => entries.push((key, value)),
        }
        self.set_entries(dict, entries)
    }

    pub fn build_dict(&mut self) {
        let operands = self.operands_from(0);
        let entry = |&[key, value]: &[Value; 2]| Some((self.virtual_key(key)?, value));
        let entries: Option<Entries> = operands.as_chunks().0.iter().map(entry).collect();
        let Some(entries) = entries.filter(fit_a_virtual_dict) else { return self.b.fall_back() };
        let dict = self.new_dict(entries);
        self.complete(&[dict]);
    }

    /// `**more` in a call. A real dict is passed over if it has always been empty.
    pub fn merge_keywords(&mut self) {
        let (keywords, more) = (self.operand(3), self.operand(self.i().popped - 1));
        if let Some(added) = self.entries_of(more) {
            let all = self.entries_of(keywords).map(|entries| [entries, added].concat());
            if !all.is_some_and(|all| self.set_entries(keywords, all)) {
                return self.b.fall_back();
            }
        } else if self.site().saw(Seen::UNUSUAL) {
            return self.b.fall_back();
        } else {
            self.require_class(more, Class::dict(), Reason::Override);
            let length = self.b.load(more, at::DICT_LENGTH);
            self.require_op(length, Op::Ieq, 0, Reason::Override);
        }
        self.complete(&[]);
    }
}
