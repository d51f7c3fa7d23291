/* Expressions as steps of a stream: keeping rows, requiring a value, and setting a column. */
#include "kernel/expr/bind.h"
#include "kernel/expr/evaluate.h"

typedef struct {
    rb_program *program;
    int input_count; /* of columns */
    int reject;      /* this and the other positions are in the input; -1 where there is none */
    int *absents;    /* those of the columns that a set step reads */
    int absent_count;
    int *sources; /* of each output column: an input column, or one of the two below */
    int output_count;
    rb_build_fn build;
    const char *if_null; /* of a step that requires a value: why a row without one is bad */
} step;

enum { FROM_RESULT = -1, FROM_ABSENCE = -2 };

typedef struct {
    const step *step;
    const rb_batch *batch;
} step_input;

static rb_status add_reasons(rb_ctx *ctx, const rb_frame *frame, rb_column *reject) {
    rb_builder reasons;
    RB_TRY(rb_builder_begin(ctx, &reasons, &RB_TYPE(RB_TEXT), frame->batch->rows));
    for (int32_t row = 0; row < frame->batch->rows; row++) {
        if (rb_is_valid(reject, row)) {
            rb_bytes earlier = rb_bytes_at(reject, row);
            RB_TRY(rb_builder_add(ctx, &reasons, earlier.data, earlier.size));
        } else if (rb_bit(rb_rows_bits(frame->failed), row)) {
            RB_TRY(rb_fault_describe(ctx, frame, row, &reasons.values));
            RB_TRY(rb_builder_end_value(ctx, &reasons));
        } else {
            rb_builder_add_null(&reasons);
        }
    }
    *reject = rb_builder_column(&reasons);
    return RB_OK;
}

/* A row that fails is refused; or it gives NULL, and its reason goes into `batch`. */
static rb_status evaluate_step(rb_ctx *ctx, const step *self, rb_batch *batch, const uint8_t *live,
                               rb_vector *result) {
    rb_frame frame;
    RB_TRY(rb_evaluate(ctx, self->program->root, batch, live, &frame, result));
    if (self->if_null)
        RB_TRY(rb_fault_nulls(ctx, &frame, *result, self->if_null));
    if (self->reject < 0 || !rb_rows_any(frame.failed))
        return rb_refuse_faults(ctx, self->program, &frame);
    rb_rows valid;
    RB_TRY(rb_rows_valid(ctx, *result, batch->rows, &valid));
    rb_rows_remove(valid, frame.failed);
    result->column.validity = rb_rows_bits(valid);
    result->column.lasting = false;
    RB_ALLOCATED(ctx, batch->columns,
                 rb_arena_copy(ctx->arena, batch->columns,
                               (size_t)self->input_count * sizeof *batch->columns));
    return add_reasons(ctx, &frame, &batch->columns[self->reject]);
}

static rb_status build_where(rb_ctx *ctx, void *state, int64_t first, int32_t rows, rb_batch *out) {
    const step_input *input = state;
    const step *self = input->step;
    rb_batch batch;
    rb_vector result;
    rb_rows kept;
    RB_TRY(rb_batch_slice(ctx, input->batch, self->input_count, (int32_t)first, rows, &batch));
    RB_TRY(evaluate_step(ctx, self, &batch, NULL, &result));
    RB_TRY(rb_rows_where(ctx, result, rows, true, &kept));
    if (self->reject >= 0) {
        rb_rows rejected;
        RB_TRY(rb_rows_of(ctx, batch.columns[self->reject].validity, rows, &rejected));
        rb_rows_add(kept, rejected);
    }
    int32_t count = (int32_t)rb_bits_count(rb_rows_bits(kept), rows);
    if (count == 0 || count == rows) {
        *out = (rb_batch){batch.columns, count};
        return RB_OK;
    }
    rb_row *ids;
    RB_ALLOC(ctx, ids, count);
    rb_row *next = ids;
    RB_EACH_ROW(kept, row) { *next++ = row; }
    return rb_batch_filter(ctx, &batch, self->input_count, ids, count, out);
}

static rb_status build_required(rb_ctx *ctx, void *state, int64_t first, int32_t rows,
                                rb_batch *out) {
    const step_input *input = state;
    rb_vector result;
    RB_TRY(rb_batch_slice(ctx, input->batch, input->step->input_count, (int32_t)first, rows, out));
    return evaluate_step(ctx, input->step, out, NULL, &result);
}

/* The rows that have every column that the step reads. */
static rb_status find_supplied(rb_ctx *ctx, const step *self, const rb_batch *batch,
                               rb_rows *supplied) {
    RB_TRY(rb_rows_of(ctx, NULL, batch->rows, supplied));
    for (int at = 0; at < self->absent_count; at++) {
        rb_rows absent;
        rb_vector flags = {batch->columns[self->absents[at]], -1};
        RB_TRY(rb_rows_where(ctx, flags, batch->rows, true, &absent));
        rb_rows_remove(*supplied, absent);
    }
    return RB_OK;
}

static rb_status build_set(rb_ctx *ctx, void *state, int64_t first, int32_t rows, rb_batch *out) {
    const step_input *input = state;
    const step *self = input->step;
    rb_batch batch;
    rb_vector result;
    rb_rows supplied;
    RB_TRY(rb_batch_slice(ctx, input->batch, self->input_count, (int32_t)first, rows, &batch));
    RB_TRY(find_supplied(ctx, self, &batch, &supplied));
    RB_TRY(evaluate_step(ctx, self, &batch, self->absent_count ? rb_rows_bits(supplied) : NULL,
                         &result));
    out->rows = rows;
    RB_ALLOC(ctx, out->columns, self->output_count);
    for (int at = 0; at < self->output_count; at++) {
        if (self->sources[at] == FROM_RESULT)
            RB_TRY(rb_vector_expand(ctx, result, rows, &out->columns[at]));
        else if (self->sources[at] == FROM_ABSENCE)
            RB_TRY(rb_rows_to_booleans(ctx, supplied, false, &out->columns[at]));
        else
            out->columns[at] = batch.columns[self->sources[at]];
    }
    return RB_OK;
}

static rb_status run_step(rb_ctx *ctx, void *state, const rb_batch *batch, rb_sink sink) {
    step_input input = {state, batch};
    return rb_push_built(ctx, sink, batch->rows, input.step->build, &input);
}

static rb_status new_step(rb_ctx *ctx, const rb_stream *input, const rb_expr *expr,
                          rb_parameters parameters, rb_build_fn build, step **out) {
    RB_ALLOC(ctx, *out, 1);
    **out = (step){.input_count = input->schema.count,
                   .reject = rb_schema_find_role(&input->schema, RB_ROLE_REJECT, NULL),
                   .build = build};
    rb_binding binding = {&input->schema, input->name, parameters, build == build_where};
    return rb_bind(ctx, expr, &binding, &(*out)->program);
}

rb_status rb_stream_where(rb_ctx *ctx, rb_stream *input, const rb_expr *condition,
                          rb_parameters parameters, rb_stream **out) {
    step *self;
    RB_TRY(new_step(ctx, input, condition, parameters, build_where, &self));
    return rb_stream_map(ctx, input, input->schema, run_step, self, out);
}

rb_status rb_stream_require(rb_ctx *ctx, rb_stream *input, const rb_expr *value,
                            rb_parameters parameters, const char *reason, rb_stream **out) {
    step *self;
    RB_TRY(new_step(ctx, input, value, parameters, build_required, &self));
    self->if_null = reason;
    return rb_stream_map(ctx, input, input->schema, run_step, self, out);
}

static rb_status find_absents(rb_ctx *ctx, const rb_schema *schema, const rb_expr *value,
                              step *self) {
    rb_names read = {0};
    RB_TRY(rb_expr_columns(ctx, value, &read));
    RB_ALLOC(ctx, self->absents, read.count);
    for (int at = 0; at < read.count; at++) {
        const char *name = schema->fields[rb_schema_find(schema, read.items[at])].name;
        int absent = rb_schema_find_role(schema, RB_ROLE_ABSENT, name);
        if (absent >= 0)
            self->absents[self->absent_count++] = absent;
    }
    return RB_OK;
}

static void add_output(step *self, rb_schema *schema, rb_field field, int source) {
    self->sources[schema->count] = source;
    schema->fields[schema->count] = field;
    self->output_count = ++schema->count;
}

static rb_status plan_set(rb_ctx *ctx, const rb_schema *input, const char *name, step *self,
                          rb_schema *output) {
    const rb_node *root = self->program->root;
    rb_field result = {.type = root->type, .inferred = root->inferred, .secret = root->secret};
    RB_FORMAT(ctx, result.name, "%s", name);
    int replaced = rb_schema_find(input, name);
    if (replaced >= 0) {
        result.name = input->fields[replaced].name;
        result.role = input->fields[replaced].role;
    } else if (input->count >= RB_MAX_COLUMNS) {
        return RB_FAIL(ctx, RB_REFUSED, "%s would have more than %d columns; drop some", name,
                       RB_MAX_COLUMNS);
    }
    int old_absent = rb_schema_find_role(input, RB_ROLE_ABSENT, result.name);
    int position = replaced;
    for (int at = 0; at < input->count && replaced < 0; at++)
        position = input->fields[at].role == RB_ROLE_DATA ? at : position;
    position += replaced < 0;

    *output = (rb_schema){0};
    RB_ALLOC(ctx, output->fields, input->count + 2);
    RB_ALLOC(ctx, self->sources, input->count + 2);
    for (int at = 0; at <= input->count; at++) {
        if (at == position)
            add_output(self, output, result, FROM_RESULT);
        if (at < input->count && at != replaced && at != old_absent)
            add_output(self, output, input->fields[at], at);
    }
    rb_field absence = {.name = result.name, .type = RB_TYPE(RB_BOOL), .role = RB_ROLE_ABSENT};
    if (self->absent_count)
        add_output(self, output, absence, FROM_ABSENCE);
    return RB_OK;
}

rb_status rb_stream_set(rb_ctx *ctx, rb_stream *input, const char *name, const rb_expr *value,
                        rb_parameters parameters, rb_stream **out) {
    step *self;
    rb_schema schema;
    RB_TRY(new_step(ctx, input, value, parameters, build_set, &self));
    RB_TRY(find_absents(ctx, &input->schema, value, self));
    RB_TRY(plan_set(ctx, &input->schema, name, self, &schema));
    return rb_stream_map(ctx, input, schema, run_step, self, out);
}
