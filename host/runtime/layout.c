/* From compiled steps to a plan: which buffers cross between the host and the device, and which share memory. */
#include "base/numbers.h"
#include "runtime/plan.h"
#include <string.h>

/* A free slot this many times larger than a buffer is better left for a large one. */
enum { LOOSEST_FIT = 4 };

static const char *keep_text(wf_plan *plan, const char *text) {
    return text ? wf_arena_copy(&plan->arena, text, strlen(text) + 1, 1) : NULL;
}

/* A step may write just a part of a buffer, so what is already there crosses over for a write too. */
static void bind(wf_plan *plan, wf_plan_step *step, wf_binding binding) {
    wf_plan_buffer *buffer = &plan->buffers.at[binding.buffer];
    wf_sides side = wf_side_of(step);
    WF_PUSH(&plan->arena, plan->bindings, binding);
    buffer->sides |= side;
    buffer->last_step = plan->steps.count;
    if (buffer->role == WF_BUFFER_STATUS)
        return;
    if (buffer->written && !(buffer->written & side)) {
        WF_PUSH(&plan->arena, step->transfers, binding.buffer);
        buffer->written |= side;
    }
    if (binding.written)
        buffer->written = side;
}

static void add_step(wf_plan *plan, const wf_step *compiled, const char *reason) {
    wf_plan_step step = {.kind = compiled->kind,
                         .first_binding = plan->bindings.count,
                         .binding_count = compiled->binding_count,
                         .description = keep_text(plan, compiled->description),
                         .batch = compiled->gemm.batch,
                         .m = compiled->gemm.m,
                         .n = compiled->gemm.n,
                         .k = compiled->gemm.k};
    if (step.kind == WF_STEP_HOST) {
        step.reason = reason ? reason : keep_text(plan, compiled->reason);
        step.host_kernel = compiled->kernel ? wf_cpu_prepare(&plan->arena, plan->context->cpu, compiled->kernel)
                                            : wf_cpu_prepare_pass(&plan->arena, plan->context->cpu, &compiled->pass);
        plan->host_steps++;
    } else {
        const wf_launch *launch = &compiled->launch;
        step.launch = (wf_launch){.name = keep_text(plan, launch->name),
                                  .global = launch->global,
                                  .local = launch->local,
                                  .function = launch->function};
        plan->device_steps++;
    }
    for (int i = 0; i < compiled->binding_count; i++)
        bind(plan, &step, compiled->bindings[i]);
    plan->widest_step = (int)wf_max(plan->widest_step, step.binding_count);
    WF_PUSH(&plan->arena, plan->steps, step);
}

static int add_slot(wf_plan *plan, size_t bytes, wf_sides sides) {
    WF_PUSH(&plan->arena, plan->slots, (wf_slot){.bytes = bytes, .sides = sides});
    return plan->slots.count - 1;
}

/* Of those that fit snugly, the most recently freed, which is still in the cache; failing that the smallest that fits;
 * failing that the largest, which grows. */
static bool is_better_slot(const wf_slot *a, const wf_slot *b, size_t bytes) {
    bool a_fits = a->bytes >= bytes, b_fits = b->bytes >= bytes;
    if (!a_fits || !b_fits)
        return a->bytes > b->bytes;
    if (a->bytes / LOOSEST_FIT <= bytes && b->bytes / LOOSEST_FIT <= bytes)
        return a->last_step > b->last_step;
    return a->bytes < b->bytes;
}

/* Buffers that only the host uses have slots of their own, since they may be too large for the device. */
static void place_scratch(wf_plan *plan, wf_plan_buffer *buffer, int step) {
    int best = -1;
    for (int i = 0; i < plan->slots.count; i++) {
        const wf_slot *slot = &plan->slots.at[i];
        if (slot->last_step < step && (slot->sides & WF_DEVICE) == (buffer->sides & WF_DEVICE) &&
            (best < 0 || is_better_slot(slot, &plan->slots.at[best], buffer->bytes)))
            best = i;
    }
    buffer->slot = best < 0 ? add_slot(plan, 1, 0) : best;
    wf_slot *slot = &plan->slots.at[buffer->slot];
    slot->bytes = slot->bytes > buffer->bytes ? slot->bytes : buffer->bytes;
    slot->sides |= buffer->sides;
    slot->last_step = buffer->last_step;
}

static void assign_slots(wf_plan *plan) {
    size_t host_scratch = 0;
    for (int index = 0; index < plan->steps.count; index++) {
        const wf_plan_step *step = &plan->steps.at[index];
        for (int i = 0; i < step->binding_count; i++) {
            wf_plan_buffer *buffer = &plan->buffers.at[plan->bindings.at[step->first_binding + i].buffer];
            if (buffer->role == WF_BUFFER_SCRATCH && buffer->slot < 0)
                place_scratch(plan, buffer, index);
        }
        if (step->host_kernel && wf_cpu_scratch_bytes(step->host_kernel) > host_scratch)
            host_scratch = wf_cpu_scratch_bytes(step->host_kernel);
    }
    plan->host_scratch_slot = host_scratch ? add_slot(plan, host_scratch, WF_HOST) : -1;
    plan->status_buffer = -1;
    WF_EACH (buffer, plan->buffers) {
        if (buffer->role == WF_BUFFER_LEAF || buffer->role == WF_BUFFER_OUTPUT)
            buffer->slot = add_slot(plan, buffer->bytes, 0);
        if (buffer->role == WF_BUFFER_STATUS && buffer->sides) {
            buffer->slot = add_slot(plan, buffer->bytes, buffer->sides | WF_HOST);
            plan->status_buffer = buffer->sides & WF_DEVICE ? (int)(buffer - plan->buffers.at) : -1;
        }
    }
}

void wf_plan_lay_out(wf_plan *plan, const wf_compiled *compiled, const char *reason) {
    plan->op_count = compiled->op_count;
    WF_EACH (buffer, compiled->buffers)
        WF_PUSH(&plan->arena, plan->buffers,
                (wf_plan_buffer){.role = buffer->role, .bytes = buffer->bytes, .slot = -1});
    reason = keep_text(plan, reason);
    WF_EACH (step, compiled->steps)
        add_step(plan, step, reason);
    plan->built = WF_NEW(&plan->arena, wf_built, plan->steps.count);
    assign_slots(plan);
}
