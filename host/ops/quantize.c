#include "ops/compose.h"

enum { BYTES = 1 << WEFT_I8 | 1 << WEFT_U8 };

/* The error for a scale or zero point that is given but does not broadcast to x, or is of no dtype in `accepted`. */
static weft_tensor *parameter_error(const char *op, weft_tensor *x, weft_tensor *parameter, wf_dtype_set accepted) {
    if (!parameter)
        return NULL;
    WF_CHECK_OPERANDS(op, x, parameter);
    if (wf_dtype_in(parameter->op.dtype, accepted) && wf_fits(parameter, weft_tensor_shape(x)))
        return NULL;
    return wf_mismatch(op, x, parameter, "are not a tensor and a scale or zero point of the right dtype and shape");
}

weft_tensor *weft_quantize(weft_tensor *x, weft_tensor *scale, weft_tensor *zero_point, weft_dtype dtype) {
    WF_CHECK_OPERANDS("quantize", x, scale);
    WF_REQUIRE("quantize", x, WF_NUMBERS);
    if (!wf_dtype_in(dtype, WF_INTEGERS))
        return weft_error(x->context, WEFT_INVALID, "quantize: %s is not an integer dtype", weft_dtype_name(dtype));
    WF_RETURN_IF_SET(parameter_error("quantize", x, scale, WF_NUMBERS));
    WF_RETURN_IF_SET(parameter_error("quantize", x, zero_point, 1U << dtype));
    weft_dtype real = x->op.dtype == WEFT_F64 ? WEFT_F64 : WEFT_F32;
    weft_tensor *steps = weft_round(weft_div(weft_cast(x, real), weft_cast(scale, real)));
    return wf_named("quantize", weft_cast(zero_point ? weft_add(steps, weft_cast(zero_point, real)) : steps, dtype));
}

/* x less its zero point, in `dtype`. */
static weft_tensor *centred(const char *op, wf_dtype_set accepted, weft_tensor *x, weft_tensor *zero_point,
                            weft_dtype dtype) {
    WF_CHECK_OPERANDS(op, x);
    if (!wf_dtype_in(x->op.dtype, accepted))
        return weft_error(x->context, WEFT_INVALID, "%s: %s is not of %sintegers", op, wf_describe(x).chars,
                          accepted == BYTES ? "8-bit " : "");
    WF_RETURN_IF_SET(parameter_error(op, x, zero_point, 1U << x->op.dtype));
    return zero_point ? weft_sub(weft_cast(x, dtype), weft_cast(zero_point, dtype)) : weft_cast(x, dtype);
}

weft_tensor *weft_dequantize(weft_tensor *x, weft_tensor *scale, weft_tensor *zero_point) {
    WF_CHECK_OPERANDS("dequantize", x, scale);
    WF_RETURN_IF_SET(parameter_error("dequantize", x, scale, WF_FLOATS));
    weft_tensor *step = wf_widen(scale);
    weft_dtype exact = weft_dtype_size(x->op.dtype) <= 2 ? step->op.dtype : WEFT_I64;
    weft_tensor *steps = weft_cast(centred("dequantize", WF_INTEGERS, x, zero_point, exact), step->op.dtype);
    return wf_narrow("dequantize", weft_mul(steps, step), scale);
}

weft_tensor *weft_quantize_dynamic(weft_tensor *x, weft_tensor **scale, weft_tensor **zero_point) {
    const char *op = "quantize_dynamic";
    if (!scale || !zero_point)
        return weft_error(weft_tensor_context(x), WEFT_INVALID, "%s: there is no room for the scale or zero point", op);
    *scale = *zero_point = wf_unaccepted(op, x, WF_FLOATS);
    WF_RETURN_IF_SET(*scale);
    weft_tensor *low = weft_minimum_scalar(weft_min(wf_widen(x), WEFT_ALL_AXES, false), 0);
    weft_tensor *range = weft_sub(weft_relu(weft_max(wf_widen(x), WEFT_ALL_AXES, false)), low);
    *scale = weft_select(weft_cast(range, WEFT_BOOL), weft_div_scalar(range, UINT8_MAX), weft_scalar_like(range, 1));
    *zero_point = weft_quantize(weft_neg(low), *scale, NULL, WEFT_U8);
    return wf_named(op, weft_quantize(x, *scale, *zero_point, WEFT_U8));
}

weft_tensor *weft_matmul_integer(weft_tensor *a, weft_tensor *a_zero_point, weft_tensor *b, weft_tensor *b_zero_point) {
    const char *op = "matmul_integer";
    return wf_named(
        op, weft_matmul(centred(op, BYTES, a, a_zero_point, WEFT_I32), centred(op, BYTES, b, b_zero_point, WEFT_I32)));
}

weft_tensor *weft_conv_integer(weft_tensor *x, weft_tensor *x_zero_point, weft_tensor *weights,
                               weft_tensor *weights_zero_point, const weft_conv_options *options) {
    const char *op = "conv_integer";
    return wf_named(op, weft_conv(centred(op, BYTES, x, x_zero_point, WEFT_I32),
                                  centred(op, BYTES, weights, weights_zero_point, WEFT_I32), options));
}
