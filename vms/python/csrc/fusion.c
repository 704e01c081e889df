/* Generators that are fused into their consumers; see `translate/fusion.rs`.
 *
 * This links the frame of one at a side exit. Once the interpreter has run that frame to a yield or to its end, it does
 * what is left of a consumer that is a builtin. */

#include "jitd.h"

/* Makes the frame of a running generator the current one. `finish_callees` releases the reference that this adds. */
Frame *jitd_link_fused(PyGenObject *generator) {
    PyThreadState *tstate = PyThreadState_GetUnchecked();
    Frame *frame = &generator->gi_iframe;
    Py_INCREF(generator);
    /* The unit has kept that much of the data stack for the operands of general cases. */
    tstate->datastack_top += _PyFrame_GetCode(frame)->co_framesize;
    jitd_activate(tstate, generator);
    jitd_link_frame(tstate, frame);
    return frame;
}

/* Each of these steals the reference to `item`, which is NULL if the generator has ended. */
static PyObject *finish_search(PyObject *consumer, PyObject *generator, PyObject *item, bool wanted) {
    if (item == NULL) return PyBool_FromLong(!wanted);
    int truth = PyObject_IsTrue(item);
    Py_DECREF(item);
    return truth < 0 ? NULL : truth == wanted ? PyBool_FromLong(wanted) : PyObject_CallOneArg(consumer, generator);
}

static bool is_machine_int(PyObject *object) {
    int overflow = 1;
    if (PyLong_CheckExact(object) || PyBool_Check(object)) PyLong_AsLongAndOverflow(object, &overflow);
    return overflow == 0;
}

/* `sum` goes from machine ints to floats, which it adds with compensation, and then to any objects, and never back. */
static PyObject *finish_sum(PyObject *consumer, PyObject *generator, PyObject *item, PyObject *start) {
    if (item == NULL) return Py_NewRef(start);
    bool was_int = is_machine_int(item);
    PyObject *total = PyNumber_Add(start, item);
    Py_DECREF(item);
    if (total != NULL && (PyFloat_CheckExact(total) || PyComplex_CheckExact(total) || (was_int && is_machine_int(total)))) {
        Py_SETREF(total, PyObject_CallFunctionObjArgs(consumer, generator, total, NULL));
        return total;
    }
    while (total != NULL && (item = PyIter_Next(generator)) != NULL) {
        Py_SETREF(total, PyNumber_Add(total, item));
        Py_DECREF(item);
    }
    if (PyErr_Occurred()) Py_CLEAR(total);
    return total;
}

/* Likewise for the items of `list`, `tuple` or `join`. False if that raises. */
static bool collect(PyObject *items, PyObject *generator, PyObject *item) {
    for (; item != NULL; item = PyIter_Next(generator)) {
        int status = PyList_Append(items, item);
        Py_DECREF(item);
        if (status < 0) return false;
    }
    return !PyErr_Occurred();
}

/* Gives back the room that `list` has guessed if that was far too much, as `list` does. `sys.getsizeof` shows it. */
PyObject *jitd_trim_collection(PyListObject *items) {
    if (Py_SIZE(items) < 2 && jitd_small_lists_shrink) items->allocated = 4 * Py_SIZE(items);
    return (PyObject *)items;
}

static PyObject *finish_collection(PyObject *consumer, PyObject *receiver, PyObject *generator, PyObject *item, PyObject *items) {
    if (!collect(items, generator, item)) return NULL;
    if (consumer == (PyObject *)&PyList_Type) return Py_NewRef(jitd_trim_collection((PyListObject *)items));
    return receiver ? PyObject_CallFunctionObjArgs(consumer, receiver, items, NULL) : PyObject_CallOneArg(consumer, items);
}

/* The result of the call whose operands these are. It steals `given`, which the generator has yielded or returned. */
PyObject *jitd_finish_consumer(int sequel, PyObject *generator, PyObject *given, _PyStackRef *operands, int count) {
    PyObject *consumer = PyStackRef_AsPyObjectBorrow(operands[0]), *last = PyStackRef_AsPyObjectBorrow(operands[count - 1]);
    PyObject *item = given;
    if (jitd_has_returned(generator, given)) {
        item = NULL;
        if (sequel == THEN_FIRST && last == generator) return jitd_raise_stop_iteration(given);
        Py_DECREF(given);
    }
    switch (sequel) {
    case THEN_FIRST: return item ? item : Py_NewRef(last);
    case THEN_SUM: return finish_sum(consumer, generator, item, last);
    case THEN_COLLECTION: return finish_collection(consumer, PyStackRef_AsPyObjectBorrow(operands[1]), generator, item, last);
    default: return finish_search(consumer, generator, item, sequel == THEN_ANY);
    }
}
