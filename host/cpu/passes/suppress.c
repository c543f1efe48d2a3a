/* Greedy non-maximum suppression. A heap gives the candidates in order, since few of them are usually needed. */
#include "cpu/passes/passes.h"

typedef struct heap {
    const float *scores;
    int32_t *boxes;
    int64_t count;
} heap;

static bool precedes(const heap *self, int32_t a, int32_t b) {
    return self->scores[a] > self->scores[b] || (self->scores[a] == self->scores[b] && a < b);
}

static void sink(heap *self, int64_t place) {
    int32_t box = self->boxes[place];
    for (int64_t child; (child = 2 * place + 1) < self->count; place = child) {
        child += child + 1 < self->count && precedes(self, self->boxes[child + 1], self->boxes[child]);
        if (!precedes(self, self->boxes[child], box))
            break;
        self->boxes[place] = self->boxes[child];
    }
    self->boxes[place] = box;
}

static int32_t take_best(heap *self) {
    int32_t best = self->boxes[0];
    self->boxes[0] = self->boxes[--self->count];
    sink(self, 0);
    return best;
}

/* Of two boxes, each its low corner and then its high one. */
static float common_length(const float *a, const float *b, int axis) {
    return (a[axis + 2] < b[axis + 2] ? a[axis + 2] : b[axis + 2]) - (a[axis] > b[axis] ? a[axis] : b[axis]);
}

static float area(const float *box) {
    return (box[2] - box[0]) * (box[3] - box[1]);
}

static bool overlap(const float *a, const float *b, float threshold) {
    float height = common_length(a, b, 0), width = common_length(a, b, 1), common = height * width;
    return height > 0 && width > 0 && common / (area(a) + area(b) - common) > threshold;
}

void wf_suppress(void *const *buffers, int64_t item) {
    const wf_suppress_pass *pass = buffers[0];
    const float *corners = (const float *)buffers[1] + item / pass->classes * pass->boxes * 4, *thresholds = buffers[3];
    heap candidates = {(const float *)buffers[2] + item * pass->boxes, (int32_t *)buffers[4] + item * pass->boxes, 0};
    int32_t *kept = (int32_t *)buffers[5] + item * pass->most;
    for (int32_t box = 0; box < pass->boxes; box++)
        if (candidates.scores[box] > thresholds[1])
            candidates.boxes[candidates.count++] = box;
    for (int64_t place = candidates.count / 2; place-- > 0;)
        sink(&candidates, place);
    int64_t count = 0;
    while (candidates.count && count < pass->most) {
        int64_t box = take_best(&candidates), rival = 0;
        while (rival < count && !overlap(corners + 4 * box, corners + 4 * (int64_t)kept[rival], thresholds[0]))
            rival++;
        if (rival == count)
            kept[count++] = (int32_t)box;
    }
    while (count < pass->most)
        kept[count++] = -1;
}
