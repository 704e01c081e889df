//! A profile in pprof's format: the protocol buffer `perftools.profiles.Profile`, compressed with gzip.
//!
//! The messages here have only the fields that are used, under that schema's numbers. Each text is an index into the
//! string table, whose first entry is empty. A frame's tier is the name of its mapping, and a sample's state is a label.

use super::stacks::{Frame, Profile, Tier};
use flate2::Compression;
use flate2::write::GzEncoder;
use prost::Message;
use std::collections::BTreeMap;
use std::io::{self, Write};

#[derive(Message)]
struct Root {
    #[prost(message, repeated, tag = "1")]
    sample_types: Vec<ValueType>,
    #[prost(message, repeated, tag = "2")]
    samples: Vec<Sample>,
    #[prost(message, repeated, tag = "3")]
    mappings: Vec<Mapping>,
    #[prost(message, repeated, tag = "4")]
    locations: Vec<Location>,
    #[prost(message, repeated, tag = "5")]
    functions: Vec<Function>,
    #[prost(string, repeated, tag = "6")]
    strings: Vec<String>,
    #[prost(message, optional, tag = "11")]
    period_type: Option<ValueType>,
    #[prost(uint64, tag = "12")]
    period: u64,
}

#[derive(Clone, Message)]
struct ValueType {
    #[prost(uint64, tag = "1")]
    name: u64,
    #[prost(uint64, tag = "2")]
    unit: u64,
}

#[derive(Message)]
struct Sample {
    /// Innermost first.
    #[prost(uint64, repeated, tag = "1")]
    locations: Vec<u64>,
    #[prost(uint64, repeated, tag = "2")]
    values: Vec<u64>,
    #[prost(message, repeated, tag = "3")]
    labels: Vec<Label>,
}

#[derive(Message)]
struct Label {
    #[prost(uint64, tag = "1")]
    key: u64,
    #[prost(uint64, tag = "2")]
    text: u64,
}

#[derive(Message)]
struct Mapping {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(uint64, tag = "5")]
    file: u64,
    /// This keeps a reader from looking for the file's symbols.
    #[prost(bool, tag = "7")]
    has_functions: bool,
}

#[derive(Message)]
struct Location {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(uint64, tag = "2")]
    mapping: u64,
    #[prost(message, repeated, tag = "4")]
    lines: Vec<Line>,
}

#[derive(Message)]
struct Line {
    #[prost(uint64, tag = "1")]
    function: u64,
    #[prost(uint32, tag = "2")]
    line: u32,
}

#[derive(Message)]
struct Function {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(uint64, tag = "2")]
    name: u64,
    #[prost(uint64, tag = "4")]
    file: u64,
    #[prost(uint32, tag = "5")]
    first_line: u32,
}

/// Numbers distinct things from 1, in the order in which they first come.
struct Numbering<T>(BTreeMap<T, u64>);

impl<T: Ord> Numbering<T> {
    fn of(&mut self, thing: T) -> u64 {
        let next = self.0.len() as u64 + 1;
        *self.0.entry(thing).or_insert(next)
    }
}

pub fn write(profile: &Profile, file: impl Write) -> io::Result<()> {
    let mut strings = Numbering(BTreeMap::new());
    let mut text =
        |text: &str| if text.is_empty() { 0 } else { strings.of(jitd_proto::printable(text)) };
    let (mut frames, mut functions) =
        (Numbering(BTreeMap::<&Frame, _>::new()), Numbering(BTreeMap::new()));
    let mut tiers = Numbering(BTreeMap::<Tier, _>::new());

    let cpu = ValueType { name: text("cpu"), unit: text("nanoseconds") };
    let mut root = Root {
        sample_types: vec![ValueType { name: text("samples"), unit: text("count") }, cpu.clone()],
        period_type: Some(cpu),
        period: profile.period.as_nanos() as u64,
        ..Root::default()
    };
    for (stack, weight) in &profile.stacks {
        root.samples.push(Sample {
            locations: stack.frames.iter().rev().map(|frame| frames.of(frame)).collect(),
            values: vec![weight.samples, weight.time.as_nanos() as u64],
            labels: vec![Label { key: text("state"), text: text(stack.state.name()) }],
        });
    }
    for (frame, id) in frames.0 {
        let lines = vec![Line { function: functions.of(&frame.function), line: frame.line }];
        root.locations.push(Location { id, mapping: tiers.of(frame.tier), lines });
    }
    for (place, id) in functions.0 {
        root.functions.push(Function {
            id,
            name: text(&place.function),
            file: text(&place.file),
            first_line: place.line,
        });
    }
    for (tier, id) in tiers.0 {
        root.mappings.push(Mapping { id, file: text(tier.name()), has_functions: true });
    }
    root.strings = vec![String::new(); strings.0.len() + 1];
    for (string, index) in strings.0 {
        root.strings[index as usize] = string;
    }

    let mut compressor = GzEncoder::new(file, Compression::default());
    compressor.write_all(&root.encode_to_vec())?;
    compressor.finish().map(drop)
}
