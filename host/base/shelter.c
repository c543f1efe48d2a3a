#include "base/shelter.h"
#include "base/error.h"
#include <pthread.h>
#include <signal.h>
#include <stdio.h>

enum { STACK_BYTES = 64 << 20, STANDARD_SIGNALS = 32, MESSAGE_BYTES = 4096 };

/* The first of several concurrent callers saves the handlers, and the last restores them. */
static pthread_mutex_t handlers_lock = PTHREAD_MUTEX_INITIALIZER;
static struct sigaction handlers[STANDARD_SIGNALS];
static int callers;

static void save_handlers(void) {
    pthread_mutex_lock(&handlers_lock);
    if (callers++ == 0)
        for (int number = 1; number < STANDARD_SIGNALS; number++)
            sigaction(number, NULL, &handlers[number]);
    pthread_mutex_unlock(&handlers_lock);
}

static void restore_handlers(void) {
    pthread_mutex_lock(&handlers_lock);
    callers--;
    for (int number = 1; number < STANDARD_SIGNALS && callers == 0; number++) {
        struct sigaction now;
        if (sigaction(number, NULL, &now) == 0 && now.sa_handler != handlers[number].sa_handler)
            sigaction(number, &handlers[number], NULL);
    }
    pthread_mutex_unlock(&handlers_lock);
}

typedef struct job {
    weft_status (*work)(void *user);
    void *user;
    weft_status status;
    char message[MESSAGE_BYTES];
} job;

static void *run_job(void *argument) {
    job *task = argument;
    /* LLVM replaces the signal stack, which a sanitizer takes for its own and unmaps when the thread ends. */
    stack_t signal_stack;
    sigaltstack(NULL, &signal_stack);
    task->status = task->work(task->user);
    sigaltstack(&signal_stack, NULL);
    (void)snprintf(task->message, sizeof task->message, "%s", weft_last_error());
    return NULL;
}

weft_status wf_run_sheltered(weft_status (*work)(void *user), void *user) {
    job task = {.work = work, .user = user, .status = WEFT_OUT_OF_MEMORY, .message = "cannot start a thread"};
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    save_handlers();
    pthread_t thread;
    if (pthread_create(&thread, &attributes, run_job, &task) == 0)
        pthread_join(thread, NULL);
    restore_handlers();
    pthread_attr_destroy(&attributes);
    return task.status == WEFT_OK ? WEFT_OK : wf_fail(task.status, "%s", task.message);
}
