//! What a translation is written with. It starts from a [`crate::Request`].

pub use crate::compile::frame::FrameSpec;
pub use jitd_compiler::build::{
    Builder, Counting, Definition, Flow, HostOp, Label, LoopLabel, Object, Otherwise, Position,
    Shape, SlotSet, Step, Storage,
};
