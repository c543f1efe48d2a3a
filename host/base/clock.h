/* Timing. */
#ifndef WF_CLOCK_H
#define WF_CLOCK_H

#include <stdint.h>
#include <time.h>

/* Both count from an arbitrary start, and never go back. */
static inline int64_t wf_nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}
static inline double wf_seconds(void) {
    return (double)wf_nanoseconds() * 1e-9;
}

#endif
