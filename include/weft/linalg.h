/* Linear algebra.
 * Ownership, errors and threads: see tensor.h. */
#ifndef WEFT_LINALG_H
#define WEFT_LINALG_H

#include "weft/core.h"

/* NumPy's matmul: leading axes broadcast, and a vector is a row on the left or a column on the right.
 * It is fastest with the weights as b. An operand from weft_transpose is read in place. */
WEFT_API weft_tensor *weft_matmul(weft_tensor *a, weft_tensor *b);

/* NumPy's einsum, such as "bhqd,bhkd->bhqk", with ellipses and an implicit result. Operands are contracted in pairs,
 * from the left. */
WEFT_API weft_tensor *weft_einsum(const char *equation, size_t count, weft_tensor *const *operands);

#endif
