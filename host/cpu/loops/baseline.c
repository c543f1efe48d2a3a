/* The loops for any processor. CMakeLists.txt sets the instruction set. */
#define LOOPS wf_baseline_loops
#include "cpu/loops/all.inc"
