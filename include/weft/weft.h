/* Weft: fused tensor programs and ONNX models on OpenCL. Includes the whole API. */
#ifndef WEFT_H
#define WEFT_H

#include "weft/activation.h"
#include "weft/arithmetic.h"
#include "weft/arrange.h"
#include "weft/context.h"
#include "weft/convolution.h"
#include "weft/core.h"
#include "weft/elementwise.h"
#include "weft/io.h"
#include "weft/linalg.h"
#include "weft/movement.h"
#include "weft/normalization.h"
#include "weft/onnx.h"
#include "weft/program.h"
#include "weft/reduce.h"
#include "weft/resize.h"
#include "weft/statistics.h"
#include "weft/tensor.h"

#endif
