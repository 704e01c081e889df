//! The kinds of object that compiled code can keep virtual, and how an exit materializes each.
//!
//! `translate/shapes.rs` emits the code that does the same within a unit, and the two must agree. Each
//! variant of [`Layout`] says what the fields of such an object are.

use super::handles::{Class, Code, Frame, Object};
use super::memory::{read, write};
use super::runtime;
use crate::abi::{self, WORD};
use smallvec::SmallVec;

/// So many keys fit a dict's smallest table, whose values thus lie at fixed offsets.
pub const MAX_VIRTUAL_KEYS: usize = 5;

/// Where an instance keeps an attribute.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Place {
    /// One of `__slots__`, at this offset.
    Member(usize),
    /// One of the inline values, which start at the offset `values`.
    Inline { values: usize, index: u8 },
}

impl Place {
    pub fn offset(self) -> usize {
        match self {
            Place::Member(offset) => offset,
            Place::Inline { values, index } => {
                values + abi::VALUES_ITEMS + WORD * usize::from(index)
            }
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Layout {
    /// The fields are the number, and its origin: zero, or else the address of the constant that it is.
    Int,
    Float,
    /// The next number, and the one to stop at.
    Range {
        step: i64,
    },
    /// The tagged integer with which 3.15 goes through a sequence.
    Index,
    /// The items, of which there are so many.
    Tuple(usize),
    List(usize),
    /// Likewise, and then the class, which is a subclass of `tuple`.
    Subtuple(Class, usize),
    /// The class, and then the attributes in the order in which they were set.
    Instance(Class, SmallVec<[Place; 4]>),
    /// The value for each of these keys, which are interned strings that the unit keeps alive.
    Dict(SmallVec<[Object; MAX_VIRTUAL_KEYS]>),
    /// The code and the function, and unless it is running, its locals and its stack.
    Generator(GeneratorState),
    /// The rest have the fields that [`Layout::struct_fields`] lists.
    Method,
    Cell,
    Function(Code),
    View(Class),
    /// Over a list, in either direction, or a tuple.
    Iterator(Class),
    DictIterator(Class),
    Enumerator,
    Zipper,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Phase {
    Created,
    /// Its locals and its stack are slots of the unit.
    Running,
    Suspended,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct GeneratorState {
    pub code: Code,
    pub phase: Phase,
    /// The position of its frame.
    pub offset: u32,
    /// How many locals and stack entries it has as fields.
    pub values: u32,
    /// A bit for each of its first locals that no instruction assigns.
    pub unassigned: u64,
}

impl GeneratorState {
    /// The indices of its fields.
    pub const FUNCTION: usize = 1;
    pub const FIRST_VALUE: usize = 2;

    pub fn frame_state(self) -> i64 {
        match self.phase {
            Phase::Created => abi::GENERATOR_CREATED.into(),
            Phase::Running => abi::GENERATOR_EXECUTING,
            Phase::Suspended => abi::GENERATOR_SUSPENDED,
        }
    }

    /// The offset in the generator of a local or a stack entry.
    pub fn offset_of(index: u32) -> usize {
        abi::GENERATOR_FRAME + Frame::place(index)
    }
}

/// A word of a builtin object's C structure, by its offset.
#[derive(Clone, Copy)]
pub enum Field {
    Number(usize),
    Reference(usize),
    /// A reference that is null where compiled code has the stack's NULL.
    Optional(usize),
}

impl Field {
    pub fn offset(self) -> usize {
        let (Field::Number(offset) | Field::Reference(offset) | Field::Optional(offset)) = self;
        offset
    }
}

impl Layout {
    pub fn class(&self) -> Option<Class> {
        Some(match *self {
            Layout::Index => return None,
            Layout::Int => Class::int(),
            Layout::Float => Class::float(),
            Layout::Range { .. } => Class::range_iterator(),
            Layout::Tuple(_) => Class::tuple(),
            Layout::List(_) => Class::list(),
            Layout::Dict(_) => Class::dict(),
            Layout::Method => Class::method(),
            Layout::Cell => Class::cell(),
            Layout::Function(_) => Class::function(),
            Layout::Generator(state) => state.code.class_of_generator(),
            Layout::Enumerator => Class::enumerate(),
            Layout::Zipper => Class::zip(),
            Layout::Iterator(class) | Layout::DictIterator(class) => class,
            Layout::View(class) | Layout::Instance(class, _) | Layout::Subtuple(class, _) => class,
        })
    }

    /// For a layout that is just a C structure, its fields in the order in which its death releases them.
    ///
    /// An iterator that gives tuples keeps the last one, and with it the last items alive. The count that
    /// `enumerate` keeps there cannot be seen, so it is left as None.
    pub fn struct_fields(&self) -> &'static [Field] {
        use Field::*;
        use abi::*;
        match self {
            Layout::Method => &[Reference(METHOD_FUNCTION), Reference(METHOD_SELF)],
            Layout::Cell => &[Optional(CELL_VALUE)],
            Layout::Function(_) => &[
                Reference(FUNCTION_CODE),
                Reference(FUNCTION_GLOBALS),
                Reference(FUNCTION_BUILTINS),
                Reference(FUNCTION_MODULE),
                Optional(FUNCTION_CLOSURE),
            ],
            Layout::View(_) => &[Reference(VIEW_DICT)],
            Layout::Iterator(_) => &[Optional(ITERATOR_SEQUENCE), Number(ITERATOR_INDEX)],
            Layout::DictIterator(_) => &[
                Optional(DICT_ITERATOR_DICT),
                Number(DICT_ITERATOR_POSITION),
                Number(DICT_ITERATOR_LEFT),
                Number(DICT_ITERATOR_USED),
                Optional(DICT_ITERATOR_PAIR),
            ],
            Layout::Enumerator => &[
                Reference(ENUMERATOR_ITERATOR),
                Number(ENUMERATOR_COUNT),
                Reference(ENUMERATOR_PAIR),
            ],
            Layout::Zipper => {
                &[Reference(ZIPPER_ITERATORS), Number(ZIPPER_WIDTH), Reference(ZIPPER_ITEMS)]
            }
            _ => &[],
        }
    }

    /// The indices of so many fields, in the order in which the object's death releases them.
    pub fn order_of_release(&self, fields: usize) -> Vec<usize> {
        if matches!(self, Layout::Dict(_)) || !self.struct_fields().is_empty() {
            return (0..fields).collect();
        }
        let mut order: Vec<_> = (0..fields).rev().collect();
        if let Layout::Instance(class, places) = self {
            order[..places.len()].sort_by_key(|&field| match places[field - 1] {
                Place::Member(offset) => (class.owners_of_member(offset), offset),
                inline => (usize::MAX, inline.offset()),
            });
        }
        order
    }

    /// # Safety
    ///
    /// The fields are those of a virtual object of this layout.
    pub unsafe fn allocate(&self, field: impl Fn(usize) -> usize) -> usize {
        // SAFETY: the caller's promise. The unit keeps a constant alive, and owns a reference to a class.
        unsafe {
            match *self {
                Layout::Int | Layout::Float if field(1) != 0 => {
                    runtime::jitd_retain(field(1));
                    field(1)
                }
                Layout::Int => runtime::jitd_new_int(field(0) as i64),
                Layout::Float => runtime::jitd_new_float(field(0) as u64),
                Layout::Range { step } => {
                    runtime::jitd_new_range_iterator(field(0) as i64, field(1) as i64, step)
                }
                Layout::Index => field(0) << 2 | abi::INT_MARK,
                Layout::Tuple(length) => runtime::jitd_new_tuple(length),
                Layout::List(length) => runtime::jitd_new_list(length),
                Layout::Subtuple(_, length) => runtime::jitd_new_subtuple(field(length), length),
                Layout::Instance(..) => runtime::jitd_new_instance(field(0)),
                Layout::Dict(ref keys) => {
                    let key = |index: usize| keys.get(index).copied();
                    runtime::jitd_new_dict(key(0), key(1), key(2), key(3), key(4))
                }
                Layout::Method => runtime::jitd_new_method(),
                Layout::Function(code) => runtime::jitd_new_function(code, field(1), field(2)),
                Layout::Generator(state) => {
                    runtime::jitd_new_generator(state.code, state.frame_state())
                }
                _ => runtime::jitd_new_struct(self.class()),
            }
        }
    }

    /// # Safety
    ///
    /// As above, and `object` is what that returned.
    pub unsafe fn fill(&self, object: usize, field: impl Fn(usize) -> usize) {
        // SAFETY: the caller's promise, and the layout lies within the object.
        unsafe {
            let put = |offset: usize, index: usize| {
                runtime::jitd_retain(field(index));
                write(object, offset, field(index));
            };
            match self {
                Layout::Int | Layout::Float | Layout::Range { .. } | Layout::Index => {}
                &Layout::Tuple(count) => {
                    (0..count).for_each(|it| put(abi::TUPLE_ITEMS + WORD * it, it))
                }
                &Layout::Subtuple(_, count) => {
                    (0..count).for_each(|it| put(abi::TUPLE_ITEMS + WORD * it, it));
                    put(abi::OBJECT_TYPE, count);
                }
                &Layout::List(count) => {
                    for index in 0..count {
                        runtime::jitd_retain(field(index));
                        write(read(object, abi::LIST_ITEMS), WORD * index, field(index));
                    }
                }
                &Layout::Generator(GeneratorState { code, offset, values, .. }) => {
                    for index in 0..values {
                        put(
                            GeneratorState::offset_of(index),
                            GeneratorState::FIRST_VALUE + index as usize,
                        );
                    }
                    (0..GeneratorState::FIRST_VALUE).for_each(|it| runtime::jitd_retain(field(it)));
                    runtime::jitd_bind_generator(
                        object,
                        code,
                        field(GeneratorState::FUNCTION),
                        offset,
                        values,
                    );
                }
                Layout::Dict(keys) => {
                    let table = read(object, abi::DICT_KEYS);
                    for index in 0..keys.len() {
                        runtime::jitd_retain(field(index));
                        write(table, value_in_small_table(index), field(index));
                    }
                }
                Layout::Instance(_, places) => {
                    put(abi::OBJECT_TYPE, 0);
                    places.iter().zip(1..).for_each(|(place, index)| put(place.offset(), index));
                    for (position, (values, index)) in inline_indices(places).enumerate() {
                        let capacity: u8 = read(object, values + abi::VALUES_CAPACITY);
                        let order = values + abi::VALUES_ITEMS + WORD * usize::from(capacity);
                        write(object, order + position, index);
                        write(object, values + abi::VALUES_SIZE, position as u8 + 1);
                    }
                }
                _ => {
                    for (index, place) in self.struct_fields().iter().enumerate() {
                        match *place {
                            Field::Number(offset) => write(object, offset, field(index)),
                            Field::Optional(_) if field(index) == abi::ABSENT => {}
                            _ => put(place.offset(), index),
                        }
                    }
                }
            }
        }
    }
}

/// The inline values among `places`, each as the offset of the values and its index. An instance records
/// the order in which these were set, since its dict must show that.
pub fn inline_indices(places: &[Place]) -> impl Iterator<Item = (usize, u8)> {
    places.iter().filter_map(|place| match *place {
        Place::Inline { values, index } => Some((values, index)),
        Place::Member(_) => None,
    })
}

/// The offset of a value in the table of a dict that `jitd_new_dict` has made.
pub fn value_in_small_table(index: usize) -> usize {
    abi::SMALL_TABLE_VALUES + index * abi::TABLE_ENTRY_SIZE
}
