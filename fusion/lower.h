/* Turns a group of nodes into IR. */
#ifndef WF_LOWER_H
#define WF_LOWER_H

#include "fusion/homes.h"

typedef enum wf_loop_role { WF_LOOP_PLAIN, WF_LOOP_BATCH, WF_LOOP_ROW, WF_LOOP_COLUMN, WF_LOOP_REDUCED } wf_loop_role;

typedef struct wf_draft_loop {
    int variable;
    wf_loop_role role;
    bool varies;
} wf_draft_loop;

typedef struct wf_draft_store {
    int binding;
    wf_ref value;
    wf_ref index; /* 0 while the layout is free; then the next two say what is stored */
    wf_home *home;
    wf_point point;
} wf_draft_store;

/* A kernel whose loops are still the graph's axes. Of `kernel`, the IR, the bindings and a contraction's refs, widths
 * and panel variables are set. */
typedef struct wf_draft {
    wf_kernel kernel;
    WF_LIST(wf_draft_loop) loops;
    WF_LIST(wf_draft_store) stores;
    WF_LIST(int) nodes; /* those that it computes, inputs first */
    bool batch_leads;   /* of a contraction: each batch has its own right operand to compute, as attention's heads do */
    bool sizes_vary;    /* some buffer has had another size in an earlier plan */
} wf_draft;

/* With `plain`, a contraction becomes an ordinary reduction. */
wf_draft wf_lower_group(wf_homes *homes, int group, bool plain);

#endif
