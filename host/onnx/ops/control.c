/* Ops on values of any kind: branches, optionals and the identity. */
#include "onnx/op.h"

static weft_tensor *identity(wf_onnx_call *call) {
    wf_onnx_set_output_value(call, 0, wf_onnx_input_value(call, 0));
    return NULL;
}

/* Only the branch that is taken is traced; the condition becomes a guard. */
static weft_tensor *branch(wf_onnx_call *call) {
    const char *name = wf_onnx_read_int(call, 0) ? "then_branch" : "else_branch";
    const wf_onnx_graph *graph = wf_onnx_required(call, name, WF_ONNX_GRAPH)->graph;
    if (graph->outputs.count != call->node->outputs.count)
        WF_ONNX_FAIL(call, "it has %zu outputs, but its %s has %zu", call->node->outputs.count, name,
                     graph->outputs.count);
    wf_onnx_run_graph(call, graph);
    for (size_t i = 0; i < graph->outputs.count; i++)
        wf_onnx_set_output_value(call, i, call->values[graph->outputs.at[i]]);
    return NULL;
}

static bool is_present(const wf_onnx_call *call) {
    return wf_onnx_input_value(call, 0).kind != WF_ONNX_ABSENT;
}

static weft_tensor *has_element(wf_onnx_call *call) {
    return weft_full(call->context, WEFT_BOOL, WEFT_NO_DIMS, is_present(call));
}

static weft_tensor *get_element(wf_onnx_call *call) {
    if (!is_present(call))
        WF_ONNX_FAIL(call, "the optional is empty");
    return identity(call);
}

/* clang-format off */
const wf_onnx_op wf_onnx_control_ops[] = {
    {"Identity", identity},
    {"If", branch},
    {"Optional", identity},
    {"OptionalGetElement", get_element},
    {"OptionalHasElement", has_element},
    {0},
};
