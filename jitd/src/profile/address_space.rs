//! What is at each address of one process.

use super::perf_map::PerfMap;
use super::ring::Mapping;
use super::stacks::{Frame, Tier};
use super::symbols::Symbols;
use jitd_proto::code::{CodeMap, Record, SourceLine};
use jitd_proto::message::Place;
use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

struct Unit {
    map: CodeMap,
    /// The call at which each of the map's functions is inlined. An old agent does not say.
    inlined_at: Vec<Option<SourceLine>>,
}

#[derive(Default)]
pub struct AddressSpace {
    pub mappings: Vec<Mapping>,
    pub perf_map: PerfMap,
    /// The symbols of the native functions that make up the VM's interpreter.
    interpreter: Vec<String>,
    /// The installed units, by their first address.
    units: BTreeMap<u64, Unit>,
    /// Units that were installed after the latest sample.
    pending: VecDeque<Unit>,
    /// The functions that the agent's stacks have had, by their files and lines.
    functions: HashMap<(String, u32), Vec<Arc<Place>>>,
    /// The [`AddressSpace::call_key`] of each call that any unit has inlined.
    inlined_calls: HashSet<u64>,
    hasher: RandomState,
}

impl AddressSpace {
    /// From `/proc/PID/maps`.
    pub fn read_maps(&mut self, maps: &str) {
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
        self.mappings = maps.lines().filter_map(mapping).collect();
    }

    /// Forgets the old program. Pending units stay, since they were installed after the `exec`.
    pub fn reset_for_exec(&mut self) {
        self.mappings.clear();
        self.units.clear();
    }

    pub fn add_code(&mut self, record: Record) {
        match record {
            Record::Interpreter(symbols) => self.interpreter = symbols,
            Record::Map(map) => self.pending.push_back(Unit { map, inlined_at: Vec::new() }),
            Record::InlinedAt(calls) if let Some(unit) = self.pending.back_mut() => {
                unit.inlined_at = calls
            }
            _ => {}
        }
    }

    /// Installs the pending units up to `time`, replacing any that started in the same memory.
    pub fn advance_to(&mut self, time: u64) {
        self.pending.make_contiguous().sort_by_key(|unit| unit.map.installed_at);
        while let Some(unit) = self.pending.pop_front_if(|unit| unit.map.installed_at <= time) {
            let (addresses, functions) = (unit.map.addresses(), &unit.map.functions);
            for (callee, call) in functions.iter().zip(&unit.inlined_at) {
                if let Some(call) = call
                    && let Some(caller) = functions.get(call.function as usize)
                {
                    self.inlined_calls
                        .insert(self.call_key([&functions[0], caller, callee], call.line));
                }
            }
            if !addresses.is_empty() {
                self.units.extract_if(addresses.clone(), |_, _| true).for_each(drop);
                self.units.insert(addresses.start, unit);
            }
        }
    }

    /// Stands for a call in a unit, given the unit's own function, the caller and the callee.
    fn call_key(&self, functions: [&Place; 3], line: u32) -> u64 {
        self.hasher.hash_one((functions.map(|it| (&it.file, it.line)), line))
    }

    /// The agent knows that a frame is compiled, but not whether it is a unit's own.
    pub fn mark_inlined(&self, frames: &mut [Frame]) {
        let mut root = 0;
        for index in 1..frames.len() {
            let (caller, callee) = (&frames[index - 1], &frames[index]);
            let key = || {
                self.call_key(
                    [&frames[root].function, &caller.function, &callee.function],
                    caller.line,
                )
            };
            let is_compiled = caller.tier.is_compiled() && callee.tier.is_compiled();
            match callee.tier == Tier::Inlined || is_compiled && self.inlined_calls.contains(&key())
            {
                true => frames[index].tier = Tier::Inlined,
                false => root = index,
            }
        }
    }

    /// The one copy of a function from the agent's stacks.
    pub fn intern(&mut self, place: Place) -> Arc<Place> {
        let known = self.functions.entry((place.file.clone(), place.line)).or_default();
        known
            .iter()
            .find(|it| ***it == place)
            .cloned()
            .unwrap_or_else(|| known.push_mut(place.into()).clone())
    }

    /// A unit's function, under the name that the agent's stacks have for it, if they have had it.
    fn function(&self, place: &Place) -> Arc<Place> {
        let known =
            self.functions.get(&(place.file.clone(), place.line)).map_or(&[][..], Vec::as_slice);
        known
            .iter()
            .find(|it| ***it == *place)
            .or(known.first())
            .cloned()
            .unwrap_or_else(|| place.clone().into())
    }

    /// The frames that an address in compiled code stands for, outermost first.
    pub fn frames_at(&self, address: u64) -> Option<Vec<Frame>> {
        let (_, Unit { map, inlined_at }) = self.units.range(..=address).next_back()?;
        let own = SourceLine { function: 0, line: map.functions.first()?.line };
        let innermost = map
            .addresses()
            .contains(&address)
            .then(|| map.line_at((address - map.address) as u32))?;
        let caller = |callee: &SourceLine| {
            let call = inlined_at.get(callee.function as usize).copied().flatten().unwrap_or(own);
            (call.function < callee.function).then_some(call)
        };
        let frame = |SourceLine { function, line }| {
            let tier = if function == 0 { Tier::Compiled } else { Tier::Inlined };
            Some(Frame {
                function: self.function(map.functions.get(function as usize)?),
                line,
                tier,
            })
        };
        let mut frames = Option::<Vec<_>>::from_iter(
            std::iter::successors(innermost.or(Some(own)), caller).map(frame),
        )?;
        frames.reverse();
        Some(frames)
    }

    pub fn native_at(&self, address: u64, symbols: &mut Symbols) -> String {
        let mapping = self.mappings.iter().rev().find(|it| it.addresses.contains(&address));
        mapping.map_or_else(|| "[unknown]".into(), |mapping| symbols.name(mapping, address))
    }

    /// The code at an address, if the process's perf map names it.
    pub fn mapped_at(&self, address: u64) -> Option<Frame> {
        Some(Frame {
            tier: Tier::Compiled,
            ..Frame::native(self.perf_map.name_at(address)?.into())
        })
    }

    /// A C compiler may have split the interpreter into parts, such as `luaV_execute.cold`.
    pub fn is_interpreter(&self, symbol: &str) -> bool {
        self.interpreter.iter().any(|it| symbol.split('.').next() == Some(it))
    }
}
