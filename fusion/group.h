/* Decides which nodes are stored, and which kernel computes each. */
#ifndef WF_GROUP_H
#define WF_GROUP_H

#include "fusion/dag.h"

/* A value that a group stores: that of `node`, in its own storage or, with `concat`, as a part of that node. */
typedef struct wf_root {
    int node;
    int concat;    /* or -1 */
    int64_t start; /* along the concat's axis */
} wf_root;

typedef struct wf_group {
    WF_LIST(wf_root) roots; /* all of `shape`, and computed at one point */
    weft_dims shape;
    /* Its reductions all run over the axes `reduced_axes` of `shape` or, if there are none, over `inner_shape`. */
    uint64_t reduced_axes;
    weft_dims inner_shape;
    /* The contraction, then each node from it to a root: elementwise ones, reshapes and permutes. */
    WF_LIST(int) contraction_path;
    bool transforms; /* holds a WF_TRANSFORM */
} wf_group;

typedef struct wf_placement {
    int group;      /* that stores the node; -1 if each reader computes it, or if it is a leaf or a concat */
    int output;     /* which of the graph's, or -1 */
    int concat;     /* in whose storage it lives, or -1 */
    int64_t start;  /* there */
    int minor_axis; /* the one that its producers would like to be contiguous, or -1 */
} wf_placement;

typedef struct wf_grouping {
    WF_LIST(wf_group) groups; /* the last runs first */
    wf_placement *placements; /* per node */
} wf_grouping;

wf_grouping wf_group_nodes(wf_arena *arena, const wf_target *target, const wf_dag *dag);

#endif
