/* The classification losses. */
#include "onnx/op.h"

static weft_loss_options loss_options(wf_onnx_call *call) {
    static const char *const reductions[] = {
        [WEFT_LOSS_MEAN] = "mean", [WEFT_LOSS_SUM] = "sum", [WEFT_LOSS_EACH] = "none", NULL};
    return (weft_loss_options){.reduction = wf_onnx_choice(call, "reduction", WEFT_LOSS_MEAN, reductions),
                               .weights = wf_onnx_optional_input(call, 2),
                               .ignores = wf_onnx_find(call, "ignore_index", WF_ONNX_INTEGERS),
                               .ignored = wf_onnx_int(call, "ignore_index", 0)};
}

static weft_tensor *negative_log_likelihood(wf_onnx_call *call) {
    weft_loss_options options = loss_options(call);
    return weft_nll_loss(wf_onnx_input(call, 0), wf_onnx_input(call, 1), &options);
}

static weft_tensor *cross_entropy(wf_onnx_call *call) {
    weft_loss_options options = loss_options(call);
    wf_onnx_set_output(call, 1, weft_log_softmax(wf_onnx_input(call, 0), 1));
    return weft_cross_entropy(wf_onnx_input(call, 0), wf_onnx_input(call, 1), &options);
}

/* clang-format off */
const wf_onnx_op wf_onnx_loss_ops[] = {
    {"NegativeLogLikelihoodLoss", negative_log_likelihood},
    {"SoftmaxCrossEntropyLoss", cross_entropy},
    {0},
};
