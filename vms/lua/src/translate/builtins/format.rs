//! `string.format`, for a constant format.

use super::{Results, Translator};
use crate::runtime::FORMAT;
use crate::runtime::format::Format;
use crate::schema::*;
use jitd_agent::ir::Value;
use std::rc::Rc;

impl Translator<'_, '_> {
    pub fn format(&mut self, text: Value, arguments: &[Value]) -> Option<Results> {
        let text = self.known_string(text)?;
        let has_text = STRINGS | NUMBERS | BOOLEANS | NIL;
        if arguments.iter().any(|&argument| !self.b.kinds(argument).intersects(has_text)) {
            return None;
        }
        let format = Rc::new(Format::parse(text.bytes())?);
        let symbol = self.b.keep(format, || format!("format '{}'", text.to_text()));
        let first = self.pass_in_slots(self.instruction().ra() + 2, arguments);
        let args =
            [self.state, self.b.address_of(symbol), first, self.b.int(arguments.len() as i64)];
        let string = self.b.call_routine(&FORMAT, &args);
        Some(Results::string(self.new_string(string)))
    }
}
