/* Weft: fused tensor programs and ONNX models on OpenCL. Includes the whole API. */
#ifndef WEFT_H
#define WEFT_H

#include "weft/activation.h"
#include "weft/arithmetic.h"
#include "weft/arrange.h"
#include "weft/attention.h"
#include "weft/audio.h"
#include "weft/context.h"
#include "weft/convolution.h"
#include "weft/core.h"
#include "weft/elementwise.h"
#include "weft/indexing.h"
#include "weft/io.h"
#include "weft/linalg.h"
#include "weft/loop.h"
#include "weft/loss.h"
#include "weft/movement.h"
#include "weft/normalization.h"
#include "weft/onnx.h"
#include "weft/program.h"
#include "weft/quantize.h"
#include "weft/random.h"
#include "weft/reduce.h"
#include "weft/resize.h"
#include "weft/sampling.h"
#include "weft/statistics.h"
#include "weft/tensor.h"

#endif
