/* Attributes at sites that see too many classes to test for each, as leaf routines.
 *
 * One table serves all such sites. An entry says, for a name and a class's version tag, where instances keep
 * the attribute and what the class has under that name. CPython gives a class a new tag at each change to it or
 * its bases, so an entry needs no invalidation, and can borrow what it has found.
 * An entry that loses its place moves to the neighboring one, so that two hot names need not evict each other.
 *
 * Two things change without a new tag, and are tested at each use: the names that instances share, which only
 * grow, and the class of what was found. */

#include "jitd.h"

enum { ENTRY_BITS = 12 };

/* Where an instance may have the attribute. */
typedef enum { NOWHERE, IN_MEMBER, IN_VALUES, IN_DICT, IS_CLASS } Storage;

typedef struct {
    uint32_t version;
    /* Of the member, or of the inline values. */
    uint32_t offset;
    PyObject *name;
    /* What the class has under the name, or NULL. ABSENT if only guest code could tell. */
    PyObject *shared;
    uint8_t storage;
    /* The index among the inline values, or negative if the name was not among the first `known_names`. */
    int8_t index;
    uint8_t known_names;
    /* Where the last instance that had a dict with its own table kept the name. */
    uint8_t hint;
    /* The class loads as `object` does, and has no `__getattr__` either, and stores as `object` does. */
    bool loads_plainly, misses_plainly, stores_plainly;
    /* `object.__setattr__` would store it, whatever the class has in its place. */
    bool is_storable;
} Resolution;

static Resolution table[1 << ENTRY_BITS];
static bool is_in_use;

/* Another interpreter hands out the same tags again. */
void jitd_clear_attribute_cache(void) {
    if (is_in_use) memset(table, 0, sizeof table);
    is_in_use = false;
}

static PyObject **place_in_class(PyTypeObject *type, PyObject *name) {
    PyObject *dict = type->tp_dict;
    if (dict == NULL) {
        /* A builtin class has its dict in the interpreter's state. */
        if ((dict = PyType_GetDict(type)) == NULL) return (PyObject **)ABSENT;
        Py_DECREF(dict);
    }
    return jitd_dict_place((PyDictObject *)dict, name);
}

/* Where the first class in the method resolution order has the name, in the form of `jitd_dict_place`. */
static PyObject **search_order(PyTypeObject *type, PyObject *name) {
    if (type->tp_mro == NULL) return (PyObject **)ABSENT;
    PyObject **place = NULL;
    for (Py_ssize_t index = 0; place == NULL && index < PyTuple_GET_SIZE(type->tp_mro); index++) {
        place = place_in_class((PyTypeObject *)PyTuple_GET_ITEM(type->tp_mro, index), name);
    }
    return place;
}

/* Whether the class's order is itself, and then the order of its base. */
static bool extends_order_of_base(PyTypeObject *type) {
    PyTupleObject *own = (PyTupleObject *)type->tp_mro, *rest = type->tp_base ? (PyTupleObject *)type->tp_base->tp_mro : NULL;
    return own != NULL && rest != NULL && Py_SIZE(own) == Py_SIZE(rest) + 1 && own->ob_item[0] == (PyObject *)type &&
           memcmp(own->ob_item + 1, rest->ob_item, Py_SIZE(rest) * sizeof *rest->ob_item) == 0;
}

/* Like `_PyType_Lookup`, which may run guest code and changes reference counts. */
static PyObject *find_in_class(PyTypeObject *type, PyObject *name) {
    /* A class with a counter among its attributes soon runs out of tags. Its base's entries still serve. */
    bool asks_base = type->tp_version_tag == 0 && _Py_IsImmortal(name) && extends_order_of_base(type) &&
                     jitd_has_lasting_tag(type->tp_base);
    PyObject **place = asks_base ? place_in_class(type, name) : search_order(type, name);
    if (place == NULL && asks_base) return jitd_class_entry(type->tp_base, name);
    return IS_OBJECT(place) ? *place : (PyObject *)place;
}

static bool inherits(PyTypeObject *type, PyTypeObject *base, PyObject *name) {
    return find_in_class(type, name) == find_in_class(base, name);
}

static inline Py_ssize_t shared_names(PyTypeObject *type) {
    return ((PyHeapTypeObject *)type)->ht_cached_keys->dk_nentries;
}

/* The definition of one of `__slots__`, if that is what the descriptor is. */
static PyMemberDef *as_member(PyTypeObject *type, PyObject *descriptor) {
    if (!IS_OBJECT(descriptor) || !Py_IS_TYPE(descriptor, &PyMemberDescr_Type)) return NULL;
    PyMemberDef *member = ((PyMemberDescrObject *)descriptor)->d_member;
    bool is_plain = member->type == Py_T_OBJECT_EX && (member->flags & ~Py_READONLY) == 0;
    return is_plain && PyType_IsSubtype(type, PyDescr_TYPE(descriptor)) ? member : NULL;
}

/* A method in C raises when it is bound to an instance of another class than its own. */
static bool is_misplaced(PyTypeObject *type, PyObject *entry) {
    bool is_native = entry != NULL && (Py_IS_TYPE(entry, &PyMethodDescr_Type) || Py_IS_TYPE(entry, &PyWrapperDescr_Type));
    return is_native && !PyType_IsSubtype(type, PyDescr_TYPE(entry));
}

/* `object.__setattr__` refuses an instance of a class that has another way to store in C. */
bool jitd_allows_generic_store(PyTypeObject *type) {
    for (; type != NULL; type = type->tp_base) {
        PyObject *method = find_in_class(type, jitd_names.__setattr__);
        if (type->tp_setattro != PyObject_GenericSetAttr && !(IS_OBJECT(method) && PyFunction_Check(method))) return false;
    }
    return true;
}

static Resolution look_up(PyTypeObject *type, PyObject *name) {
    Resolution entry = {.version = type->tp_version_tag, .name = name, .shared = find_in_class(type, name), .index = -1};
    if (entry.shared == ABSENT) return entry;
    entry.misses_plainly = type->tp_getattro == PyObject_GenericGetAttr;
    entry.loads_plainly = entry.misses_plainly || (PyType_HasFeature(type, Py_TPFLAGS_HEAPTYPE) &&
                                                   inherits(type, &PyBaseObject_Type, jitd_names.__getattribute__));
    entry.loads_plainly &= !is_misplaced(type, entry.shared);
    entry.stores_plainly = type->tp_setattro == PyObject_GenericSetAttr;
    entry.is_storable = entry.stores_plainly || jitd_allows_generic_store(type);

    PyMemberDef *member = as_member(type, entry.shared);
    if (member != NULL) {
        entry.storage = IN_MEMBER;
        entry.offset = member->offset;
        entry.is_storable &= !(member->flags & Py_READONLY);
    } else if (name == jitd_names.__class__ && entry.shared == find_in_class(&PyBaseObject_Type, name)) {
        entry.storage = IS_CLASS;
    } else if (PyType_HasFeature(type, Py_TPFLAGS_INLINE_VALUES)) {
        entry.storage = IN_VALUES;
        entry.offset = type->tp_basicsize;
        entry.index = jitd_shared_index((PyHeapTypeObject *)type, name);
        entry.known_names = shared_names(type);
    } else if (PyType_HasFeature(type, Py_TPFLAGS_MANAGED_DICT) || type->tp_dictoffset != 0) {
        entry.storage = IN_DICT;
    }
    return entry;
}

/* Whether no other string can get the name's address while the class has this tag. */
static bool has_lasting_name(const Resolution *entry, PyTypeObject *type) {
    if (_Py_IsImmortal(entry->name)) return true;
    if (entry->index >= 0) return DK_UNICODE_ENTRIES(((PyHeapTypeObject *)type)->ht_cached_keys)[entry->index].me_key == entry->name;
    /* A key comes right before its value. */
    PyObject **place = IS_OBJECT(entry->shared) ? search_order(type, entry->name) : NULL;
    return IS_OBJECT(place) && place[-1] == entry->name;
}

static inline Resolution *entry_for(PyTypeObject *type, PyObject *name) {
    /* Tags are consecutive and names evenly spaced, so a plainer hash makes whole families collide. */
    uint32_t mixed = type->tp_version_tag * 0x9E3779B1u + (uint32_t)(uintptr_t)name * 0x85EBCA6Bu;
    return &table[mixed >> (32 - ENTRY_BITS)];
}

static inline bool is_current(const Resolution *entry, PyTypeObject *type, PyObject *name) {
    return entry->version == type->tp_version_tag && entry->name == name &&
           (entry->index >= 0 || entry->storage != IN_VALUES || entry->known_names == shared_names(type));
}

static __attribute__((noinline)) Resolution *resolve_elsewhere(Resolution *entry, PyTypeObject *type, PyObject *name) {
    Resolution *neighbor = &table[(entry - table) ^ 1];
    if (is_current(neighbor, type, name)) return neighbor;
    static Resolution passing;
    bool has_tag = jitd_has_lasting_tag(type);
    Resolution found = look_up(type, name);
    if (!has_tag || !has_lasting_name(&found, type)) {
        passing = found;
        return &passing;
    }
    is_in_use = true;
    /* The class may have got its tag only now. */
    entry = entry_for(type, name);
    if (entry->name != NULL && (entry->name != name || entry->version != found.version)) table[(entry - table) ^ 1] = *entry;
    *entry = found;
    return entry;
}

/* The result is valid until the next call. */
static inline Resolution *resolve(PyTypeObject *type, PyObject *name) {
    Resolution *entry = entry_for(type, name);
    return __builtin_expect(is_current(entry, type, name), true) ? entry : resolve_elsewhere(entry, type, name);
}

static inline void *field_of(PyObject *object, const Resolution *resolution) {
    return (char *)object + resolution->offset;
}

static inline bool has_inline_values(PyObject *object, const Resolution *resolution) {
    return resolution->storage == IN_VALUES && ((PyDictValues *)field_of(object, resolution))->valid;
}

/* The dict of an instance that may have one. ABSENT if its place depends on the instance's size. */
static inline PyDictObject *dict_of(PyObject *object) {
    PyTypeObject *type = Py_TYPE(object);
    if (PyType_HasFeature(type, Py_TPFLAGS_MANAGED_DICT)) return _PyObject_ManagedDictPointer(object)->dict;
    return type->tp_dictoffset > 0 ? *(PyDictObject **)((char *)object + type->tp_dictoffset) : (PyDictObject *)ABSENT;
}

/* Like `jitd_dict_place`. Instances of one class mostly get their attributes in the same order. */
static inline PyObject **place_in_dict(PyDictObject *dict, Resolution *resolution) {
    if (!IS_OBJECT(dict)) return (PyObject **)dict;
    PyDictKeysObject *keys = dict->ma_keys;
    if (keys->dk_kind != DICT_KEYS_UNICODE) return jitd_dict_place(dict, resolution->name);
    PyDictUnicodeEntry *entries = DK_UNICODE_ENTRIES(keys);
    if (resolution->hint < keys->dk_nentries && entries[resolution->hint].me_key == resolution->name) {
        return &entries[resolution->hint].me_value;
    }
    PyObject **place = jitd_dict_place(dict, resolution->name);
    if (IS_OBJECT(place)) resolution->hint = ((char *)place - (char *)entries) / sizeof *entries;
    return place;
}

/* The getters of a static method and of a named tuple's field return what something else holds. */
static __attribute__((noinline)) PyObject *borrow_through(PyObject *descriptor, PyObject *object, PyTypeObject *type) {
    PyTypeObject *kind = Py_TYPE(descriptor);
    bool is_field = object != NULL && PyTuple_Check(object) && jitd_is_field(descriptor);
    if (!is_field && kind != &PyStaticMethod_Type) return NULL;
    PyObject *value = kind->tp_descr_get(descriptor, object, (PyObject *)type);
    if (value == NULL) PyErr_Clear();
    Py_XDECREF(value);
    return value;
}

static __attribute__((noinline)) PyObject *load_from_class(PyTypeObject *type, PyObject *name) {
    if (Py_TYPE(type)->tp_getattro != PyType_Type.tp_getattro) return NULL;
    PyObject *above = resolve(Py_TYPE(type), name)->shared;
    if (above == ABSENT) return NULL;
    if (above != NULL && Py_TYPE(above)->tp_descr_set != NULL) {
        bool is_name = name == jitd_names.__name__ && PyType_HasFeature(type, Py_TPFLAGS_HEAPTYPE) &&
                       above == resolve(&PyType_Type, name)->shared;
        return is_name ? ((PyHeapTypeObject *)type)->ht_name : NULL;
    }
    PyObject *shared = resolve(type, name)->shared;
    if (shared == NULL) return above == NULL ? ABSENT : NULL;
    if (shared == ABSENT) return NULL;
    return Py_TYPE(shared)->tp_descr_get == NULL || PyFunction_Check(shared) ? shared : borrow_through(shared, NULL, type);
}

static __attribute__((noinline)) PyObject *load_in_any_way(PyObject *object, PyObject *name) {
    PyTypeObject *type = Py_TYPE(object);
    Resolution *resolution = resolve(type, name);
    if (!resolution->loads_plainly) return PyType_Check(object) ? load_from_class((PyTypeObject *)object, name) : NULL;
    PyObject *shared = resolution->shared, *own = NULL;
    if (resolution->storage == IN_MEMBER) {
        own = *(PyObject **)field_of(object, resolution);
        shared = NULL;
    } else if (resolution->storage == IS_CLASS) {
        return (PyObject *)type;
    } else if (shared != NULL && Py_TYPE(shared)->tp_descr_set != NULL) {
        return borrow_through(shared, object, type);
    } else if (has_inline_values(object, resolution)) {
        own = resolution->index < 0 ? NULL : ((PyDictValues *)field_of(object, resolution))->values[resolution->index];
    } else if (resolution->storage != NOWHERE) {
        PyObject **place = place_in_dict(dict_of(object), resolution);
        if (place == (PyObject **)ABSENT) return NULL;
        own = place ? *place : NULL;
    }
    if (own != NULL) return own;
    if (shared == NULL) return resolution->misses_plainly ? ABSENT : NULL;
    if (Py_TYPE(shared)->tp_descr_get == NULL) return shared;
    if (PyType_HasFeature(Py_TYPE(shared), Py_TPFLAGS_METHOD_DESCRIPTOR)) return (PyObject *)((uintptr_t)shared | IS_UNBOUND);
    return borrow_through(shared, object, type);
}

/* A borrowed reference to the attribute, with IS_UNBOUND added for a method that needs the object as its first
 * argument. ABSENT if the load would raise AttributeError, and NULL if only the general case can tell. */
PyObject *jitd_try_attribute(PyObject *object, PyObject *name) {
    /* A field and a method come first, with no call and thus no prologue. */
    const Resolution *entry = entry_for(Py_TYPE(object), name);
    if (is_current(entry, Py_TYPE(object), name) && entry->loads_plainly) {
        bool is_inline = has_inline_values(object, entry);
        if (is_inline && entry->index >= 0) {
            PyObject *own = ((PyDictValues *)field_of(object, entry))->values[entry->index];
            if (own != NULL && entry->shared == NULL) return own;
        } else if ((is_inline || entry->storage == NOWHERE) && entry->shared != NULL && PyFunction_Check(entry->shared)) {
            return (PyObject *)((uintptr_t)entry->shared | IS_UNBOUND);
        }
    }
    return load_in_any_way(object, name);
}

/* A dict must have the name already, and no watcher. */
static inline PyObject **place_to_store(PyObject *object, Resolution *resolution, bool is_generic) {
    if (!resolution->is_storable || !(is_generic || resolution->stores_plainly)) return NULL;
    if (resolution->storage == IN_MEMBER) return field_of(object, resolution);
    if (resolution->storage != IN_VALUES && resolution->storage != IN_DICT) return NULL;
    if (resolution->shared != NULL && Py_TYPE(resolution->shared)->tp_descr_set != NULL) return NULL;
    PyDictObject *dict = dict_of(object);
    if (dict == NULL && has_inline_values(object, resolution)) {
        return resolution->index < 0 ? NULL : &((PyDictValues *)field_of(object, resolution))->values[resolution->index];
    }
    if (!IS_OBJECT(dict) || (dict->_ma_watcher_tag & DICT_WATCHER_MASK) != 0) return NULL;
    PyObject **place = place_in_dict(dict, resolution);
    return IS_OBJECT(place) ? place : NULL;
}

bool jitd_can_store_attribute(PyObject *object, PyObject *name, bool is_generic) {
    return place_to_store(object, resolve(Py_TYPE(object), name), is_generic) != NULL;
}

/* Returns the old value, owned, or ABSENT if there was none. NULL if only the general case can do the store.
 * A generic store is that of `object.__setattr__`. */
PyObject *jitd_try_store_attribute(PyObject *object, PyObject *name, PyObject *value, uintptr_t is_generic) {
    Resolution *resolution = resolve(Py_TYPE(object), name);
    PyObject **place = place_to_store(object, resolution, is_generic);
    if (place == NULL) return NULL;
    PyObject *old = *place;
    *place = Py_NewRef(value);
    if (old != NULL) return old;
    if (resolution->storage == IN_VALUES) _PyDictValues_AddToInsertionOrder(field_of(object, resolution), resolution->index);
    return ABSENT;
}

/* What the class or one of its bases has under the name: NULL if nothing, and ABSENT if only guest code could tell. */
PyObject *jitd_class_entry(PyTypeObject *type, PyObject *name) {
    return resolve(type, name)->shared;
}

/* Whether `__class__` is sure to give an instance's real class. */
bool jitd_tells_its_class(PyTypeObject *type) {
    const Resolution *resolution = resolve(type, jitd_names.__class__);
    return type == &PyType_Type || (resolution->storage == IS_CLASS && resolution->loads_plainly);
}
