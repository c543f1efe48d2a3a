#include "ops/compose.h"

static weft_tensor *loss_error(const char *op, weft_tensor *x, weft_tensor *targets, const weft_loss_options *options) {
    weft_tensor *weights = options->weights;
    WF_CHECK_OPERANDS(op, x, targets, weights ? weights : x);
    WF_REQUIRE(op, x, WF_FLOATS);
    WF_REQUIRE(op, targets, WF_INTEGERS);
    weft_dims samples = WEFT_DIMS(x->op.extents[0]);
    wf_dims_push_extents(&samples, x, 2, x->op.rank);
    if (x->op.rank < 2 || !wf_dims_equal(weft_tensor_shape(targets), samples))
        return wf_mismatch(op, x, targets, "are not [N,C,...] and its targets [N,...]");
    if (weights && !wf_dims_equal(weft_tensor_shape(weights), WEFT_DIMS(x->op.extents[1])))
        return wf_mismatch(op, x, weights, "are not [N,C,...] and a weight per class");
    if ((unsigned)options->reduction > WEFT_LOSS_EACH)
        return weft_error(x->context, WEFT_INVALID, "%s: %d is not a reduction", op, (int)options->reduction);
    return NULL;
}

static weft_tensor *classification_loss(const char *op, weft_tensor *x, bool normalizes, weft_tensor *targets,
                                        const weft_loss_options *given) {
    weft_loss_options options = given ? *given : (weft_loss_options){0};
    WF_RETURN_IF_SET(loss_error(op, x, targets, &options));
    weft_tensor *logs = normalizes ? weft_log_softmax(wf_widen(x), 1) : wf_widen(x), *zero = weft_scalar_like(logs, 0);
    targets = weft_cast(targets, WEFT_I64);
    weft_tensor *counts =
        options.ignores ? weft_not_equal(targets, weft_constant(x->context, WEFT_I64, WEFT_NO_DIMS, &options.ignored))
                        : weft_full(x->context, WEFT_BOOL, weft_tensor_shape(targets), 1);
    weft_tensor *classes =
        wf_checked_indices(weft_select(counts, targets, weft_scalar_like(targets, 0)), x->op.extents[1]);
    weft_tensor *picked = weft_squeeze(weft_take_along(logs, weft_unsqueeze(classes, WEFT_DIMS(1)), 1), WEFT_DIMS(1));
    weft_tensor *weight =
        options.weights ? weft_take(weft_cast(options.weights, logs->op.dtype), classes, 0) : weft_scalar_like(logs, 1);
    weft_tensor *loss = weft_select(counts, weft_neg(weft_mul(picked, weight)), zero);
    if (options.reduction != WEFT_LOSS_EACH)
        loss = weft_sum(loss, WEFT_ALL_AXES, false);
    if (options.reduction == WEFT_LOSS_MEAN)
        loss = weft_div(loss, weft_sum(weft_select(counts, weight, zero), WEFT_ALL_AXES, false));
    return wf_narrow(op, loss, x);
}

weft_tensor *weft_nll_loss(weft_tensor *log_probabilities, weft_tensor *targets, const weft_loss_options *options) {
    return classification_loss("nll_loss", log_probabilities, false, targets, options);
}

weft_tensor *weft_cross_entropy(weft_tensor *scores, weft_tensor *targets, const weft_loss_options *options) {
    return classification_loss("cross_entropy", scores, true, targets, options);
}
