/* ONNX models as programs, and ONNX tensor files. Every function here may be called from any thread. */
#ifndef WEFT_ONNX_H
#define WEFT_ONNX_H

#include "weft/program.h"

/* The program's ports are the graph's inputs and outputs, in order; an input that has an initializer is optional.
 * External weight files must lie in the model's folder or below it. A model with ops that Weft lacks is refused, with
 * each of them named. Release the program with weft_program_release. On failure *program is NULL. */
WEFT_API weft_status weft_onnx_load(weft_context *context, const char *path, weft_program **program);

/* The same for a model without external files. Keeps no pointer to `bytes`. */
WEFT_API weft_status weft_onnx_load_memory(weft_context *context, const void *bytes, size_t size,
                                           weft_program **program);

/* Decodes a serialized TensorProto (a .pb file) into an array, which weft_array_reserve sizes. */
WEFT_API weft_status weft_onnx_tensor_decode(const void *bytes, size_t size, weft_array *out);

#endif
