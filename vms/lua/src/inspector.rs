//! Reads a thread's Lua frames for the agent's meter, while that thread runs on.
//!
//! Each thread's root is its `JitThread`, which `csrc/ljit.h` describes. Nothing here may follow a pointer directly,
//! since the collector may free what it points to at any moment.

use crate::abi::{
    self, AbsLineInfo, CallInfo, JitScope, JitThread, LClosure, LuaState, Proto, TString, TValue,
    Tag,
};
use crate::heap::{source_name, title};
use crate::schema::collectable;
use jitd_agent::{FunctionInfo, GuestFrame, Inspector, Memory, State};
use std::hash::BuildHasher;
use std::mem::offset_of;

/// Scopes nest no deeper than C calls do, so a longer chain is a cycle.
const MAX_SCOPES: usize = 1024;
/// How many frames to search for the first that is Lua's, or for the one that has called a hook.
const NEAR_FRAMES: usize = 16;
/// Chunks that are no files are named by their text, of which only the start is shown.
const LONGEST_NAME: usize = 1024;

pub struct LuaInspector;

/// The coroutine of each protected call under way, innermost first. None stands for a broken link.
fn coroutines(memory: &Memory, root: usize) -> impl Iterator<Item = Option<usize>> {
    let scopes =
        chain(memory, memory.read(root, offset_of!(JitThread, scope)), offset_of!(JitScope, outer));
    scopes.take(MAX_SCOPES).map(|scope| memory.pointer(scope?, offset_of!(JitScope, state)))
}

/// The `CallInfo`s of a coroutine, innermost first.
fn calls(memory: &Memory, state: usize) -> impl Iterator<Item = Option<usize>> {
    chain(memory, memory.read(state, offset_of!(LuaState, ci)), offset_of!(CallInfo, previous))
}

/// The items of a list that ends with null. It ends with none if a link cannot be read.
fn chain(
    memory: &Memory,
    first: Option<usize>,
    link: usize,
) -> impl Iterator<Item = Option<usize>> {
    let links = std::iter::successors(Some(first), move |&item| Some(memory.read(item?, link)));
    links.take_while(|&item| item != Some(0))
}

fn status(memory: &Memory, call: usize) -> Option<u16> {
    memory.read(call, offset_of!(CallInfo, callstatus))
}

/// None for a C function, and for a call that is being set up or has returned.
fn frame_of(memory: &Memory, call: usize) -> Option<GuestFrame> {
    let status = status(memory, call).filter(|status| status & abi::CIST_C == 0)?;
    let slot = memory.pointer(call, offset_of!(CallInfo, func))?;
    if u16::from(memory.read::<u8>(slot, offset_of!(TValue, tag))?) != collectable(Tag::Lcl) {
        return None;
    }
    let closure = memory.pointer(slot, offset_of!(TValue, payload))?;
    Some(GuestFrame {
        function: memory.pointer(closure, offset_of!(LClosure, p))?,
        position: memory.read(call, offset_of!(CallInfo, savedpc))?,
        is_compiled: status & abi::CIST_COMPILED != 0,
    })
}

fn text(memory: &Memory, string: usize) -> Option<Vec<u8>> {
    let length = match memory.read::<u8>(string, offset_of!(abi::Header, tt))? {
        tag if tag == Tag::ShrStr as u8 => {
            memory.read::<u8>(string, offset_of!(TString, shrlen))?.into()
        }
        tag if tag == Tag::LngStr as u8 => {
            memory.read::<usize>(string, offset_of!(TString, lnglen))?
        }
        _ => return None,
    };
    memory.bytes(string.checked_add(offset_of!(TString, contents))?, length.min(LONGEST_NAME))
}

/// Each instruction has the distance from the line before it, or a mark that its line is next in a second list.
fn lines(memory: &Memory, proto: usize, first_line: u32) -> Option<Vec<u32>> {
    let length = memory.read::<u32>(proto, offset_of!(Proto, sizelineinfo))?;
    let distances =
        memory.bytes(memory.read(proto, offset_of!(Proto, lineinfo))?, length as usize)?;
    let (mut absolute, mut line) =
        (memory.read::<usize>(proto, offset_of!(Proto, abslineinfo))?, first_line);
    let next_line = |distance: u8| {
        if distance as i8 == abi::ABSOLUTE_LINE {
            line = memory.read(absolute, offset_of!(AbsLineInfo, line))?;
            absolute += size_of::<AbsLineInfo>();
        } else {
            line = line.wrapping_add_signed((distance as i8).into());
        }
        Some(line)
    };
    distances.into_iter().map(next_line).collect()
}

impl Inspector for LuaInspector {
    fn observe(&self, memory: &Memory, root: usize) -> Option<(State, GuestFrame)> {
        let state = coroutines(memory, root).next()??;
        let near = || calls(memory, state).take(NEAR_FRAMES).flatten();
        let is_in_hook = memory.read::<u8>(state, offset_of!(LuaState, allowhook))? == 0;
        let has_called_hook =
            |&call: &usize| status(memory, call).is_some_and(|it| it & abi::CIST_HOOKED != 0);
        let hooked = if is_in_hook { near().find(has_called_hook) } else { None };
        let frame = hooked.into_iter().chain(near()).find_map(|call| frame_of(memory, call))?;
        let is_collecting = memory.read::<i32>(root, offset_of!(JitThread, collections))? != 0;
        Some((if is_collecting { State::Gc } else { frame.state() }, frame))
    }

    fn walk(
        &self,
        memory: &Memory,
        root: usize,
        frames: &mut Vec<GuestFrame>,
        most: usize,
    ) -> Option<()> {
        let mut walked = Vec::new();
        for state in coroutines(memory, root) {
            if walked.contains(&state) {
                continue;
            }
            walked.push(state);
            for (depth, call) in calls(memory, state?).enumerate() {
                frames.extend(frame_of(memory, call?));
                if frames.len() >= most || depth >= 2 * most {
                    return None;
                }
            }
        }
        Some(())
    }

    fn locate(
        &self,
        memory: &Memory,
        GuestFrame { function, position, .. }: GuestFrame,
    ) -> Option<(u32, u64)> {
        memory
            .read::<u8>(function, offset_of!(abi::Header, tt))
            .filter(|&tag| tag == Tag::Proto as u8)?;
        let [code, source] = [offset_of!(Proto, code), offset_of!(Proto, source)]
            .map(|it| memory.read::<usize>(function, it));
        let [line, size] = [offset_of!(Proto, linedefined), offset_of!(Proto, sizecode)]
            .map(|it| memory.read::<u32>(function, it));
        // The saved pc is that of the next instruction. A compiled frame has none of its own until its first call.
        let pc = (position.wrapping_sub(code?) / size_of::<u32>()).saturating_sub(1);
        let fingerprint = rustc_hash::FxBuildHasher.hash_one((code, source, line, size));
        Some((pc.try_into().unwrap_or(u32::MAX), fingerprint))
    }

    fn describe(&self, memory: &Memory, proto: usize) -> Option<FunctionInfo> {
        let text_at = |offset| text(memory, memory.pointer(proto, offset)?);
        let line = memory.read(proto, offset_of!(Proto, linedefined))?;
        let name =
            text_at(offset_of!(Proto, jitname)).map(|name| String::from_utf8_lossy(&name).into());
        let file = source_name(text_at(offset_of!(Proto, source)).as_deref());
        Some(
            FunctionInfo::new(proto, title(line, || name), lines(memory, proto, line)?)
                .defined_at(file, line),
        )
    }
}
