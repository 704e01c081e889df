//! Calls of builtin classes.

use crate::cpython::TypeTag::{Bool, Dict, Float, Int, List, Other, Set, Str, Tuple};
use crate::translate::numbers::{NUMBERS, is_int};
use crate::translate::prelude::*;
use crate::translate::routines::CONVERT_SEQUENCE;

/// Whether a call of the class, with a first argument of that one, is likely to need no reentrant call.
pub fn has_inline_conversion(class: Class, first: Option<Class>) -> bool {
    let takes_sequence = [Class::list, Class::tuple, Class::reversed, Class::enumerate, Class::zip];
    match first.map(Class::instance_tag) {
        _ if [Class::int(), Class::float(), Class::range(), Class::metaclass()]
            .contains(&class) =>
        {
            true
        }
        Some(ty) if class == Class::bool() => ty != Other,
        None => matches!(class.instance_tag(), List | Dict),
        Some(List | Tuple) => takes_sequence.iter().any(|it| it() == class),
        Some(ty) => class == Class::str() && matches!(ty, Str | Int),
    }
}

impl Translator<'_, '_> {
    pub fn convert(&mut self, class: Class, args: &[Value]) {
        match (class.instance_tag(), args) {
            _ if !self.b.is_reachable() => {}
            (Dict, []) => {
                let dict = self.new_dict(Vec::new());
                self.complete(&[dict]);
            }
            (List, []) => self.complete_with_list(&[]),
            (List | Tuple, &[value]) => self.by_type(value, &[List, Tuple], |this, _| {
                let address = this.address_of(*class);
                let made = this.b.call_routine(&CONVERT_SEQUENCE, &[address, value]);
                let made = this.require_allocated(made, Some(class));
                this.complete(&[made]);
            }),
            (_, &[list]) if class == Class::reversed() => self.reverse(list),
            (_, [_] | [_, _]) if class == Class::enumerate() => self.enumerate(args),
            (_, [_, _] | [_, _, _]) if class == Class::zip() => self.zip(args),
            (Bool, &[value]) => {
                let types = [TypeTag::None, Bool, Int, Float, Str, List, Tuple, Dict, Set];
                self.by_type(value, &types, |this, ty| this.complete_with_truth_of(value, ty))
            }
            (Str, &[value]) => self.format(value),
            (Int, &[value]) => self.round(value, None),
            (Float, &[value]) => self.by_type(value, NUMBERS, |this, ty| match ty {
                Float => this.complete(&[value]),
                _ => {
                    let number = this.float_of(value, ty);
                    this.complete_with_float(number);
                }
            }),
            (_, &[value]) if class == Class::metaclass() => {
                let class = match self.class_of(value) {
                    Some(known) => self.constant(*known),
                    None => self.load_object(value, at::CLASS),
                };
                self.complete(&[class]);
            }
            (_, [_] | [_, _] | [_, _, _]) if class == Class::range() && self.is_iterated() => {
                self.range(args)
            }
            _ => self.b.fall_back(),
        }
    }

    fn range(&mut self, args: &[Value]) {
        let step = args.get(2).map_or(Some(1), |&step| {
            let (_, fields) =
                self.parts_of(step).filter(|_| self.class_of(step) == Some(Class::int()))?;
            let step = self.b.unboxed(fields[0]);
            self.b.as_int(step).filter(|&step| step != 0 && step.abs() < 1 << 32)
        });
        let (Some(step), bounds) = (step, &args[..args.len().min(2)]) else {
            return self.b.fall_back();
        };
        let are_ints = |types: [TypeTag; 2]| types[..bounds.len()].iter().copied().all(is_int);
        self.by_types(bounds, are_ints, |this, _| {
            let start = if let [start, _] = *bounds { this.int_of(start) } else { this.b.int(0) };
            let stop = this.int_of(bounds[bounds.len() - 1]);
            this.start_range(start, stop, step);
        });
    }
}
