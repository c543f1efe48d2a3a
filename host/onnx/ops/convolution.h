/* The attributes that convolutions and pools share, for the families that hold other forms of them. */
#ifndef WF_ONNX_CONVOLUTION_H
#define WF_ONNX_CONVOLUTION_H

#include "onnx/op.h"

/* From strides, dilations, pads and auto_pad, for an [N, C, spatial...] of `rank`. */
weft_sliding wf_onnx_sliding(wf_onnx_call *call, int rank);
/* The same with the groups, and without a bias. */
weft_conv_options wf_onnx_conv_options(wf_onnx_call *call, const weft_tensor *x);

#endif
