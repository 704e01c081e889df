//! Makes saved profiles wrong, but well formed, so that a process takes them in.

use anyhow::Result;
use fastrand::Rng;
use jitd_proto::profile::{self, Channel, Profile, Seen, Site};

/// A case that has this option first runs to save its profiles.
pub const OPTION: &str = "profile=wrong.profile";
pub const FILE: &str = "wrong.profile";

const CHANNELS: [Channel; 6] = [
    Channel::Operand(false),
    Channel::Operand(true),
    Channel::Result,
    Channel::Targets,
    Channel::Shape(false),
    Channel::Shape(true),
];

/// Most lies are made of parts of the truth, since those pass more of a host's checks.
struct Liar {
    rng: Rng,
    sites: Vec<Site>,
    marks: Vec<u64>,
}

pub fn distort(file: &[u8], seed: u64) -> Result<Vec<u8>> {
    let records = profile::records(profile::open_file(file)?);
    let mut profiles = records.map(|record| record?.decode()).collect::<Result<Vec<_>, _>>()?;
    let mut liar = Liar {
        rng: Rng::with_seed(seed),
        sites: profiles.iter().flat_map(|it| it.sites.values().cloned()).collect(),
        marks: profiles.iter().flat_map(|it| it.marks.iter().copied()).collect(),
    };
    profiles.iter_mut().for_each(|it| liar.distort(it));
    Ok(profile::file_header()
        .into_iter()
        .chain(profiles.iter().filter_map(Profile::encode).flatten())
        .collect())
}

impl Liar {
    fn number(&mut self) -> u64 {
        match self.rng.u8(..4) {
            0 => self.rng.u64(..),
            1 => u64::MAX >> self.rng.u8(..64),
            _ => self.rng.u64(..40),
        }
    }

    fn other_site(&mut self) -> Site {
        self.rng.choice(&self.sites).cloned().unwrap_or_default()
    }

    fn item(&mut self, channel: Channel) -> u64 {
        let others = std::iter::repeat_with(|| self.other_site().seen.remove(&channel)).take(20);
        let known = others.flatten().find_map(|seen| seen.items.into_keys().next());
        match (known, self.rng.u8(..4)) {
            (Some(item), 0) => item ^ self.rng.u64(..8),
            (Some(item), 1 | 2) => item,
            _ => self.number(),
        }
    }

    fn distort(&mut self, profile: &mut Profile) {
        let end = profile.sites.last_key_value().map_or(0, |(&pc, _)| pc) + 3;
        // With few lies, code runs far enough to meet each.
        for _ in 0..end / [2, 8, 40][self.rng.usize(..3)] + 1 {
            let pc = self.rng.u32(..end);
            match self.rng.u8(..12) {
                0 => _ = profile.entries.insert(pc),
                1 => _ = profile.escapes.insert(pc),
                2 => _ = profile.failures.insert((pc, self.rng.u8(..20)), self.number() as u32),
                3 => _ = profile.sites.remove(&pc),
                4 => {
                    let known = self.rng.choice(&self.marks).copied().unwrap_or(0);
                    profile.marks = [known ^ 1 << self.rng.u8(..64), self.number()].into();
                }
                _ => self.distort_site(profile.sites.entry(pc).or_default()),
            }
        }
    }

    fn distort_site(&mut self, site: &mut Site) {
        match self.rng.u8(..8) {
            0 => *site = self.other_site(),
            1 => site.flags ^= 1 << self.rng.u8(..16),
            2 => site.flags = self.number() as u16,
            3 => {
                (site.runs, site.branches) =
                    (self.number() as u32, [0, 0].map(|_| self.number() as u32))
            }
            _ => {
                let channels =
                    site.seen.keys().copied().chain(self.rng.choice(CHANNELS)).collect::<Vec<_>>();
                let channel = channels[self.rng.usize(..channels.len())];
                let items = (0..self.rng.u8(1..3))
                    .map(|_| (self.item(channel), self.rng.u16(..)))
                    .collect();
                site.seen.insert(channel, Seen { items, distinct: self.rng.u8(..7) });
            }
        }
    }
}
