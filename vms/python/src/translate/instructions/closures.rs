//! New functions, which are virtual objects.

use super::globals::GLOBALS;
use crate::abi;
use crate::translate::prelude::*;

/// Among the fields of a function.
pub const CLOSURE: usize = 4;

impl Translator<'_, '_> {
    /// The globals, the builtins and the name of the module, which a new function takes from those globals.
    fn environment(&mut self) -> Option<[Value; 3]> {
        let globals = self.namespace(GLOBALS)?;
        let module = self.read_name(globals, Object::name(c"__name__")?)?;
        let builtins = self.read_name(globals, Object::name(c"__builtins__")?)?;
        let builtins =
            self.constant_of(builtins).and_then(|it| it.as_dict().or(it.module_dict()))?;
        // A dict that is watched does not die before the unit has exited.
        self.watch_namespace(builtins)?;
        Some([self.rooted_constant(*globals), self.rooted_constant(*builtins), module])
    }

    pub fn make_function(&mut self) {
        let (value, watchers) = (self.operand(0), runtime::jitd_function_watchers());
        let code = self.constant_of(value).and_then(Object::as_code);
        let Some((code, [globals, builtins, module])) =
            code.and_then(|it| Some((it, self.environment()?)))
        else {
            return self.b.fall_back();
        };
        // Any watcher other than ours has to hear of the function.
        let watchers = self.address(watchers.addr(), || "function watchers".into());
        let all = self.b.load(watchers, at::FUNCTION_WATCHERS);
        let less = self.b.op_int(Op::Iadd, all, -1);
        let others = self.b.op(Op::Iand, &[all, less]);
        self.require_op(others, Op::Ieq, 0, Reason::Override);
        let fields = [value, globals, builtins, module, self.absent()];
        let function = self.new_object(Layout::Function(code), &fields);
        self.complete(&[function]);
    }

    pub fn set_function_attribute(&mut self) {
        let (cells, function) = (self.operand(0), self.operand(1));
        let is_virtual =
            self.parts_of(function).is_some_and(|it| matches!(*it.0, Layout::Function(_)));
        if self.i().arg != abi::SETS_CLOSURE || !is_virtual {
            return self.b.fall_back();
        }
        self.set_field(function, CLOSURE, cells);
        self.complete(&[function]);
    }
}
