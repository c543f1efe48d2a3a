/* Building kernels, and keeping them in memory and on disk. One thread at a time. */
#ifndef WF_KERNELS_H
#define WF_KERNELS_H

#include "opencl/device.h"

/* Sets programs[i], which start as NULL, to a retained program that holds the kernel of step i if that is a device
 * step. All that are not cached are built together. A failure leaves its build log in the last error. */
weft_status wf_kernels_provide(wf_device *device, const wf_step *steps, int count, cl_program *programs);

/* Empties the cache in memory. Programs that were handed out stay valid. */
void wf_kernels_clear(wf_device *device);

#endif
