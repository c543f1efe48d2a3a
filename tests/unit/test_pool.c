#include "base/pool.h"
#include <pthread.h>
#include <setjmp.h>
#include <stdatomic.h>
#include <time.h>

#include <cmocka.h>

enum { THREADS = 4, MAX_TASKS = 37, JOBS = 2000 };

typedef struct tally {
    wf_pool *pool;
    int width, runs[MAX_TASKS];
    atomic_int busy[THREADS], faults;
} tally;

static void count_run(void *user, int task, int worker) {
    tally *t = user;
    t->faults += worker >= t->width || t->busy[worker]++ != 0;
    t->runs[task]++;
    t->busy[worker]--;
}

static void *run_jobs(void *user) {
    tally *t = user;
    for (int job = 0; job < JOBS; job++) {
        int count = job % MAX_TASKS;
        t->width = 1 + job % THREADS;
        wf_pool_run(t->pool, t->width, count, count_run, t);
        for (int task = 0; task < MAX_TASKS; task++) {
            t->faults += t->runs[task] != (task < count);
            t->runs[task] = 0;
        }
        if (job % 100 == 0) /* long enough for the workers to fall asleep */
            nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
    }
    return NULL;
}

static void concurrent_callers_run_each_task_once(void **state) {
    (void)state;
    wf_pool *pool = NULL;
    assert_int_equal(wf_pool_create(THREADS, &pool), WEFT_OK);
    tally first = {pool}, second = {pool};
    pthread_t other;
    assert_int_equal(pthread_create(&other, NULL, run_jobs, &second), 0);
    run_jobs(&first);
    pthread_join(other, NULL);
    wf_pool_destroy(pool);
    assert_int_equal(first.faults + second.faults, 0);
}

typedef struct meeting {
    pthread_barrier_t barrier;
    atomic_int workers;
} meeting;

static void meet(void *user, int task, int worker) {
    (void)task;
    meeting *m = user;
    m->workers |= 1 << worker;
    pthread_barrier_wait(&m->barrier);
}

static void sleeping_workers_join_in(void **state) {
    (void)state;
    wf_pool *pool = NULL;
    assert_int_equal(wf_pool_create(THREADS, &pool), WEFT_OK);
    for (int job = 0; job < 3; job++) {
        meeting m = {.workers = 0};
        pthread_barrier_init(&m.barrier, NULL, THREADS);
        wf_pool_run(pool, THREADS, THREADS, meet, &m);
        pthread_barrier_destroy(&m.barrier);
        assert_int_equal(m.workers, (1 << THREADS) - 1);
        nanosleep(&(struct timespec){.tv_nsec = 5000000}, NULL);
    }
    wf_pool_destroy(pool);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(concurrent_callers_run_each_task_once),
                                       cmocka_unit_test(sleeping_workers_join_in)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
