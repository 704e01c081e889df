/* Finds out whether anything in the process could give a function another `vectorcall` or closure.
 *
 * No watcher hears of `PyFunction_SetVectorcall` or `PyFunction_SetClosure`, so only a guard at each call can
 * cover them, and that costs code with many calls several percent. But few libraries import either, which their
 * dynamic symbols show. So the guards are made once such a library is loaded, or one that can call any function. */

#include "jitd.h"

#include <link.h>

static const char *const TELLING_SYMBOLS[] = {
    "PyFunction_SetVectorcall", "PyFunction_SetClosure", "PyInit__ctypes", "PyInit__cffi_backend",
};

static bool is_found, has_been_asked;
/* So many libraries have been searched, as of so many unloads. */
static size_t searched;
static unsigned long long unloads;
static PyCFunctionFast stock_create_dynamic;

/* The interpreter has those symbols because it defines them. */
static bool is_interpreter(const struct dl_phdr_info *library) {
    for (const ElfW(Phdr) *segment = library->dlpi_phdr; segment < library->dlpi_phdr + library->dlpi_phnum; segment++) {
        uintptr_t offset = (uintptr_t)PyBaseObject_Type.tp_new - library->dlpi_addr - segment->p_vaddr;
        if (segment->p_type == PT_LOAD && offset < segment->p_memsz) return true;
    }
    return false;
}

static bool has_telling_symbol(const struct dl_phdr_info *library) {
    uintptr_t names = 0;
    size_t size = 0;
    for (const ElfW(Phdr) *segment = library->dlpi_phdr; segment < library->dlpi_phdr + library->dlpi_phnum; segment++) {
        if (segment->p_type != PT_DYNAMIC) continue;
        for (const ElfW(Dyn) *entry = (void *)(library->dlpi_addr + segment->p_vaddr); entry->d_tag != DT_NULL; entry++) {
            if (entry->d_tag == DT_STRTAB) names = entry->d_un.d_ptr;
            if (entry->d_tag == DT_STRSZ) size = entry->d_un.d_val;
        }
    }
    /* Not every loader relocates this address. */
    if (names < library->dlpi_addr) names += library->dlpi_addr;
    for (size_t index = 0; index < Py_ARRAY_LENGTH(TELLING_SYMBOLS); index++) {
        if (memmem((void *)names, size, TELLING_SYMBOLS[index], strlen(TELLING_SYMBOLS[index])) != NULL) return true;
    }
    return false;
}

/* Libraries come in the order in which they were loaded. */
static int search_library(struct dl_phdr_info *library, size_t size, void *counter) {
    if (library->dlpi_subs != unloads) searched = 0;
    unloads = library->dlpi_subs;
    size_t position = ++*(size_t *)counter;
    if (position <= searched) return false;
    searched = position;
    return !is_interpreter(library) && has_telling_symbol(library);
}

bool jitd_may_patch_functions(void) {
    size_t counter = 0;
    has_been_asked = true;
    is_found = is_found || dl_iterate_phdr(search_library, &counter) != 0;
    return is_found;
}

static PyObject *create_dynamic(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    PyObject *extension = stock_create_dynamic(module, args, count);
    bool is_relied_on = PyInterpreterState_Get() == PyInterpreterState_Main() && has_been_asked && !is_found;
    if (is_relied_on && jitd_may_patch_functions()) jitd_note_patching_library();
    return extension;
}

static const struct _inittab *find_builtin(const char *name) {
    const struct _inittab *builtin = PyImport_Inittab;
    while (builtin->name != NULL && strcmp(builtin->name, name) != 0) builtin++;
    return builtin->name ? builtin : NULL;
}

/* For a module that every CPython has built in. It need not be imported. */
PyMethodDef *jitd_methods_of(const char *module) {
    return ((PyModuleDef *)find_builtin(module)->initfunc())->m_methods;
}

void jitd_watch_extensions(void) {
    /* The import of a builtin loads no library. */
    is_found |= find_builtin("_ctypes") != NULL;
    PyCFunction wrapper = _PyCFunction_CAST(create_dynamic);
    stock_create_dynamic = _PyCFunctionFast_CAST(jitd_wrap_method(jitd_methods_of("_imp"), "create_dynamic", wrapper));
}
