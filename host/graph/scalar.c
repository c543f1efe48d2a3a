#include "graph/scalar.h"

#define COMPARES_SAME false
#define COMPARES_TRUTH true
#define TEXT(...) #__VA_ARGS__
#define INFO(id, name, arity, accepts, result, on_floats, on_integers)                                                 \
    {#name, arity, WF_##accepts, COMPARES_##result, TEXT(on_floats), TEXT(on_integers)},

const wf_scalar_info wf_scalars[WF_SCALAR_COUNT] = {WF_SCALARS(INFO)};
