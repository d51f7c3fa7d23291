#include "kernel/history/versions.h"

#include "kernel/history/piece.h"

typedef struct {
    const rb_stack *ends;
    rb_version_filter filter;
    rb_schema schema;
} ending;

static rb_status find_ends(rb_ctx *ctx, const rb_stack *stack, const int64_t *sks, int32_t rows,
                           int64_t *ends) {
    rb_located found;
    RB_TRY(rb_stack_range(ctx, stack, sks[0], sks[rows - 1], &found));
    int64_t next = 0;
    for (int32_t row = 0; row < rows; row++) {
        while (next < found.count && found.ids[next] < sks[row])
            next++;
        ends[row] = RB_OPEN_END;
        if (next < found.count && found.ids[next] == sks[row])
            RB_TRY(rb_stack_int(ctx, stack, RB_ENDS_TO, found.rows[next], RB_OPEN_END, &ends[row]));
    }
    return RB_OK;
}

static bool is_shown(const ending *self, const rb_batch *batch, int32_t row, int64_t end) {
    const rb_version_filter *filter = &self->filter;
    if (filter->shown == RB_SHOW_OPEN)
        return end == RB_OPEN_END;
    int64_t from = rb_int_at(self->schema.fields[filter->from_column].type.kind,
                             &batch->columns[filter->from_column], row);
    return filter->shown == RB_SHOW_AT ? from <= filter->at && filter->at < end : from != end;
}

static rb_status add_ends(rb_ctx *ctx, void *state, const rb_batch *in, rb_sink sink) {
    const ending *self = state;
    int columns = self->schema.count;
    int64_t *ends;
    RB_ALLOC(ctx, ends, in->rows);
    RB_TRY(find_ends(ctx, self->ends, in->columns[RB_ROWS_SK].values, in->rows, ends));
    rb_batch out = {.rows = in->rows};
    RB_ALLOC(ctx, out.columns, columns);
    memcpy(out.columns, in->columns, (size_t)(columns - 1) * sizeof *out.columns);
    out.columns[columns - 1] = rb_column_of(ends, sizeof *ends);
    if (self->filter.shown == RB_SHOW_ALL)
        return rb_push(ctx, sink, &out);
    rb_row *shown;
    RB_ALLOC(ctx, shown, in->rows);
    int32_t count = 0;
    for (int32_t row = 0; row < in->rows; row++) {
        shown[count] = row;
        count += is_shown(self, in, row, ends[row]);
    }
    RB_TRY(rb_batch_filter(ctx, &out, columns, shown, count, &out));
    return rb_push(ctx, sink, &out);
}

rb_status rb_stream_add_ends(rb_ctx *ctx, rb_stream *rows, const rb_stack *ends,
                             rb_version_filter filter, rb_stream **out) {
    ending *self;
    RB_NEW(ctx, self, 1);
    *self = (ending){ends, filter, rows->schema};
    RB_TRY(rb_schema_add(ctx, &self->schema, (rb_field){.name = "_to", .type.kind = RB_INT64}));
    return rb_stream_map(ctx, rows, self->schema, add_ends, self, out);
}

typedef struct {
    const rb_shape *shape;
    int column;
    int column_count;
    rb_end_style style;
} showing;

static rb_status show_times(rb_ctx *ctx, void *state, const rb_batch *in, rb_sink sink) {
    const showing *self = state;
    const rb_column *stored = &in->columns[self->column];
    int64_t *times;
    RB_ALLOC(ctx, times, in->rows);
    for (int32_t row = 0; row < in->rows; row++) {
        int64_t time = rb_int_at(RB_INT64, stored, row);
        if (!rb_is_valid(stored, row))
            times[row] = RB_OPEN_END;
        else
            times[row] = time == RB_OPEN_END ? self->style.open_end : time - self->style.inclusive;
    }
    rb_batch out;
    RB_TRY(rb_batch_slice(ctx, in, self->column_count, 0, in->rows, &out));
    RB_TRY(rb_time_column(ctx, self->shape, times, in->rows, &out.columns[self->column]));
    if (stored->validity || self->style.open_end == RB_OPEN_END)
        RB_TRY(rb_null_where(ctx, times, in->rows, RB_OPEN_END, &out.columns[self->column]));
    return rb_push(ctx, sink, &out);
}

rb_status rb_stream_show_times(rb_ctx *ctx, rb_stream *input, const rb_shape *shape, int column,
                               rb_end_style style, rb_stream **out) {
    showing *self;
    RB_NEW(ctx, self, 1);
    *self = (showing){shape, column, input->schema.count, style};
    rb_schema schema = input->schema;
    RB_ALLOCATED(ctx, schema.fields,
                 rb_arena_copy(ctx->arena, schema.fields, (size_t)schema.count * sizeof(rb_field)));
    schema.fields[column].type = shape->time_type;
    return rb_stream_map(ctx, input, schema, show_times, self, out);
}

static rb_status end_at_start(rb_ctx *ctx, void *state, const rb_batch *in, rb_sink sink) {
    const rb_shape *shape = state;
    int64_t *ends;
    RB_ALLOC(ctx, ends, in->rows);
    for (int32_t row = 0; row < in->rows; row++)
        ends[row] = rb_int_at(shape->time_type.kind, &in->columns[RB_ROWS_FROM], row);
    rb_column columns[] = {in->columns[RB_ROWS_SK], rb_column_of(ends, sizeof *ends)};
    return rb_push(ctx, sink, &(rb_batch){columns, in->rows});
}

rb_status rb_stream_emptying_ends(rb_ctx *ctx, rb_stream *rows, const rb_shape *shape,
                                  rb_stream **out) {
    return rb_stream_map(ctx, rows, shape->ends.schema, end_at_start, (void *)shape, out);
}

typedef struct {
    const rb_stack *stack;
    rb_row_list chain;
} key_rows;

static rb_status produce_version(rb_ctx *ctx, void *state, int64_t part, rb_sink sink) {
    const key_rows *self = state;
    rb_batch batch;
    RB_TRY(rb_blank_batch(ctx, &self->stack->schema, 1, &batch));
    for (int i = 0; i < self->stack->schema.count; i++)
        RB_TRY(rb_stack_gather(ctx, self->stack, i, &self->chain.rows[self->chain.count - 1 - part],
                               1, &batch.columns[i]));
    return rb_push(ctx, sink, &batch);
}

rb_status rb_stream_versions_of(rb_ctx *ctx, const rb_shape *shape, const rb_heads *heads,
                                const rb_stack *rows, const rb_column *keys, rb_stream **out) {
    key_rows *self;
    RB_NEW(ctx, self, 1);
    self->stack = rows;
    rb_row location;
    rb_head head = {.sk = RB_NO_ID};
    RB_TRY(rb_heads_find(ctx, heads, keys, 1, &location, &head));
    if (shape->history || head.current)
        RB_TRY(rb_follow_chain(ctx, rows, RB_ROWS_PREVIOUS, head.sk, INT64_MAX, &self->chain));
    return rb_stream_of_parts(ctx, rows->schema, rows->name, self->chain.count, produce_version,
                              self, out);
}
