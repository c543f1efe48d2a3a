/* Where the stored nodes live: a buffer each, and a layout in it. */
#ifndef WF_HOMES_H
#define WF_HOMES_H

#include "fusion/coordinates.h"
#include "fusion/group.h"

typedef struct wf_home {
    int buffer;
    bool assigned;
    bool free; /* the kernel that stores the node has yet to choose the layout */
    wf_layout layout;
} wf_home;

typedef struct wf_homes {
    wf_arena *arena;
    const wf_dag *dag;
    const wf_grouping *grouping;
    wf_compiled *compiled;
    wf_home *of; /* per node */
    bool shapes_vary;
} wf_homes;

/* Adds the outputs' buffers, which come first. */
wf_homes wf_homes_create(wf_arena *arena, const wf_dag *dag, const wf_grouping *grouping, wf_compiled *compiled);

/* Whether the node has a home, rather than being computed by each reader. */
bool wf_is_stored(const wf_homes *homes, int node);
wf_home *wf_home_of(wf_homes *homes, int node);
/* The part of a concat's home that starts at `start` and has the shape of `part`. */
wf_home wf_home_in_concat(wf_homes *homes, int concat, int64_t start, int part);

wf_binding wf_binding_of(const wf_homes *homes, int buffer, weft_dtype dtype, bool written);

#endif
