//! What a host can ask about a value, so that it can do folding of its own.

use super::Builder;
use crate::ir::*;

/// How a value was made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Definition {
    /// By [`Builder::address_of`].
    Address(Symbol),
    /// By [`Builder::boxed`], from this payload.
    Boxed(Kind, Value),
    /// By [`Builder::is_kind`].
    KindTest(Value, KindSet),
    /// By [`Builder::select`]: the condition, the value if it holds, and the value if not.
    Select(Value, Value, Value),
    /// As a phi, where paths met or at a loop's header.
    Merge,
    /// In any other way. A later version may tell some of these apart.
    Other,
}

impl Builder {
    /// The number of an integer constant.
    pub fn as_int(&self, value: Value) -> Option<i64> {
        self.graph().as_int(value)
    }

    /// The number of a float constant.
    pub fn as_float(&self, value: Value) -> Option<f64> {
        self.graph().as_float(value)
    }

    /// The truth of a condition, if that is known.
    pub fn as_bool(&self, value: Value) -> Option<bool> {
        self.graph().as_bool(value)
    }

    /// Whether it is a constant or an address, bare or boxed.
    pub fn is_constant(&self, value: Value) -> bool {
        self.graph().is_constant(value)
    }

    /// The value as it was before any guard or branch narrowed it.
    pub fn unrefined(&self, value: Value) -> Value {
        self.graph().unrefined(value)
    }

    /// The address that a value is known to be, bare or boxed.
    pub fn as_address(&self, value: Value) -> Option<usize> {
        match self.definition(self.unrefined(value)) {
            Definition::Address(symbol) => Some(self.address_bound_to(symbol)),
            Definition::Boxed(_, payload) => self.as_address(payload),
            _ => None,
        }
    }

    /// How the value was made. Folding may have made it in another way than the host asked for.
    pub fn definition(&self, value: Value) -> Definition {
        let Node { op, imm, args, .. } = &self.graph()[value];
        match (op, *imm, args.as_slice()) {
            (Op::Symbol, Imm::Symbol(symbol), _) => Definition::Address(symbol),
            (Op::Box, Imm::Kind(kind), &[payload]) => Definition::Boxed(kind, payload),
            (Op::IsKind, Imm::Kinds(kinds), &[tested]) => Definition::KindTest(tested, kinds),
            (Op::Select, _, &[condition, yes, no]) => Definition::Select(condition, yes, no),
            (Op::Param, ..) => Definition::Merge,
            _ => Definition::Other,
        }
    }
}
