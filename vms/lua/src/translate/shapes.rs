//! Describes virtual tables and closures to the builder, and emits the IR that materializes them.

use super::translator::Translator;
use crate::abi;
use crate::deopt::{Content, Layout, TableLayout, Template};
use crate::heap::Str;
use crate::runtime::{FILL_CLOSURE, NEW_OBJECT, REFILL, call_at};
use crate::schema::*;
use crate::state::assumptions;
use jitd_agent::build::{Builder, Shape};
use jitd_agent::ir::{Access, Kind, Op, Symbol, Value, Width};
use std::any::Any;
use std::rc::Rc;

pub struct LuaShape {
    template: Rc<Template>,
    token: Symbol,
    refill: Value,
    /// For a table: the dummy node. For a closure: the routine that fills it, and its prototype.
    addresses: Vec<Value>,
    keys: Vec<(Str, Value)>,
}

pub fn layout_of(shape: &dyn Shape) -> &Layout {
    let shape = (shape as &dyn Any).downcast_ref::<LuaShape>();
    &shape.expect("all shapes in a unit are its host's").template.layout
}

impl Translator<'_, '_> {
    /// Whether objects may be virtual. That takes an allocator that cannot fail to materialize
    /// them.
    pub fn can_sink_allocations(&mut self) -> bool {
        self.b.assume(assumptions::own_allocator(self.jit.global));
        self.jit.global.reserve_memory()
    }

    pub fn shape(&mut self, layout: Layout) -> Rc<dyn Shape> {
        if let Some(shape) = self.shapes.get(&layout) {
            return shape.clone();
        }
        let template = Rc::new(Template::new(layout.clone(), self.jit.global));
        let token = self.b.keep(template.clone(), || format!("{} layout", name_of(layout.kind())));
        let (addresses, keys) = match &layout {
            Layout::Table(table) => (
                vec![self.dummy_node()],
                table.keys().iter().map(|&key| (key, self.key_address(key))).collect(),
            ),
            Layout::Closure { proto, .. } => {
                let proto = self.address(proto.address(), || "prototype".into());
                (vec![self.b.address_of_routine(&FILL_CLOSURE), proto], Vec::new())
            }
        };
        let refill = self.b.address_of_routine(&REFILL);
        let shape = Rc::new(LuaShape { template, token, refill, addresses, keys });
        self.shapes.insert(layout, shape.clone());
        shape
    }
}

impl Shape for LuaShape {
    fn kind(&self) -> Kind {
        self.template.layout.kind()
    }

    fn token(&self) -> Symbol {
        self.token
    }

    /// Field 0 is a table's metatable or a closure's parent, which a loop does not change.
    fn is_settled(&self, field: usize) -> bool {
        field == 0
    }

    /// A table that is empty before a loop is usually filled by it, so it is materialized first.
    fn may_outlast_loops(&self) -> bool {
        !matches!(&self.template.layout, Layout::Table(table) if table.is_empty())
    }

    fn allocate(&self, b: &mut Builder, _: &[Value]) -> Value {
        let tag = b.int((tag_of(self.kind()) & !abi::COLLECTABLE_BIT).into());
        let size = b.int(self.template.layout.size() as i64);
        b.host_op(&NEW_OBJECT, &[self.refill, tag, size])
    }

    fn fill(&self, b: &mut Builder, object: Value, fields: &[Value]) {
        if let Layout::Closure { frame, .. } = self.template.layout {
            let parent = if b.kinds(fields[0]) == NIL.into() { b.int(0) } else { fields[0] };
            let registers = b.op_int(Op::Iadd, b.frame_base(), i64::from(frame.0 + 1) * VALUE_SIZE);
            let args = [b.context(), object, self.addresses[1], parent, registers];
            call_at(b, &FILL_CLOSURE, self.addresses[0], &args);
            return;
        }
        for &(offset, content) in &self.template.contents {
            let (width, value) = match content {
                Content::Bits(width, bits) => (width, b.int(bits as i64)),
                Content::Part(offset) => (Width::U64, b.op_int(Op::Iadd, object, offset as i64)),
                Content::Key(key) => {
                    let known = self.keys.iter().find(|(known, _)| *known == key);
                    (Width::U64, known.expect("the layout lists its keys").1)
                }
                Content::DummyNode => (Width::U64, self.addresses[0]),
                Content::Metatable => (Width::U64, b.unboxed(fields[TableLayout::METATABLE])),
                Content::Field(index) => (Width::U64, fields[index]),
            };
            b.initialize(object, Access::new(RUNTIME, width, offset), value);
        }
    }
}
