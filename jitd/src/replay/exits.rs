//! Describes a unit's side exits: why each is taken, and where it finds the values of the guest's
//! frames.

use crate::x86_64;
use jitd_compiler::Unit;
use jitd_compiler::ir::{Kind, Site};
use jitd_compiler::output::{Code, Exit, Location, Recipe};
use jitd_proto::printable;

pub fn describe_exits(unit: &Unit, code: &Code) -> String {
    let mut text = String::new();
    for (index, exit) in code.exits.iter().enumerate() {
        text += &format!("exit{index}: {}\n", describe_cause(unit, exit));
        for frame in exit.frames() {
            text += &format!("  {}, base {}\n", describe_site(unit, frame.site), frame.base.0);
            for (slot, recipe) in frame.slots() {
                text += &format!("    slot {} = {}\n", slot.0, describe_recipe(unit, recipe));
            }
        }
        for (index, object) in exit.objects().enumerate() {
            let (shape, fields) = (printable(&unit.symbols[object.shape]), object.fields());
            let fields: Vec<_> = fields.map(|field| describe_recipe(unit, field)).collect();
            text += &format!("  object {index} = <{shape}> of {}\n", fields.join("; "));
        }
    }
    text
}

/// Like `type {int} at f0:4`.
pub(super) fn describe_cause(unit: &Unit, exit: Exit) -> String {
    let passing = exit.guilty.map(|test| {
        let names: Vec<_> = test.passing.iter().map(|kind| name_of(unit, kind)).collect();
        format!(" {{{}}}", names.join(" "))
    });
    let pause = if exit.is_pause { "pause to " } else { "" };
    let Site { function, pc } = exit.blame;
    format!("{pause}{}{} at {function}:{pc}", exit.reason, passing.unwrap_or_default())
}

/// Like `f0:4 in area shapes.lua:2`.
pub(super) fn describe_site(unit: &Unit, Site { function, pc }: Site) -> String {
    let name = unit.functions.get(function).map(|name| format!(" in {}", printable(name)));
    format!("{function}:{pc}{}", name.unwrap_or_default())
}

fn name_of(unit: &Unit, kind: Kind) -> &str {
    &unit.schema.values.info(kind).name
}

fn describe_recipe(unit: &Unit, recipe: &Recipe) -> String {
    let place = |location: &Location| match *location {
        Location::Gpr(number) => x86_64::integer_register(number),
        Location::Xmm(number) => x86_64::float_register(number),
        Location::Stack(offset) => x86_64::stack_slot(offset),
        Location::Bits(bits) => format!("{bits:#x}"),
        Location::Symbol(symbol) => format!("<{}>", printable(&unit.symbols[symbol])),
    };
    match recipe {
        Recipe::Boxed(kind, payload) => format!("{} {}", name_of(unit, *kind), place(payload)),
        Recipe::Sum(kind, base, addend) => {
            format!("{} {} {addend:+}", name_of(unit, *kind), place(base))
        }
        Recipe::Packed([word, last]) if word == last => format!("words {}", place(word)),
        Recipe::Packed([word, last]) => format!("words {}, {}", place(word), place(last)),
        Recipe::Object(index) => format!("object {index}"),
    }
}
