/* One kernel's side of fusion/bands.h. Its "lead" is its first few loops that are neither reduced nor unrolled,
 * flattened. */
#ifndef WF_BAND_KERNEL_H
#define WF_BAND_KERNEL_H

#include "fusion/kernel.h"

/* The extent of a lead of so many loops, or 0 if there is none such. Where a contraction's lead has both its
 * batch and its rows, no band may span two of the batch. */
int64_t wf_lead_extent(const wf_kernel *kernel, int loops);

/* Whether each point of the lead touches its own equal part of the binding, and does so without a predicate. */
bool wf_follows_lead(const wf_kernel *kernel, int loops, int binding);

/* The kernel for one band of `size` points of the lead; the last band starts early enough to be whole. The bindings
 * in the mask `local` hold that band alone. Where sizes vary, `largest` is the most that `size` will be, and otherwise
 * 0. */
wf_kernel wf_band_of(const wf_kernel *kernel, int loops, int64_t size, int64_t largest, uint64_t local);

#endif
