/* Releases references without running guest code.
 *
 * Any release may be the last, and run a finalizer or a weak reference's callback. To treat each as a
 * reentrant call would be slow. So this file frees an object only if it knows that the destructor runs no guest
 * code, and releases the children in the same way. Any other object is *deferred*: compiled code then exits
 * before its next instruction, and the object is freed once the frames are real.
 *
 * Objects die in the interpreter's order. Once one is deferred, all later ones that could matter queue behind it. */

#include "jitd.h"

#include <internal/pycore_list.h>
#include <internal/pycore_opcode_utils.h>

enum { MAX_DEPTH = 48, MAX_CHILDREN = 32 };

typedef struct {
    PyObject **items;
    size_t length, capacity;
} Deferred;

/* An owned reference to each, in the order in which the interpreter would release them. */
static Deferred deferred;
static destructor class_dealloc;

void jitd_learn_class_dealloc(PyTypeObject *any_class) {
    class_dealloc = any_class->tp_dealloc;
}

/* Without memory and with no reserve left, the object leaks. */
static void defer(PyObject *object) {
    if (deferred.length == deferred.capacity) {
        size_t capacity = deferred.capacity * 2 + 16;
        PyObject **items;
        while ((items = realloc(deferred.items, capacity * sizeof *items)) == NULL) {
            if (!jitd_spend_reserve()) return;
        }
        deferred.items = items;
        deferred.capacity = capacity;
    }
    deferred.items[deferred.length++] = object;
}

void jitd_free_deferred(void) {
    if (deferred.length == 0) return;
    /* A finalizer may defer more. */
    Deferred taken = deferred;
    deferred = (Deferred){0};
    for (size_t index = 0; index < taken.length; index++) Py_DECREF(taken.items[index]);
    free(taken.items);
}

static void release(PyObject *object, int depth);

static inline void release_number(PyObject *number, struct _Py_freelist *list) {
    if (number->ob_refcnt == 1 && jitd_has_room(list, MAX_FREE_NUMBERS)) return jitd_give_back(list, number);
    Py_DECREF(number);
}

static inline void release_child(PyObject *child, int depth) {
    if (child == NULL || _Py_IsImmortal(child)) return;
    if ((child->ob_refcnt > 1 && deferred.length == 0) || PyUnicode_CheckExact(child)) {
        Py_DECREF(child);
    } else if (PyFloat_CheckExact(child)) {
        release_number(child, jitd_free_floats);
    } else if (PyLong_CheckExact(child) && _PyLong_IsCompact((PyLongObject *)child)) {
        release_number(child, jitd_free_ints);
    } else {
        release(child, depth + 1);
    }
}

static bool is_leaf(PyTypeObject *type) {
    return type == &PyFloat_Type || type == &PyLong_Type || type == &PyUnicode_Type ||
           type == &PyRangeIter_Type || type == &PyBytes_Type || type == &PyComplex_Type ||
           type == &PyRange_Type || type == &PyBaseObject_Type || type == &PyByteArray_Type;
}

static void release_items(PyObject **items, Py_ssize_t count, int depth) {
    while (--count >= 0) release_child(items[count], depth);
}

static void clear_items(PyObject **items, Py_ssize_t count, int depth) {
    while (--count >= 0) {
        PyObject *item = items[count];
        items[count] = NULL;
        release_child(item, depth);
    }
}

static void free_tuple(PyTupleObject *tuple, int depth) {
    Py_ssize_t length = Py_SIZE(tuple), kept = Py_MIN(length, PyTuple_MAXSAVESIZE + 1);
    release_items(tuple->ob_item, length, depth);
    if (0 < length && length <= PyTuple_MAXSAVESIZE && jitd_has_room(&jitd_free_tuples[length - 1], Py_tuple_MAXFREELIST)) {
        PyObject_GC_UnTrack(tuple);
        return jitd_give_back(&jitd_free_tuples[length - 1], (PyObject *)tuple);
    }
    /* Its destructor goes through the items again. It needs the true size only to pick a free list. */
    Py_SET_SIZE(tuple, kept);
    memset(tuple->ob_item, 0, kept * sizeof *tuple->ob_item);
    Py_DECREF(tuple);
}

static void free_list(PyListObject *list, int depth) {
    release_items(list->ob_item, Py_SIZE(list), depth);
    if (jitd_has_room(jitd_free_lists, Py_lists_MAXFREELIST)) {
        if (list->ob_item != NULL) PyMem_Free(list->ob_item);
        list->ob_item = NULL;
        PyObject_GC_UnTrack(list);
        return jitd_give_back(jitd_free_lists, (PyObject *)list);
    }
    Py_SET_SIZE(list, 0);
    Py_DECREF(list);
}

/* These two empty a container in the order of its own destructor, which then finds nothing to do. So its
 * items are visited once. */
static void release_entries(PyDictKeysObject *keys, int depth) {
    Py_ssize_t count = keys->dk_nentries;
    if (count == 0) return;
    keys->dk_nentries = 0;
    bool has_text_keys = DK_IS_UNICODE(keys);
    PyDictUnicodeEntry *texts = _DK_ENTRIES(keys);
    PyDictKeyEntry *others = _DK_ENTRIES(keys);
    for (Py_ssize_t index = 0; index < count; index++) {
        release_child(has_text_keys ? texts[index].me_key : others[index].me_key, depth);
        release_child(has_text_keys ? texts[index].me_value : others[index].me_value, depth);
    }
}

static void release_members(PySetObject *set, int depth) {
    Py_ssize_t left = set->used;
    set->used = 0;
    for (setentry *entry = set->table; left > 0; entry++) {
        /* That hash marks the place of a member that was removed. */
        if (entry->key == NULL || entry->hash == -1) continue;
        clear_items(&entry->key, 1, depth);
        left--;
    }
}

/* The first base in C of the object's class. NULL if the classes in Python can run guest code at its death. */
static inline PyTypeObject *plain_base_of(PyObject *object) {
    PyTypeObject *type = Py_TYPE(object), *base = type;
    while (base->tp_dealloc == class_dealloc) base = base->tp_base;
    bool has_weak_references = type->tp_weaklistoffset != 0 && *(PyObject **)((char *)object + type->tp_weaklistoffset) != NULL;
    return type->tp_finalize == NULL && type->tp_del == NULL && !has_weak_references ? base : NULL;
}

/* An instance of classes that add nothing to `object` but attributes. */
static bool is_plain_instance(PyObject *object) {
    PyTypeObject *type = Py_TYPE(object);
    bool has_dict = type->tp_flags & Py_TPFLAGS_MANAGED_DICT
                        ? _PyObject_ManagedDictPointer(object)->dict != NULL
                        : type->tp_dictoffset != 0;
    return !has_dict && plain_base_of(object) == &PyBaseObject_Type && Py_REFCNT(type) > 1;
}

/* In place of the destructor, for an object that is untracked and holds nothing any more. */
static inline void free_memory(PyObject *object) {
#ifdef Py_REF_DEBUG
    _Py_DECREF_DecRefTotal();
#endif
    Py_TYPE(object)->tp_free(object);
}

static void free_instance(PyObject *object, int depth) {
    PyTypeObject *type = Py_TYPE(object);
    if (PyType_IS_GC(type)) PyObject_GC_UnTrack(object);
    for (PyTypeObject *base = type; base != &PyBaseObject_Type; base = base->tp_base) {
        for (Py_ssize_t index = 0; index < Py_SIZE(base); index++) {
            PyMemberDef *member = &base->tp_members[index];
            if (member->type == Py_T_OBJECT_EX && !(member->flags & Py_READONLY)) {
                clear_items((PyObject **)((char *)object + member->offset), 1, depth);
            }
        }
    }
    if (type->tp_flags & Py_TPFLAGS_INLINE_VALUES && _PyObject_InlineValues(object)->valid) {
        PyDictValues *values = _PyObject_InlineValues(object);
        for (int index = 0, left = values->size; left > 0; index++) {
            left -= values->values[index] != NULL;
            release_child(values->values[index], depth);
        }
    }
    free_memory(object);
    Py_DECREF(type);
}

/* A named tuple, or an exception that has not been raised. */
static bool is_plain_subclass(PyObject *object) {
    PyTypeObject *base = PyTuple_Check(object) || PyExceptionInstance_Check(object) ? plain_base_of(object) : NULL;
    if (base == &PyTuple_Type) return Py_TYPE(object)->tp_dictoffset == 0;
    return base != NULL && base->tp_dealloc == ((PyTypeObject *)PyExc_BaseException)->tp_dealloc &&
           ((PyBaseExceptionObject *)object)->traceback == NULL;
}

/* Whether nothing could tell that it has been raised, if it is then dropped. */
uintptr_t jitd_is_fresh_exception(PyObject *exception) {
    const PyBaseExceptionObject *fields = (PyBaseExceptionObject *)exception;
    return Py_REFCNT(exception) == 1 && Py_TYPE(exception)->tp_finalize == NULL && Py_TYPE(exception)->tp_del == NULL &&
           fields->traceback == NULL && fields->context == NULL && fields->cause == NULL;
}

uintptr_t jitd_is_leaf(PyObject *object) {
    return is_leaf(Py_TYPE(object));
}

/* Whether its destructor releases nothing but what `tp_traverse` lists, and objects that have no children. */
static bool is_plain_container(PyObject *object) {
    PyTypeObject *type = Py_TYPE(object);
    if (type == &PyDict_Type) return (((PyDictObject *)object)->_ma_watcher_tag & DICT_WATCHER_MASK) == 0;
    if (type == &PyFunction_Type) {
        /* The one watcher is ours. Code that names the function has to stop before its address is reused. */
        if (jitd_is_compiled_against(object)) return false;
        uint8_t watchers = *jitd_places.function_watchers;
        return ((PyFunctionObject *)object)->func_weakreflist == NULL && (watchers & (watchers - 1)) == 0;
    }
    if (type == &PySet_Type || type == &PyFrozenSet_Type || type == &PyMethod_Type || type == &PyCFunction_Type) {
        return *(PyObject **)((char *)object + type->tp_weaklistoffset) == NULL;
    }
    return type == &PyListIter_Type || type == &PyTupleIter_Type || type == &PyCell_Type ||
           type == &PySlice_Type || type == &PyEnum_Type || type == &PyZip_Type ||
           type == &PyDictIterKey_Type || type == &PyDictIterValue_Type || type == &PyDictIterItem_Type ||
           type == &PyDictKeys_Type || type == &PyDictValues_Type || type == &PyDictItems_Type ||
           type == &PySetIter_Type || type == &PyListRevIter_Type ||
           type->tp_dealloc == PyUnicodeIter_Type.tp_dealloc || type == &PyReversed_Type || type == &PyMap_Type ||
           type == &PyFilter_Type || type == &PySuper_Type || type == &PyDictProxy_Type ||
           is_plain_subclass(object);
}

typedef struct {
    int count;
    PyObject *items[MAX_CHILDREN];
} Children;

static int collect_child(PyObject *child, void *collected) {
    Children *children = collected;
    if (is_leaf(Py_TYPE(child)) || _Py_IsImmortal(child)) return 0;
    if (children->count == MAX_CHILDREN) return 1;
    children->items[children->count++] = child;
    return 0;
}

static bool is_traversed_in_order(PyObject *object) {
    return !PyFunction_Check(object) && !PySlice_Check(object) && !Py_IS_TYPE(object, &PyFilter_Type) &&
           !PyExceptionInstance_Check(object);
}

/* Holds the children while the container's own destructor runs, and then releases them. False if it cannot. */
static __attribute__((noinline)) bool free_container(PyObject *object, int depth) {
    Children children;
    children.count = 0;
    if (Py_TYPE(object)->tp_traverse(object, collect_child, &children) != 0) return false;
    int dying = 0;
    for (int index = 0; index < children.count; index++) dying += Py_REFCNT(children.items[index]) == 1;
    if (dying > 1 && !is_traversed_in_order(object)) return false;
    for (int index = 0; index < children.count; index++) Py_INCREF(children.items[index]);
    Py_DECREF(object);
    for (int index = 0; index < children.count; index++) release_child(children.items[index], depth);
    return true;
}

/* Whether it has ended, or waits where closing it runs none of its code. */
static bool is_plain_generator(PyObject *object) {
    if (!PyGen_CheckExact(object) && !PyCoro_CheckExact(object)) return false;
    PyGenObject *generator = (PyGenObject *)object;
    Frame *frame = &generator->gi_iframe;
    bool closes_plainly = PyGen_CheckExact(object) && generator->gi_frame_state == FRAME_SUSPENDED &&
                          frame->instr_ptr->op.arg & RESUME_OPARG_DEPTH1_MASK && frame->frame_obj == NULL && frame->f_locals == NULL;
    /* CPython initializes the origin only in a coroutine. */
    if (PyCoro_CheckExact(object) && generator->gi_origin_or_finalizer != NULL) return false;
    return (generator->gi_frame_state == FRAME_CLEARED || closes_plainly) && generator->gi_weakreflist == NULL &&
           generator->gi_exc_state.exc_value == NULL && Py_REFCNT(_PyFrame_GetCode(frame)) > 1 + closes_plainly &&
           PyUnicode_CheckExact(generator->gi_name) && PyUnicode_CheckExact(generator->gi_qualname);
}

static void release_reference(_PyStackRef *place, int depth) {
    PyObject *owned = (PyObject *)place->bits;
    *place = PyStackRef_NULL;
    if (IS_OBJECT(owned)) release_child(owned, depth);
}

static void free_generator(PyGenObject *generator, int depth) {
    Frame *frame = &generator->gi_iframe;
    PyObject_GC_UnTrack(generator);
    if (generator->gi_frame_state != FRAME_CLEARED) {
        generator->gi_frame_state = FRAME_CLEARED;
        while (frame->stackpointer > frame->localsplus) release_reference(--frame->stackpointer, depth);
        release_reference(&frame->f_funcobj, depth);
    }
    PyStackRef_CLOSE(frame->f_executable);
    Py_DECREF(generator->gi_name);
    Py_DECREF(generator->gi_qualname);
    free_memory((PyObject *)generator);
}

/* For an object that has only this one child, and does without it. That is quicker than `free_container`. */
static inline void free_holder(PyObject *object, void *field, int depth) {
    PyObject **place = field, *child = *place;
    *place = NULL;
    Py_DECREF(object);
    release_child(child, depth);
}

/* Releases a reference that is the last, or that must wait its turn behind a deferred one. */
static void release(PyObject *object, int depth) {
    PyTypeObject *type = Py_TYPE(object);
    bool is_next = deferred.length == 0 && depth <= MAX_DEPTH;
    if (is_next && type == &PyTuple_Type) {
        free_tuple((PyTupleObject *)object, depth);
    } else if (is_next && type == &PyList_Type) {
        free_list((PyListObject *)object, depth);
    } else if (is_next && type->tp_dealloc == class_dealloc && is_plain_instance(object)) {
        free_instance(object, depth);
    } else if (is_leaf(type)) {
        Py_DECREF(object);
    } else if (!is_next) {
        defer(object);
    } else if (type == &PyListIter_Type || type == &PyTupleIter_Type) {
        free_holder(object, &((_PyListIterObject *)object)->it_seq, depth);
    } else if (type == &PyCell_Type) {
        free_holder(object, &((PyCellObject *)object)->ob_ref, depth);
    } else if (is_plain_generator(object)) {
        free_generator((PyGenObject *)object, depth);
    } else if (!is_plain_container(object)) {
        defer(object);
    } else if (type == &PyDict_Type && ((PyDictObject *)object)->ma_values == NULL) {
        release_entries(((PyDictObject *)object)->ma_keys, depth);
        Py_DECREF(object);
    } else if (PyAnySet_CheckExact(object)) {
        release_members((PySetObject *)object, depth);
        Py_DECREF(object);
    } else if (!free_container(object, depth)) {
        defer(object);
    }
}

/* Releases a reference, and returns whether anything is deferred. */
uintptr_t jitd_release_or_defer(PyObject *value) {
    if (IS_OBJECT(value)) release_child(value, 0);
    return deferred.length != 0;
}

/* A guess for the profiler, which does not look at the object's children. */
bool jitd_can_free_at_once(PyObject *object) {
    PyTypeObject *type = Py_TYPE(object);
    if (type->tp_dealloc == class_dealloc) return is_plain_instance(object) || is_plain_subclass(object);
    return is_leaf(type) || type == &PyList_Type || type == &PyTuple_Type || is_plain_generator(object) ||
           is_plain_container(object);
}

void jitd_release(PyObject *value) {
    if (IS_OBJECT(value)) Py_DECREF(value);
}

void jitd_retain(PyObject *value) {
    if (IS_OBJECT(value)) Py_INCREF(value);
}
