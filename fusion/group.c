/* One pass from the outputs back to the leaves. Each group asks its members' inputs for elements at points of its own
 * loops; once all of a node's readers have asked, the node is either computed inside them or stored. A stored node
 * joins the earliest group that reads it, or starts an earlier one, so the groups never form a cycle. */
#include "fusion/group.h"
#include "base/numbers.h"
#include "fusion/coordinates.h"
#include "fusion/index.h"
#include "fusion/prepare.h"
#include "fusion/traits.h"
#include <stdlib.h>
#include <string.h>

enum {
    MOST_OPS = 192,    /* beyond this a kernel grows slow to compile */
    MOST_BUFFERS = 48, /* and gains nothing from more streams */
    RESERVED_ARGUMENTS = 8,
    MOST_MOVEMENTS = 40, /* between a root and a load */
    MOST_REQUESTS = 32,
    CHEAP_COST = 6, /* to compute again, rather than to store */
    OUTPUT_GROUPS_TRIED = 8
};

typedef struct request {
    int group;
    wf_point point;
    uint64_t loops; /* the variables that run around it */
    bool covers;    /* as they run, it reaches every element, with no predicate */
    bool operand;   /* of a contraction */
    int movements;
    int node;
    const struct request *reader;
    struct request *next;
} request;

typedef struct open_group {
    wf_ir ir;
    wf_point point, inner;
    uint64_t outer_loops, inner_loops;
    int ops, buffers; /* `buffers` counts each unanswered request as one */
    bool takes_outputs;
} open_group;

typedef struct grouper {
    wf_arena *arena;
    const wf_target *target;
    const wf_dag *dag;
    const wf_traits *traits;
    request **requests; /* per node */
    int *first_allowed; /* per node: the groups below this run too late to store it */
    wf_grouping result;
    WF_LIST(open_group) open;
} grouper;

static const weft_tensor *tensor_at(const grouper *self, int node) {
    return self->dag->nodes.at[node].tensor;
}

static void ask(grouper *self, int node, request wanted) {
    if (wf_primitive_of(&self->dag->nodes.at[node]) == WF_LITERAL)
        return;
    for (request *known = self->requests[node]; known && known->group == wanted.group; known = known->next) {
        if (known->operand == wanted.operand && memcmp(&known->point, &wanted.point, sizeof wanted.point) == 0) {
            known->loops |= wanted.loops;
            known->covers &= wanted.covers;
            known->movements = (int)wf_max(known->movements, wanted.movements);
            return;
        }
    }
    wanted.node = node;
    wanted.next = self->requests[node];
    self->requests[node] = wf_arena_copy(self->arena, &wanted, 1, sizeof wanted);
    self->open.at[wanted.group].buffers++;
}

static request root_request(const grouper *self, int group, int node) {
    const open_group *open = &self->open.at[group];
    return (request){.group = group,
                     .point = open->point,
                     .loops = wf_point_variables(&open->ir, &open->point),
                     .covers = true,
                     .node = node};
}

static int start_group(grouper *self, weft_dims shape) {
    open_group open = {.ir = wf_ir_create(self->arena)};
    open.point = wf_new_point(&open.ir, shape);
    open.outer_loops = wf_point_variables(&open.ir, &open.point);
    WF_PUSH(self->arena, self->open, open);
    WF_PUSH(self->arena, self->result.groups, (wf_group){.shape = shape});
    return self->open.count - 1;
}

static void add_root(grouper *self, int group, wf_root root) {
    WF_PUSH(self->arena, self->result.groups.at[group].roots, root);
    self->open.at[group].buffers++;
}

static bool has_room(const grouper *self, int group, int ops, int buffers) {
    const open_group *open = &self->open.at[group];
    int64_t most = MOST_BUFFERS;
    if (self->target->has_device)
        most = wf_min(most, self->target->max_arguments - RESERVED_ARGUMENTS);
    return !self->target->unfused && open->ops + ops <= MOST_OPS && open->buffers + buffers <= most;
}

static bool is_plain_map(const grouper *self, int group) {
    const wf_group *formed = &self->result.groups.at[group];
    return !self->open.at[group].inner_loops && !formed->transforms && !formed->contraction_path.count;
}

/* The variables that visit each of the node's elements exactly once, if the request has such. */
static bool visits_once(const grouper *self, const request *wanted, uint64_t *variables) {
    const wf_ir *ir = &self->open.at[wanted->group].ir;
    *variables = wf_point_variables(ir, &wanted->point);
    return wanted->covers && !wanted->operand &&
           wf_variables_extent(ir, *variables) == wf_elements(tensor_at(self, wanted->node));
}

/* How often the request would have an average element computed. */
static double repeats(const grouper *self, const request *wanted) {
    const open_group *open = &self->open.at[wanted->group];
    uint64_t used = wf_point_variables(&open->ir, &wanted->point), loops = wanted->loops;
    if (!(used & open->inner_loops))
        loops &= ~open->inner_loops;
    WF_EACH_BIT (variable, loops & ~used)
        if (wf_variable_extent(&open->ir, variable) <= WF_TINY_EXTENT)
            loops &= ~WF_BIT(variable);
    /* A row's statistic is computed once for the row, as soon as its reduction has joined the group. */
    if (is_plain_map(self, wanted->group) && wanted->covers &&
        self->traits[wanted->node].reduced_elements == wf_variables_extent(&open->ir, open->outer_loops))
        loops = used;
    return (double)wf_variables_extent(&open->ir, loops) / (double)wf_elements(tensor_at(self, wanted->node));
}

/* Whether another request of its group runs along a short axis where this one picks a place, as when a pixel's colours
 * are mixed. Once that loop is unrolled, the two ask for the same. */
static bool picks_from_another(const grouper *self, const request *wanted) {
    const wf_ir *ir = &self->open.at[wanted->group].ir;
    for (const request *other = self->requests[wanted->node]; other; other = other->next) {
        bool picks = other != wanted && other->group == wanted->group && other->operand == wanted->operand &&
                     other->point.valid == wanted->point.valid;
        for (int i = 0; picks && i < WEFT_MAX_RANK; i++) {
            const wf_instruction *theirs = wf_at(ir, other->point.at[i]);
            picks = other->point.at[i] == wanted->point.at[i] ||
                    (theirs->kind == WF_IR_VARIABLE && theirs->high < WF_TINY_EXTENT &&
                     !wf_at(ir, wanted->point.at[i])->variables);
        }
        if (picks)
            return true;
    }
    return false;
}

static bool widens(const weft_tensor *tensor) {
    return tensor->op.primitive == WF_CAST &&
           weft_dtype_size(tensor->inputs[0]->op.dtype) < weft_dtype_size(tensor->op.dtype);
}

static bool widens_in_gpu_load(const grouper *self, const weft_tensor *tensor) {
    return self->target->has_device && self->target->schedule == WEFT_SCHEDULE_GPU && tensor->op.primitive == WF_CAST &&
           weft_dtype_size(tensor->inputs[0]->op.dtype) <= weft_dtype_size(tensor->op.dtype);
}

static bool computed_by_readers(const grouper *self, int node) {
    const wf_dag_node *entry = &self->dag->nodes.at[node];
    const request *first = self->requests[node];
    bool movement = wf_is_movement(wf_primitive_of(entry)), one_group = true, operand = false;
    double total = 0;
    int count = 0;
    for (const request *wanted = first; wanted; wanted = wanted->next)
        count++;
    for (const request *wanted = first; wanted; wanted = wanted->next) {
        if (movement ? wanted->movements > MOST_MOVEMENTS
                     : !has_room(self, wanted->group, count, count * (entry->input_count - 1)))
            return false;
        one_group &= wanted->group == first->group;
        operand |= wanted->operand;
        total += count <= MOST_REQUESTS && picks_from_another(self, wanted) ? 0 : repeats(self, wanted);
    }
    if (movement)
        return true;
    if (count > MOST_REQUESTS)
        return false;
    if (operand)
        return widens_in_gpu_load(self, entry->tensor);
    /* Pixels are better stored before they become floats than after. */
    if (one_group && widens(entry->tensor))
        return true;
    int cost = self->traits[node].cost;
    return (one_group && total <= 1.5) || (cost <= CHEAP_COST && (total - 1) * cost <= 4 * CHEAP_COST) || cost <= 2;
}

/* Makes room in the group for a reduction asked for at `outer`, the variables of its own point. */
static bool admit_reduction(grouper *self, const request *wanted, uint64_t outer) {
    open_group *open = &self->open.at[wanted->group];
    wf_group *group = &self->result.groups.at[wanted->group];
    weft_dims reduced = wf_reduced_shape(tensor_at(self, wanted->node));
    if (!is_plain_map(self, wanted->group))
        return open->inner_loops && outer == open->outer_loops &&
               weft_dims_product(reduced) == weft_dims_product(group->inner_shape);
    if (outer == open->outer_loops) {
        group->inner_shape = reduced;
        open->inner = wf_new_point(&open->ir, reduced);
    } else if (wf_variables_extent(&open->ir, open->outer_loops & ~outer) == weft_dims_product(reduced)) {
        for (int axis = 0; axis < group->shape.count; axis++) {
            if (wf_at(&open->ir, open->point.at[axis])->variables & ~outer) {
                group->reduced_axes |= WF_BIT(axis);
                open->inner.at[group->inner_shape.count] = open->point.at[axis];
                group->inner_shape.at[group->inner_shape.count++] = group->shape.at[axis];
            }
        }
    } else {
        return false;
    }
    open->outer_loops = outer;
    open->inner_loops = wf_point_variables(&open->ir, &open->inner);
    return true;
}

static bool admit_contraction(grouper *self, const request *wanted, uint64_t variables) {
    wf_group *group = &self->result.groups.at[wanted->group];
    if (!is_plain_map(self, wanted->group) || variables != self->open.at[wanted->group].outer_loops)
        return false;
    for (const request *step = wanted; step; step = step->reader)
        WF_PUSH(self->arena, group->contraction_path, step->node);
    return true;
}

/* Whether the group that asks can compute the node exactly once per element, and so store it too. */
static bool admit(grouper *self, const request *wanted) {
    open_group *open = &self->open.at[wanted->group];
    const wf_op *op = &tensor_at(self, wanted->node)->op;
    uint64_t variables;
    if (!visits_once(self, wanted, &variables))
        return false;
    if (op->primitive == WF_REDUCE)
        return admit_reduction(self, wanted, variables);
    if (op->primitive == WF_CONTRACT)
        return admit_contraction(self, wanted, variables);
    if (op->primitive == WF_TRANSFORM) {
        bool admitted = is_plain_map(self, wanted->group) && variables == open->outer_loops;
        self->result.groups.at[wanted->group].transforms |= admitted;
        return admitted;
    }
    return variables == open->outer_loops || variables == (open->outer_loops | open->inner_loops);
}

/* The only request of the earliest group that asks, or NULL. */
static const request *earliest_request(const grouper *self, int node) {
    const request *earliest = NULL;
    int count = 0;
    for (const request *wanted = self->requests[node]; wanted; wanted = wanted->next) {
        if (!earliest || wanted->group > earliest->group) {
            earliest = wanted;
            count = 0;
        }
        count += wanted->group == earliest->group;
    }
    return count == 1 ? earliest : NULL;
}

static void ask_operands(grouper *self, const wf_dag_node *node, request wanted) {
    /* They are read through other loops than the group's, and nothing but movement and casts joins them. */
    wanted.operand = true;
    wanted.movements = 0;
    wanted.covers = false;
    for (int i = 0; i < node->input_count; i++) {
        wanted.point = wf_new_point(&self->open.at[wanted.group].ir, weft_tensor_shape(node->tensor->inputs[i]));
        ask(self, node->inputs[i], wanted);
    }
}

/* Passes a request on to the inputs of a node that its group computes. */
static void ask_inputs(grouper *self, const request *answered) {
    const wf_dag_node *node = &self->dag->nodes.at[answered->node];
    const wf_op *op = &node->tensor->op;
    open_group *open = &self->open.at[answered->group];
    request wanted = *answered;
    wanted.reader = answered;
    open->ops += !wf_is_movement(op->primitive);
    if (op->primitive == WF_CONTRACT || op->primitive == WF_ROUTINE || op->primitive == WF_TRANSFORM) {
        ask_operands(self, node, wanted);
        return;
    }
    if (wf_is_movement(op->primitive)) {
        wf_ref inside;
        wanted.point = wf_input_point(&open->ir, node->tensor, &answered->point, &inside);
        wanted.covers &= op->primitive == WF_RESHAPE || op->primitive == WF_PERMUTE || op->primitive == WF_EXPAND;
        wanted.movements++;
    } else if (op->primitive == WF_REDUCE) {
        wanted.point = wf_reduced_point(&open->ir, node->tensor, &answered->point, &open->inner,
                                        self->result.groups.at[answered->group].inner_shape);
        wanted.loops = open->outer_loops | open->inner_loops;
    } else if (op->primitive == WF_GATHER) {
        ask(self, node->inputs[1], wanted);
        /* The index is not known yet: any value that is this request's alone stands for it. */
        wf_ref unknown = wf_ir_intern(&open->ir, (wf_instruction){.kind = WF_IR_NAMED,
                                                                  .number = open->ir.code.count,
                                                                  .operands = {wanted.point.at[op->axis]}});
        wanted.point.at[op->axis] = wf_position(&open->ir, unknown, node->tensor->inputs[0]->op.extents[op->axis], 0);
        wanted.covers = false;
        wanted.movements++;
        ask(self, node->inputs[0], wanted);
        return;
    }
    for (int i = 0; i < node->input_count; i++)
        ask(self, node->inputs[i], wanted);
}

/* Outputs that nothing else reads share a kernel with others of their shape. */
static int group_for_output(const grouper *self, int node) {
    weft_dims shape = weft_tensor_shape(tensor_at(self, node));
    for (int group = self->open.count - 1; group >= wf_max(self->open.count - OUTPUT_GROUPS_TRIED, 0); group--)
        if (self->open.at[group].takes_outputs && wf_dims_equal(shape, self->result.groups.at[group].shape) &&
            has_room(self, group, MOST_OPS / 2, MOST_BUFFERS / 2))
            return group;
    return -1;
}

static void store_in_own_group(grouper *self, int node) {
    wf_primitive primitive = tensor_at(self, node)->op.primitive;
    bool shares = !self->requests[node] && !self->traits[node].ends_heavy_work && primitive != WF_ROUTINE &&
                  !self->traits[node].reduced_elements;
    int group = shares ? group_for_output(self, node) : -1;
    if (group < 0) {
        group = start_group(self, weft_tensor_shape(tensor_at(self, node)));
        self->open.at[group].takes_outputs = shares;
    }
    add_root(self, group, (wf_root){.node = node, .concat = -1});
    self->result.placements[node].group = group;
    request root = root_request(self, group, node);
    const request *kept = wf_arena_copy(self->arena, &root, 1, sizeof root);
    admit(self, kept);
    ask_inputs(self, kept);
}

/* A part with other readers is computed straight into the concat's storage, where they read it. The others are stored
 * by groups that run just before the concat's readers, and that take in whatever computes them. */
static void place_parts(grouper *self, int concat) {
    const wf_dag_node *node = &self->dag->nodes.at[concat];
    int64_t start = 0;
    int shared = -1;
    for (int i = 0; i < node->input_count; i++) {
        int part = node->inputs[i];
        const wf_dag_node *entry = &self->dag->nodes.at[part];
        wf_primitive primitive = wf_primitive_of(entry);
        wf_placement *placement = &self->result.placements[part];
        weft_dims shape = weft_tensor_shape(entry->tensor);
        bool heavy = self->traits[part].ends_heavy_work || self->traits[part].reduced_elements;
        bool any_layout =
            entry->input_count && primitive != WF_COPY && !wf_is_opaque(&entry->tensor->op) && placement->output < 0;
        bool computed =
            heavy || !wf_is_movement(primitive) || (primitive == WF_RESHAPE && self->traits[part].cost > CHEAP_COST);
        if (any_layout && computed && placement->concat < 0 && self->traits[part].readers > 1) {
            placement->concat = concat;
            placement->start = start;
            self->first_allowed[part] = self->open.count;
        } else {
            bool joins = !heavy && shared >= 0 && wf_dims_equal(shape, self->result.groups.at[shared].shape) &&
                         has_room(self, shared, 0, MOST_BUFFERS / 2);
            int group = joins ? shared : start_group(self, shape);
            shared = heavy ? shared : group;
            add_root(self, group, (wf_root){.node = part, .concat = concat, .start = start});
            ask(self, part, root_request(self, group, part));
        }
        start += shape.at[node->tensor->op.axis];
    }
}

static void decide(grouper *self, int node) {
    const wf_dag_node *entry = &self->dag->nodes.at[node];
    wf_placement *placement = &self->result.placements[node];
    wf_primitive primitive = wf_primitive_of(entry);
    const request *first = self->requests[node];
    bool opaque = wf_is_opaque(&entry->tensor->op);
    bool must_store = placement->output >= 0 || placement->concat >= 0 || primitive == WF_COPY || opaque;
    if (!entry->input_count || (!first && placement->output < 0 && placement->concat < 0))
        return;
    if (primitive == WF_CONCAT) {
        place_parts(self, node);
        return;
    }
    bool is_map = primitive != WF_REDUCE && primitive != WF_CONTRACT && primitive != WF_TRANSFORM;
    if (is_map && !must_store && computed_by_readers(self, node)) {
        for (const request *wanted = first; wanted; wanted = wanted->next) {
            self->open.at[wanted->group].buffers--;
            ask_inputs(self, wanted);
        }
        return;
    }
    /* The end of a contraction is stored by the contraction's own kernel rather than by a second pass over it. */
    const request *earliest = earliest_request(self, node);
    bool keeps_apart =
        earliest && ((is_map && self->traits[node].ends_heavy_work && !is_plain_map(self, earliest->group)) || opaque ||
                     earliest->group < self->first_allowed[node] || earliest->movements > MOST_MOVEMENTS);
    if (!earliest || keeps_apart || !has_room(self, earliest->group, 1, entry->input_count) || !admit(self, earliest)) {
        store_in_own_group(self, node);
        return;
    }
    if (must_store || first->next)
        placement->group = earliest->group;
    ask_inputs(self, earliest);
}

static int by_descending_group(const void *a, const void *b) {
    return (*(const request *const *)b)->group - (*(const request *const *)a)->group;
}

/* `ask` merges a request only with its group's latest run; this merges the rest. */
static void merge_requests(grouper *self, int node) {
    if (!self->requests[node] || !self->requests[node]->next)
        return;
    WF_LIST(request *) all = {WF_NEW(self->arena, request *, 2), .capacity = 2};
    for (request *wanted = self->requests[node]; wanted; wanted = wanted->next)
        WF_PUSH(self->arena, all, wanted);
    qsort(all.at, (size_t)all.count, sizeof(request *), by_descending_group);
    self->requests[node] = NULL;
    WF_EACH (wanted, all) {
        self->open.at[(*wanted)->group].buffers--;
        ask(self, node, **wanted);
    }
}

wf_grouping wf_group_nodes(wf_arena *arena, const wf_target *target, const wf_dag *dag) {
    grouper self = {.arena = arena, .target = target, .dag = dag, .traits = wf_find_traits(arena, dag)};
    self.open.at = WF_NEW(arena, open_group, self.open.capacity = 1);
    self.result.groups.at = WF_NEW(arena, wf_group, self.result.groups.capacity = 1);
    self.requests = WF_NEW(arena, request *, dag->nodes.count);
    self.first_allowed = WF_NEW(arena, int, dag->nodes.count);
    self.result.placements = WF_NEW(arena, wf_placement, dag->nodes.count);
    for (int i = 0; i < dag->nodes.count; i++)
        self.result.placements[i] =
            (wf_placement){.group = -1, .output = -1, .concat = -1, .minor_axis = self.traits[i].minor_axis};
    for (int i = 0; i < dag->output_count; i++)
        if (wf_elements(tensor_at(&self, dag->outputs[i])))
            self.result.placements[dag->outputs[i]].output = i;
    for (int node = dag->nodes.count - 1; node >= 0; node--) {
        merge_requests(&self, node);
        decide(&self, node);
    }
    return self.result;
}
