/* Weft: fused tensor programs and ONNX models on OpenCL. Includes the whole API. */
#ifndef WEFT_H
#define WEFT_H

#include "weft/context.h"
#include "weft/core.h"
#include "weft/elementwise.h"
#include "weft/movement.h"
#include "weft/program.h"
#include "weft/reduce.h"
#include "weft/tensor.h"

#endif
