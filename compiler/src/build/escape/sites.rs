//! What is known of the unit's allocations, whatever the path.
//!
//! Whether an object escapes in a loop is known only after the loop's header has been built on the
//! guess that it does not. The walk then goes on, to find every other wrong guess too, and the unit
//! is built again with those allocation sites marked.

use super::objects::Object;
use crate::Error;
use crate::build::hooks::Shape;
use crate::ir::{Site, Value};
use rustc_hash::{FxHashMap, FxHashSet};
use std::rc::Rc;

#[derive(Default)]
pub(in crate::build) struct AllocationSites {
    /// Where the unit's first virtual object was created.
    first: Option<Site>,
    /// The shape that each materialized object had when it was allocated.
    shapes: FxHashMap<Value, Rc<dyn Shape>>,
    /// The sites whose objects escaped in a loop during an earlier attempt at this unit.
    known_to_escape: FxHashSet<Site>,
    /// The sites whose objects have escaped in a loop during this attempt.
    found_to_escape: Vec<Site>,
}

impl AllocationSites {
    pub fn first(&self) -> Option<Site> {
        self.first
    }

    pub fn note_new_object(&mut self, site: Site) {
        self.first.get_or_insert(site);
    }

    pub fn note_materialization(&mut self, real: Value, object: &Object) {
        self.shapes.insert(real, object.shape.clone());
    }

    pub fn shape_at_allocation(&self, real: Value) -> Option<&Rc<dyn Shape>> {
        self.shapes.get(&real)
    }

    pub fn expect_escape(&mut self, site: Site) {
        self.known_to_escape.insert(site);
    }

    /// Whether to guess that an object stays virtual through a loop.
    pub fn may_enter_loop(&self, object: &Object) -> bool {
        !self.known_to_escape.contains(&object.site) && object.shape.may_outlast_loops()
    }

    pub fn note_escape_in_loop(&mut self, site: Site) {
        self.found_to_escape.push(site);
    }

    /// Fails if a guess was wrong, so that the unit must be built again.
    pub fn finish(self) -> Result<(), Error> {
        match self.found_to_escape.is_empty() {
            true => Ok(()),
            false => Err(Error::Escaped(self.found_to_escape)),
        }
    }
}
