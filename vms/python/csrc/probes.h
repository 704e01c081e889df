/* For the checks at import, each of which returns the name of what differs, or NULL. */

#define REQUIRE(name, condition) \
    if (!(condition)) return name

/* An object that a probe has made. It is released at the end of the block. */
#define SAMPLE __attribute__((cleanup(release_sample))) PyObject *

static inline void release_sample(PyObject **sample) {
    Py_XDECREF(*sample);
}
