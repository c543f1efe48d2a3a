/* The loops for x86-64 with AVX2 and FMA. CMakeLists.txt sets the instruction set. */
#define LOOPS wf_avx2_loops
#include "cpu/loops/all.inc"
