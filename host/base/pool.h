/* Threads that share out the tasks of one job at a time. */
#ifndef WF_POOL_H
#define WF_POOL_H

#include "base/error.h"

typedef struct wf_pool wf_pool;

/* `worker` is below the job's width, and no two calls that overlap in time have the same one. */
typedef void wf_task(void *user, int task, int worker);

/* `threads` counts the caller; 0 is one per core. None starts before a job needs it. */
weft_status wf_pool_create(int threads, wf_pool **pool);
/* Accepts NULL. */
void wf_pool_destroy(wf_pool *pool);
int wf_pool_threads(const wf_pool *pool);

/* Runs tasks 0 to count - 1 on at most `width` threads, the caller among them, and returns when all are done.
 * Thread-safe: a caller that finds the pool busy runs its job alone. */
void wf_pool_run(wf_pool *pool, int width, int count, wf_task *task, void *user);

#endif
