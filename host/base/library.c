#include "base/library.h"
#include <dlfcn.h>
#include <stddef.h>

void *wf_library_open(const char *const *names) {
    void *library = NULL;
    while (*names && !library)
        library = dlopen(*names++, RTLD_NOW | RTLD_LOCAL);
    return library;
}

wf_function *wf_library_function(void *library, const char *name) {
    union {
        void *object;
        wf_function *function;
    } symbol = {.object = dlsym(library, name)};
    return symbol.function;
}
