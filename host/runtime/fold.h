/* The evaluator that the compiler folds constants with. */
#ifndef WF_FOLD_H
#define WF_FOLD_H

#include "runtime/store.h"

/* Holds the results of one compilation. Start with the context alone. */
typedef struct wf_folder {
    weft_context *context;
    wf_store **held;
    size_t held_count;
} wf_folder;

/* Its `user` is a wf_folder. */
wf_evaluator wf_fold;

void wf_folder_release(wf_folder *folder);

#endif
