//! Describes each [`Layout`] of virtual object to the builder, which materializes one only where it escapes.

use super::host_ops::{FLOAT_OR_ORIGIN, INT_OR_ORIGIN, NEW_FLOAT, NEW_INT};
use super::routines::{
    BIND_GENERATOR, NEW_DICT, NEW_FUNCTION, NEW_GENERATOR, NEW_INSTANCE, NEW_LIST, NEW_METHOD,
    NEW_RANGE_ITERATOR, NEW_STRUCT, NEW_SUBTUPLE, NEW_TUPLE,
};
use super::schema::*;
use super::symbols::Symbols;
use crate::abi::{ABSENT, INT_MARK, WORD};
use crate::cpython::{
    Field, GeneratorState, Layout, MAX_VIRTUAL_KEYS, Phase, Place, inline_indices,
    value_in_small_table,
};
use jitd_agent::build::{Builder, Shape};
use jitd_agent::ir::{Access, Kind, Op, Symbol, Value, Width};
use jitd_agent::{Request, Routine};
use std::any::Any;
use std::rc::Rc;

pub struct PythonShape {
    layout: Rc<Layout>,
    /// Stands for `layout` at an exit.
    token: Symbol,
    symbols: Rc<Symbols>,
    /// The routine that allocates such an object, unless it is a number, and the routine's address.
    allocator: Option<(Routine, Value)>,
    /// The class of a structure, the keys of a dict, or the routine that completes a generator.
    constants: Vec<Symbol>,
}

impl PythonShape {
    pub fn declare(b: &mut Request, symbols: &Rc<Symbols>, layout: Layout) -> Rc<dyn Shape> {
        let title = layout.class().map_or("index".into(), |class| class.title());
        let routine = match layout {
            Layout::Int | Layout::Float | Layout::Index => None,
            Layout::Range { .. } => Some(NEW_RANGE_ITERATOR),
            Layout::Tuple(_) => Some(NEW_TUPLE),
            Layout::List(_) => Some(NEW_LIST),
            Layout::Subtuple(..) => Some(NEW_SUBTUPLE),
            Layout::Instance(..) => Some(NEW_INSTANCE),
            Layout::Dict(_) => Some(NEW_DICT),
            Layout::Method => Some(NEW_METHOD),
            Layout::Function(_) => Some(NEW_FUNCTION),
            Layout::Generator(_) => Some(NEW_GENERATOR),
            _ => Some(NEW_STRUCT),
        };
        let constants = match &layout {
            Layout::Dict(keys) => {
                keys.iter().map(|it| b.symbol(it.address(), || it.describe())).collect()
            }
            Layout::Generator(_) => {
                vec![b.symbol(BIND_GENERATOR.address().addr(), || "jitd_bind_generator".into())]
            }
            _ if layout.struct_fields().is_empty() => Vec::new(),
            _ => Vec::from_iter(layout.class().map(|it| symbols.declare_immortal(b, *it))),
        };
        let (layout, allocator) =
            (Rc::new(layout), routine.map(|it| (it, b.address_of_routine(&it))));
        let token = b.keep(layout.clone(), || format!("{title} layout"));
        Rc::new(PythonShape { layout, token, symbols: symbols.clone(), allocator, constants })
    }

    fn box_number(&self, b: &mut Builder, number: Value, origin: Value) -> Value {
        let (is_int, origin) = (*self.layout == Layout::Int, b.unboxed(origin));
        let word = if is_int { b.unboxed(number) } else { b.op(Op::BitsOf, &[number]) };
        let small = b.as_int(word).filter(|_| is_int).and_then(|it| self.symbols.small_int(it));
        let [new, or_origin] =
            if is_int { [NEW_INT, INT_OR_ORIGIN] } else { [NEW_FLOAT, FLOAT_OR_ORIGIN] };
        match (b.as_int(origin), small) {
            (Some(0), Some(symbol)) => {
                let address = b.address_of(symbol);
                b.set_uncounted(address);
                address
            }
            (Some(0), None) => new.emit(b, &self.symbols, &[word]),
            // The unit keeps a constant alive, so this needs no reference.
            _ if b.is_constant(origin) => origin,
            _ => or_origin.emit(b, &self.symbols, &[word, origin]),
        }
    }
}

pub fn layout_of(b: &Builder, value: Value) -> Option<Rc<Layout>> {
    let shape: Rc<dyn Any> = b.known_shape(value)?;
    Some(shape.downcast_ref::<PythonShape>()?.layout.clone())
}

pub fn is_index(b: &Builder, value: Value) -> bool {
    layout_of(b, value).is_some_and(|layout| *layout == Layout::Index)
}

/// Records that an instance has got the attribute with this index, `after` so many others.
pub fn note_insertion(b: &mut Builder, instance: Value, values: usize, index: u8, after: Value) {
    let capacity = b.load(instance, at::VALUES_CAPACITY.plus(values as i32));
    let bytes = b.op_int(Op::Imul, capacity, WORD as i64);
    let (order, index) = (b.op(Op::Iadd, &[instance, bytes]), b.int(index.into()));
    let (place, size) = (b.op(Op::Iadd, &[order, after]), b.op_int(Op::Iadd, after, 1));
    b.store(place, at::INSERTION_ORDER.plus(values as i32), index);
    b.store(instance, at::VALUES_SIZE.plus(values as i32), size);
}

/// Initializes a field of a new object with an owned reference.
fn hand_over(b: &mut Builder, base: Value, access: Access, value: Value) {
    let given = b.give(value);
    let address = b.unboxed(given);
    b.initialize(base, access, address);
}

fn initialize_field(b: &mut Builder, object: Value, field: Field, mut value: Value) {
    if !matches!(field, Field::Number(_)) {
        value = b.give(value);
    }
    let mut word = b.unboxed(value);
    if let Field::Optional(_) = field {
        let (is_absent, null) = (b.op_int(Op::Ieq, word, ABSENT as i64), b.int(0));
        word = b.select(is_absent, null, word);
    }
    b.initialize(object, private(field.offset()), word);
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
        match *self.layout {
            Layout::Range { .. } | Layout::Zipper => field == 1,
            Layout::Iterator(_) => field == 0,
            Layout::DictIterator(_) => !matches!(field, 1 | 2),
            Layout::Method | Layout::Function(_) | Layout::View(_) => true,
            Layout::Generator(state) => match field.checked_sub(GeneratorState::FIRST_VALUE) {
                Some(local) => state.unassigned.unbounded_shr(local as u32) & 1 != 0,
                None => true,
            },
            _ => false,
        }
    }

    fn may_outlast_loops(&self) -> bool {
        // One that comes before a loop is mostly filled there.
        !matches!(*self.layout, Layout::Dict(_) | Layout::List(_))
            && !self.changes_in_first_iteration()
    }

    fn changes_in_first_iteration(&self) -> bool {
        matches!(*self.layout, Layout::Generator(GeneratorState { phase: Phase::Created, .. }))
    }

    fn keeps_kinds(&self) -> bool {
        true
    }

    fn allocate(&self, b: &mut Builder, fields: &[Value]) -> Value {
        let args = match *self.layout {
            Layout::Int | Layout::Float => return self.box_number(b, fields[0], fields[1]),
            Layout::Index => {
                let shifted = b.op_int(Op::Shl, fields[0], 2);
                let word = b.op_int(Op::Ior, shifted, INT_MARK as i64);
                b.set_uncounted(word);
                return word;
            }
            Layout::Range { step } => vec![fields[0], fields[1], b.int(step)],
            Layout::Dict(_) => {
                let mut keys = Vec::from_iter(self.constants.iter().map(|&it| b.address_of(it)));
                keys.resize(MAX_VIRTUAL_KEYS, b.int(0));
                keys
            }
            Layout::Method => Vec::new(),
            Layout::Tuple(length) | Layout::List(length) => vec![b.int(length as i64)],
            Layout::Subtuple(_, length) => vec![fields[length], b.int(length as i64)],
            Layout::Instance(..) => vec![fields[0]],
            Layout::Function(_) => fields[..3].into(),
            Layout::Generator(state) => vec![fields[0], b.int(state.frame_state())],
            _ => vec![b.address_of(self.constants[0])],
        };
        let (routine, target) = self.allocator.expect("the layout has a routine");
        b.call(routine.callee(), target, routine.params(), &args)
    }

    fn fill(&self, b: &mut Builder, object: Value, fields: &[Value]) {
        let put =
            |b: &mut Builder, access: Access, field: Value| hand_over(b, object, access, field);
        match &*self.layout {
            Layout::Int | Layout::Float | Layout::Range { .. } | Layout::Index => {}
            &(Layout::Tuple(length) | Layout::Subtuple(_, length)) => {
                for (offset, &item) in (0..).step_by(WORD).zip(&fields[..length]) {
                    put(b, at::TUPLE_ITEM.plus(offset), item);
                }
                if let Some(&class) = fields.get(length) {
                    put(b, at::CLASS, class);
                }
            }
            Layout::List(_) => {
                let items = b.load(object, at::LIST_ITEMS);
                for (offset, &item) in (0..).step_by(WORD).zip(fields) {
                    let place = b.op_int(Op::Iadd, items, offset);
                    hand_over(b, place, at::ITEM, item);
                }
            }
            Layout::Generator(state) => {
                for (index, &value) in (0..).zip(&fields[GeneratorState::FIRST_VALUE..]) {
                    put(b, private(GeneratorState::offset_of(index)), value);
                }
                let [code, function] = [0, GeneratorState::FUNCTION].map(|it| b.give(fields[it]));
                let bind = b.address_of(self.constants[0]);
                let args = [
                    object,
                    code,
                    function,
                    b.int(state.offset.into()),
                    b.int(state.values.into()),
                ];
                b.call(BIND_GENERATOR.callee(), bind, BIND_GENERATOR.params(), &args);
            }
            Layout::Dict(_) => {
                let table = b.load(object, at::DICT_KEYS);
                for (index, &value) in fields.iter().enumerate() {
                    let place = b.op_int(Op::Iadd, table, value_in_small_table(index) as i64);
                    hand_over(b, place, at::DICT_VALUE, value);
                }
            }
            Layout::Instance(_, places) => {
                put(b, at::CLASS, fields[0]);
                for (&place, &value) in places.iter().zip(&fields[1..]) {
                    put(b, attribute_at(place), value);
                }
                for (position, (values, index)) in (0..).zip(inline_indices(places)) {
                    let position = b.int(position);
                    note_insertion(b, object, values, index, position);
                }
            }
            layout => {
                for (&field, &value) in layout.struct_fields().iter().zip(fields) {
                    initialize_field(b, object, field, value);
                }
            }
        }
    }
}
