#include "fusion/routines/routine.h"

void wf_add_routine(wf_arena *arena, const wf_target *target, const weft_tensor *node, const wf_binding *bindings,
                    const char *host_reason, wf_compiled *compiled) {
    (void)target, (void)bindings, (void)host_reason, (void)compiled;
    wf_arena_abandon(arena, wf_fail(WEFT_UNSUPPORTED, "there is no routine %d", node->op.form));
}
