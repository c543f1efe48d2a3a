/* Values of the thirteen dtypes, built from IR on the six compute types. Every value is kept as its dtype could
 * store it (wrapped, or rounded), so fusing changes no result and executors know nothing of halves or bools. */
#ifndef WF_VALUE_H
#define WF_VALUE_H

#include "fusion/ir.h"

wf_ref wf_literal_of_bits(wf_ir *ir, weft_dtype dtype, wf_literal literal);
wf_ref wf_number(wf_ir *ir, weft_dtype dtype, double value);

/* On operands of `dtype`. `b` is 0 for a primitive of arity 1. */
wf_ref wf_compute(wf_ir *ir, wf_scalar scalar, weft_dtype dtype, wf_ref a, wf_ref b);
/* A condition of 0 always holds. */
wf_ref wf_select(wf_ir *ir, wf_ref condition, wf_ref if_true, wf_ref if_false);
wf_ref wf_cast(wf_ir *ir, wf_ref value, weft_dtype from, weft_dtype to);

/* The dtype that a binding has for elements of `dtype`. */
weft_dtype wf_stored_dtype(weft_dtype dtype);
/* Between a value and what a load gives, or a store takes, for that binding. */
wf_ref wf_from_stored(wf_ir *ir, wf_ref stored, weft_dtype dtype);
wf_ref wf_to_stored(wf_ir *ir, wf_ref value, weft_dtype dtype);
wf_ref wf_bitcast(wf_ir *ir, wf_ref value, weft_dtype from, weft_dtype to);

#endif
