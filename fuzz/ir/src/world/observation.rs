//! All that a host can tell about one run, and how a `; run:` line writes it.

use super::memory::{Content, object_address};
use jitd_agent::GuestValue;
use jitd_compiler::ir::{Kind, Reason, Schema, Site, Slot, Symbol, ValueModel};
use std::fmt::{self, Display, Formatter};
use std::sync::Arc;

#[derive(Clone, PartialEq)]
pub(crate) struct FrameRecord {
    pub site: Site,
    pub base: Slot,
    pub note: u32,
    pub slots: Vec<(Slot, GuestValue)>,
}

#[derive(Clone, PartialEq)]
pub(crate) struct ObjectRecord {
    pub shape: u64,
    pub fields: Vec<GuestValue>,
}

#[derive(Clone, PartialEq)]
pub(crate) struct ExitRecord {
    pub reason: Reason,
    pub blame: Site,
    pub guilty: Option<Kind>,
    /// Outermost first.
    pub frames: Vec<FrameRecord>,
    pub objects: Vec<ObjectRecord>,
}

#[derive(Clone, PartialEq)]
pub(crate) enum Event {
    Call(Symbol, Vec<Content>),
    /// A change to memory. It is seen only at the next pause or at the end, so stores may be
    /// reordered.
    Wrote(usize, Content),
    /// A pause after which the code continued.
    Pause(ExitRecord),
    Exit(ExitRecord),
    Return(u64),
    BrokenConvention(&'static str),
}

#[derive(Clone)]
pub struct Observation {
    pub(crate) schema: Arc<Schema>,
    pub(crate) events: Vec<Event>,
}

impl Observation {
    /// Whether an optimized form of the unit may show `optimized`. It must be equal, except that a
    /// kind guard that is known to fail becomes a plain exit, which names no failing kind.
    pub fn allows(&self, optimized: &Observation) -> bool {
        let allows = |pair: (&Event, &Event)| match pair {
            (Event::Exit(exit), Event::Exit(plain)) if plain.guilty.is_none() => {
                ExitRecord { guilty: None, ..exit.clone() } == *plain
            }
            (event, other) => event == other,
        };
        self.events.len() == optimized.events.len()
            && self.events.iter().zip(&optimized.events).all(allows)
    }

    pub(crate) fn exit_reason(&self) -> Option<Reason> {
        if let Event::Exit(exit) = self.events.last()? { Some(exit.reason) } else { None }
    }

    /// Whether both do the same and then exit with the same frames, whichever guard failed.
    pub(crate) fn leaves_like(&self, other: &Observation) -> bool {
        match (self.events.split_last(), other.events.split_last()) {
            (Some((Event::Exit(exit), before)), Some((Event::Exit(other), others))) => {
                (before, &exit.frames, &exit.objects) == (others, &other.frames, &other.objects)
            }
            _ => false,
        }
    }
}

pub(crate) fn describe(model: &ValueModel, content: Content) -> String {
    match content {
        Content::Word(word) => (word as i64).to_string(),
        Content::Value(GuestValue { kind, payload }) => {
            format!("{}:{}", model.info(kind).name, payload as i64)
        }
        Content::Garbled => "garbled".into(),
    }
}

fn describe_exit(model: &ValueModel, exit: &ExitRecord) -> String {
    let mut text = exit.reason.to_string();
    if exit.blame != Site::default() {
        text += &format!(" @{}:{}", exit.blame.function, exit.blame.pc);
    }
    if let Some(kind) = exit.guilty {
        text += &format!(" saw {}", model.info(kind).name);
    }
    for FrameRecord { site, base, note, slots } in &exit.frames {
        text += &format!(" [{}:{}", site.function, site.pc);
        if (base.0, *note) != (0, 0) {
            text += &format!(" base {} note {note}", base.0);
        }
        for &(slot, value) in slots {
            text += &format!(" {}={}", slot.0, describe(model, Content::Value(value)));
        }
        text += "]";
    }
    for (index, ObjectRecord { shape, fields }) in exit.objects.iter().enumerate() {
        let fields: Vec<_> = fields.iter().map(|&it| describe(model, Content::Value(it))).collect();
        text += &format!(" {}=shape {shape}({})", object_address(index), fields.join(" "));
    }
    text
}

impl Display for Observation {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let model = &self.schema.values;
        let events = self.events.iter().map(|event| match event {
            Event::Call(symbol, args) => {
                let args: Vec<_> = args.iter().map(|&arg| describe(model, arg)).collect();
                format!("call {symbol}({})", args.join(" "))
            }
            Event::Wrote(offset, content) => format!("@{offset}={}", describe(model, *content)),
            Event::Pause(exit) => format!("pause {}", describe_exit(model, exit)),
            Event::Exit(exit) => format!("exit {}", describe_exit(model, exit)),
            Event::Return(result) => format!("return {}", *result as i64),
            Event::BrokenConvention(problem) => problem.to_string(),
        });
        f.write_str(&events.collect::<Vec<_>>().join(", "))
    }
}
