//! The kinds of object that compiled code can keep virtual, and how an exit materializes each.
//!
//! `translate/shapes.rs` emits the code that does the same within a unit, and the two must agree. Each
//! variant of [`Layout`] says what the fields of such an object are.

use super::handles::{Class, Object};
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
    /// The fields are the number, and its origin: zero, or else the address of the constant that it
    /// is. An origin that is NULL stands for an unbound local.
    Int,
    Float,
    /// The next number, and the one to stop at.
    Range {
        step: i64,
    },
    /// The sequence, and the next index.
    Iterator(Class),
    /// The tagged integer with which 3.15 goes through a sequence.
    Index,
    /// The items, of which there are so many.
    Tuple(usize),
    /// The class, and then the attributes in the order in which they were set.
    Instance(Class, SmallVec<[Place; 4]>),
    /// The value for each of these keys, which are interned strings that the unit keeps alive.
    Dict(SmallVec<[Object; MAX_VIRTUAL_KEYS]>),
    /// The function, and its receiver.
    Method,
}

impl Layout {
    pub fn class(&self) -> Option<Class> {
        Some(match *self {
            Layout::Index => return None,
            Layout::Int => Class::int(),
            Layout::Float => Class::float(),
            Layout::Range { .. } => Class::range_iterator(),
            Layout::Tuple(_) => Class::tuple(),
            Layout::Dict(_) => Class::dict(),
            Layout::Method => Class::method(),
            Layout::Iterator(class) | Layout::Instance(class, _) => class,
        })
    }

    /// The indices of so many fields, in the order in which the object's death releases them.
    pub fn order_of_release(&self, fields: usize) -> Vec<usize> {
        if matches!(self, Layout::Dict(_) | Layout::Method) {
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
                Layout::Iterator(class) => runtime::jitd_new_iterator(class.address()),
                Layout::Tuple(length) => runtime::jitd_new_tuple(length),
                Layout::Instance(..) => runtime::jitd_new_instance(field(0)),
                Layout::Dict(ref keys) => {
                    let key = |index: usize| keys.get(index).copied();
                    runtime::jitd_new_dict(key(0), key(1), key(2), key(3), key(4))
                }
                Layout::Method => runtime::jitd_new_method(),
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
                Layout::Iterator(_) => {
                    put(abi::ITERATOR_SEQUENCE, 0);
                    write(object, abi::ITERATOR_INDEX, field(1));
                }
                &Layout::Tuple(count) => {
                    (0..count).for_each(|it| put(abi::TUPLE_ITEMS + WORD * it, it))
                }
                Layout::Dict(keys) => {
                    let table = read(object, abi::DICT_KEYS);
                    for index in 0..keys.len() {
                        runtime::jitd_retain(field(index));
                        write(table, value_in_small_table(index), field(index));
                    }
                }
                Layout::Method => {
                    put(abi::METHOD_FUNCTION, 0);
                    put(abi::METHOD_SELF, 1);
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
