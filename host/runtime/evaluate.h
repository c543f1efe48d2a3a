/* Evaluating lazy graphs, through the context's cache of plans. */
#ifndef WF_EVALUATE_H
#define WF_EVALUATE_H

#include "runtime/plan.h"

/* The values that `tensor` reshapes, if it is no more than that; not retained. Hold the context's lock. */
wf_store *wf_stored_values(const weft_tensor *tensor);

/* Computes a tensor that is not empty, and leaves it as it is. A traced one goes to the host if it is little work. */
weft_status wf_compute_traced(weft_tensor *tensor, wf_store **result);

/* As weft_eval, for one tensor that is not empty; gives its values, retained. */
weft_status wf_evaluate(weft_tensor *tensor, wf_store **result);

#endif
