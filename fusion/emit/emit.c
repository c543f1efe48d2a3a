#include "fusion/emit/emit.h"

wf_launch wf_emit(wf_emission *emission, wf_kernel *kernel, const char *name_stem, wf_key lineage) {
    (void)kernel, (void)lineage;
    wf_arena_abandon(emission->arena, wf_fail(WEFT_UNSUPPORTED, "%s: no OpenCL kernel", name_stem));
}
