/* Lookups as leaf routines. Each gives up where it would need a `__hash__` or an `__eq__` that may be guest code. */

#include "jitd.h"

static inline bool is_compact_int(PyObject *object) {
    return PyLong_CheckExact(object) && _PyLong_IsCompact((PyLongObject *)object);
}

static bool has_builtin_hash(PyObject *key) {
    hashfunc hash = Py_TYPE(key)->tp_hash;
    return hash == PyUnicode_Type.tp_hash || hash == PyLong_Type.tp_hash || hash == PyObject_GenericHash || key == Py_None;
}

static __attribute__((noinline)) Py_hash_t try_any_hash(PyObject *key) {
    if (!PyTuple_CheckExact(key)) return has_builtin_hash(key) ? Py_TYPE(key)->tp_hash(key) : -1;
    if (((PyTupleObject *)key)->ob_hash != -1) return ((PyTupleObject *)key)->ob_hash;
    for (Py_ssize_t index = 0; index < Py_SIZE(key); index++) {
        if (!has_builtin_hash(PyTuple_GET_ITEM(key, index))) return -1;
    }
    return PyTuple_Type.tp_hash(key);
}

/* Negative one if only guest code could tell. */
static inline Py_hash_t try_hash(PyObject *key) {
    if (PyUnicode_CheckExact(key) && ((PyASCIIObject *)key)->hash != -1) return ((PyASCIIObject *)key)->hash;
    if (!is_compact_int(key)) return try_any_hash(key);
    Py_ssize_t number = _PyLong_CompactValue((PyLongObject *)key);
    return number == -1 ? -2 : number;
}

Py_hash_t jitd_try_hash(PyObject *key) {
    return try_hash(key);
}

static inline int try_equal_scalars(PyObject *left, PyObject *right) {
    if (Py_TYPE(left) != Py_TYPE(right)) return -1;
    if (PyUnicode_CheckExact(left)) return jitd_are_strings_equal(left, right);
    if (is_compact_int(left) && is_compact_int(right)) {
        return _PyLong_CompactValue((PyLongObject *)left) == _PyLong_CompactValue((PyLongObject *)right);
    }
    return PyLong_CheckExact(left) ? PyLong_Type.tp_richcompare(left, right, Py_EQ) == Py_True : -1;
}

static __attribute__((noinline)) int try_equal_tuples(PyObject *left, PyObject *right) {
    for (Py_ssize_t index = 0; index < Py_MIN(Py_SIZE(left), Py_SIZE(right)); index++) {
        PyObject *first = PyTuple_GET_ITEM(left, index), *second = PyTuple_GET_ITEM(right, index);
        int equal = first == second ? 1 : try_equal_scalars(first, second);
        if (equal != 1) return equal;
    }
    return Py_SIZE(left) == Py_SIZE(right);
}

/* Likewise. */
static inline int try_equal(PyObject *left, PyObject *right) {
    return PyTuple_CheckExact(left) && PyTuple_CheckExact(right) ? try_equal_tuples(left, right) : try_equal_scalars(left, right);
}

/* An index has one to eight bytes. Shifts pick them out of a word, since a branch would be hard to predict. Entries
 * follow the indices, in all but the one empty table. */
static inline Py_ssize_t index_at(PyDictKeysObject *keys, size_t slot) {
    int log2_width = keys->dk_log2_index_bytes - keys->dk_log2_size, spare_bits = 64 - (8 << log2_width);
    uint64_t word;
    memcpy(&word, (char *)keys + offsetof(PyDictKeysObject, dk_indices) + (slot << log2_width), sizeof word);
    return (int64_t)(word << spare_bits) >> spare_bits;
}

/* The entry's index, DKIX_EMPTY, or DKIX_ERROR if only guest code could tell. */
static inline __attribute__((always_inline)) Py_ssize_t find_entry(PyDictKeysObject *keys, PyObject *key, Py_hash_t hash) {
    if (hash == -1) return DKIX_ERROR;
    if (keys->dk_nentries == 0) return DKIX_EMPTY;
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

/* For a dict of strings. One with a split table shares its keys, and may have no value for some. */
static inline PyObject **place_of_value(PyDictObject *dict, Py_ssize_t index) {
    if (dict->ma_values == NULL) return &DK_UNICODE_ENTRIES(dict->ma_keys)[index].me_value;
    return dict->ma_values->values[index] ? &dict->ma_values->values[index] : NULL;
}

/* Like `jitd_dict_place`, for a key that has this hash. */
__attribute__((noinline)) PyObject **jitd_search_dict(PyDictObject *dict, PyObject *key, Py_hash_t hash) {
    PyDictKeysObject *keys = dict->ma_keys;
    Py_ssize_t index = find_entry(keys, key, hash);
    if (index < 0) return index == DKIX_EMPTY ? NULL : (PyObject **)ABSENT;
    return DK_IS_UNICODE(keys) ? place_of_value(dict, index) : &DK_ENTRIES(keys)[index].me_value;
}

/* Where the key's value is: NULL if there is none, and ABSENT if only guest code could tell. */
PyObject **jitd_dict_place(PyDictObject *dict, PyObject *key) {
    /* For a string in a small table of strings, addresses and hashes mostly settle it, with no call. */
    PyDictKeysObject *keys = dict->ma_keys;
    if (DK_IS_UNICODE(keys) && keys->dk_log2_size < 8 && PyUnicode_CheckExact(key) && ((PyASCIIObject *)key)->hash != -1) {
        Py_hash_t hash = ((PyASCIIObject *)key)->hash;
        for (size_t slot = hash, perturbation = hash;; perturbation >>= 5, slot = slot * 5 + perturbation + 1) {
            int8_t index = keys->dk_indices[slot & (DK_SIZE(keys) - 1)];
            if (index == DKIX_EMPTY) return NULL;
            if (index == DKIX_DUMMY) continue;
            PyObject *other = DK_UNICODE_ENTRIES(keys)[index].me_key;
            if (other == key) return place_of_value(dict, index);
            if (((PyASCIIObject *)other)->hash == hash) break;
        }
    }
    return jitd_search_dict(dict, key, try_hash(key));
}

/* Where a dict of strings has this very key: the class of its table, and above that the key's offset. Zero if not. */
uint32_t jitd_key_position(PyDictObject *dict, PyObject *key) {
    PyDictKeysObject *keys = dict->ma_keys;
    PyObject **place = keys->dk_kind == DICT_KEYS_UNICODE ? jitd_dict_place(dict, key) : NULL;
    ptrdiff_t offset = IS_OBJECT(place) && place[-1] == key ? (char *)(place - 1) - (char *)keys : 0;
    return offset == 0 || offset > INT16_MAX ? 0 : offset << 16 | keys->dk_kind << 8 | keys->dk_log2_index_bytes;
}

/* Whether a table of that class has a key at that offset. A saved profile may say anything. */
bool jitd_is_key_position(uint32_t position) {
    uint32_t log2_bytes = position & 0xFF, kind = position >> 8 & 0xFF, offset = position >> 16;
    if (kind != DICT_KEYS_UNICODE || log2_bytes < 3 || log2_bytes > 15) return false;
    uint32_t capacity = (1u << (log2_bytes - (log2_bytes >= 8))) * 2 / 3;
    uint32_t distance = offset - offsetof(PyDictKeysObject, dk_indices) - (1u << log2_bytes);
    return distance % sizeof(PyDictUnicodeEntry) == 0 && distance / sizeof(PyDictUnicodeEntry) < capacity;
}

/* Adds a key that the dict is known to lack, by `jitd_dict_place`, and that no watcher is to hear of. False without memory. */
uintptr_t jitd_add_entry(PyObject *dict, PyObject *key, PyObject *value) {
    if (PyDict_SetItem(dict, key, value) == 0) return true;
    PyErr_Clear();
    return false;
}

static int is_in_set(PySetObject *set, PyObject *key, Py_hash_t hash) {
    if (hash == -1) return -1;
    FOR_EACH_PROBE(entry, set, hash) {
        if (entry->key == NULL) return 0;
        int equal = jitd_is_same_member(set, entry, key, hash) ? 1 : entry->hash == hash ? try_equal(entry->key, key) : 0;
        if (equal != 0) return equal;
    }
}

/* Like `jitd_try_contains` for a dict or a set, and a key that has this hash. */
Py_ssize_t jitd_contains_by_hash(PyObject *container, PyObject *key, Py_hash_t hash) {
    if (!PyDict_Check(container)) return is_in_set((PySetObject *)container, key, hash);
    PyObject **place = jitd_search_dict((PyDictObject *)container, key, hash);
    return place == (PyObject **)ABSENT ? -1 : place != NULL;
}

static bool is_plain_key(PyObject *key) { return PyUnicode_CheckExact(key) || PyLong_CheckExact(key) || key == Py_None; }

static int is_in_sequence(PyObject *sequence, PyObject *key) {
    PyObject **items = PySequence_Fast_ITEMS(sequence);
    Py_ssize_t index = 0;
    /* Ints of one digit come first, in a loop that makes no call. */
    if (is_compact_int(key)) {
        Py_ssize_t number = _PyLong_CompactValue((PyLongObject *)key);
        for (; index < Py_SIZE(sequence) && is_compact_int(items[index]); index++) {
            if (_PyLong_CompactValue((PyLongObject *)items[index]) == number) return 1;
        }
    }
    for (; index < Py_SIZE(sequence); index++) {
        if (items[index] == key) return 1;
        if (!is_plain_key(key) || !is_plain_key(items[index])) return -1;
        if (try_equal(items[index], key) > 0) return 1;
    }
    return 0;
}

/* `key in container`, or negative one if only guest code could tell. */
Py_ssize_t jitd_try_contains(PyObject *container, PyObject *key) {
    if (PyAnySet_CheckExact(container)) return is_in_set((PySetObject *)container, key, try_hash(key));
    if (PyTuple_CheckExact(container) || PyList_CheckExact(container)) return is_in_sequence(container, key);
    if (PyUnicode_CheckExact(container) && PyUnicode_CheckExact(key) && PyUnicode_GET_LENGTH(key) == 1) {
        return PyUnicode_FindChar(container, PyUnicode_READ_CHAR(key, 0), 0, PyUnicode_GET_LENGTH(container), 1) >= 0;
    }
    /* A text of another width would have to be converted, which can fail. */
    if (PyUnicode_CheckExact(container) && PyUnicode_CheckExact(key) && PyUnicode_KIND(container) == PyUnicode_KIND(key)) {
        return PyUnicode_Contains(container, key);
    }
    PyObject *name = jitd_names.__contains__;
    bool is_dict = PyDict_CheckExact(container) ||
                   (PyDict_Check(container) && jitd_class_entry(Py_TYPE(container), name) == jitd_class_entry(&PyDict_Type, name));
    PyObject **place = is_dict ? jitd_dict_place((PyDictObject *)container, key) : (PyObject **)ABSENT;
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
    return find_entry(type->ht_cached_keys, name, try_hash(name));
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

/* Whether it is a dict whose values are an instance's, or a view of or an iterator over such a dict. */
bool jitd_has_split_table(PyObject *object) {
    static_assert(offsetof(_PyDictViewObject, dv_dict) == offsetof(DictIterator, dict), "DictIterator.dict");
    bool has_dict = Py_IS_TYPE(object, &PyDictKeys_Type) || Py_IS_TYPE(object, &PyDictValues_Type) ||
                    Py_IS_TYPE(object, &PyDictItems_Type) || Py_IS_TYPE(object, &PyDictIterKey_Type) ||
                    Py_IS_TYPE(object, &PyDictIterValue_Type) || Py_IS_TYPE(object, &PyDictIterItem_Type);
    PyObject *dict = has_dict ? (PyObject *)((DictIterator *)object)->dict : object;
    return dict != NULL && PyDict_Check(dict) && ((PyDictObject *)dict)->ma_values != NULL;
}

/* The position of the first entry from `position` on that has not been deleted, or else the number of entries. */
Py_ssize_t jitd_next_position(PyDictKeysObject *keys, Py_ssize_t position) {
    for (; position < keys->dk_nentries; position++) {
        if (DK_IS_UNICODE(keys) ? DK_UNICODE_ENTRIES(keys)[position].me_value : DK_ENTRIES(keys)[position].me_value) break;
    }
    return position;
}

/* Gives the names places among the inline values of a class that has nothing but those, as the stores to its first
 * instance would. CPython has no function for that, so this stores to an instance that nothing else gets to see. */
void jitd_share_names(PyTypeObject *type, PyObject *const *names, size_t count) {
    PyObject *instance = PyType_GenericAlloc(type, 0);
    if (instance != NULL) {
        _PyGC_SET_FINALIZED(instance);
        PyObject *dict = PyObject_GenericGetDict(instance, NULL);
        for (size_t index = 0; dict != NULL && index < count; index++) {
            if (PyDict_SetItem(dict, names[index], Py_None) < 0) break;
        }
        Py_XDECREF(dict);
        Py_DECREF(instance);
    }
    PyErr_Clear();
}
