#include "base/memory.h"
#include "base/error.h"
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { VECTOR_ALIGNMENT = 128, HUGE_PAGE_BYTES = 2 << 20 };

static void *checked(void *memory) {
    if (!memory)
        wf_out_of_memory();
    return memory;
}

void *wf_allocate(size_t count, size_t size) {
    return checked(calloc(count ? count : 1, size ? size : 1));
}

void *wf_reallocate(void *memory, size_t count, size_t size) {
    size_t bytes;
    return checked(__builtin_mul_overflow(count, size, &bytes) ? NULL : realloc(memory, bytes ? bytes : 1));
}

char *wf_copy_string(const char *text) {
    size_t bytes = strlen(text) + 1;
    char *copy = wf_allocate(bytes, 1);
    return copy ? memcpy(copy, text, bytes) : NULL;
}

void weft_free(void *memory) {
    free(memory);
}

void *wf_allocate_aligned(size_t bytes) {
    bool huge = bytes >= HUGE_PAGE_BYTES;
    void *memory = NULL;
    if (posix_memalign(&memory, huge ? HUGE_PAGE_BYTES : VECTOR_ALIGNMENT, bytes ? bytes : 1) != 0)
        return checked(NULL);
#ifdef MADV_HUGEPAGE
    /* Strided walks over a large tensor otherwise miss the TLB at every step. */
    if (huge)
        (void)madvise(memory, bytes, MADV_HUGEPAGE);
#endif
    return memory;
}

void wf_free_aligned(void *memory) {
    free(memory);
}
