/* Kernels as OpenCL C. */
#ifndef WF_EMIT_H
#define WF_EMIT_H

#include "fusion/compile.h"

/* What the kernels of one plan share. */
typedef struct wf_emission {
    wf_arena *arena;
    const wf_target *target;
    wf_history *history;
    wf_compiled *compiled;
    int zeros; /* a buffer of them; 0 until one is needed */
} wf_emission;

/* Appends to the kernel's bindings those that its source needs besides. */
wf_launch wf_emit(wf_emission *emission, wf_kernel *kernel, const char *name_stem, wf_key lineage);

/* Makes the launches of the device steps that have a kernel. */
void wf_emit_steps(wf_arena *arena, const wf_compile_request *request, wf_compiled *compiled);

#endif
