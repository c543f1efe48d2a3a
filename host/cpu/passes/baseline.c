/* The passes for any processor. */
#define PASSES wf_baseline_passes
#include "cpu/passes/all.inc"
