#include "graph/routine.h"
#include <string.h>

weft_tensor *wf_routine_node(wf_routine routine, weft_dtype dtype, weft_dims shape, weft_dims list, size_t count,
                             weft_tensor *const *inputs) {
    weft_tensor *error = wf_operand_error("routine", count, inputs);
    if (error)
        return error;
    wf_op op = wf_op_of(WF_ROUTINE, dtype, shape);
    op.form = routine;
    memcpy(op.list, list.at, sizeof op.list);
    return wf_node(inputs[0]->context, &op, count, inputs);
}
