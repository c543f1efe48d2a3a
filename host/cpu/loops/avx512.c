/* The loops for x86-64 with AVX-512. CMakeLists.txt sets the instruction set. */
#define LOOPS wf_avx512_loops
#include "cpu/loops/all.inc"
