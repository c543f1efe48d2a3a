#include "runtime/fold.h"
#include "base/memory.h"
#include "runtime/run.h"

/* The tensors that are not in the table, each key once. */
typedef struct misses {
    wf_arena arena;
    int asked;
    weft_tensor *const *asked_tensors;
    const wf_key *asked_keys;
    wf_store *const *found;
    WF_LIST(weft_tensor *) tensors;
    WF_LIST(wf_key) keys;
    wf_store **results;
} misses;

static void list_misses(void *user) {
    misses *job = user;
    wf_map seen = {0};
    for (int i = 0; i < job->asked; i++) {
        if (job->found[i] || wf_map_insert(&job->arena, &seen, job->asked_keys[i])->integer++)
            continue;
        WF_PUSH(&job->arena, job->tensors, job->asked_tensors[i]);
        WF_PUSH(&job->arena, job->keys, job->asked_keys[i]);
    }
    job->results = WF_NEW(&job->arena, wf_store *, job->tensors.count);
}

static weft_status compute(weft_context *context, misses *job) {
    wf_plan_request request = {.outputs = job->tensors.at,
                               .output_count = job->tensors.count,
                               .constants = WF_FROM_CONSTANTS,
                               .auxiliary = true,
                               .simplified = true,
                               .keeps_buffers = true, /* so that they are freed with the plan, and not pooled */
                               .arena = &job->arena};
    wf_plan *plan;
    WF_TRY(wf_plan_create(context, &request, &plan));
    wf_run *run;
    weft_status status = wf_run_on_tensors(plan, request.leaves.at, &run);
    if (status == WEFT_OK)
        status = wf_run_collect(run, job->results);
    wf_plan_release(plan);
    return status;
}

/* Fills the gaps in `found`. */
static weft_status fold_misses(weft_context *context, misses *job, wf_store **found) {
    WF_TRY(wf_arena_try(&job->arena, list_misses, job));
    if (job->tensors.count == 0)
        return WEFT_OK;
    WF_TRY(compute(context, job));
    for (int i = 0; i < job->tensors.count; i++)
        wf_folded_add(job->results[i], job->keys.at[i]);
    for (int i = 0; i < job->asked; i++)
        if (!found[i])
            found[i] = wf_folded_find(context, job->asked_keys[i]);
    for (int i = 0; i < job->tensors.count; i++)
        wf_store_release(job->results[i]);
    return WEFT_OK;
}

weft_status wf_fold(void *user, int count, weft_tensor *const *tensors, const wf_key *keys, wf_storage **results) {
    wf_folder *folder = user;
    wf_store **held = wf_reallocate(folder->held, folder->held_count + (size_t)count, sizeof(wf_store *));
    if (!held)
        return WEFT_OUT_OF_MEMORY;
    wf_store **found = held + folder->held_count;
    folder->held = held;
    folder->held_count += (size_t)count;
    for (int i = 0; i < count; i++)
        found[i] = wf_folded_find(folder->context, keys[i]);
    misses job = {.asked = count, .asked_tensors = tensors, .asked_keys = keys, .found = found};
    weft_status status = fold_misses(folder->context, &job, found);
    wf_arena_free(&job.arena);
    for (int i = 0; i < count && status == WEFT_OK; i++)
        results[i] = &found[i]->base;
    return status;
}

void wf_folder_release(wf_folder *folder) {
    for (size_t i = 0; i < folder->held_count; i++)
        wf_store_release(folder->held[i]);
    weft_free(folder->held);
}
