/* Runs consecutive kernels band by band, so that what passes between them never leaves a core's cache: the transforms
 * around a Winograd convolution, a depthwise convolution into a pointwise one, attention's scores. A band is the same
 * fraction of each kernel's outermost loops, and so of each buffer that they share. */
#ifndef WF_BANDS_H
#define WF_BANDS_H

#include "fusion/compile.h"

typedef struct wf_banded {
    int count;          /* of steps; 0 if banding gains nothing here */
    wf_kernel *kernels; /* each for one band */
    int64_t bands;
} wf_banded;

/* The longest run from step `first` on. `uses` has the number of steps that bind each buffer. */
wf_banded wf_find_bands(wf_arena *arena, const wf_target *target, const wf_compiled *compiled, const int *uses,
                        int first, bool shapes_vary);

#endif
