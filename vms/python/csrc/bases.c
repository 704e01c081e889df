/* An assignment to `__bases__` can change classes without a call of their watchers.
 *
 * If a new base cannot have a version tag, as when its metaclass defines `mro`, CPython drops the tags of
 * the class and its subclasses in silence. If the assignment fails half way, it restores their orders in
 * silence. So the watchers are called beforehand. An `mro` is guest code, and may well get compiled, so no
 * class is relied on until the assignment is over. */

#include "jitd.h"

static setter stock_set_bases;
static int assignments_under_way;

static int set_bases(PyObject *type, PyObject *bases, void *closure) {
    bool is_watched = PyInterpreterState_Get() == PyInterpreterState_Main() &&
                      !PyType_HasFeature((PyTypeObject *)type, Py_TPFLAGS_IMMUTABLETYPE);
    if (!is_watched) return stock_set_bases(type, bases, closure);
    PyType_Modified((PyTypeObject *)type);
    jitd_note_new_bases(type);
    assignments_under_way++;
    int status = stock_set_bases(type, bases, closure);
    assignments_under_way--;
    return status;
}

bool jitd_are_bases_changing(void) {
    return assignments_under_way > 0;
}

/* Gives the class a version tag. False if it cannot have one, or might change and keep it. */
bool jitd_has_lasting_tag(PyTypeObject *type) {
    return !jitd_are_bases_changing() && PyUnstable_Type_AssignVersionTag(type);
}

void jitd_watch_bases(void) {
    PyGetSetDef *attribute = PyType_Type.tp_getset;
    while (strcmp(attribute->name, "__bases__") != 0) attribute++;
    if (attribute->set != set_bases) stock_set_bases = attribute->set;
    attribute->set = set_bases;
}
