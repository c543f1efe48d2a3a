/* What the process's surroundings say: environment variables and the clock. */
#ifndef WF_SETTINGS_H
#define WF_SETTINGS_H

#include <stdint.h>

/* The variable's value, or `fallback` if it is unset or no decimal integer. */
int64_t wf_environment_integer(const char *name, int64_t fallback);

/* From an arbitrary start; never goes back. */
int64_t wf_nanoseconds(void);

#endif
