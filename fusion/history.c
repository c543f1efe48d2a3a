#include "fusion/history.h"

typedef struct record {
    int64_t *first;
    bool *varies;
} record;

typedef struct search {
    wf_history *history;
    wf_key key;
    const int64_t *numbers;
    int count;
    record *found;
} search;

static void find_or_add(void *user) {
    search *job = user;
    wf_arena *arena = &job->history->arena;
    wf_map_value *entry = wf_map_insert(arena, &job->history->records, job->key);
    if (!entry->pointer) {
        record added = {wf_arena_copy(arena, job->numbers, (size_t)job->count, sizeof(int64_t)),
                        WF_NEW(arena, bool, job->count)};
        entry->pointer = wf_arena_copy(arena, &added, 1, sizeof added);
    }
    job->found = entry->pointer;
}

void wf_history_compare(wf_arena *arena, wf_history *history, wf_key key, const int64_t *numbers, bool *varies,
                        int count) {
    search job = {history, wf_key_add_integer(key, count), numbers, count};
    weft_status status = wf_arena_try(&history->arena, find_or_add, &job);
    if (status != WEFT_OK)
        wf_arena_abandon(arena, status);
    for (int i = 0; i < count; i++)
        varies[i] = job.found->varies[i] |= varies[i] || job.found->first[i] != numbers[i];
}
