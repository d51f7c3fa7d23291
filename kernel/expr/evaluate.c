/* Evaluates a tree bottom up, one function over a whole batch at a time.
 *
 *     n <> 0 AND 6 / n > 2      n     live for 6 / n     result
 *                               2     yes                true
 *                               0     no                 false
 *                               NULL  no                 NULL
 *
 * Each node is told which rows are live. Cheap functions compute the others too, since a loop
 * without branches is faster, but only a live row can fail. */
#include "kernel/expr/evaluate.h"

#include "kernel/base/place.h"
#include "kernel/text/format.h"

enum { MAX_SHOWN_ARGUMENTS = 4 };

static rb_status narrow_to_valid(rb_ctx *ctx, rb_apply *call, rb_vector arg) {
    if (!arg.column.validity || (!arg.mask && rb_is_valid(&arg.column, 0)))
        return RB_OK;
    rb_rows live;
    rb_rows valid;
    RB_TRY(rb_rows_of(ctx, call->live, call->rows, &live));
    RB_TRY(rb_rows_valid(ctx, arg, call->rows, &valid));
    rb_rows_keep(live, valid);
    call->live = rb_rows_bits(live);
    return RB_OK;
}

static rb_status prepare_call(rb_ctx *ctx, rb_apply *call) {
    const rb_node *node = call->node;
    const uint8_t *asked = call->live;
    for (int arg = 0; arg < node->count; arg++) {
        RB_TRY(rb_evaluate_arg(ctx, call, arg, asked));
        if (node->function->calling == RB_STRICT)
            RB_TRY(narrow_to_valid(ctx, call, call->args[arg]));
    }
    size_t width = (size_t)rb_type_width(&node->type);
    RB_ALLOCATED(ctx, call->values, rb_arena_alloc(ctx->arena, (size_t)call->rows, width));
    return RB_OK;
}

static rb_status evaluate_node(rb_ctx *ctx, const rb_node *node, rb_frame *frame,
                               const uint8_t *live, rb_vector *out) {
    if (!node->function) {
        *out = node->column < 0 ? (rb_vector){node->value, 0}
                                : (rb_vector){frame->batch->columns[node->column], -1};
        return RB_OK;
    }
    rb_apply *call; /* outlives this function, in the faults that it records */
    RB_ALLOC(ctx, call, 1);
    *call = (rb_apply){.node = node, .frame = frame, .live = live, .rows = frame->batch->rows};
    RB_NEW(ctx, call->args, node->count);
    if (node->function->calling != RB_LAZY)
        RB_TRY(prepare_call(ctx, call));
    *out = (rb_vector){rb_column_of(call->values, rb_type_width(&node->type)), -1};
    out->column.validity = call->live;
    return node->function->run(ctx, call, &out->column);
}

rb_status rb_evaluate_arg(rb_ctx *ctx, const rb_apply *call, int arg, const uint8_t *live) {
    return evaluate_node(ctx, call->node->args[arg], call->frame, live, &call->args[arg]);
}

rb_status rb_evaluate_arg_in(rb_ctx *ctx, const rb_apply *call, int arg, rb_rows set) {
    RB_TRY(rb_rows_of(ctx, rb_rows_bits(set), call->rows, &set));
    return rb_evaluate_arg(ctx, call, arg, rb_rows_as_validity(set, call->rows));
}

rb_status rb_evaluate(rb_ctx *ctx, const rb_node *root, const rb_batch *batch, const uint8_t *live,
                      rb_frame *frame, rb_vector *out) {
    frame->batch = batch;
    RB_TRY(rb_rows_none(ctx, batch->rows, &frame->failed));
    RB_ALLOC(ctx, frame->faults, batch->rows);
    return evaluate_node(ctx, root, frame, live, out);
}

rb_status rb_vector_expand(rb_ctx *ctx, rb_vector vector, int32_t rows, rb_column *out) {
    *out = vector.column;
    return vector.mask ? RB_OK : rb_column_repeat(ctx, &vector.column, 0, rows, out);
}

size_t rb_result_size_guess(const rb_apply *call) {
    enum { MOST_PER_ROW = 256 };
    size_t size = 0;
    for (int arg = 0; arg < call->node->count; arg++) {
        const rb_vector *vector = &call->args[arg];
        const int32_t *offsets = vector->column.offsets;
        if (vector->mask && !vector->column.width)
            size += (size_t)(offsets[call->rows] - offsets[0]);
        else
            size += rb_arg_bytes(call, arg, 0).size * (size_t)call->rows;
    }
    return RB_MIN(size, (size_t)call->rows * MOST_PER_ROW);
}

void rb_fault(const rb_apply *call, int32_t row, const char *fact) {
    uint8_t *failed = (uint8_t *)call->frame->failed.words;
    if (rb_live(call, row) && !rb_bit(failed, row)) {
        rb_bit_set(failed, row);
        call->frame->faults[row] = (rb_row_fault){call, fact};
    }
}

rb_status rb_fault_nulls(rb_ctx *ctx, rb_frame *frame, rb_vector result, const char *reason) {
    rb_rows nulls;
    rb_rows valid;
    RB_TRY(rb_rows_of(ctx, NULL, frame->batch->rows, &nulls));
    RB_TRY(rb_rows_valid(ctx, result, frame->batch->rows, &valid));
    rb_rows_remove(nulls, valid);
    rb_rows_remove(nulls, frame->failed);
    RB_EACH_ROW(nulls, row) { frame->faults[row] = (rb_row_fault){NULL, reason}; }
    rb_rows_add(frame->failed, nulls);
    return RB_OK;
}

rb_status rb_fault_describe(rb_ctx *ctx, const rb_frame *frame, int32_t row, rb_buffer *out) {
    const rb_apply *call = frame->faults[row].call;
    if (!call)
        return rb_buffer_printf(ctx, out, "%s", frame->faults[row].fact);
    const rb_node *node = call->node;
    RB_TRY(rb_buffer_printf(ctx, out, "%s", rb_quoted_text(ctx, node->source)));
    int shown = 0;
    for (int at = 0; at < node->count && shown < MAX_SHOWN_ARGUMENTS; at++) {
        const rb_node *arg = node->args[at];
        if (rb_node_is_constant(arg))
            continue;
        rb_field field = {.name = "", .type = arg->type, .secret = arg->secret};
        const rb_vector *vector = &call->args[at];
        RB_TRY(rb_buffer_printf(ctx, out, "%s %s is %s", shown++ ? " and" : ", where",
                                rb_quoted_text(ctx, arg->source),
                                rb_value_text(ctx, &field, &vector->column, row & vector->mask)));
    }
    return rb_buffer_printf(ctx, out, "%s %s", shown ? "," : "", frame->faults[row].fact);
}

rb_status rb_refuse_faults(rb_ctx *ctx, const rb_program *program, const rb_frame *frame) {
    RB_EACH_ROW(frame->failed, row) {
        rb_buffer reason = {0};
        RB_TRY(rb_fault_describe(ctx, frame, row, &reason));
        if (program->place < 0)
            return RB_FAIL(ctx, RB_REFUSED, "%s", reason.data);
        int64_t place = rb_int_at(RB_INT64, &frame->batch->columns[program->place], row);
        return RB_FAIL(ctx, RB_REFUSED, "%s: %s", rb_place_text(ctx, place), reason.data);
    }
    return RB_OK;
}

rb_status rb_program_eval(rb_ctx *ctx, const rb_program *program, const rb_batch *batch,
                          rb_column *out) {
    if (batch->rows == 0) {
        *out = rb_column_nulls(&program->root->type);
        return RB_OK;
    }
    rb_frame frame;
    rb_vector result;
    RB_TRY(rb_evaluate(ctx, program->root, batch, NULL, &frame, &result));
    RB_TRY(rb_refuse_faults(ctx, program, &frame));
    return rb_vector_expand(ctx, result, batch->rows, out);
}

const rb_type *rb_program_type(const rb_program *program) { return &program->root->type; }

bool rb_program_is_secret(const rb_program *program) { return program->root->secret; }
