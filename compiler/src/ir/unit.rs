//! A unit: one entry point's graph, with all that is needed to compile it.

use super::{AliasClass, ClassSet, Encoding, Graph, KindInfo, KindSet, Mutability, ValueModel};
use cranelift_entity::{PrimaryMap, entity_impl};
use serde::{Deserialize, Serialize};
use std::hash::{Hash, Hasher};
use std::sync::Arc;

/// The index of a bytecode instruction in its function.
pub type Pc = u32;

/// A numbered place in a guest frame.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize,
)]
pub struct Slot(pub u32);

impl Slot {
    /// A pseudo-slot under which a frame state lists the unit's tally.
    #[doc(hidden)]
    pub const TALLY: Slot = Slot(Slot::FIRST_COUNT.0 - 1);
    /// Those under which the state of a guard on a target lists the address that it expects, and the one that came.
    #[doc(hidden)]
    pub const TARGETS: [Slot; 2] = [Slot(Slot::TALLY.0 - 2), Slot(Slot::TALLY.0 - 1)];
    /// The first of the pseudo-slots under which a frame state lists the references that the code
    /// owns.
    #[doc(hidden)]
    pub const FIRST_COUNT: Slot = Slot(1 << 24);

    /// Its number.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

impl std::ops::Add<u32> for Slot {
    type Output = Slot;
    fn add(self, count: u32) -> Slot {
        Slot(self.0 + count)
    }
}

/// An address that is bound when the code is installed. Different symbols may share an address.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Symbol(u32);
entity_impl!(Symbol, "s");

/// A guest function that the unit has code of.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct FunctionRef(u32);
entity_impl!(FunctionRef, "f");

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct TemplateRef(u32);
entity_impl!(TemplateRef, "t");

/// The body of a host op. Its entry's parameters are the op's operands.
#[derive(Clone, Debug)]
pub struct Template {
    pub name: String,
    pub graph: Graph,
}

/// A bytecode instruction of one of the unit's functions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Site {
    pub function: FunctionRef,
    pub pc: Pc,
}

/// What a host declares once, for all of its units: its kinds of value, their encoding, and its
/// alias classes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Schema {
    #[doc(hidden)]
    pub values: ValueModel,
    /// Indexed by [`AliasClass`], and starting with [`AliasClass::FRAME`].
    #[doc(hidden)]
    pub classes: Vec<(String, Mutability)>,
    /// The kinds whose objects a collection may move. Only the builder needs them, so the text form
    /// has none.
    #[doc(hidden)]
    pub moving_kinds: KindSet,
}

impl Schema {
    /// There can be 32 kinds, numbered from 0, and 31 alias classes, numbered from 1. A bare
    /// integer or float is boxed as the first kind that holds one.
    pub fn new(encoding: Encoding, kinds: &[KindInfo], classes: &[(&str, Mutability)]) -> Schema {
        Schema::of_model(ValueModel { encoding, kinds: kinds.into() }, classes)
    }

    #[doc(hidden)]
    pub fn of_model(values: ValueModel, classes: &[(&str, Mutability)]) -> Schema {
        let all = [("frame", Mutability::Volatile)].iter().chain(classes);
        Schema {
            values,
            classes: all.map(|&(name, mutability)| (name.into(), mutability)).collect(),
            moving_kinds: KindSet::EMPTY,
        }
    }

    /// Says which kinds' objects a call that can collect may move.
    pub fn moving(self, kinds: impl Into<KindSet>) -> Schema {
        Schema { moving_kinds: kinds.into(), ..self }
    }

    #[doc(hidden)]
    pub fn mutability(&self, class: AliasClass) -> Mutability {
        self.classes[usize::from(class.0)].1
    }

    pub(crate) fn has_volatile(&self, classes: ClassSet) -> bool {
        let mut declared =
            classes.iter().filter_map(|class| self.classes.get(usize::from(class.0)));
        declared.any(|(_, mutability)| *mutability == Mutability::Volatile)
    }
}

/// A compilation unit: the IR of one entry of a function, with all that it inlines. It prints as
/// text that parses back.
#[derive(Clone, Debug)]
pub struct Unit {
    pub schema: Arc<Schema>,
    /// Names are for people; they have no effect on the code.
    pub functions: PrimaryMap<FunctionRef, String>,
    pub symbols: PrimaryMap<Symbol, String>,
    pub templates: PrimaryMap<TemplateRef, Template>,
    pub graph: Graph,
}

/// It covers all that has an effect on the code, and so no names.
impl Hash for Unit {
    fn hash<H: Hasher>(&self, state: &mut H) {
        let Unit { schema, functions, symbols, templates, graph } = self;
        (schema, functions.len(), symbols.len(), templates.len(), graph).hash(state);
        templates.values().for_each(|template| template.graph.hash(state));
    }
}

impl Unit {
    pub fn new(schema: Arc<Schema>) -> Unit {
        let (functions, symbols, templates, graph) = Default::default();
        Unit { schema, functions, symbols, templates, graph }
    }

    pub fn name_of(&self, function: FunctionRef) -> &str {
        self.functions.get(function).map_or("the unit", String::as_str)
    }
}
