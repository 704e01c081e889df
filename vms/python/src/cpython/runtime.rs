//! The functions and variables of the C runtime in `csrc` that Rust uses. Each is documented there.

use super::handles::{Class, Code, Dict, Frame, Object};
use std::ffi::{c_char, c_int, c_void};

type Key = Option<Object>;

// SAFETY: the signatures are those in `csrc`. The safe ones need only the GIL and live objects,
// which the handles stand for.
unsafe extern "C" {
    /// The general case of each opcode, or zero. The table is complete once the library is loaded.
    pub safe static jitd_operations: [usize; 256];
    pub static mut jitd_version: usize;
    pub static mut jitd_last_instruction: usize;
    /// Zero where the layouts are not known.
    pub static mut jitd_global_monitors: usize;
    // These four are set once, before the JIT is made.
    pub safe static jitd_thread_shift: isize;
    pub safe static jitd_stock_vectorcall: usize;
    pub safe static jitd_free_ints: usize;
    pub safe static jitd_free_floats: usize;

    pub safe fn jitd_cache_units(opcode: u8) -> c_int;
    pub safe fn jitd_popped(opcode: u8, arg: u32) -> c_int;
    pub safe fn jitd_pushed(opcode: u8, arg: u32) -> c_int;
    safe fn jitd_opcode_name(opcode: u8) -> *const c_char;
    pub safe fn jitd_common_constant(index: u32) -> Option<Object>;

    pub safe fn jitd_lazy_import_class() -> Option<Class>;
    pub safe fn jitd_check_layouts() -> *const c_char;
    pub safe fn jitd_learn_class_dealloc(any_class: Class);
    pub safe fn jitd_start_monitoring(sys: Object, module: Object, id: c_int, any: Object)
    -> c_int;
    pub safe fn jitd_start_records() -> bool;
    pub safe fn jitd_record_of(code: Code) -> *const c_void;
    pub fn jitd_attach_record(code: Code, record: *mut c_void) -> bool;
    pub safe fn jitd_set_events(code: Code, counts: bool, profiles: bool);
    pub safe fn jitd_has_foreign_events(code: Code) -> bool;
    pub fn jitd_make_retry_safe();
    pub safe fn jitd_is_monitored(code: Code) -> bool;
    pub safe fn jitd_has_greenlets() -> bool;
    pub safe fn jitd_are_bases_changing() -> bool;
    pub safe fn jitd_may_patch_functions() -> bool;
    pub safe fn jitd_is_collector_eager() -> bool;
    pub safe fn jitd_has_current_events(code: Code) -> bool;
    pub safe fn jitd_add_pending_call(callback: extern "C" fn(*mut c_void) -> c_int) -> bool;
    pub safe fn jitd_guest_frame(frame: Option<Frame>) -> Option<Frame>;
    pub safe fn jitd_own_code_in_frames(code: Option<Code>);
    pub safe fn jitd_hook_process(posix: Object) -> c_int;
    pub safe fn jitd_has_reserve() -> bool;
    pub safe fn jitd_refill_reserve() -> bool;
    pub safe fn jitd_find_obstacles() -> u32;
    pub safe fn jitd_has_new_events() -> bool;
    pub safe fn jitd_main_interpreter_place() -> usize;
    pub safe fn jitd_watch_new_threads();
    pub safe fn jitd_decline() -> usize;
    pub fn jitd_vectorcall(function: Object, args: usize, count: usize, names: usize) -> usize;

    pub safe fn jitd_try_contains(container: Object, key: Object) -> isize;
    pub safe fn jitd_dict_place(dict: Dict, key: Object) -> usize;
    pub safe fn jitd_try_attribute(object: Object, name: Object) -> usize;
    pub safe fn jitd_can_store_attribute(object: Object, name: Object, is_generic: bool) -> bool;
    pub safe fn jitd_allows_generic_store(class: Class) -> bool;
    pub safe fn jitd_field_index(descriptor: Object) -> isize;
    pub safe fn jitd_is_partial_class(class: Class) -> bool;
    pub safe fn jitd_is_watchable(dict: Object) -> bool;
    pub safe fn jitd_is_text_operand(object: Object) -> usize;
    pub safe fn jitd_has_split_table(object: Object) -> bool;
    pub safe fn jitd_is_key_position(position: u32) -> bool;
    pub safe fn jitd_key_position(dict: Dict, key: Object) -> u32;
    pub safe fn jitd_try_hash(key: Object) -> isize;
    pub safe fn jitd_can_slice(sequence: Object, start: Object, stop: Object) -> bool;
    pub safe fn jitd_is_interned(object: Object) -> bool;
    pub safe fn jitd_is_special_name(name: Object) -> bool;
    pub safe fn jitd_is_unshared_array(object: Object) -> bool;
    pub fn jitd_share_names(class: Class, names: *const Object, count: usize);
    pub fn jitd_shared_index(class: Class, name: Object) -> isize;
    pub static mut jitd_array_formats: [usize; 128];
    pub safe fn jitd_is_array_class(class: Class) -> bool;
    pub fn jitd_array_code(array: Object) -> u8;
    pub fn jitd_view_code(view: Object) -> u8;
    pub fn jitd_wide_int(int: Object) -> i64;

    pub safe fn jitd_can_free_at_once(object: Object) -> bool;
    pub safe fn jitd_is_instance(object: Object, wanted: Object) -> usize;
    pub safe fn jitd_checks_plainly(wanted: Class) -> bool;
    pub safe fn jitd_question_about(only: Option<Class>) -> i64;
    pub static mut jitd_instance_answers: u64;
    pub fn jitd_retain(value: usize);
    pub fn jitd_release_or_defer(value: usize) -> usize;
    pub safe fn jitd_new_int(number: i64) -> usize;
    pub safe fn jitd_new_float(bits: u64) -> usize;
    pub safe fn jitd_new_tuple(length: usize) -> usize;
    pub safe fn jitd_new_range_iterator(next: i64, stop: i64, step: i64) -> usize;
    pub fn jitd_new_struct(class: Option<Class>) -> usize;
    pub fn jitd_new_function(code: Code, globals: usize, builtins: usize) -> usize;
    pub fn jitd_new_generator(code: Code, state: i64) -> usize;
    pub fn jitd_bind_generator(
        generator: usize,
        code: Code,
        function: usize,
        offset: u32,
        values: u32,
    );
    pub fn jitd_link_fused(generator: usize) -> Frame;
    pub safe fn jitd_function_watchers() -> *const u8;
    pub fn jitd_new_instance(class: usize) -> usize;
    pub fn jitd_new_subtuple(class: usize, length: usize) -> usize;
    pub safe fn jitd_new_list(length: usize) -> usize;
    pub fn jitd_new_dict(a: Key, b: Key, c: Key, d: Key, e: Key) -> usize;
    pub safe fn jitd_new_method() -> usize;

    pub safe fn _PyType_Lookup(class: Class, name: Object) -> Option<Object>;
}

pub fn opcode_name(opcode: u8) -> std::borrow::Cow<'static, str> {
    // SAFETY: it returns a static string.
    unsafe { std::ffi::CStr::from_ptr(jitd_opcode_name(opcode)) }.to_string_lossy()
}
