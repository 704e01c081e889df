//! What is at each address of one process.

use super::ring::Mapping;
use super::symbols::Symbols;
use jitd_proto::code::{CodeMap, Record};
use jitd_proto::message::Place;
use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

#[derive(Clone, Default)]
pub struct AddressSpace {
    pub mappings: Vec<Mapping>,
    /// The symbols of the native functions that make up the VM's interpreter.
    interpreter: Vec<String>,
    /// The installed units, by their first address.
    units: BTreeMap<u64, Arc<CodeMap>>,
    /// Units that were installed after the latest sample, oldest first.
    pending: VecDeque<Arc<CodeMap>>,
}

pub enum Frame {
    Compiled { unit: String, place: Option<Place>, inlined: Option<String> },
    Interpreter(String),
    Runtime(String),
}

impl AddressSpace {
    /// From `/proc/PID/maps`.
    pub fn of_maps(maps: &str) -> AddressSpace {
        let mapping = |line: &str| {
            let [range, access, offset, _, _, path] = line.splitn(6, ' ').collect::<Vec<_>>()[..]
            else {
                return None;
            };
            let (number, (start, end)) =
                (|text| u64::from_str_radix(text, 16).ok(), range.split_once('-')?);
            let (addresses, offset) = (number(start)?..number(end)?, number(offset)?);
            access.contains('x').then(|| Mapping {
                addresses,
                offset,
                path: path.trim_start().into(),
            })
        };
        AddressSpace {
            mappings: maps.lines().filter_map(mapping).collect(),
            ..AddressSpace::default()
        }
    }

    /// Forgets the old program. Pending units stay, since they were installed after the `exec`.
    pub fn reset_for_exec(&mut self) {
        self.mappings.clear();
        self.units.clear();
    }

    pub fn add_code(&mut self, records: Vec<Record>) {
        for record in records {
            match record {
                Record::Interpreter(symbols) => self.interpreter = symbols,
                Record::Map(map) if !map.addresses().is_empty() => {
                    self.pending.push_back(map.into())
                }
                _ => {}
            }
        }
        self.pending.make_contiguous().sort_by_key(|map| map.installed_at);
    }

    /// Installs the pending units up to `time`, replacing any that started in the same memory.
    pub fn advance_to(&mut self, time: u64) {
        while let Some(map) = self.pending.pop_front_if(|map| map.installed_at <= time) {
            let addresses = map.addresses();
            self.units.extract_if(addresses.clone(), |_, _| true).for_each(drop);
            self.units.insert(addresses.start, map);
        }
    }

    pub fn frame_at(&self, address: u64, symbols: &mut Symbols) -> Frame {
        let before = self.units.range(..=address).next_back();
        if let Some((_, map)) = before.filter(|(_, map)| map.addresses().contains(&address)) {
            let source = map.line_at((address - map.address) as u32);
            let inlined = source
                .filter(|it| it.function > 0)
                .and_then(|it| map.functions.get(it.function as usize));
            return Frame::Compiled {
                unit: map.name.clone(),
                place: source.and_then(|source| map.place_of(source)),
                inlined: inlined
                    .map(|Place { function, file, line, .. }| format!("{function} {file}:{line}")),
            };
        }
        match self.mappings.iter().rev().find(|it| it.addresses.contains(&address)) {
            Some(mapping) => match symbols.name(mapping, address) {
                name if self.interpreter.contains(&name) => Frame::Interpreter(name),
                name => Frame::Runtime(name),
            },
            None => Frame::Runtime("[unknown]".into()),
        }
    }
}
