/* A convolution as a transform of its tiles, a contraction for each point, and a transform back. */
#include "base/numbers.h"
#include "fusion/coordinates.h"
#include "fusion/index.h"
#include "fusion/roles.h"
#include "fusion/winograd.h"
#include "weft/elementwise.h"
#include "weft/movement.h"

enum { TILE = WF_WINOGRAD_OUTPUTS };

/* A left operand that is a window with steps of 1 over two axes of `image`. The masks are of axes. */
typedef struct convolution {
    weft_tensor *image;
    int positions[2], taps[2]; /* the contraction's axes */
    weft_dims image_order;     /* that gives [batch..., y, x, channels...] */
    uint64_t batch, channels;
} convolution;

static uint64_t axes_in(const wf_ir *ir, const wf_point *point, int rank, wf_ref coordinate) {
    wf_sum sum = wf_sum_of(ir, coordinate);
    uint64_t axes = 0;
    for (int i = 0; i < sum.count; i++)
        for (int axis = 0; axis < rank; axis++)
            axes |= sum.terms[i].index == point->at[axis] && sum.terms[i].factor == 1 ? WF_BIT(axis) : 0;
    return __builtin_popcountll(axes) == sum.count && !sum.constant ? axes : UINT64_MAX;
}

static bool recognise(wf_arena *arena, const wf_roles *roles, convolution *found) {
    wf_ir ir = wf_ir_create(arena);
    wf_point top = wf_new_point(&ir, weft_tensor_shape(roles->left)), point = top;
    weft_tensor *image = roles->left;
    for (int windows = 0; windows < 2; image = image->inputs[0]) {
        wf_primitive primitive = image->op.primitive;
        if (image->storage || (primitive != WF_RESHAPE && primitive != WF_PERMUTE && primitive != WF_WINDOW))
            return false;
        windows += primitive == WF_WINDOW;
        wf_ref inside;
        point = wf_input_point(&ir, image, &point, &inside);
    }
    *found = (convolution){.image = image, .batch = roles->rows, .channels = roles->depth};
    uint64_t image_axis_of[WEFT_MAX_RANK] = {0}, masks[WEFT_MAX_RANK];
    int spatial = 0, count = 0;
    for (int i = 0; i < image->op.rank; i++) {
        uint64_t axes = axes_in(&ir, &top, roles->shape.count, point.at[i]);
        if (__builtin_popcountll(axes) > 1) {
            if (spatial == 2 || __builtin_popcountll(axes) != 2 || !(axes & roles->rows) || !(axes & roles->depth))
                return false;
            found->positions[spatial] = wf_next_bit(axes & roles->rows, 0);
            found->taps[spatial++] = wf_next_bit(axes & roles->depth, 0);
            found->batch &= ~axes;
            found->channels &= ~axes;
        }
        WF_EACH_BIT (axis, axes)
            image_axis_of[axis] = WF_BIT(i);
    }
    WF_EACH_BIT (axis, found->batch)
        masks[count++] = image_axis_of[axis];
    for (int i = 0; i < spatial; i++)
        masks[count++] = image_axis_of[found->positions[i]];
    WF_EACH_BIT (axis, found->channels)
        masks[count++] = image_axis_of[axis];
    found->image_order = wf_axis_order(image->op.rank, masks, count);
    return spatial == 2;
}

/* In products. Weights that serve only a few tiles are bound by memory. Where sizes vary, they do not decide. */
static bool gains(const wf_preparation *preparation, const wf_roles *roles, const convolution *found) {
    enum { TRANSFORM_COST = 12, LANES = 16, FEWEST_TILES = 16, TYPICAL_EXTENT = 64 };
    double outputs = (double)wf_masked_product(roles->shape, found->batch), tiles = outputs, taps = 1, points = 1;
    for (int i = 0; i < 2; i++) {
        int64_t size = roles->shape.at[found->taps[i]];
        int64_t extent = preparation->shapes_vary ? TYPICAL_EXTENT : roles->shape.at[found->positions[i]];
        if (size != 3 && size != 5)
            return false;
        outputs *= (double)extent;
        tiles *= (double)wf_ceil_div(extent, TILE);
        taps *= (double)size;
        points *= (double)(size + TILE - 1);
    }
    int64_t in = wf_masked_product(roles->shape, found->channels),
            out = wf_masked_product(roles->shape, roles->columns);
    double pairs = (double)in * (double)out;
    double transforms = tiles * TRANSFORM_COST * (double)(wf_max(in, LANES) + wf_max(out, LANES));
    return out >= LANES / 2 && in >= LANES / 2 &&
           outputs * taps * pairs > 1.3 * points * ((tiles < FEWEST_TILES ? FEWEST_TILES : tiles) * pairs + transforms);
}

/* [points, taps] along one axis, with this shape. */
static weft_tensor *filter_weights(weft_context *context, int64_t taps, weft_dims shape) {
    float weights[WF_WINOGRAD_MOST_POINTS * WF_WINOGRAD_MOST_POINTS];
    int points = (int)taps + TILE - 1;
    for (int i = 0; i < points * taps; i++)
        weights[i] = (float)wf_winograd_filter_weight(points, (int)(i / taps), (int)(i % taps));
    return weft_constant(context, WEFT_F32, shape, weights);
}

/* From [tap, tap, in * out] to [point * point, 1, in * out]. The result is up to four times the filters, so it is not
 * kept where it serves so many tiles that making it in each run costs next to nothing. */
static weft_tensor *transformed_filters(const wf_preparation *preparation, weft_tensor *filters, int64_t tiles) {
    enum { TILES_PER_TAP = 64 };
    WF_CHECK_OPERANDS("contract", filters);
    int64_t height = filters->op.extents[0], width = filters->op.extents[1];
    weft_tensor *weights =
        weft_mul(filter_weights(filters->context, height, WEFT_DIMS(height + TILE - 1, 1, height, 1)),
                 filter_weights(filters->context, width, WEFT_DIMS(1, width + TILE - 1, 1, width)));
    weights = weft_reshape(weights, WEFT_DIMS(-1, height * width, 1));
    WF_CHECK_OPERANDS("contract", weights);
    if (tiles >= TILES_PER_TAP * height * width)
        weights->origin = WF_FROM_EXPANSION;
    return wf_prepare_contraction(preparation, weights, weft_reshape(filters, WEFT_DIMS(1, height * width, -1)),
                                  WF_BIT(1));
}

/* x is [batch, tile row, tile column, point, point, ...]. */
static weft_tensor *transformed(weft_tensor *x, bool to_outputs) {
    WF_CHECK_OPERANDS("contract", x);
    wf_op op = wf_op_of(WF_TRANSFORM, x->op.dtype, weft_tensor_shape(x));
    op.axis = 3;
    op.form = to_outputs;
    if (to_outputs)
        op.extents[3] = op.extents[4] = TILE;
    return wf_node(x->context, &op, 1, &x);
}

weft_tensor *wf_prepare_winograd(const wf_preparation *preparation, const wf_roles *roles) {
    convolution found;
    if (roles->batch || roles->left->op.dtype != WEFT_F32 || !recognise(preparation->arena, roles, &found) ||
        !gains(preparation, roles, &found))
        return NULL;
    const int64_t *extents = roles->shape.at;
    int rank = roles->shape.count;
    int64_t batch = wf_masked_product(roles->shape, found.batch), in = wf_masked_product(roles->shape, found.channels);
    int64_t out = wf_masked_product(roles->shape, roles->columns), tiles[2], points[2];
    int64_t height = extents[found.positions[0]] + extents[found.taps[0]] - 1;
    weft_tensor *x = weft_reshape(weft_permute(found.image, found.image_order), WEFT_DIMS(batch, height, -1, in));
    weft_tensor *filters =
        weft_permute(roles->right, WF_AXIS_ORDER(rank, WF_BIT(found.taps[0]), WF_BIT(found.taps[1]), found.channels));
    filters = weft_reshape(filters, WEFT_DIMS(extents[found.taps[0]], extents[found.taps[1]], in * out));
    weft_dims padded = wf_result_shape(roles);
    for (int i = 0; i < 2; i++) {
        tiles[i] = wf_ceil_div(extents[found.positions[i]], TILE);
        points[i] = extents[found.taps[i]] + TILE - 1;
        padded.at[found.positions[i]] = tiles[i] * TILE;
        x = weft_pad(x, 1 + i, 0, tiles[i] * TILE - extents[found.positions[i]], 0);
        x = weft_window(x, 1 + i, points[i], TILE, 1);
    }
    filters = transformed_filters(preparation, filters, batch * tiles[0] * tiles[1]);
    x = transformed(weft_permute(x, WEFT_DIMS(0, 1, 2, 4, 5, 3)), false);
    x = wf_prepare_contraction(preparation,
                               weft_reshape(x, WEFT_DIMS(batch, tiles[0], tiles[1], points[0], points[1], in, 1)),
                               weft_reshape(filters, WEFT_DIMS(1, 1, 1, points[0], points[1], in, out)), WF_BIT(5));
    x = weft_permute(transformed(x, true), WEFT_DIMS(0, 1, 3, 2, 4, 5, 6));
    x = wf_unpermute(
        x, padded,
        WF_AXIS_ORDER(rank, found.batch, WF_BIT(found.positions[0]), WF_BIT(found.positions[1]), roles->columns));
    for (int i = 0; i < 2; i++)
        x = wf_crop(x, found.positions[i], extents[found.positions[i]]);
    return x;
}
