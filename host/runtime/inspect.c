/* Explaining and profiling a program. */
#include "base/clock.h"
#include "base/memory.h"
#include "runtime/program.h"
#include "runtime/run.h"
#include <stdlib.h>

enum { FEWEST_ROUNDS = 5, MOST_ROUNDS = 101, ENOUGH_NANOSECONDS = 1000000000 };

static weft_status check_call(weft_program *program, const weft_array *inputs, char **text, wf_arguments *arguments) {
    if (!text)
        return wf_fail(WEFT_INVALID, "the result pointer is NULL");
    *text = NULL;
    return wf_program_check_inputs(program, inputs, arguments);
}

weft_status weft_program_explain(weft_program *program, const weft_array *inputs, char **text) {
    wf_arguments arguments = {0};
    WF_TRY(check_call(program, inputs, text, &arguments));
    wf_variant *variant = NULL;
    wf_lock(&program->trace_lock);
    weft_status status = wf_variant_trace(program, &arguments, true, &variant);
    wf_unlock(&program->trace_lock);
    if (status == WEFT_OK)
        status = wf_plan_describe(variant->plan, NULL, text);
    wf_variant_release(variant);
    return status;
}

static int compare_times(const void *a, const void *b) {
    int64_t first = *(const int64_t *)a, second = *(const int64_t *)b;
    return (first > second) - (first < second);
}

/* `times` has a row of steps for each round; the medians replace the first. */
static void take_medians(int64_t *times, size_t steps, size_t rounds) {
    for (size_t step = 0; step < steps; step++) {
        int64_t column[MOST_ROUNDS];
        for (size_t round = 0; round < rounds; round++)
            column[round] = times[round * steps + step];
        qsort(column, rounds, sizeof *column, compare_times);
        times[step] = column[rounds / 2];
    }
}

static weft_status time_rounds(wf_run *run, cl_command_queue queue, int64_t *times) {
    size_t steps = (size_t)run->plan->steps.count, rounds = 0;
    for (int i = 0; i < run->plan->output_count; i++)
        WF_TRY(wf_run_bind_memory(run, i, NULL));
    int64_t end = wf_nanoseconds() + ENOUGH_NANOSECONDS;
    for (; rounds < FEWEST_ROUNDS || (rounds < MOST_ROUNDS && wf_nanoseconds() < end); rounds++)
        WF_TRY(wf_run_time(run, queue, &times[rounds * steps]));
    take_medians(times, steps, rounds);
    return WEFT_OK;
}

static weft_status measure(const wf_variant *variant, const wf_arguments *arguments, int64_t *times) {
    cl_command_queue queue = NULL;
    if (variant->plan->device_steps)
        WF_TRY(wf_device_profiling_queue(variant->plan->context->device, &queue));
    wf_run *run;
    weft_status status = wf_variant_begin(variant, arguments, &run);
    if (status == WEFT_OK)
        status = wf_run_end(run, time_rounds(run, queue, times));
    if (queue)
        (void)wf_cl.ReleaseCommandQueue(queue);
    return status;
}

/* Only a run tells which variant these inputs take. */
static weft_status find_variant(weft_program *program, const wf_arguments *arguments, wf_variant **variant) {
    size_t count = program->options.output_count;
    weft_array *outputs = wf_allocate(count, sizeof *outputs);
    if (!outputs)
        return WEFT_OUT_OF_MEMORY;
    weft_status status = wf_program_run(program, arguments, outputs, variant);
    for (size_t i = 0; i < count; i++)
        weft_array_free(&outputs[i]);
    weft_free(outputs);
    return status;
}

weft_status weft_program_profile(weft_program *program, const weft_array *inputs, char **text) {
    wf_arguments arguments = {0};
    WF_TRY(check_call(program, inputs, text, &arguments));
    wf_variant *variant;
    WF_TRY(find_variant(program, &arguments, &variant));
    int64_t *times = wf_allocate((size_t)variant->plan->steps.count * MOST_ROUNDS, sizeof *times);
    weft_status status = times ? measure(variant, &arguments, times) : WEFT_OUT_OF_MEMORY;
    if (status == WEFT_OK)
        status = wf_plan_describe(variant->plan, times, text);
    weft_free(times);
    wf_variant_release(variant);
    return status;
}
