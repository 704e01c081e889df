//! The rules of Python's bytecode and calls, as functions of plain data.
//!
//! Nothing here needs an interpreter. It is built without the `extension` feature too, and is tested
//! by `tests/*.rs`.

pub mod arguments;
pub mod clauses;
mod control_flow;
mod exception_table;
mod instruction;
mod line_table;
mod listing;
mod opcode;
pub mod order;

pub use control_flow::{Bytecode, Prologue};
pub use exception_table::{ExceptionTable, Handler};
pub use instruction::{Instruction, InstructionSet, OpcodeInfo};
pub use line_table::lines_of;
pub use opcode::{Opcode, Operator};
