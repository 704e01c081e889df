//! Code objects and functions.

use super::handles::{Class, Code, Dict, Object, PyFunction};
use super::memory::{fields, read};
use super::object::Strong;
use super::runtime;
use crate::abi;
use crate::bytecode::arguments::Signature;
use crate::bytecode::{Bytecode, ExceptionTable, Opcode, OpcodeInfo, lines_of};
use pyo3::ffi;

unsafe extern "C" {
    fn PyCode_GetCode(code: Code) -> *mut ffi::PyObject;
}

impl Code {
    fields! {
        pub constants: Object = CODE_CONSTANTS;
        pub names: Object = CODE_NAMES;
        pub local_names: Object = CODE_LOCAL_NAMES;
        pub file: Object = CODE_FILE;
        pub name: Object = CODE_NAME;
        pub first_line: u32 = CODE_FIRST_LINE;
        pub positional: u32 = CODE_POSITIONAL;
        pub positional_only: u32 = CODE_POSITIONAL_ONLY;
        pub keyword_only: u32 = CODE_KEYWORD_ONLY;
        /// The number of locals, with the cells and the free variables, which come last.
        pub locals: u32 = CODE_LOCALS;
        pub free_variables: u32 = CODE_FREE;
        /// The size of its frame in words.
        pub frame_size: u32 = CODE_FRAME_SIZE;
        size: usize = OBJECT_SIZE;
        flags: i32 = CODE_FLAGS;
        line_table: Object = CODE_LINES;
        handlers: Object = CODE_HANDLERS;
    }

    /// The length of its bytecode in code units, with the caches.
    pub fn units(self) -> u32 {
        self.size() as u32
    }

    /// About how many instructions it has, without decoding them.
    pub fn instructions(self) -> u32 {
        self.units() / 3
    }

    /// This code, and that of all the functions and classes that are defined in it.
    pub fn with_nested(self) -> Vec<Code> {
        let (mut all, mut done) = (vec![self], 0);
        while let Some(code) = all.get(done) {
            all.extend(code.constants().items().filter_map(Object::as_code));
            done += 1;
        }
        all
    }

    fn named_parameters(self) -> u32 {
        self.positional() + self.keyword_only()
    }

    /// With `*args` and `**kwargs`, which follow the named ones.
    pub fn parameters(self) -> u32 {
        self.named_parameters() + u32::from(self.takes_rest()) + u32::from(self.takes_keywords())
    }

    pub fn takes_rest(self) -> bool {
        self.flags() & ffi::CO_VARARGS != 0
    }

    pub fn takes_keywords(self) -> bool {
        self.flags() & ffi::CO_VARKEYWORDS != 0
    }

    pub fn is_generator(self) -> bool {
        self.flags() & (ffi::CO_GENERATOR | ffi::CO_COROUTINE | ffi::CO_ASYNC_GENERATOR) != 0
    }

    /// Whether it is a generator that is neither a coroutine nor asynchronous.
    pub fn makes_iterator(self) -> bool {
        self.flags() & ffi::CO_GENERATOR != 0
    }

    pub fn class_of_generator(self) -> Class {
        match self.flags() {
            flags if flags & ffi::CO_COROUTINE != 0 => Class::coroutine(),
            flags if flags & ffi::CO_ASYNC_GENERATOR != 0 => Class::async_generator(),
            _ => Class::generator(),
        }
    }

    pub fn is_nested(self) -> bool {
        self.flags() & ffi::CO_NESTED != 0
    }

    /// False for a module or a class body.
    pub fn is_function(self) -> bool {
        self.flags() & ffi::CO_OPTIMIZED != 0
    }

    pub fn address_of_unit(self, offset: u32) -> usize {
        self.address() + abi::CODE_UNITS + 2 * offset as usize
    }

    /// The bytecode as CPython's compiler made it, without specializations or instrumentation.
    pub fn bytecode(self) -> Option<Vec<u8>> {
        // SAFETY: it is a code object.
        Strong::from_call(|| unsafe { PyCode_GetCode(self) }).map(|it| it.bytes().into())
    }

    pub fn exception_table(self) -> ExceptionTable {
        ExceptionTable::parse(Strong::new(self.handlers()).bytes())
    }

    pub fn decode(self) -> Option<Bytecode> {
        Bytecode::decode(&self.bytecode()?, &self.exception_table(), |number, arg| {
            Some(OpcodeInfo {
                op: Opcode::from_number(number),
                cache_units: runtime::jitd_cache_units(number) as u32,
                popped: runtime::jitd_popped(number, arg).try_into().ok()?,
                pushed: runtime::jitd_pushed(number, arg).try_into().ok()?,
            })
        })
    }

    /// `defaults` is the tuple that a function with this code has.
    pub fn signature(self, defaults: Option<Object>) -> Signature<'static, Object> {
        Signature {
            parameters: &self.local_names().item_slice()[..self.named_parameters() as usize],
            positional_only: self.positional_only() as usize,
            positional: self.positional() as usize,
            defaults: defaults.map_or(&[], Object::item_slice),
            takes_rest: self.takes_rest(),
            takes_keywords: self.takes_keywords(),
        }
    }

    /// The line of each code unit.
    pub fn lines(self) -> Vec<u32> {
        lines_of(Strong::new(self.line_table()).bytes(), self.first_line())
    }
}

impl PyFunction {
    fields! {
        pub code: Code = FUNCTION_CODE;
        pub defaults: Option<Object> = FUNCTION_DEFAULTS;
        /// The collector clears both, some time before it frees the function.
        pub(super) globals: Option<Object> = FUNCTION_GLOBALS;
        pub(super) builtins: Option<Object> = FUNCTION_BUILTINS;
        closure: Option<Object> = FUNCTION_CLOSURE;
        vectorcall: usize = FUNCTION_VECTORCALL;
        raw_version: u32 = FUNCTION_VERSION;
    }

    /// What the `vectorcall` of a function is, unless an extension has set its own.
    pub fn usual_vectorcalls() -> [usize; 2] {
        [runtime::jitd_stock_vectorcall, runtime::jitd_vectorcall as *const () as usize]
    }

    /// Whether a call runs its code.
    pub fn is_called_as_usual(self) -> bool {
        PyFunction::usual_vectorcalls().contains(&self.vectorcall())
    }

    /// The function's version, which CPython clears for good at any change that matters to a call.
    pub fn version(self) -> Option<u32> {
        Some(self.raw_version()).filter(|&it| it >= abi::FIRST_FUNCTION_VERSION)
    }

    /// What the local with this index holds now, if that is a free variable.
    pub fn free_variable(self, local: u32) -> Option<Object> {
        let index = local.checked_sub(self.code().locals() - self.code().free_variables())?;
        let cell = self.closure()?.item(index)?;
        // SAFETY: a closure holds only cells.
        unsafe { read(cell.address(), abi::CELL_VALUE) }
    }

    /// A class in one of its cells, which in a method that calls `super()` is likely to be its own.
    pub fn class_in_closure(self) -> Option<Class> {
        (0..self.code().locals()).filter_map(|it| self.free_variable(it)).find_map(Object::as_class)
    }

    /// Its globals and its builtins, if both are plain dicts.
    pub fn namespaces(self) -> Option<[Dict; 2]> {
        Some([self.globals()?.as_dict()?, self.builtins()?.as_dict()?])
    }
}
