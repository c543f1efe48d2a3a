/* The steps of a WF_ROUTINE. */
#ifndef WF_ROUTINE_H
#define WF_ROUTINE_H

#include "fusion/compile.h"

/* `bindings` are the inputs', then the output's. `host_reason` is NULL if the device may take it. */
void wf_add_routine(wf_arena *arena, const wf_target *target, const weft_tensor *node, const wf_binding *bindings,
                    const char *host_reason, wf_compiled *compiled);

#endif
