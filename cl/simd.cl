/* Any kernel on a CPU device, as a function that simd_dispatch.cl calls. An item is one point of the outer axes and one
 * piece of the next; it loops over the rest itself, a tile of vector registers at a time. Without a least
 * width, LLVM would split each AVX-512 vector in two. */
static __attribute__((noinline, min_vector_width(512))) void $NAME(long item, __local char *scratch, $PARAMETERS) {
    const long outer = item / $PIECES, piece = item % $PIECES;
    const long begin = piece * $STEPS / $PIECES, end = (piece + 1) * $STEPS / $PIECES;
$BODY}
