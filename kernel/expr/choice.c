/* Functions whose result, in each row, is one of their arguments. They note which, as a row id
 * whose batch is the argument, and one gather builds the result. */
#include "kernel/expr/bind.h"
#include "kernel/expr/comparison.h"
#include "kernel/relational/compare.h"

typedef struct {
    const rb_apply *call;
    rb_rows open; /* the live rows without a choice so far */
    rb_row *ids;
    int only; /* the argument that every row chose, or -1 */
    bool skips_nulls;
} chooser;

static rb_row id_in(const rb_apply *call, int arg, int32_t row) {
    return rb_row_id(arg, row & call->args[arg].mask);
}

/* Without `may_be_null`, only RB_NO_ROW gives NULL. */
static rb_status gather_chosen(rb_ctx *ctx, const rb_apply *call, const rb_row *ids,
                               bool may_be_null, rb_column *out) {
    rb_column *columns;
    RB_ALLOC(ctx, columns, call->node->count);
    rb_chunks from = {columns, .width = rb_type_width(&call->node->type)};
    for (int arg = 0; arg < call->node->count; arg++) {
        columns[arg] = call->args[arg].column;
        from.has_nulls |= may_be_null && columns[arg].validity != NULL;
    }
    return rb_gather(ctx, from, ids, call->rows, out);
}

static rb_status begin_choosing(rb_ctx *ctx, const rb_apply *call, chooser *choice) {
    *choice = (chooser){.call = call, .only = -1};
    RB_ALLOC(ctx, choice->ids, call->rows);
    return rb_rows_of(ctx, call->live, call->rows, &choice->open);
}

/* `rows` are open, and take the argument, which has been evaluated. */
static void choose(chooser *choice, int arg, rb_rows rows) {
    if (!rb_rows_as_validity(rows, choice->call->rows))
        choice->only = arg;
    else
        RB_EACH_ROW(rows, row) { choice->ids[row] = id_in(choice->call, arg, row); }
    rb_rows_remove(choice->open, rows);
}

static rb_status end_choosing(rb_ctx *ctx, chooser *choice, rb_column *out) {
    const rb_apply *call = choice->call;
    if (choice->only >= 0)
        return rb_vector_expand(ctx, call->args[choice->only], call->rows, out);
    rb_rows unchosen;
    rb_rows live;
    RB_TRY(rb_rows_of(ctx, NULL, call->rows, &unchosen));
    RB_TRY(rb_rows_of(ctx, call->live, call->rows, &live));
    rb_rows_remove(unchosen, live);
    rb_rows_add(unchosen, choice->open);
    RB_EACH_ROW(unchosen, row) { choice->ids[row] = RB_NO_ROW; }
    return gather_chosen(ctx, call, choice->ids, !choice->skips_nulls, out);
}

static rb_status take_branch(rb_ctx *ctx, chooser *choice, int arg, rb_rows rows) {
    rb_rows_keep(rows, choice->open);
    if (!rb_rows_any(rows))
        return RB_OK;
    RB_TRY(rb_evaluate_arg_in(ctx, choice->call, arg, rows));
    choose(choice, arg, rows);
    return RB_OK;
}

/* Once bound, the arguments are [subject,] the WHENs, the THENs and the ELSE. */
static rb_status run_case(rb_ctx *ctx, const rb_apply *lazy, rb_column *out) {
    int subjects = lazy->node->function->variant;
    int branches = (lazy->node->count - subjects) / 2;
    rb_apply call = *lazy;
    chooser choice;
    rb_rows rows;
    RB_TRY(begin_choosing(ctx, &call, &choice));
    if (subjects) {
        RB_ALLOCATED(ctx, call.values, rb_arena_alloc(ctx->arena, (size_t)call.rows, 1));
        RB_TRY(rb_evaluate_arg(ctx, &call, 0, call.live));
    }
    for (int when = subjects; when < subjects + branches && rb_rows_any(choice.open); when++) {
        RB_TRY(rb_evaluate_arg_in(ctx, &call, when, choice.open));
        RB_TRY(subjects ? rb_rows_equal(ctx, &call, 0, when, &rows)
                        : rb_rows_where(ctx, call.args[when], call.rows, true, &rows));
        RB_TRY(take_branch(ctx, &choice, when + branches, rows));
    }
    RB_TRY(rb_rows_of(ctx, NULL, call.rows, &rows));
    RB_TRY(take_branch(ctx, &choice, call.node->count - 1, rows));
    return end_choosing(ctx, &choice, out);
}

static rb_status run_coalesce(rb_ctx *ctx, const rb_apply *call, rb_column *out) {
    chooser choice;
    RB_TRY(begin_choosing(ctx, call, &choice));
    choice.skips_nulls = true;
    for (int arg = 0; arg < call->node->count && rb_rows_any(choice.open); arg++) {
        rb_rows valid;
        RB_TRY(rb_evaluate_arg_in(ctx, call, arg, choice.open));
        RB_TRY(rb_rows_valid(ctx, call->args[arg], call->rows, &valid));
        rb_rows_keep(valid, choice.open);
        choose(&choice, arg, valid);
    }
    return end_choosing(ctx, &choice, out);
}

static rb_status evaluate_where_chosen(rb_ctx *ctx, const rb_apply *call, int arg,
                                       const rb_row *ids) {
    rb_rows rows = {0};
    if (call->node->args[arg]->function) {
        RB_TRY(rb_rows_none(ctx, call->rows, &rows));
        for (int32_t row = 0; row < call->rows; row++)
            rows.words[row / 64] |= (uint64_t)(rb_row_batch(ids[row]) == arg) << row % 64;
    }
    return rb_evaluate_arg(ctx, call, arg, rb_rows_bits(rows));
}

static rb_status run_elt(rb_ctx *ctx, const rb_apply *call, rb_column *out) {
    const rb_node *node = call->node;
    rb_row *ids;
    RB_ALLOC(ctx, ids, call->rows);
    RB_TRY(rb_evaluate_arg(ctx, call, 0, call->live));
    for (int32_t row = 0; row < call->rows; row++) {
        int64_t arg = rb_arg_int(call, 0, row);
        if (arg >= 1 && arg < node->count && rb_live(call, row) && rb_arg_valid(call, 0, row))
            ids[row] = rb_row_id(arg, rb_node_is_constant(node->args[arg]) ? 0 : row);
        else
            ids[row] = RB_NO_ROW;
    }
    for (int arg = 1; arg < node->count; arg++)
        RB_TRY(evaluate_where_chosen(ctx, call, arg, ids));
    return gather_chosen(ctx, call, ids, true, out);
}

static void prefer_by_value(const rb_apply *call, int arg, rb_row *ids) {
    for (int32_t row = 0; row < call->rows; row++) {
        rb_row id = id_in(call, arg, row);
        rb_row best = ids[row];
        if (rb_arg_valid(call, arg, row) &&
            (best == RB_NO_ROW ||
             call->node->function->variant *
                     rb_compare(call->node->type.kind, &call->args[arg].column, rb_row_index(id),
                                &call->args[rb_row_batch(best)].column, rb_row_index(best)) >
                 0))
            ids[row] = id;
    }
}

static void prefer_by_rank(const rb_apply *call, int arg, uint64_t *ranks, uint64_t *best,
                           rb_row *ids) {
    const rb_vector given = call->args[arg];
    int32_t rows = call->rows;
    uint64_t flip = -(uint64_t)(call->node->function->variant < 0);
    rb_ranks(call->node->type.kind, &given.column, 0, given.mask ? rows : 1, ranks);
    for (int32_t row = 0; row < rows; row++) {
        int32_t at = row & given.mask;
        uint64_t rank = ranks[at] ^ flip;
        bool better =
            rb_is_valid(&given.column, at) & ((rank > best[row]) | (ids[row] == RB_NO_ROW));
        best[row] ^= (best[row] ^ rank) & -(uint64_t)better;
        ids[row] ^= (ids[row] ^ rb_row_id(arg, at)) & -(rb_row)better;
    }
}

/* Equal integers are the same, so which argument gave one does not matter. Flipping every bit
 * reverses their order. */
RB_INLINE void raise_integers(rb_kind kind, rb_vector given, int32_t rows, int64_t flip,
                              int64_t *restrict best) {
    for (int32_t row = 0; !given.column.validity && row < rows; row++)
        best[row] = RB_MAX(best[row], rb_int_at(kind, &given.column, row & given.mask) ^ flip);
    for (int32_t row = 0; given.column.validity && row < rows; row++) {
        int64_t value = rb_int_at(kind, &given.column, row & given.mask) ^ flip;
        int64_t absent = (int64_t)rb_bit(given.column.validity, row & given.mask) - 1;
        best[row] = RB_MAX(best[row], value ^ ((value ^ INT64_MIN) & absent));
    }
}

RB_INLINE rb_status extreme_of_integers(rb_ctx *ctx, const rb_apply *call, rb_kind kind,
                                        rb_column *out) {
    int32_t rows = call->rows;
    int64_t flip = -(int64_t)(call->node->function->variant < 0);
    int64_t *best;
    rb_rows known;
    RB_ALLOC(ctx, best, rows);
    RB_TRY(rb_rows_none(ctx, rows, &known));
    for (int32_t row = 0; row < rows; row++)
        best[row] = INT64_MIN;
    for (int arg = 0; arg < call->node->count; arg++) {
        rb_rows valid;
        RB_TRY(rb_rows_valid(ctx, call->args[arg], rows, &valid));
        rb_rows_add(known, valid);
        raise_integers(kind, call->args[arg], rows, flip, best);
    }
    for (int32_t row = 0; row < rows; row++) {
        int64_t value = rb_bit(rb_rows_bits(known), row) ? best[row] ^ flip : 0;
        if (kind == RB_INT32)
            ((int32_t *)call->values)[row] = (int32_t)value;
        else
            ((int64_t *)call->values)[row] = value;
    }
    out->validity = rb_rows_as_validity(known, rows);
    return RB_OK;
}

/* The variant is 1 for greatest and -1 for least. Of equal values, the first stays. */
static rb_status run_extreme(rb_ctx *ctx, const rb_apply *call, rb_column *out) {
    rb_kind kind = call->node->type.kind;
    if (kind == RB_INT32 || kind == RB_DATE)
        return extreme_of_integers(ctx, call, RB_INT32, out);
    if (kind == RB_INT64 || kind == RB_TIMESTAMP)
        return extreme_of_integers(ctx, call, RB_INT64, out);
    rb_row *ids;
    uint64_t *ranks;
    uint64_t *best;
    RB_ALLOC(ctx, ids, call->rows);
    RB_ALLOC(ctx, ranks, call->rows);
    RB_NEW(ctx, best, call->rows);
    memset(ids, 0xff, (size_t)call->rows * sizeof *ids); /* RB_NO_ROW */
    for (int arg = 0; arg < call->node->count; arg++)
        if (rb_kind_is_ranked(kind))
            prefer_by_rank(call, arg, ranks, best, ids);
        else
            prefer_by_value(call, arg, ids);
    return gather_chosen(ctx, call, ids, false, out);
}

static rb_status run_nullif(rb_ctx *ctx, const rb_apply *call, rb_column *out) {
    rb_apply comparing = *call;
    rb_rows equal;
    rb_rows valid;
    RB_ALLOCATED(ctx, comparing.values, rb_arena_alloc(ctx->arena, (size_t)call->rows, 1));
    RB_TRY(rb_rows_equal(ctx, &comparing, 0, 1, &equal));
    RB_TRY(rb_rows_valid(ctx, call->args[0], call->rows, &valid));
    rb_rows_remove(valid, equal);
    RB_TRY(rb_vector_expand(ctx, call->args[0], call->rows, out));
    out->validity = rb_rows_as_validity(valid, call->rows);
    out->lasting = false;
    return RB_OK;
}

static rb_status unify_results(rb_ctx *ctx, rb_node *node, int first) {
    RB_TRY(rb_unify(ctx, node, node->args + first, node->count - first));
    node->type = node->args[first]->type;
    return RB_OK;
}

static rb_status bind_alike(rb_ctx *ctx, rb_node *node) { return unify_results(ctx, node, 0); }
static rb_status bind_elt(rb_ctx *ctx, rb_node *node) { return unify_results(ctx, node, 1); }

static rb_status bind_case(rb_ctx *ctx, rb_node *node) {
    int subjects = node->function->variant;
    int branches = (node->count - subjects) / 2;
    rb_node **written = node->args + subjects;
    RB_ALLOCATED(ctx, node->args,
                 rb_arena_copy(ctx->arena, node->args, (size_t)node->count * sizeof *node->args));
    for (int branch = 0; branch < branches; branch++) {
        rb_node **when = &node->args[subjects + branch];
        when[0] = *written++;
        when[branches] = *written++;
        if (!subjects)
            RB_TRY(rb_coerce_as(ctx, node, 'b', when));
    }
    if (subjects)
        RB_TRY(rb_unify_compared(ctx, node, node->args, 1 + branches));
    return unify_results(ctx, node, subjects + branches);
}

#define LAZY(name, least, most, takes, run, ...)                                                   \
    RB_FUNCTION(name, least, most, takes, RB_NULL, run, .calling = RB_LAZY, .bind = __VA_ARGS__)

const rb_function rb_choice_functions[] = {
    LAZY("case", 3, RB_MAX_ARGUMENTS, "*", run_case, bind_case),
    LAZY("case of", 4, RB_MAX_ARGUMENTS, "*", run_case, bind_case, .variant = 1),
    LAZY("if", 3, 3, "*", run_case, bind_case),
    LAZY("coalesce", 1, RB_MAX_ARGUMENTS, "*", run_coalesce, bind_alike),
    LAZY("ifnull", 2, 2, "*", run_coalesce, bind_alike),
    LAZY("nvl", 2, 2, "*", run_coalesce, bind_alike),
    LAZY("elt", 2, RB_MAX_ARGUMENTS, "i*", run_elt, bind_elt),
    RB_FUNCTION("nullif", 2, 2, "*", RB_NULL, run_nullif, .bind = bind_alike, .calling = RB_EAGER),
    RB_FUNCTION("greatest", 1, RB_MAX_ARGUMENTS, "*", RB_NULL, run_extreme, .bind = rb_bind_ordered,
                .variant = 1, .calling = RB_EAGER),
    RB_FUNCTION("least", 1, RB_MAX_ARGUMENTS, "*", RB_NULL, run_extreme, .bind = rb_bind_ordered,
                .variant = -1, .calling = RB_EAGER),
    {0},
};
