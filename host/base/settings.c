#include "base/settings.h"
#include <stdlib.h>

int64_t wf_environment_integer(const char *name, int64_t fallback) {
    const char *text = getenv(name);
    if (!text || !*text)
        return fallback;
    char *end;
    long long value = strtoll(text, &end, 10);
    return *end ? fallback : value;
}
