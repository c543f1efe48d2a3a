/* Several simd.cl functions on one band, with what passes between them in local memory. */
static __attribute__((noinline)) void $NAME(long item, __local char *scratch, $PARAMETERS) {
$CALLS}
