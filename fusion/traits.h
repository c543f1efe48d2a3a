/* What grouping needs to know about the work that leads up to each node. */
#ifndef WF_TRAITS_H
#define WF_TRAITS_H

#include "fusion/dag.h"

typedef struct wf_traits {
    int readers;
    /* The cost of computing one element from leaves alone; saturates, also at anything but a map. */
    int cost;
    /* It follows, element for element, from a contraction or a window that has no other reader. */
    bool ends_heavy_work;
    /* It follows, element for element, from a reduction of so many elements in all; or 0. */
    int64_t reduced_elements;
    /* The axis that a contraction upstream makes contiguous, or -1. */
    int minor_axis;
} wf_traits;

wf_traits *wf_find_traits(wf_arena *arena, const wf_dag *dag);

#endif
