/* Copies IR to another pool with new indices for its variables, simplifying on the way.
 * Splitting, merging, tiling and unrolling loops are all done with it. */
#ifndef WF_TRANSLATE_H
#define WF_TRANSLATE_H

#include "fusion/ir.h"

typedef struct wf_replacements {
    wf_ref of[WF_MAX_VARIABLES];
} wf_replacements;

/* Returns the new ref of everything that the roots need, in an array over `from`. `given`, unless NULL, is such an
 * array too: its nonzero entries are taken as they are, and what they need is not copied. */
wf_ref *wf_translate(const wf_ir *from, wf_ir *to, const wf_replacements *replacements, const wf_ref *given,
                     const wf_ref *roots, int count);

#endif
