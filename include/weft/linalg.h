/* Linear algebra.
 * Ownership, errors and threads: see tensor.h. */
#ifndef WEFT_LINALG_H
#define WEFT_LINALG_H

#include "weft/core.h"

/* NumPy's matmul: leading axes broadcast, and a vector is a row on the left or a column on the right.
 * It is fastest with the weights as b. An operand from weft_transpose is read in place. */
WEFT_API weft_tensor *weft_matmul(weft_tensor *a, weft_tensor *b);

#endif
