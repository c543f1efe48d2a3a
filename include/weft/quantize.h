/* Affine quantization: a real value is (integer - zero point) * scale. Scales and zero points broadcast to their
 * tensor, and a zero point has its dtype, or is NULL for 0. Ownership, errors and threads: see tensor.h. */
#ifndef WEFT_QUANTIZE_H
#define WEFT_QUANTIZE_H

#include "weft/convolution.h"

/* x / scale, rounded with ties to even, plus the zero point, saturated to the integer `dtype`. */
WEFT_API weft_tensor *weft_quantize(weft_tensor *x, weft_tensor *scale, weft_tensor *zero_point, weft_dtype dtype);
/* The result has the scale's dtype. */
WEFT_API weft_tensor *weft_dequantize(weft_tensor *x, weft_tensor *scale, weft_tensor *zero_point);

/* Quantizes to u8, over the range from x's least value to its greatest, widened to hold 0. Sets the two scalars. */
WEFT_API weft_tensor *weft_quantize_dynamic(weft_tensor *x, weft_tensor **scale, weft_tensor **zero_point);

/* weft_matmul and weft_conv of 8-bit integers less their zero points, summed exactly in i32. A bias is i32. */
WEFT_API weft_tensor *weft_matmul_integer(weft_tensor *a, weft_tensor *a_zero_point, weft_tensor *b,
                                          weft_tensor *b_zero_point);
WEFT_API weft_tensor *weft_conv_integer(weft_tensor *x, weft_tensor *x_zero_point, weft_tensor *weights,
                                        weft_tensor *weights_zero_point, const weft_conv_options *options);

#endif
