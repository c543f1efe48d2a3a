/* A plan as text, for weft_explain and the profiler. */
#include "base/text.h"
#include "runtime/plan.h"
#include <inttypes.h>

typedef struct report {
    const wf_plan *plan;
    const int64_t *nanoseconds;
    wf_text text;
} report;

static const char *plural(int count) {
    return count == 1 ? "" : "s";
}

static void add_milliseconds(wf_text *text, int64_t nanoseconds) {
    wf_text_add(text, "%4" PRId64 ".%03" PRId64 " ms", nanoseconds / 1000000, nanoseconds / 1000 % 1000);
}

static void add_heading(wf_text *text, const wf_plan *plan) {
    const weft_context *context = plan->context;
    wf_text_add(text, "device: %s", weft_context_device_name(context));
    if (context->device)
        wf_text_add(text, ", %s schedule", context->target.schedule == WEFT_SCHEDULE_SIMD ? "simd" : "gpu");
    wf_text_add(text, "\n%d op%s in, %d kernel%s out", plan->op_count, plural(plan->op_count), plan->steps.count,
                plural(plan->steps.count));
    if (context->device && plan->host_steps)
        wf_text_add(text, ", %d of them on the CPU fallback", plan->host_steps);
    wf_text_add(text, "\n");
}

static void write_report(void *user) {
    static const char *const places[] = {
        [WF_STEP_DEVICE] = "opencl", [WF_STEP_HOST] = "cpu", [WF_STEP_GEMM] = "clblast"};
    report *job = user;
    const wf_plan *plan = job->plan;
    wf_text *text = &job->text;
    add_heading(text, plan);
    int64_t total = 0;
    for (int i = 0; i < plan->steps.count; i++) {
        const wf_plan_step *step = &plan->steps.at[i];
        wf_text_add(text, "%4d  ", i);
        if (job->nanoseconds) {
            add_milliseconds(text, job->nanoseconds[i]);
            wf_text_add(text, "  ");
            total += job->nanoseconds[i];
        }
        wf_text_add(text, "%-7s  %s", places[step->kind], step->description ? step->description : "");
        const char *reason = plan->auxiliary ? "it depends only on constants" : step->reason;
        if (reason && plan->context->device)
            wf_text_add(text, "  (%s)", reason);
        wf_text_add(text, "\n");
    }
    if (job->nanoseconds) {
        wf_text_add(text, "total ");
        add_milliseconds(text, total);
        wf_text_add(text, "\n");
    }
}

weft_status wf_plan_describe(const wf_plan *plan, const int64_t *nanoseconds, char **text) {
    wf_arena arena = {0};
    report job = {.plan = plan, .nanoseconds = nanoseconds, .text = {.arena = &arena}};
    return wf_text_export(&job.text, write_report, &job, text);
}
