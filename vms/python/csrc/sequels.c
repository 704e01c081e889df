/* Completes an instruction whose callee was inlined, once the interpreter has finished that after a side exit.
 *
 * For a special method, this is what CPython's slot would still have done with the result.
 * `translate/continuation.rs` has the usual case of each. */

#include "jitd.h"

#include <internal/pycore_abstract.h>
#include <internal/pycore_pyerrors.h>

#define NUMBER_SLOT(slot, text) {offsetof(PyNumberMethods, slot), text}

/* In the order of BINARY_OP's argument. `**` is never inlined. */
static const struct {
    size_t slot;
    const char *text;
} OPERATORS[NB_INPLACE_ADD] = {
    NUMBER_SLOT(nb_add, "+"), NUMBER_SLOT(nb_and, "&"), NUMBER_SLOT(nb_floor_divide, "//"), NUMBER_SLOT(nb_lshift, "<<"),
    NUMBER_SLOT(nb_matrix_multiply, "@"), NUMBER_SLOT(nb_multiply, "*"), NUMBER_SLOT(nb_remainder, "%"),
    NUMBER_SLOT(nb_or, "|"), {0}, NUMBER_SLOT(nb_rshift, ">>"), NUMBER_SLOT(nb_subtract, "-"),
    NUMBER_SLOT(nb_true_divide, "/"), NUMBER_SLOT(nb_xor, "^"),
};

/* The left operand has declined. The right one is an int, a float, or was of the same class and so has no turn. */
static PyObject *reflect_operator(PyObject *left, PyObject *right, int oparg) {
    int operator = oparg % NB_INPLACE_ADD;
    if (PyLong_CheckExact(right) || PyFloat_CheckExact(right)) {
        binaryfunc slot = *(binaryfunc *)((char *)Py_TYPE(right)->tp_as_number + OPERATORS[operator].slot);
        PyObject *result = slot ? slot(left, right) : Py_NotImplemented;
        if (result != Py_NotImplemented) return result;
    }
    return PyErr_Format(PyExc_TypeError, "unsupported operand type(s) for %s%s: '%.100s' and '%.100s'", OPERATORS[operator].text,
                        oparg == operator ? "" : "=", Py_TYPE(left)->tp_name, Py_TYPE(right)->tp_name);
}

static PyObject *reflect_comparison(PyObject *left, PyObject *right, int relation) {
    static const int SWAPPED[] = {Py_GT, Py_GE, Py_EQ, Py_NE, Py_LT, Py_LE};
    static const char *const TEXTS[] = {"<", "<=", "==", "!=", ">", ">="};
    richcmpfunc slot = Py_TYPE(right)->tp_richcompare;
    PyObject *result = slot ? slot(right, left, SWAPPED[relation]) : Py_NotImplemented;
    if (result != Py_NotImplemented) return result;
    if (relation == Py_EQ || relation == Py_NE) return PyBool_FromLong((left == right) == (relation == Py_EQ));
    return PyErr_Format(PyExc_TypeError, "'%s' not supported between instances of '%.100s' and '%.100s'", TEXTS[relation],
                        Py_TYPE(left)->tp_name, Py_TYPE(right)->tp_name);
}

/* These three steal the reference to `result`. */
static PyObject *truth_of(PyObject *result, bool is_inverted) {
    int truth = PyObject_IsTrue(result);
    Py_DECREF(result);
    return truth < 0 ? NULL : PyBool_FromLong(truth != is_inverted);
}

static PyObject *as_bool(PyObject *object, PyObject *result) {
    if (PyBool_Check(result)) return result;
    if (SINCE_3_15) {
        PyErr_Format(PyExc_TypeError, "%T.__bool__() must return a bool, not %T", object, result);
    } else {
        PyErr_Format(PyExc_TypeError, "__bool__ should return bool, returned %s", Py_TYPE(result)->tp_name);
    }
    Py_DECREF(result);
    return NULL;
}

static PyObject *as_length(PyObject *result) {
    Py_SETREF(result, _PyNumber_Index(result));
    if (result == NULL) return NULL;
    bool is_negative = _PyLong_IsNegative((PyLongObject *)result);
    Py_ssize_t length = is_negative ? -1 : PyNumber_AsSsize_t(result, PyExc_OverflowError);
    Py_DECREF(result);
    if (is_negative) PyErr_SetString(PyExc_ValueError, "__len__() should return >= 0");
    return length < 0 ? NULL : PyLong_FromSsize_t(length);
}

/* The operands are the class, NULL and the arguments. */
static PyObject *initialize(PyObject *instance, _PyStackRef *operands, int count) {
    if (!PyObject_TypeCheck(instance, (PyTypeObject *)PyStackRef_AsPyObjectBorrow(operands[0]))) return instance;
    PyObject *args = PyTuple_New(count - 2);
    for (int index = 2; args != NULL && index < count; index++) {
        PyTuple_SET_ITEM(args, index - 2, Py_NewRef(PyStackRef_AsPyObjectBorrow(operands[index])));
    }
    initproc slot = Py_TYPE(instance)->tp_init;
    if (args == NULL || (slot != NULL && slot(instance, args, NULL) < 0)) Py_CLEAR(instance);
    Py_XDECREF(args);
    return instance;
}

static void describe_attribute_error(PyThreadState *tstate, PyObject *object, PyObject *name) {
    if (!PyErr_ExceptionMatches(PyExc_AttributeError)) return;
    PyAttributeErrorObject *error = (PyAttributeErrorObject *)PyErr_GetRaisedException();
    bool has_failed = error->name == NULL && error->obj == NULL &&
                      (PyObject_SetAttr((PyObject *)error, jitd_names.name, name) < 0 ||
                       PyObject_SetAttr((PyObject *)error, jitd_names.obj, object) < 0);
    if (has_failed) {
        Py_DECREF(error);
    } else {
        PyErr_SetRaisedException((PyObject *)error);
    }
}

static PyObject *as_iterator(PyObject *iterable, PyObject *result) {
    if (PyIter_Check(result)) return result;
    if (SINCE_3_15) {
        PyErr_Format(PyExc_TypeError, "%T.__iter__() must return an iterator, not %T", iterable, result);
    } else {
        PyErr_Format(PyExc_TypeError, "iter() returned non-iterator of type '%.100s'", Py_TYPE(result)->tp_name);
    }
    Py_DECREF(result);
    return NULL;
}

/* `hash` is what the key's `__hash__` has returned, or NULL. */
static PyObject *look_up(int sequel, PyObject *hash, _PyStackRef *operands, int count, int oparg) {
    PyObject *container = PyStackRef_AsPyObjectBorrow(operands[sequel == THEN_VALUE ? 0 : 1]);
    PyObject *key = PyStackRef_AsPyObjectBorrow(operands[sequel == THEN_PRESENCE ? 0 : sequel == THEN_VALUE ? 1 : 2]);
    PyObject *found = jitd_finish_lookup(container, key, hash);
    if (found != NULL && sequel == THEN_PRESENCE) {
        jitd_release_operands(&found, 1);
        return PyBool_FromLong((found != ABSENT) != oparg);
    }
    if (found != ABSENT) return found;
    if (sequel == THEN_VALUE_OR_DEFAULT) return count > 3 ? PyStackRef_AsPyObjectNew(operands[3]) : Py_None;
    _PyErr_SetKeyError(key);
    return NULL;
}

/* FOR_ITER, whose jump passes over the END_FOR at its target. */
static void take_item(PyThreadState *tstate, Frame *frame, _Py_CODEUNIT *next, PyObject *item) {
    if (item != NULL) {
        _PyFrame_StackPush(frame, PyStackRef_FromPyObjectSteal(item));
    } else if (!jitd_end_iteration(tstate)) {
        return;
    }
    jitd_advance_frame(tstate, frame, next + (item ? 0 : frame->instr_ptr->op.arg + 1));
}

static PyObject *convert(int sequel, PyObject *result, _PyStackRef *operands, int count, int oparg) {
    PyObject *first = count > 0 ? PyStackRef_AsPyObjectBorrow(operands[0]) : NULL;
    switch (sequel) {
    case THEN_OPERATOR:
        return result == Py_NotImplemented ? reflect_operator(first, PyStackRef_AsPyObjectBorrow(operands[1]), oparg) : result;
    case THEN_COMPARISON:
        if (result != Py_NotImplemented) return result;
        return reflect_comparison(first, PyStackRef_AsPyObjectBorrow(operands[1]), oparg >> RELATION_SHIFT);
    case THEN_TRUTH: return as_bool(first, result);
    case THEN_LENGTH: return as_length(result);
    case THEN_LENGTH_AS_TRUTH: return (result = as_length(result)) ? truth_of(result, false) : NULL;
    case THEN_CONTAINMENT: return truth_of(result, oparg);
    case THEN_ITERATOR: return as_iterator(first, result);
    case THEN_INSTANCE: return initialize(result, operands, count);
    default: return result;
    }
}

/* `frame` is the current one, at the calling instruction, and `waiting` is what its `return_offset` held.
 * `result` is NULL if the callee has raised. This may raise too, and then leaves the operands to the unwinder.
 * If the callee was a fused generator, this steals a reference to that. */
void jitd_run_sequel(PyThreadState *tstate, Frame *frame, uint16_t waiting, PyObject *result, PyObject *generator) {
    int sequel = waiting % (1 << HELD_SHIFT) >> SEQUEL_SHIFT, count = waiting >> HELD_SHIFT;
    int length = waiting % (1 << SEQUEL_SHIFT), oparg = frame->instr_ptr->op.arg;
    _PyStackRef *operands = frame->stackpointer - count;
    if (result == NULL && sequel == THEN_ATTRIBUTE) {
        PyObject *name = PyTuple_GET_ITEM(_PyFrame_GetCode(frame)->co_names, oparg >> 1);
        describe_attribute_error(tstate, PyStackRef_AsPyObjectBorrow(operands[0]), name);
    }
    if (generator != NULL) {
        bool has_returned = jitd_has_returned(generator, result);
        if (sequel == THEN_NEXT) {
            if (has_returned) Py_CLEAR(result);
        } else if (sequel == THEN_REPLY) {
            length += has_returned ? oparg : 0;
        } else if (result != NULL) {
            result = jitd_finish_consumer(sequel, generator, result, operands, count);
        }
        Py_DECREF(generator);
    }
    if (sequel == THEN_NEXT) return take_item(tstate, frame, frame->instr_ptr + length, result);
    if (sequel == THEN_VALUE || sequel == THEN_PRESENCE || sequel == THEN_VALUE_OR_DEFAULT) {
        result = look_up(sequel, result, operands, count, oparg);
    }
    if (result == NULL || (result = convert(sequel, result, operands, count, oparg)) == NULL) return;

    if (sequel == THEN_DISCARD) Py_DECREF(result);
    if (RELEASES_LEFT_FIRST && (sequel == THEN_OPERATOR || sequel == THEN_ITEM || sequel == THEN_VALUE)) PyStackRef_CLEAR(operands[0]);
    while (frame->stackpointer > operands) {
        _PyStackRef popped = _PyFrame_StackPop(frame);
        PyStackRef_XCLOSE(popped);
    }
    if (sequel == THEN_COMPARISON && oparg & COERCES_TO_BOOL && (result = truth_of(result, false)) == NULL) return;
    if (sequel != THEN_DISCARD) _PyFrame_StackPush(frame, PyStackRef_FromPyObjectSteal(result));
    if (sequel == THEN_ITERATOR ? SINCE_3_15 : sequel == THEN_ATTRIBUTE && oparg & 1) _PyFrame_StackPush(frame, PyStackRef_NULL);
    jitd_advance_frame(tstate, frame, frame->instr_ptr + length);
}
