/* Lookups as leaf routines. Each gives up where it would need a `__hash__` or an `__eq__` that may be guest code. */

#include "jitd.h"

/* Negative one if only guest code could tell. */
static inline Py_hash_t try_hash(PyObject *key) {
    PyTypeObject *type = Py_TYPE(key);
    if (type == &PyUnicode_Type && ((PyASCIIObject *)key)->hash != -1) return ((PyASCIIObject *)key)->hash;
    bool is_builtin = type == &PyUnicode_Type || type == &PyLong_Type || type->tp_hash == PyObject_GenericHash;
    return is_builtin ? type->tp_hash(key) : -1;
}

static int try_equal(PyObject *left, PyObject *right) {
    bool is_builtin = Py_TYPE(left) == Py_TYPE(right) && (PyUnicode_CheckExact(left) || PyLong_CheckExact(left));
    return is_builtin ? Py_TYPE(left)->tp_richcompare(left, right, Py_EQ) == Py_True : -1;
}

static Py_ssize_t index_at(PyDictKeysObject *keys, size_t slot) {
    switch (keys->dk_log2_index_bytes - keys->dk_log2_size) {
    case 0: return ((int8_t *)keys->dk_indices)[slot];
    case 1: return ((int16_t *)keys->dk_indices)[slot];
    case 2: return ((int32_t *)keys->dk_indices)[slot];
    default: return ((int64_t *)keys->dk_indices)[slot];
    }
}

/* The entry's index, DKIX_EMPTY, or DKIX_ERROR if only guest code could tell. */
static inline Py_ssize_t find_entry(PyDictKeysObject *keys, PyObject *key) {
    Py_hash_t hash = try_hash(key);
    if (hash == -1) return DKIX_ERROR;
    size_t mask = DK_SIZE(keys) - 1, slot = hash & mask, perturbation = hash;
    for (Py_ssize_t index; (index = index_at(keys, slot)) != DKIX_EMPTY;) {
        if (index >= 0) {
            bool has_text_keys = DK_IS_UNICODE(keys);
            PyObject *other = has_text_keys ? DK_UNICODE_ENTRIES(keys)[index].me_key : DK_ENTRIES(keys)[index].me_key;
            if (other == key) return index;
            if (hash == (has_text_keys ? ((PyASCIIObject *)other)->hash : DK_ENTRIES(keys)[index].me_hash)) {
                int equal = try_equal(other, key);
                if (equal != 0) return equal > 0 ? index : DKIX_ERROR;
            }
        }
        perturbation >>= 5;
        slot = (slot * 5 + perturbation + 1) & mask;
    }
    return DKIX_EMPTY;
}

static __attribute__((noinline)) PyObject **search_dict(PyDictObject *dict, PyObject *key) {
    PyDictKeysObject *keys = dict->ma_keys;
    Py_ssize_t index = find_entry(keys, key);
    if (index < 0) return index == DKIX_EMPTY ? NULL : (PyObject **)ABSENT;
    if (dict->ma_values != NULL) return dict->ma_values->values[index] ? &dict->ma_values->values[index] : NULL;
    return DK_IS_UNICODE(keys) ? &DK_UNICODE_ENTRIES(keys)[index].me_value : &DK_ENTRIES(keys)[index].me_value;
}

/* Where the key's value is: NULL if there is none, and ABSENT if only guest code could tell. */
PyObject **jitd_dict_place(PyDictObject *dict, PyObject *key) {
    /* For a string in a small table of strings, the first probe mostly settles it. */
    PyDictKeysObject *keys = dict->ma_keys;
    if (keys->dk_kind == DICT_KEYS_UNICODE && keys->dk_log2_size < 8 && PyUnicode_CheckExact(key)) {
        Py_hash_t hash = ((PyASCIIObject *)key)->hash;
        int8_t index = keys->dk_indices[hash & (DK_SIZE(keys) - 1)];
        if (index >= 0 && DK_UNICODE_ENTRIES(keys)[index].me_key == key) return &DK_UNICODE_ENTRIES(keys)[index].me_value;
        if (index == DKIX_EMPTY && hash != -1) return NULL;
    }
    return search_dict(dict, key);
}

/* Adds a key that the dict is known to lack, by `jitd_dict_place`, and that no watcher is to hear of. False without memory. */
uintptr_t jitd_add_entry(PyObject *dict, PyObject *key, PyObject *value) {
    if (PyDict_SetItem(dict, key, value) == 0) return true;
    PyErr_Clear();
    return false;
}

/* It probes as `set_lookkey` does: in runs of ten, which are placed as a dict's single probes are. */
static int is_in_set(PySetObject *set, PyObject *key) {
    Py_hash_t hash = try_hash(key);
    if (hash == -1) return -1;
    for (size_t mask = set->mask, slot = hash & mask, perturbation = hash;;) {
        setentry *entry = &set->table[slot], *last = slot + 9 <= mask ? entry + 9 : entry;
        for (; entry <= last; entry++) {
            if (entry->key == NULL) return 0;
            int equal = entry->key == key ? 1 : entry->hash == hash ? try_equal(entry->key, key) : 0;
            if (equal != 0) return equal;
        }
        perturbation >>= 5;
        slot = (slot * 5 + perturbation + 1) & mask;
    }
}

static bool is_plain_key(PyObject *key) { return PyUnicode_CheckExact(key) || PyLong_CheckExact(key) || key == Py_None; }

static int is_in_sequence(PyObject *sequence, PyObject *key) {
    PyObject **items = PySequence_Fast_ITEMS(sequence);
    for (Py_ssize_t index = 0; index < Py_SIZE(sequence); index++) {
        if (items[index] == key) return 1;
        if (!is_plain_key(key) || !is_plain_key(items[index])) return -1;
        if (try_equal(items[index], key) > 0) return 1;
    }
    return 0;
}

/* `key in container`, or negative one if only guest code could tell. */
Py_ssize_t jitd_try_contains(PyObject *container, PyObject *key) {
    if (PyAnySet_CheckExact(container)) return is_in_set((PySetObject *)container, key);
    if (PyTuple_CheckExact(container) || PyList_CheckExact(container)) return is_in_sequence(container, key);
    if (PyUnicode_CheckExact(container) && PyUnicode_CheckExact(key) && PyUnicode_GET_LENGTH(key) == 1) {
        return PyUnicode_FindChar(container, PyUnicode_READ_CHAR(key, 0), 0, PyUnicode_GET_LENGTH(container), 1) >= 0;
    }
    /* A text of another width would have to be converted, which can fail. */
    if (PyUnicode_CheckExact(container) && PyUnicode_CheckExact(key) && PyUnicode_KIND(container) == PyUnicode_KIND(key)) {
        return PyUnicode_Contains(container, key);
    }
    PyObject **place = PyDict_CheckExact(container) ? jitd_dict_place((PyDictObject *)container, key) : (PyObject **)ABSENT;
    return place == (PyObject **)ABSENT ? -1 : place != NULL;
}

/* Whether watchers hear of each binding. An instance's attributes can be stored without that. */
bool jitd_is_watchable(PyDictObject *dict) {
    return PyDict_CheckExact(dict) && dict->ma_values == NULL && DK_IS_UNICODE(dict->ma_keys);
}

/* Two such strings are equal only if they are the same. */
bool jitd_is_interned(PyObject *object) {
    return PyUnicode_CheckExact(object) && PyUnicode_CHECK_INTERNED(object);
}

/* Whether it has the form `__name__`. */
bool jitd_is_special_name(PyObject *name) {
    Py_ssize_t length = PyUnicode_GET_LENGTH(name);
    const char *text = PyUnicode_DATA(name);
    return PyUnicode_IS_ASCII(name) && length > 4 && memcmp(text, "__", 2) == 0 && memcmp(text + length - 2, "__", 2) == 0;
}

/* Where instances keep the attribute among their inline values, or a negative number. */
Py_ssize_t jitd_shared_index(PyHeapTypeObject *type, PyObject *name) {
    return find_entry(type->ht_cached_keys, name);
}

/* What an instance has under the name: NULL if nothing, and ABSENT if only guest code could tell. */
PyObject *jitd_own_attribute(PyObject *object, PyObject *name) {
    PyTypeObject *type = Py_TYPE(object);
    if (type->tp_flags & Py_TPFLAGS_INLINE_VALUES && _PyObject_InlineValues(object)->valid) {
        Py_ssize_t index = jitd_shared_index((PyHeapTypeObject *)type, name);
        return index < 0 ? NULL : _PyObject_InlineValues(object)->values[index];
    }
    if (!(type->tp_flags & Py_TPFLAGS_MANAGED_DICT) && type->tp_dictoffset <= 0) return ABSENT;
    PyDictObject *dict = type->tp_flags & Py_TPFLAGS_MANAGED_DICT ? _PyObject_ManagedDictPointer(object)->dict
                                                                  : *(PyDictObject **)((char *)object + type->tp_dictoffset);
    PyObject **place = dict ? jitd_dict_place(dict, name) : NULL;
    return IS_OBJECT(place) ? *place : (PyObject *)place;
}
