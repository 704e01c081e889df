//! Prototypes: a function's bytecode and constants, and the countdown that makes it warm.

use super::handle::items;
use super::string::Str;
use super::value::{Object, Value, object};
use crate::abi;
use crate::bytecode::{Instruction, register};
use jitd_agent::ir::{Pc, Slot};
use std::ffi::{CStr, c_void};
use std::ops::Range;

object!(Proto(abi::Proto));

impl Object {
    pub fn as_proto(self) -> Option<Proto> {
        Proto::wrap(self.pointer().cast()).filter(|_| self.raw().tt == abi::Tag::Proto as u8)
    }
}

/// A file's whole name, or what Lua's messages call any other chunk.
pub fn source_name(source: Option<&[u8]>) -> String {
    let Some(source) = source else { return "?".into() };
    if let Some(file) = source.strip_prefix(b"@") {
        return String::from_utf8_lossy(file).into();
    }
    let (mut name, terminated) =
        ([0; abi::LUA_IDSIZE], [&source[..source.len().min(2 * abi::LUA_IDSIZE)], &[0]].concat());
    // SAFETY: the buffer has the size that luaO_chunkid fills, and is terminated by it.
    unsafe {
        abi::luaO_chunkid(name.as_mut_ptr(), terminated.as_ptr(), terminated.len() - 1);
        CStr::from_ptr(name.as_ptr()).to_string_lossy().into()
    }
}

/// What reports call the function that is defined at a line.
pub fn title(first_line: u32, name: impl FnOnce() -> Option<String>) -> String {
    if first_line == 0 { "main chunk".into() } else { name().unwrap_or_else(|| "function".into()) }
}

impl Proto {
    pub fn code(&self) -> &[u32] {
        // SAFETY: the prototype owns an array of this size.
        unsafe { items(self.raw().code, self.raw().sizecode) }
    }

    pub fn instruction(self, pc: Pc) -> Instruction {
        Instruction::at(self.code(), pc)
    }

    pub fn constant(self, index: u32) -> Value {
        // SAFETY: the prototype owns an array of this size, and keeps its constants alive.
        unsafe { Value::new(items(self.raw().k, self.raw().sizek)[index as usize]) }
    }

    pub fn constants(self) -> impl Iterator<Item = Value> {
        (0..self.raw().sizek as u32).map(move |index| self.constant(index))
    }

    pub fn child(self, index: u32) -> Proto {
        // SAFETY: the prototype owns an array of this size.
        let children = unsafe { items(self.raw().p, self.raw().sizep) };
        Proto::wrap(children[index as usize]).expect("a loaded prototype is complete")
    }

    pub fn upvalue_sources(&self) -> &[abi::Upvaldesc] {
        // SAFETY: the prototype owns an array of this size.
        unsafe { items(self.raw().upvalues, self.raw().sizeupvalues) }
    }

    pub fn children(self) -> impl Iterator<Item = Proto> {
        (0..self.raw().sizep as u32).map(move |index| self.child(index))
    }

    /// The registers of its parent that a new closure captures.
    pub fn captured_registers(&self) -> impl Iterator<Item = Slot> {
        self.upvalue_sources()
            .iter()
            .filter(|upvalue| upvalue.instack != 0)
            .map(|upvalue| register(upvalue.idx.into()))
    }

    pub fn local_scopes(&self) -> impl Iterator<Item = Range<Pc>> {
        // SAFETY: the prototype owns an array of this size.
        let locals = unsafe { items(self.raw().locvars, self.raw().sizelocvars) };
        locals.iter().map(|local| local.startpc as Pc..local.endpc as Pc)
    }

    /// Whether it was dumped without its debug information.
    pub fn is_stripped(self) -> bool {
        self.raw().sizelineinfo == 0
    }

    pub fn parameter_count(self) -> u32 {
        self.raw().numparams.into()
    }

    pub fn is_vararg(self) -> bool {
        self.raw().is_vararg != 0
    }

    /// The slot after its last register.
    pub fn end_slot(self) -> Slot {
        register(self.raw().maxstacksize.into())
    }

    pub fn first_line(self) -> u32 {
        self.raw().linedefined as u32
    }

    /// The line of an instruction, or zero if the function was stripped.
    pub fn line(self, pc: Pc) -> u32 {
        assert!((pc as usize) < self.code().len());
        // SAFETY: the pc is within the code.
        unsafe { abi::luaG_getfuncline(self.pointer(), pc as i32) }.max(0) as u32
    }

    pub fn lines(self) -> Vec<u32> {
        (0..self.code().len() as Pc).map(|pc| self.line(pc)).collect()
    }

    pub fn source_name(self) -> String {
        source_name(Str::wrap(self.raw().source).as_ref().map(Str::bytes))
    }

    /// The name for reports: the one in its definition, or else the one that it was called by.
    pub fn title(self, name: impl FnOnce() -> Option<String>) -> String {
        title(self.first_line(), || Str::wrap(self.raw().jitname).map(Str::to_text).or_else(name))
    }

    /// The name that a `function` statement has given it. Saved profiles know it by that.
    pub fn declared_title(self) -> String {
        let name = Str::wrap(self.raw().jitname).filter(|_| self.raw().jitisassigned == 0);
        title(self.first_line(), || name.map(Str::to_text))
    }

    pub fn has_one_closure(self) -> bool {
        self.raw().nclosures <= 1
    }

    pub fn jit_data(self) -> *mut c_void {
        self.raw().jitdata
    }

    pub fn set_jit_data(self, data: *mut c_void) {
        self.update(|raw| raw.jitdata = data);
    }

    pub fn set_entry(self, address: usize) {
        self.update(|raw| raw.jitentry = address);
    }

    /// The most stack slots that a unit of the function has needed, counted from its function.
    pub fn slots_needed(self) -> u32 {
        self.raw().jitslots.into()
    }

    /// Has each entry from C set aside so many slots, and so many `CallInfo`s for calls.
    pub fn raise_stack_needs(self, slots: u32, frames: u32) {
        self.update(|raw| {
            raw.jitslots = raw.jitslots.max(slots.try_into().unwrap_or(u16::MAX));
            raw.jitframes = raw.jitframes.max(frames.try_into().unwrap_or(u8::MAX));
        });
    }

    /// The pc after `VARARGPREP`, if the function has that.
    pub fn start_of_body(self) -> Pc {
        self.is_vararg().into()
    }

    pub fn set_many_closures(self) {
        self.update(|raw| raw.nclosures = 2);
    }

    /// Lets so many calls and back edges pass before the next tick.
    pub fn set_countdown(self, ticks: u32) {
        self.update(|raw| raw.jitcountdown = ticks.try_into().unwrap_or(i32::MAX));
    }

    pub fn countdown(self) -> u32 {
        self.raw().jitcountdown.max(0) as u32
    }

    /// Ends the countdown early, so that the function's next call or back edge is a tick.
    pub fn set_warm(self) {
        self.update(|raw| {
            let (count, later) =
                (std::mem::take(&mut raw.jitcountdown), std::mem::take(&mut raw.jitremaining));
            raw.jitskipped = raw.jitskipped.max(count.saturating_add(later));
        });
    }

    /// What is left of the countdown, if the function has only ticked to look for a saved profile.
    pub fn remaining_ticks(self) -> u32 {
        self.raw().jitremaining as u32
    }

    pub fn count_down_remaining(self, most: u32) {
        let ticks = self.remaining_ticks().min(most);
        self.update(|raw| raw.jitremaining -= ticks as i32);
        self.set_countdown(ticks - 1);
    }

    /// What was left of the countdown when [`Proto::set_warm`] ended it.
    pub fn skipped_ticks(self) -> u32 {
        self.raw().jitskipped as u32
    }
}
