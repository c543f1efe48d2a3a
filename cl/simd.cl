/* Any kernel on a CPU device. A work-item takes one point of the outer axes and one piece of the next, and loops over
 * the rest itself, a tile of vector registers at a time. */
__kernel __attribute__((reqd_work_group_size(1, 1, 1))) void $NAME($PARAMETERS) {
    const long outer = get_group_id(0) / $PIECES, piece = get_group_id(0) % $PIECES;
    const long begin = piece * $STEPS / $PIECES, end = (piece + 1) * $STEPS / $PIECES;
$BODY}
