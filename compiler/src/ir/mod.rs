//! The intermediate representation: SSA over a control-flow graph, with block parameters for phis.
//!
//! Every instruction is a [`Node`], named by the [`Value`] that it yields. Frame states are nodes
//! too, so dominance, replacement and dead code removal treat them like any other operand. Guest
//! values are typed by the set of kinds that they may have, and stay independent of the host's
//! encoding until they are lowered. `docs/ir.md` introduces all this with an example.

mod cfg;
mod graph;
mod loops;
#[deny(missing_docs)]
mod memory;
#[deny(missing_docs)]
mod model;
#[deny(missing_docs)]
mod op;
#[deny(missing_docs)]
mod reason;
#[deny(missing_docs)]
mod types;
mod unit;

pub(crate) use cfg::Cfg;
pub(crate) use graph::copy_operands;
pub use graph::{
    Block, BlockData, BlockNodes, FrameId, FrameLayout, Graph, Imm, Node, StateParts, Value,
};
pub(crate) use loops::Loops;
pub use memory::{Access, AliasClass, Callee, ClassSet, Convention, Effects, Mutability, Width};
pub(crate) use model::FloatRange;
pub use model::{Encoding, KindInfo, ValueModel};
pub use op::{ImmKind, Op, Operand, Traits};
pub use reason::Reason;
pub use types::{Kind, KindSet, Repr, Type};
pub use unit::{FunctionRef, Pc, Schema, Site, Slot, Symbol, Template, TemplateRef, Unit};
