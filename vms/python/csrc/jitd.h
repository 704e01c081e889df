/* The runtime under compiled code, on CPython's internal headers.
 *
 * A *leaf* routine runs no guest code and looks at no frame, so compiled code calls it without writing its
 * frames back. Any other routine is *reentrant*. All of them run under the GIL. */

#ifndef JITD_H
#define JITD_H

#define Py_BUILD_CORE_MODULE
#include <Python.h>

#include <internal/pycore_ceval.h>
#include <internal/pycore_dict.h>
#include <internal/pycore_frame.h>
#include <internal/pycore_genobject.h>
#include <internal/pycore_interpframe.h>
#include <internal/pycore_long.h>
#include <internal/pycore_object.h>
#include <internal/pycore_range.h>
#include <internal/pycore_runtime.h>
#include <opcode.h>
#include <stdbool.h>

#ifdef Py_GIL_DISABLED
#error "jitd needs a CPython with the GIL"
#endif

#define SINCE_3_15 (PY_VERSION_HEX >= 0x030F0000)

/* Whether BINARY_OP drops its left operand first. Other instructions drop theirs from the top down. */
#define RELEASES_LEFT_FIRST (!SINCE_3_15)

/* A debug build keeps a total of all references. */
#ifdef Py_REF_DEBUG
#define TOTALS_REFERENCES true
#else
#define TOTALS_REFERENCES false
#endif

typedef _PyInterpreterFrame Frame;

#include "places.h"

/* Compiled code holds an object as its address. The stack's NULL and tagged integers keep their
 * bits, which are odd. */
#define ABSENT ((PyObject *)1)
#define IS_OBJECT(value) ((value) != NULL && ((uintptr_t)(value) & 1) == 0)

/* What a unit returns: a result, or one of the statuses below. A result has HAS_DEFERRED added if objects
 * wait to be freed. That of a generator is what it yields, and its frame and state are then past the yield. */
typedef uintptr_t Status;
enum {
    HAS_DEFERRED = 1,
    STATUS_TAG = 3,
    /* The unit did not start, and the frame is as it was. */
    DECLINED = 0 << 2 | STATUS_TAG,
    /* After a side exit, the frame and any above it are ready for the interpreter. An exception may be pending. */
    EXITED = 1 << 2 | STATUS_TAG,
    /* Code that needs a real frame has got as far as its RETURN_VALUE. */
    AT_RETURN = 2 << 2 | STATUS_TAG,
    /* An exception is pending, and the frame has no handler for it. */
    UNCAUGHT = 3 << 2 | STATUS_TAG,
    /* Like EXITED, at a loop's header. The back edge would have handled signals and pending calls. */
    INTERRUPTED = 4 << 2 | STATUS_TAG,
};

/* Marks in a frame's `return_offset`, which is free while the interpreter makes no call from that frame. */
enum {
    /* A frame that waits for an inlined call has there the length of its instruction, one of the sequels
     * below, and how many operands it holds meanwhile. */
    SEQUEL_SHIFT = 4,
    HELD_SHIFT = 9,
    /* The pending exception has this frame in its traceback already. */
    RERAISED = 0x7FFF,
};

/* The parts of COMPARE_OP's argument. */
enum { COERCES_TO_BOOL = 16, RELATION_SHIFT = 5 };

/* See `Sequel` in `translate/continuation.rs`. */
enum {
    THEN_KEEP, THEN_DISCARD, THEN_ATTRIBUTE, THEN_OPERATOR, THEN_COMPARISON, THEN_TRUTH, THEN_LENGTH_AS_TRUTH, THEN_LENGTH,
    THEN_CONTAINMENT, THEN_INSTANCE, THEN_ITEM, THEN_ITERATOR, THEN_NEXT, THEN_VALUE, THEN_PRESENCE, THEN_VALUE_OR_DEFAULT,
    THEN_REPLY, THEN_FIRST, THEN_ANY, THEN_ALL, THEN_SUM, THEN_COLLECTION,
};

/* The start of a warm code object's record. `src/abi.rs` declares it too, and layout.c checks that. */
typedef struct {
    /* The unit for calls, or `jitd_decline`. */
    void *entry;
    /* How many more calls and back edges pass without a tick. */
    uint32_t countdown;
    /* The words of data stack that its units need above the frame. */
    uint32_t stack_words;
    /* So many of its first parameters are never assigned. Its units leave those in the frame. */
    uint32_t readonly_parameters;
    /* Its units keep all locals in the frame, where a frame object can see them. */
    bool needs_real_frame;
    /* The last tick found that the interpreter gains nothing by entering there. */
    bool is_entry_useless;
    /* Its unit is not worth entering from a call that the interpreter makes. */
    bool is_small;
    /* A function with this code has been called from C, so new ones get our vectorcall at once. */
    bool is_called_from_c;
} Record;

typedef struct {
    uint32_t target, depth;
    bool pushes_lasti;
} Handler;

/* The start of an `array.array`. */
typedef struct {
    PyObject_VAR_HEAD
    char *items;
    Py_ssize_t allocated;
    const void *format;
} Array;

/* A `functools.partial`. */
typedef struct {
    PyObject_HEAD
    PyObject *function, *args, *keywords, *dict, *weak_references, *placeholder;
    Py_ssize_t placeholders;
    vectorcallfunc vectorcall;
} Partial;

/* The iterators that no header declares. compatibility.c tries each field. */
typedef struct {
    PyObject_HEAD
    PyDictObject *dict;
    Py_ssize_t used, position;
    PyObject *pair;
    Py_ssize_t left;
} DictIterator;

typedef struct {
    PyObject_HEAD
    Py_ssize_t count;
    PyObject *iterator, *pair, *long_count, *one;
} Enumerator;

typedef struct {
    PyObject_HEAD
    Py_ssize_t width;
    PyObject *iterators, *items;
    int is_strict;
} Zipper;

/* The general case of one opcode. `in` has its operands, of which it releases those in the mask `owned`.
 * It returns its first result, or NULL if it raised, and leaves result N in `in[N]` for any further ones. */
typedef PyObject *Operation(PyThreadState *tstate, PyObject **in, int oparg, uint64_t owned);

/* The agent's trampoline, and the callbacks in `src/extension`. */
Status jitd_enter(Frame *frame, PyThreadState *tstate, void *entry);
void *jitd_tick(Frame *frame, int offset);
bool jitd_profile(Frame *frame, int offset);
void jitd_note_frame_object(PyCodeObject *code);
void jitd_note_tool_change(PyCodeObject *code, bool is_tool_coming);
void jitd_invalidate_all(const char *cause);
void jitd_free_record(Record *record);
void jitd_note_greenlets(void);
void jitd_note_new_bases(PyObject *type);
void jitd_note_shortage(void);
void jitd_suspend_events(void);
void jitd_note_obstacles(void);
void *jitd_stop_threads(void);
void jitd_resume_threads(void *stopped);
void jitd_begin_fork_call(void);
void jitd_end_fork_call(void);
void jitd_add_thread(PyThreadState *tstate);
void jitd_end(void);
bool jitd_is_compiled_against(PyObject *function);
bool jitd_find_handler(PyCodeObject *code, int offset, Handler *handler);

/* The padding after a frame's `owner` has this while a unit that was entered on it runs, for `src/inspector.rs`. The
 * interpreter leaves there the upper half of whatever word was in that place, and no pointer has such a half. */
enum { FRAME_MARK = offsetof(Frame, localsplus) - sizeof(uint32_t), IS_ENTERED = 0x6A697464 };

static inline Status jitd_enter_unit(Frame *frame, PyThreadState *tstate, void *entry) {
    volatile uint32_t *mark = (uint32_t *)((char *)frame + FRAME_MARK);
    *mark = IS_ENTERED;
    Status status = jitd_enter(frame, tstate, entry);
    *mark = 0;
    return status;
}

/* reserve.c */
extern bool jitd_is_short_of_memory;
bool jitd_has_reserve(void);
void jitd_free_reserve(void);
bool jitd_spend_reserve(void);

/* spare_block.c */
void *jitd_allocate_block(const PyMemAllocatorEx *stock, size_t bytes);
void *jitd_resize_block(const PyMemAllocatorEx *stock, void *block, size_t bytes);
void jitd_free_block(const PyMemAllocatorEx *stock, void *block);
void jitd_free_spare_block(const PyMemAllocatorEx *stock);

/* records.c */
extern Py_ssize_t jitd_record_index;
extern PyInterpreterState *jitd_interpreter;

/* Like `PyUnstable_Code_GetExtra`, which costs a generator's step a tenth of its time. */
static inline Record *jitd_record_in(PyThreadState *tstate, PyCodeObject *code) {
    const struct {
        Py_ssize_t count;
        Record *items[];
    } *extras = code->co_extra;
    bool has_place = extras != NULL && extras->count > jitd_record_index && tstate->interp == jitd_interpreter;
    return has_place ? extras->items[jitd_record_index] : NULL;
}

/* attribute_cache.c */
enum { IS_UNBOUND = 2 };
void jitd_clear_attribute_cache(void);
PyObject *jitd_class_entry(PyTypeObject *type, PyObject *name);
PyObject *jitd_try_attribute(PyObject *object, PyObject *name);
bool jitd_tells_its_class(PyTypeObject *type);

/* instance_cache.c and abstract_classes.c */
typedef enum { UNDECIDED, IS_NO_INSTANCE, IS_INSTANCE } Verdict;
enum { INSTANCE_ANSWERS = 4096, QUESTION_STRIDE = 97 };
void jitd_learn_abstract_classes(void);
Verdict jitd_abstract_verdict(PyTypeObject *actual, PyTypeObject *wanted);
void jitd_clear_instance_cache(void);

/* bases.c, collector.c, compatibility.c and extensions.c */
void jitd_watch_bases(void);
bool jitd_has_lasting_tag(PyTypeObject *type);
void jitd_watch_collector(void);
void jitd_watch_extensions(void);
PyMethodDef *jitd_methods_of(const char *module);
/* Whether a list with room for 8 items gives some of it back if it holds fewer than 2. */
extern bool jitd_small_lists_shrink;

/* Unlike a dict, a set does not find even the same object once its hash has changed. In 3.15, a frozenset does. */
static inline bool jitd_is_same_member(PySetObject *set, const setentry *entry, PyObject *key, Py_hash_t hash) {
    return entry->key == key && (entry->hash == hash || (SINCE_3_15 && PyFrozenSet_CheckExact(set)));
}

/* Goes through a set's entries for a hash as `set_lookkey` does, without end: in runs of ten, which are placed as a
 * dict's single probes are. */
#define FOR_EACH_PROBE(entry, set, hash)                                                           \
    for (size_t perturbation = (hash), mask = (set)->mask, slot = perturbation & mask;;            \
         perturbation >>= 5, slot = (slot * 5 + perturbation + 1) & mask)                          \
        for (setentry *entry = &(set)->table[slot], *last = entry + (slot + 9 <= mask ? 9 : 0); entry <= last; entry++)

/* library.c */
bool jitd_is_field(PyObject *descriptor);

/* hashed.c */
PyObject *jitd_finish_lookup(PyObject *container, PyObject *key, PyObject *result);

/* lookups.c */
Py_ssize_t jitd_try_contains(PyObject *container, PyObject *key);
PyObject **jitd_dict_place(PyDictObject *dict, PyObject *key);
Py_ssize_t jitd_shared_index(PyHeapTypeObject *type, PyObject *name);

/* objects.c */
uintptr_t jitd_are_strings_equal(PyObject *left, PyObject *right);

/* monitoring.c */
bool jitd_add_pending_call(int (*callback)(void *));

/* release.c */
void jitd_free_deferred(void);

static inline void jitd_release_operands(PyObject **in, uint64_t owned) {
    while (owned != 0) {
        int last = 63 - __builtin_clzll(owned);
        owned ^= 1ull << last;
        if (IS_OBJECT(in[last])) Py_DECREF(in[last]);
    }
}

/* runner.c */
Status jitd_decline(void);
void jitd_copy_free_variables(Frame *frame, PyCodeObject *code);
PyObject *jitd_finish_frame(PyThreadState *tstate, Frame *frame, Status status);
void jitd_enter_from_event(PyThreadState *tstate, Record *record, int offset);
PyObject *jitd_run(PyThreadState *tstate, Frame *frame, Record *record);
PyObject *jitd_finish_call(PyThreadState *tstate, Frame *frame, Status status, Record *record);
PyObject *jitd_run_from_start(PyThreadState *tstate, Frame *frame, Record *record);

/* Compiled calls use the C stack and the interpreter's do not, so it takes over once half is used. */
static inline bool jitd_has_stack(PyThreadState *tstate) {
    _PyThreadStateImpl *thread = jitd_private_state(tstate);
    return 2 * (uintptr_t)__builtin_frame_address(0) > thread->c_stack_top + thread->c_stack_soft_limit;
}

static inline void jitd_link_frame(PyThreadState *tstate, Frame *frame) {
    frame->previous = tstate->current_frame;
    tstate->current_frame = frame;
    tstate->py_recursion_remaining--;
}

static inline void jitd_unlink_frame(PyThreadState *tstate, Frame *frame) {
    tstate->current_frame = frame->previous;
    tstate->py_recursion_remaining++;
}

/* Compiled code would bypass a frame hook. It needs the watchers, which CPython drops before its last
 * finalizers. And tracemalloc wants to see the frames at each allocation. */
static inline bool jitd_allows_compiled_code(PyThreadState *tstate) {
    return *jitd_places.frame_evaluator == NULL && tstate->interp->_finalizing == NULL && *jitd_places.reference_tracer == NULL;
}

/* The thread that last entered code through a tick. The agent must learn of each, so any other ticks first. */
extern uint64_t jitd_last_thread;

/* Whether the unit for calls can be entered without a tick. The unit tests all other conditions itself. */
static inline bool jitd_is_ready(PyThreadState *tstate, Record *record) {
    return record->entry != jitd_decline && tstate->id == jitd_last_thread && !tstate->tracing && jitd_allows_compiled_code(tstate);
}

PyObject *jitd_handle_status(PyThreadState *tstate, Frame *frame, Record *record, Status status);

/* text.c */
bool jitd_can_slice(PyObject *sequence, PyObject *start, PyObject *stop);
int jitd_store_slice(PyObject *list, PyObject *start, PyObject *stop, PyObject *items);

/* sequels.c */
void jitd_run_sequel(PyThreadState *tstate, Frame *frame, uint16_t waiting, PyObject *result, PyObject *generator);

/* fusion.c */
PyObject *jitd_finish_consumer(int sequel, PyObject *generator, PyObject *given, _PyStackRef *operands, int count);

/* unwind.c */
bool jitd_unwind(PyThreadState *tstate, Frame *frame, bool may_have_handler);
void jitd_leave_with_result(Frame *frame, PyObject *result);
void jitd_leave_with_exception(Frame *frame);

/* calls.c */
Operation jitd_call, jitd_call_with_names, jitd_call_unpacked;
extern vectorcallfunc jitd_stock_vectorcall;
PyObject *jitd_vectorcall(PyObject *function, PyObject *const *args, size_t count, PyObject *names);

/* generators.c */
Operation jitd_send, jitd_next;
PyObject *jitd_make_generator(PyThreadState *tstate, Frame *frame);
bool jitd_end_iteration(PyThreadState *tstate);
PyObject *jitd_raise_stop_iteration(PyObject *result);
void jitd_hook_generators(void);
void jitd_unhook_generators(void);

/* tools.c */
enum { HAS_FRAME_HOOK = 1, HAS_ALLOCATION_TRACER = 2, HAS_TRACER = 4, HAS_NO_STACK = 8, HAS_NO_RESERVE = 16 };
uint32_t jitd_find_obstacles(void);
bool jitd_has_foreign_events(PyCodeObject *code);
void jitd_advance_frame(PyThreadState *tstate, Frame *frame, _Py_CODEUNIT *next);
void jitd_watch_tools(PyObject *sys, PyObject *module, int own_tool);
extern uintptr_t jitd_version;
bool jitd_adopt_version(PyThreadState *tstate);

static inline bool jitd_is_version_known(PyThreadState *tstate) {
    return (_Py_atomic_load_uintptr_relaxed(&tstate->eval_breaker) ^ jitd_version) <= _PY_EVAL_EVENTS_MASK;
}

static inline int jitd_handle_pending(PyThreadState *tstate) {
    bool is_due = _Py_atomic_load_uintptr_relaxed(&tstate->eval_breaker) & _PY_EVAL_EVENTS_MASK;
    return is_due ? _Py_HandlePending(tstate) : 0;
}

/* wrappers.c */
PyCFunction jitd_wrap_method(PyMethodDef *methods, const char *name, PyCFunction wrapper);
void jitd_unwrap_methods(void);

/* For a leaf routine whose caller can take a side exit, after which the interpreter meets the error again. */
static inline PyObject *jitd_without_error(PyObject *made) {
    if (made == NULL) PyErr_Clear();
    return made;
}

static inline _PyStackRef jitd_borrowed(PyObject *object) {
    return (_PyStackRef){.bits = (uintptr_t)object | 1};
}

/* Makes a stack reference from a value that compiled code owns. */
static inline _PyStackRef jitd_owned(PyObject *value) {
    return IS_OBJECT(value) ? PyStackRef_FromPyObjectSteal(value) : (_PyStackRef){.bits = (uintptr_t)value};
}

#include "free_lists.h"
#include "generators.h"

#endif
