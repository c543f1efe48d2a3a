/* What the ops that repeat a subgraph share. */
#ifndef WF_ONNX_LOOP_H
#define WF_ONNX_LOOP_H

#include "onnx/op.h"

/* The "body" attribute, which must have so many inputs and at least so many outputs. */
const wf_onnx_graph *wf_onnx_body(wf_onnx_call *call, size_t inputs, size_t outputs);
/* Builds the body once. The two lists may overlap. */
void wf_onnx_iterate(wf_onnx_call *call, const wf_onnx_graph *body, const wf_onnx_value *inputs,
                     wf_onnx_value *outputs);
weft_tensor *wf_onnx_body_tensor(wf_onnx_call *call, const wf_onnx_value *outputs, size_t index);

#endif
