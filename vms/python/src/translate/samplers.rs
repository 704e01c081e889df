//! Keeps the thread's frames true enough for samplers that take no lock, such as py-spy.
//!
//! Those follow `current_frame` and read each frame's instruction pointer at any moment. Writing both
//! for every line and inlined call would cost too much. So a function that has a loop is *published*: its
//! frame is linked even while it is inlined. A published frame's position is written as it enters a loop
//! and at each inlined call, which is thus the line that a callee without a loop counts on.
//!
//! A published frame that is inlined has only the fields that they read. No other reader looks, and an exit unlinks it.

use super::prelude::*;
use crate::abi;
use crate::jit::Analysis;

/// A callee of up to so many instructions takes about as long as noting its line would.
const NEGLIGIBLE_CALLEE: u32 = 6;

impl Translator<'_, '_> {
    fn is_published(&self) -> bool {
        self.published == self.activations.len() - 1
    }

    fn publish_position(&mut self, offset: u32) {
        if self.is_published() {
            self.place().write_position(self.b, offset);
        }
    }

    /// Writes the position if the jump from the current instruction to `pc` enters a loop.
    pub fn publish_loop_entry(&mut self, pc: Pc) {
        let bytecode = &self.bytecode();
        if pc > self.current().pc && bytecode.starts_loop(pc) {
            self.publish_position(bytecode.at(pc).offset);
        }
    }

    pub fn publish_call(&mut self, callee: &Analysis) {
        if callee.function.reached_instructions() > NEGLIGIBLE_CALLEE || callee.has_run_loop() {
            self.publish_position(self.i().offset);
        }
    }

    /// Links the frame of a function that has just been inlined, with its callers', if it has a loop.
    pub fn publish_callee(&mut self) {
        // A fused generator has no frame to link, unless it is materialized.
        if !self.current().analysis.has_run_loop()
            || self.activations.iter().any(|it| it.consumer.is_some())
        {
            return;
        }
        for activation in &self.activations[self.published + 1..] {
            activation.place.write_links(self.b);
            activation.place.write_position(self.b, activation.i.offset);
        }
        self.published = self.activations.len() - 1;
        self.link_published_frame();
    }

    pub fn link_published_frame(&mut self) {
        let frame = self.activations[self.published].place.clone().address(self.b);
        self.b.store(self.thread, private(abi::THREAD_FRAME), frame);
    }
}
