//! Materializes the objects that are still virtual at a side exit.

use super::layout::{Content, Layout, TableLayout};
use crate::abi::{self, TValue};
use crate::heap::{Global, Thread};
use crate::schema::tag_of;
use jitd_agent::GuestValue;
use jitd_agent::ir::Width;
use std::ffi::c_int;

/// How to materialize one shape of object. A side exit has its address, and the unit keeps it
/// alive.
pub struct Template {
    pub layout: Layout,
    /// A table's stores. They are worked out beforehand, since an exit must not need memory.
    pub contents: Vec<(usize, Content)>,
}

impl Template {
    pub fn new(layout: Layout, global: Global) -> Template {
        let contents = match &layout {
            Layout::Table(table) => table.contents(&global.cached_events()),
            Layout::Closure { .. } => Vec::new(),
        };
        Template { layout, contents }
    }

    /// # Safety
    ///
    /// `token` is the address of a template that the exiting unit keeps.
    pub unsafe fn at<'a>(token: usize) -> &'a Template {
        // SAFETY: the caller's promise.
        unsafe { &*(token as *const Template) }
    }

    pub fn allocate(&self, thread: Thread) -> u64 {
        let tag = c_int::from(tag_of(self.layout.kind()) & !abi::COLLECTABLE_BIT);
        // SAFETY: the unit was compiled with memory in reserve for this.
        unsafe { abi::luaJ_newobject(thread.global().pointer(), tag, self.layout.size()) as u64 }
    }

    /// # Safety
    ///
    /// `object` is from [`Template::allocate`], and the fields are those that the layout lists.
    pub unsafe fn fill(&self, thread: Thread, object: u64, field: &dyn Fn(usize) -> GuestValue) {
        if let Layout::Closure { proto, frame } = self.layout {
            let (parent, registers) = (field(0).payload, thread.frame().place(frame + 1));
            let (thread, proto) = (thread.pointer(), proto.pointer());
            // SAFETY: the parent is real if the closure needs it, and its frame is on the stack.
            return unsafe { abi::luaJ_fillclosure(thread, object, proto, parent, registers) };
        }
        for &(offset, content) in &self.contents {
            let place = (object as usize + offset) as *mut u8;
            let (width, bits) = match content {
                Content::Bits(width, bits) => (width, bits),
                Content::Part(offset) => (Width::U64, object + offset as u64),
                Content::Key(key) => (Width::U64, key.address() as u64),
                Content::DummyNode => (Width::U64, abi::luaJ_dummynode as u64),
                Content::Metatable => (Width::U64, field(TableLayout::METATABLE).payload),
                Content::Field(index) => {
                    let GuestValue { kind, payload } = field(index);
                    // SAFETY: the layout has a value here.
                    unsafe { (*place.cast::<TValue>()).tag = tag_of(kind) };
                    (Width::U64, payload)
                }
            };
            // SAFETY: the layout lies within the block.
            unsafe { place.copy_from_nonoverlapping(bits.to_le_bytes().as_ptr(), width.bytes()) };
        }
    }
}
