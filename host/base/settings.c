#include "base/settings.h"
#include <stdlib.h>
#include <time.h>

int64_t wf_environment_integer(const char *name, int64_t fallback) {
    const char *text = getenv(name);
    if (!text || !*text)
        return fallback;
    char *end;
    long long value = strtoll(text, &end, 10);
    return *end ? fallback : value;
}

int64_t wf_nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}
