/* Finds the native libraries that need other compiled code, by their dynamic symbols.
 *
 * No watcher hears of `PyFunction_SetVectorcall` or `PyFunction_SetClosure`, so only a guard at each call can
 * cover them, and that costs code with many calls several percent. The guards are made once a library is loaded
 * that imports either, or that can call any function.
 *
 * greenlet hides suspended frames, as `translate/greenlets.rs` explains. It is noticed as it is loaded, when
 * every frame can still be found. */

#include "jitd.h"

#include <link.h>

enum { PATCHES_FUNCTIONS = 1, HIDES_FRAMES = 2 };

static const struct {
    const char *symbol;
    unsigned ability;
} TELLTALES[] = {
    {"PyFunction_SetVectorcall", PATCHES_FUNCTIONS},
    {"PyFunction_SetClosure", PATCHES_FUNCTIONS},
    {"PyInit__ctypes", PATCHES_FUNCTIONS},
    {"PyInit__cffi_backend", PATCHES_FUNCTIONS},
    {"PyInit__greenlet", HIDES_FRAMES},
};

static unsigned abilities;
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

static void note_symbols(const struct dl_phdr_info *library) {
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
    for (size_t index = 0; index < Py_ARRAY_LENGTH(TELLTALES); index++) {
        const char *symbol = TELLTALES[index].symbol;
        if (memmem((void *)names, size, symbol, strlen(symbol)) != NULL) abilities |= TELLTALES[index].ability;
    }
}

/* Libraries come in the order in which they were loaded. */
static int search_library(struct dl_phdr_info *library, size_t size, void *counter) {
    if (library->dlpi_subs != unloads) searched = 0;
    unloads = library->dlpi_subs;
    size_t position = ++*(size_t *)counter;
    if (position > searched && !is_interpreter(library)) note_symbols(library);
    searched = Py_MAX(searched, position);
    return 0;
}

/* Returns the abilities that are new. */
static unsigned search_libraries(void) {
    unsigned known = abilities;
    size_t counter = 0;
    dl_iterate_phdr(search_library, &counter);
    return abilities & ~known;
}

bool jitd_may_patch_functions(void) {
    return abilities & PATCHES_FUNCTIONS;
}

bool jitd_has_greenlets(void) {
    return abilities & HIDES_FRAMES;
}

static PyObject *create_dynamic(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    PyObject *extension = stock_create_dynamic(module, args, count);
    unsigned gained = PyInterpreterState_Get() == PyInterpreterState_Main() ? search_libraries() : 0;
    if (gained & PATCHES_FUNCTIONS) jitd_invalidate_all("a library was loaded that can patch functions");
    if (gained & HIDES_FRAMES) jitd_note_greenlets();
    return extension;
}

static const struct _inittab *find_builtin(const char *name) {
    const struct _inittab *builtin = PyImport_Inittab;
    while (builtin->name != NULL && strcmp(builtin->name, name) != 0) builtin++;
    return builtin->name ? builtin : NULL;
}

/* The methods of a module that every CPython has built in. It need not be imported. */
PyMethodDef *jitd_methods_of(const char *module) {
    return ((PyModuleDef *)find_builtin(module)->initfunc())->m_methods;
}

void jitd_watch_extensions(void) {
    /* The import of a builtin loads no library. */
    if (find_builtin("_ctypes") != NULL) abilities |= PATCHES_FUNCTIONS;
    if (find_builtin("greenlet._greenlet") != NULL) abilities |= HIDES_FRAMES;
    search_libraries();
    PyCFunction wrapper = _PyCFunction_CAST(create_dynamic);
    stock_create_dynamic = _PyCFunctionFast_CAST(jitd_wrap_method(jitd_methods_of("_imp"), "create_dynamic", wrapper));
}
