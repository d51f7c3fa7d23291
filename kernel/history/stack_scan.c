/* A stack as a stream. Each part is a range of ids; where one batch holds all of it, as it does for
 * rows that were never rewritten, the columns pass on without a copy. */
#include <stdlib.h>

#include "kernel/history/stack.h"

enum { LEAST_PART_ROWS = 8000 };

typedef struct {
    const rb_stack *stack;
    int *columns;
    rb_schema schema;
    int64_t *cuts; /* the first id of each part */
    int64_t part_count;
} scan;

typedef struct {
    const scan *scan;
    const rb_row *rows;
} part_rows;

static rb_status widen_batch(rb_ctx *ctx, const scan *self, rb_batch *batch) {
    for (int i = 0; i < self->schema.count; i++)
        RB_TRY(rb_column_resize(ctx, &batch->columns[i], batch->rows,
                                rb_type_width(&self->schema.fields[i].type)));
    return RB_OK;
}

static rb_status slice_batch(rb_ctx *ctx, const scan *self, rb_row first, int32_t rows,
                             rb_batch *out) {
    out->rows = rows;
    RB_ALLOC(ctx, out->columns, self->schema.count);
    for (int i = 0; i < self->schema.count; i++) {
        const rb_column *whole;
        RB_TRY(rb_stack_column(ctx, self->stack, rb_row_batch(first), self->columns[i], &whole));
        RB_TRY(rb_column_slice(ctx, whole, rb_row_index(first), rows, &out->columns[i]));
    }
    return widen_batch(ctx, self, out);
}

static rb_status build_rows(rb_ctx *ctx, void *state, int64_t first, int32_t count, rb_batch *out) {
    const part_rows *part = state;
    const scan *self = part->scan;
    const rb_row *rows = part->rows + first;
    int64_t strays = rb_row_batch(rows[0]) ^ rb_row_batch(rows[count - 1]);
    for (int32_t i = 0; i < count; i++)
        strays |= rows[i] ^ (rows[0] + i);
    if (!strays)
        return slice_batch(ctx, self, rows[0], count, out);
    out->rows = count;
    RB_ALLOC(ctx, out->columns, self->schema.count);
    for (int i = 0; i < self->schema.count; i++)
        RB_TRY(rb_stack_gather(ctx, self->stack, self->columns[i], rows, count, &out->columns[i]));
    return RB_OK;
}

static rb_status produce_range(rb_ctx *ctx, void *state, int64_t part, rb_sink sink) {
    const scan *self = state;
    int64_t last = part + 1 < self->part_count ? self->cuts[part + 1] - 1 : INT64_MAX;
    rb_located found;
    RB_TRY(rb_stack_range(ctx, self->stack, self->cuts[part], last, &found));
    return rb_push_built(ctx, sink, found.count, build_rows, &(part_rows){self, found.rows});
}

/* Past the stack's cache: a column that has to be converted is then not kept in memory. */
static rb_status produce_batch(rb_ctx *ctx, void *state, int64_t part, rb_sink sink) {
    const scan *self = state;
    const rb_loader *loader = &self->stack->loader;
    rb_batch batch = {.rows = (int32_t)self->stack->spans[part].rows};
    RB_ALLOC(ctx, batch.columns, self->schema.count);
    for (int i = 0; i < self->schema.count; i++)
        RB_TRY(loader->load(ctx, loader->state, part, self->columns[i], true, &batch.columns[i]));
    RB_TRY(widen_batch(ctx, self, &batch));
    return rb_push(ctx, sink, &batch);
}

static int by_first_id(const void *left, const void *right) {
    const rb_span *a = left;
    const rb_span *b = right;
    return (a->first > b->first) - (a->first < b->first);
}

static rb_status cut_parts(rb_ctx *ctx, scan *self) {
    size_t count = (size_t)self->stack->batch_count;
    rb_span *spans;
    RB_ALLOCATED(ctx, spans, rb_arena_copy(ctx->arena, self->stack->spans, count * sizeof *spans));
    qsort(spans, count, sizeof *spans, by_first_id);
    RB_ALLOC(ctx, self->cuts, count);
    int64_t rows = 0;
    for (size_t i = 0; i < count; i++) {
        if (spans[i].last < self->stack->least_id)
            continue;
        int64_t first = RB_MAX(spans[i].first, self->stack->least_id);
        if (!self->part_count ||
            (rows >= LEAST_PART_ROWS && first > self->cuts[self->part_count - 1])) {
            self->cuts[self->part_count++] = first;
            rows = 0;
        }
        rows += spans[i].rows;
    }
    return RB_OK;
}

static rb_status open_scan(rb_ctx *ctx, const rb_stack *stack, const int *columns, int count,
                           bool by_id, rb_stream **out) {
    scan *self;
    RB_NEW(ctx, self, 1);
    self->stack = stack;
    self->schema.count = columns ? count : stack->schema.count;
    RB_ALLOC(ctx, self->schema.fields, self->schema.count);
    RB_ALLOC(ctx, self->columns, self->schema.count);
    for (int i = 0; i < self->schema.count; i++) {
        self->columns[i] = columns ? columns[i] : i;
        self->schema.fields[i] = stack->schema.fields[self->columns[i]];
    }
    if (by_id)
        RB_TRY(cut_parts(ctx, self));
    RB_TRY(rb_stream_of_parts(ctx, self->schema, stack->name,
                              by_id ? self->part_count : stack->batch_count,
                              by_id ? produce_range : produce_batch, self, out));
    (*out)->rows_guess = stack->starts[stack->batch_count];
    return RB_OK;
}

rb_status rb_stack_scan(rb_ctx *ctx, const rb_stack *stack, const int *columns, int count,
                        rb_stream **out) {
    return open_scan(ctx, stack, columns, count, true, out);
}

rb_status rb_stack_batches(rb_ctx *ctx, const rb_stack *stack, const int *columns, int count,
                           rb_stream **out) {
    return open_scan(ctx, stack, columns, count, false, out);
}
