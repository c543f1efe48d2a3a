/* The passes for x86-64 with AVX2 and FMA. */
#define PASSES wf_avx2_passes
#include "cpu/passes/all.inc"
