/* The discrete Fourier transform along one axis, as a few matrix products. */
#ifndef WF_TRANSFORM_H
#define WF_TRANSFORM_H

#include "ops/rows.h"

typedef struct wf_transform {
    int sign;      /* of the exponent */
    double scale;  /* of the result */
    int64_t kept;  /* the first so many frequencies are wanted */
    int64_t parts; /* 1 for their real parts alone, else 2 */
} wf_transform;

/* From f32 or f64 [outer, length, inner, 1 if real or else 2], with a length of at least 1, to
 * [outer, kept, inner, parts]. */
weft_tensor *wf_fourier_transform(weft_tensor *x, wf_transform how);

#endif
