/* CPython's free lists of numbers, tuples and lists. Using them directly saves a constructor or a destructor that would go
 * through the items once more. A debug build keeps a total of all references, and so has to run those. */

#define USES_FREE_LISTS (!TOTALS_REFERENCES)

/* The first is for tuples of one item. */
extern struct _Py_freelist *jitd_free_tuples, *jitd_free_lists, *jitd_free_ints, *jitd_free_floats;

/* An object with its class and one reference, which the collector does not track yet. NULL if there is none. */
static inline PyObject *jitd_take_free(struct _Py_freelist *list) {
    PyObject *object = USES_FREE_LISTS ? list->freelist : NULL;
    if (object != NULL) {
        list->freelist = *(void **)object;
        list->size--;
        object->ob_refcnt_full = 1;
    }
    return object;
}

enum { MAX_FREE_NUMBERS = Py_MIN(Py_ints_MAXFREELIST, Py_floats_MAXFREELIST) };

/* A free list is mostly near its capacity, so a lower limit would seldom find room. The size of a list that has been
 * finalized is negative. */
static inline bool jitd_has_room(struct _Py_freelist *list, size_t capacity) {
    return USES_FREE_LISTS && (size_t)list->size < capacity;
}

/* Takes the last reference to an object that holds nothing any more, and that the collector does not track. */
static inline void jitd_give_back(struct _Py_freelist *list, PyObject *object) {
    *(void **)object = list->freelist;
    list->freelist = object;
    list->size++;
}
