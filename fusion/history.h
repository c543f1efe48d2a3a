/* Tells the numbers of a kernel that change from plan to plan from those that do not. */
#ifndef WF_HISTORY_H
#define WF_HISTORY_H

#include "fusion/compile.h"

/* Compares the numbers with those first given under `key`, and sets the flag of each that has ever differed or been
 * flagged. A failure abandons `arena`. */
void wf_history_compare(wf_arena *arena, wf_history *history, wf_key key, const int64_t *numbers, bool *varies,
                        int count);

#endif
