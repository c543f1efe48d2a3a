/* Evaluating lazy graphs, through the context's cache of plans. */
#ifndef WF_EVALUATE_H
#define WF_EVALUATE_H

#include "runtime/plan.h"

/* The values that `tensor` reshapes, if it is no more than that; not retained. Hold the context's lock. */
wf_store *wf_stored_values(const weft_tensor *tensor);

/* Computes distinct tensors that are not empty, and leaves them as they are. Little work goes to the host. */
weft_status wf_compute_traced(size_t count, weft_tensor *const *tensors, wf_store **results);

/* As weft_eval, for one tensor that is not empty; gives its values, retained. */
weft_status wf_evaluate(weft_tensor *tensor, wf_store **result);

#endif
