//! Describes new objects to the builder, which makes them only where they escape.

use super::host_ops::{self, FLOAT_OR_ORIGIN, INT_OR_ORIGIN, NEW_FLOAT, NEW_INT, call};
use super::routines::{NEW_INSTANCE, NEW_ITERATOR, NEW_RANGE_ITERATOR, NEW_TUPLE};
use super::schema::*;
use crate::abi::{INT_MARK, WORD};
use crate::cpython::{Layout, Place, inline_indices};
use jitd_agent::build::{Builder, Shape};
use jitd_agent::ir::{Access, Kind, Op, Symbol, Value, Width};
use std::any::Any;
use std::rc::Rc;

pub struct PythonShape {
    pub layout: Rc<Layout>,
    /// Stands for `layout` at an exit.
    pub token: Symbol,
}

pub fn layout_of(b: &Builder, value: Value) -> Option<Rc<Layout>> {
    let shape: Rc<dyn Any> = b.known_shape(value)?;
    Some(shape.downcast_ref::<PythonShape>()?.layout.clone())
}

pub fn is_index(b: &Builder, value: Value) -> bool {
    layout_of(b, value).is_some_and(|layout| *layout == Layout::Index)
}

fn make_number(b: &mut Builder, is_int: bool, number: Value, origin: Value) -> Value {
    let origin = b.unboxed(origin);
    let word = if is_int { b.unboxed(number) } else { b.op(Op::BitsOf, &[number]) };
    let small = b.as_int(word).filter(|_| is_int).and_then(host_ops::small_int_address);
    match (b.as_int(origin), small) {
        (Some(0), Some(address)) => {
            let address = b.int(address);
            b.set_uncounted(address);
            address
        }
        (Some(0), None) => b.host_op(if is_int { &NEW_INT } else { &NEW_FLOAT }, &[word]),
        // It is uncounted.
        _ if b.is_constant(origin) => origin,
        _ => b.host_op(if is_int { &INT_OR_ORIGIN } else { &FLOAT_OR_ORIGIN }, &[word, origin]),
    }
}

/// Records that an instance has got the attribute with this index, as the one after so many others.
pub fn note_insertion(b: &mut Builder, instance: Value, values: usize, index: u8, position: Value) {
    let capacity = b.load(instance, at::VALUES_CAPACITY.plus(values as i32));
    let bytes = b.op_int(Op::Imul, capacity, WORD as i64);
    let (order, index) = (b.op(Op::Iadd, &[instance, bytes]), b.int(index.into()));
    let (place, size) = (b.op(Op::Iadd, &[order, position]), b.op_int(Op::Iadd, position, 1));
    b.store(place, at::INSERTION_ORDER.plus(values as i32), index);
    b.store(instance, at::VALUES_SIZE.plus(values as i32), size);
}

pub fn attribute_at(place: Place) -> Access {
    Access::new(ATTRIBUTES, Width::U64, place.offset())
}

impl Shape for PythonShape {
    fn kind(&self) -> Kind {
        OBJECT
    }

    fn token(&self) -> Symbol {
        self.token
    }

    fn is_settled(&self, field: usize) -> bool {
        matches!((&*self.layout, field), (Layout::Range { .. }, 1) | (Layout::Iterator(_), 0))
    }

    fn may_outlast_loops(&self) -> bool {
        true
    }

    fn keeps_kinds(&self) -> bool {
        true
    }

    fn allocate(&self, b: &mut Builder, fields: &[Value]) -> Value {
        match *self.layout {
            Layout::Int | Layout::Float => {
                make_number(b, *self.layout == Layout::Int, fields[0], fields[1])
            }
            Layout::Index => {
                let shifted = b.op_int(Op::Shl, fields[0], 2);
                let word = b.op_int(Op::Ior, shifted, INT_MARK as i64);
                b.set_uncounted(word);
                word
            }
            Layout::Range { step } => {
                let step = b.int(step);
                call(b, &NEW_RANGE_ITERATOR, &[fields[0], fields[1], step])
            }
            Layout::Iterator(class) => {
                let class = b.int(class.address() as i64);
                call(b, &NEW_ITERATOR, &[class])
            }
            Layout::Tuple(length) => {
                let length = b.int(length as i64);
                call(b, &NEW_TUPLE, &[length])
            }
            Layout::Instance(..) => call(b, &NEW_INSTANCE, &fields[..1]),
        }
    }

    fn fill(&self, b: &mut Builder, object: Value, fields: &[Value]) {
        let put = |b: &mut Builder, access: Access, field: Value| {
            let given = b.give(field);
            let address = b.unboxed(given);
            b.initialize(object, access, address);
        };
        match &*self.layout {
            Layout::Int | Layout::Float | Layout::Range { .. } | Layout::Index => {}
            Layout::Iterator(_) => {
                put(b, at::ITERATOR_SEQUENCE, fields[0]);
                let index = b.unboxed(fields[1]);
                b.initialize(object, at::ITERATOR_INDEX, index);
            }
            Layout::Tuple(_) => {
                let offsets = (0..).step_by(WORD);
                offsets
                    .zip(fields)
                    .for_each(|(offset, &item)| put(b, at::TUPLE_ITEM.plus(offset), item));
            }
            Layout::Instance(_, places) => {
                put(b, at::CLASS, fields[0]);
                places
                    .iter()
                    .zip(&fields[1..])
                    .for_each(|(&place, &it)| put(b, attribute_at(place), it));
                for (position, (values, index)) in (0..).zip(inline_indices(places)) {
                    let position = b.int(position);
                    note_insertion(b, object, values, index, position);
                }
            }
        }
    }
}
