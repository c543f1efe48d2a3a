/* Constant folding. Movement is not folded, so a broadcast constant stays small. */
#include "fusion/dag.h"

static const int *count_readers(wf_arena *arena, const wf_dag *dag) {
    int *readers = WF_NEW(arena, int, dag->nodes.count);
    WF_EACH (node, dag->nodes)
        for (int i = 0; i < node->input_count; i++)
            readers[node->inputs[i]]++;
    return readers;
}

static bool is_sole_reader(const wf_dag *dag, const int *readers, const wf_dag_node *node) {
    while (node->input_count == 1 && readers[node->inputs[0]] == 1)
        node = &dag->nodes.at[node->inputs[0]];
    return node->storage != NULL;
}

void wf_fold_constants(wf_arena *arena, const wf_compile_request *request, wf_dag *dag) {
    bool *read = WF_NEW(arena, bool, dag->nodes.count), *output = WF_NEW(arena, bool, dag->nodes.count);
    for (int i = 0; i < dag->output_count; i++)
        read[dag->outputs[i]] = output[dag->outputs[i]] = true;

    WF_LIST(wf_dag_node *) folded = {0};
    for (int i = dag->nodes.count - 1; i >= 0; i--) {
        wf_dag_node *node = &dag->nodes.at[i];
        if (!read[i] || !node->input_count)
            continue;
        if (node->constant && !output[i] && !wf_is_movement(wf_primitive_of(node)))
            WF_PUSH(arena, folded, node);
        else
            for (int j = 0; j < node->input_count; j++)
                read[node->inputs[j]] = true;
    }
    if (!folded.count)
        return;

    const int *readers = count_readers(arena, dag);
    wf_constant *constants = WF_NEW(arena, wf_constant, folded.count);
    wf_storage **results = WF_NEW(arena, wf_storage *, folded.count);
    for (int i = 0; i < folded.count; i++)
        constants[i] =
            (wf_constant){folded.at[i]->tensor, folded.at[i]->key, is_sole_reader(dag, readers, folded.at[i])};
    weft_status status = request->evaluate(request->user, folded.count, constants, results);
    if (status != WEFT_OK)
        wf_arena_abandon(arena, status);
    for (int i = 0; i < folded.count; i++) {
        folded.at[i]->storage = results[i];
        folded.at[i]->input_count = 0;
    }
}
