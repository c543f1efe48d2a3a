/* Winograd's transforms along one axis: four outputs of a filter of 3 or 5 taps from 6 or 8 products. */
#ifndef WF_WINOGRAD_H
#define WF_WINOGRAD_H

#include "fusion/ir.h"

enum { WF_WINOGRAD_OUTPUTS = 4, WF_WINOGRAD_MOST_POINTS = 8 };

/* The weight of a filter's tap in its transform's value at `point`, which counts from 0 to `points` - 1. */
double wf_winograd_filter_weight(int points, int point, int tap);

/* In place, on f32 values `stride` apart: `points` inputs to as many values, or as many products to the outputs.
 * One point stays as it is. */
void wf_winograd_transform(wf_ir *ir, int points, bool to_outputs, wf_ref *values, int stride);

#endif
