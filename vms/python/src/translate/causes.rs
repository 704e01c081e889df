//! Names each general case by its opcode and its cause, for the report of the option `general-cases`.

use super::prelude::*;
use crate::bytecode::Opcode::*;
use crate::cpython::native_name;
use crate::jit::IS_OWNER;

impl Translator<'_, '_> {
    pub fn count_general_case(&mut self) {
        if self.b.agent().options().general_cases {
            let (opcode, cause) = (runtime::opcode_name(self.i().number), self.cause());
            self.b.count_general_case(|| format!("{opcode}: {cause}"));
        }
    }

    fn cause(&mut self) -> String {
        let site = self.site();
        match self.i().op {
            CALL | CALL_KW | CALL_FUNCTION_EX => self.cause_of_call(),
            _ if site.0.targets.is_megamorphic() => "many classes".into(),
            _ if site.0.shapes[0].is_megamorphic() => "many types".into(),
            LOAD_ATTR | STORE_ATTR => self.cause_of_attribute().unwrap_or("unknown class".into()),
            _ => match (site.classes().0.next(), site.types().0.next()) {
                (Some(class), _) => {
                    self.jit.resolve_class(class).map_or("class".into(), Class::title)
                }
                (_, Some([left, right])) => format!("{left:?} and {right:?}"),
                _ => "no fast path".into(),
            },
        }
    }

    fn cause_of_call(&mut self) -> String {
        let callable = self.operand(0);
        let (mut seen, has_more) = self.site().calls();
        match (self.constant_of(callable), seen.next().flatten()) {
            (Some(known), _) => native_name(known).unwrap_or_else(|| known.describe()),
            _ if has_more => "many callees".into(),
            (_, Some(call)) => format!("a callee of the kind {:?}", call.called),
            _ => "a callee in C that is no constant".into(),
        }
    }

    /// What the most frequent class has under the name.
    fn cause_of_attribute(&self) -> Option<String> {
        let seen = self.site().classes().0.next()?;
        let entry = self.jit.resolve_class(seen & !IS_OWNER)?.lookup(self.name());
        let owner = if seen & IS_OWNER == 0 { "an instance" } else { "a class" };
        Some(match entry {
            Some(entry) => format!("{} of {owner}", entry.class().title()),
            None => format!("own attribute of {owner}"),
        })
    }
}
