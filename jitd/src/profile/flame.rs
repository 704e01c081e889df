//! Folded stacks, and the flame graph that is drawn from them.

use super::stacks::{Frame, Profile, Tier};
use inferno::flamegraph::color::{BackgroundColor, Color, PaletteMap};
use inferno::flamegraph::{self, Options, TextTruncateDirection};
use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::{self, Write};

const LEGEND: &str = "Yellow: interpreted. Green: compiled. Blue: inlined. Red: native. Grey: a thread, the collector or the JIT.";
/// So many parts of a path tell files apart, and leave room for the function's name.
const PATH_PARTS: usize = 3;

/// The end of an absolute path.
pub fn short_path(path: &str) -> &str {
    let start = path.rmatch_indices('/').nth(PATH_PARTS - 1).filter(|_| path.starts_with('/'));
    start.filter(|&(at, _)| at > 0).map_or(path, |(at, _)| &path[at + 1..])
}

/// A frame in the folded format, where `_[j]` marks compiled code and `_[i]` inlined code.
fn folded(Frame { function, line, tier }: &Frame) -> String {
    let name = match tier.is_guest() {
        true => format!("{} {}:{line}", function.function, short_path(&function.file)),
        false => function.function.clone(),
    };
    let mark = match tier {
        Tier::Compiled => "_[j]",
        Tier::Inlined => "_[i]",
        _ => "",
    };
    // `;` separates frames, and XML cannot hold the other two.
    jitd_proto::printable(name).replace(';', ",").replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
        + mark
}

/// Each name gets its own shade of its tier's colour, so that neighbours can be told apart.
fn color(tier: Tier, name: &str) -> Color {
    let shade = (BuildHasherDefault::<DefaultHasher>::default().hash_one(name) % 30) as u8;
    let [r, g, b] = match tier {
        Tier::Interpreted => [225, 195, 70],
        Tier::Compiled => [70, 195, 70],
        Tier::Inlined => [100, 180, 225],
        Tier::Native => [225, 95, 85],
        Tier::Label => [170, 170, 170],
    };
    Color { r: r + shade, g: g + shade, b: b + shade }
}

pub struct Folded {
    pub text: String,
    colors: PaletteMap,
}

impl Folded {
    pub fn of(profile: &Profile) -> Folded {
        let (mut lines, mut colors) = (BTreeMap::<String, u64>::new(), PaletteMap::default());
        for (stack, weight) in &profile.stacks {
            let names = Vec::from_iter(stack.frames.iter().map(folded));
            for (name, frame) in names.iter().zip(&stack.frames) {
                colors.insert(name, color(frame.tier, name));
            }
            *lines.entry(names.join(";")).or_default() += weight.samples;
        }
        // That is the bar for all samples.
        colors.insert("", color(Tier::Label, ""));
        Folded {
            text: lines.iter().map(|(stack, count)| format!("{stack} {count}\n")).collect(),
            colors,
        }
    }

    pub fn draw(mut self, svg: impl Write) -> io::Result<()> {
        let mut options = options("CPU time", LEGEND);
        options.palette_map = Some(&mut self.colors);
        let drawn = flamegraph::from_lines(&mut options, self.text.lines(), svg);
        // With no samples, inferno returns an error but still draws a picture that says so.
        if self.text.is_empty() { Ok(()) } else { drawn }
    }
}

pub fn options<'a>(title: &str, legend: &str) -> Options<'a> {
    let mut options = Options::default();
    (options.title, options.subtitle) = (title.into(), Some(legend.into()));
    options.bgcolors = Some(BackgroundColor::Flat(Color { r: 255, g: 255, b: 255 }));
    options.text_truncate_direction = TextTruncateDirection::Right;
    // A deep stack has its leaves in view if it grows downwards from the legend.
    options.direction = flamegraph::Direction::Inverted;
    options
}
