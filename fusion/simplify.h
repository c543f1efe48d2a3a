/* Rewrites a graph into a cheaper one that gives the same values. Call inside a scope. */
#ifndef WF_SIMPLIFY_H
#define WF_SIMPLIFY_H

#include "fusion/dag.h"

/* Returns the new outputs. `labels` maps the address of a new tensor to the label of the one that it replaces. */
weft_tensor **wf_simplify(wf_arena *arena, const wf_compile_request *request, const wf_dag *dag, wf_map *labels);

/* Makes each output a node of its own that computes something, as only those are given buffers to write. */
void wf_separate_outputs(wf_arena *arena, const wf_compile_request *request, weft_tensor **outputs);

#endif
