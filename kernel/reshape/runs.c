/*   5 6 7 1 2 8   ->   [5,7] [1,2] [8,8]   ->   [1,2] [5,8]
 *
 * Each batch joins neighbours, the runs that are left are sorted, and neighbours join again. */
#include "kernel/reshape/runs.h"

#include "kernel/column/table.h"
#include "kernel/relational/sort.h"

static rb_status run_schema(rb_ctx *ctx, rb_schema *schema) {
    *schema = (rb_schema){0};
    RB_TRY(rb_schema_add(ctx, schema, (rb_field){.name = "first", .type = RB_TYPE(RB_INT64)}));
    return rb_schema_add(ctx, schema, (rb_field){.name = "last", .type = RB_TYPE(RB_INT64)});
}

static rb_status refuse_null(rb_ctx *ctx, const rb_stream *input, const rb_batch *batch, int at) {
    const rb_column *column = &batch->columns[at];
    for (int32_t row = 0; column->validity && row < batch->rows; row++)
        if (!rb_is_valid(column, row))
            return RB_FAIL(ctx, RB_REFUSED, "%s: the row has no id; every row needs its own",
                           rb_row_place(ctx, &input->schema, input->name, batch, row));
    return RB_OK;
}

static rb_status push_runs(rb_ctx *ctx, rb_sink sink, const rb_run *runs, int32_t count) {
    int64_t *values;
    RB_ALLOC(ctx, values, 2 * count);
    for (int32_t i = 0; i < count; i++) {
        values[i] = runs[i].first;
        values[count + i] = runs[i].last;
    }
    rb_column columns[] = {rb_column_of(values, sizeof *values),
                           rb_column_of(values + count, sizeof *values)};
    return rb_push(ctx, sink, &(rb_batch){columns, count});
}

/* `runs` has room for the batch's rows. */
static void append_runs(rb_runs *runs, const rb_batch *batch, int first, int last) {
    const int64_t *firsts = batch->columns[first].values;
    const int64_t *lasts = batch->columns[last].values;
    rb_run *last_run = runs->items + RB_MAX(runs->count - 1, 0);
    rb_run run = runs->count ? *last_run : (rb_run){firsts[0], lasts[0]};
    for (int32_t row = 0, rows = batch->rows; row < rows; row++) {
        /* Gaps come at random, so the loop has no branch. */
        bool joins =
            (firsts[row] >= run.first) &
            ((firsts[row] <= run.last) | ((uint64_t)firsts[row] - 1 == (uint64_t)run.last));
        *last_run = run;
        last_run += !joins;
        int64_t kept = -(int64_t)joins;
        run.first = (run.first & kept) | (firsts[row] & ~kept);
        run.last = (RB_MAX(run.last, lasts[row]) & kept) | (lasts[row] & ~kept);
    }
    *last_run = run;
    runs->count = last_run + 1 - runs->items;
}

typedef struct {
    const rb_stream *input;
    int first;
    int last;
} joiner;

static rb_status join_neighbours(rb_ctx *ctx, void *state, const rb_batch *batch, rb_sink sink) {
    const joiner *self = state;
    RB_TRY(refuse_null(ctx, self->input, batch, self->first));
    rb_runs runs = {0};
    RB_ALLOC(ctx, runs.items, batch->rows);
    append_runs(&runs, batch, self->first, self->last);
    return push_runs(ctx, sink, runs.items, (int32_t)runs.count);
}

static rb_status stream_joined(rb_ctx *ctx, rb_stream *input, int first, int last,
                               rb_stream **out) {
    joiner *self;
    RB_NEW(ctx, self, 1);
    *self = (joiner){input, first, last};
    rb_schema schema;
    RB_TRY(run_schema(ctx, &schema));
    return rb_stream_map(ctx, input, schema, join_neighbours, self, out);
}

rb_status rb_runs_add(rb_ctx *ctx, rb_runs *runs, rb_stream *input, int first, int last) {
    rb_stream *both[2];
    RB_TRY(rb_runs_stream(ctx, *runs, &both[0]));
    RB_TRY(stream_joined(ctx, input, first, last, &both[1]));
    rb_stream *rows;
    RB_TRY(rb_stream_concat(ctx, both, 2, &rows));
    RB_TRY(rb_stream_sort(ctx, rows, (rb_names){&rows->schema.fields[0].name, 1}, &rows));
    RB_TRY(stream_joined(ctx, rows, 0, 1, &rows));
    rb_table *sorted;
    RB_TRY(rb_collect(ctx, rows, &sorted));
    *runs = (rb_runs){0};
    RB_ALLOC(ctx, runs->items, sorted->rows);
    for (int64_t i = 0; i < sorted->batch_count; i++)
        append_runs(runs, &sorted->batches[i], 0, 1);
    return RB_OK;
}

static rb_status produce_runs(rb_ctx *ctx, void *state, int64_t part, rb_sink sink) {
    const rb_runs *runs = state;
    int64_t first = part * RB_BATCH_ROWS;
    return push_runs(ctx, sink, runs->items + first,
                     (int32_t)RB_MIN(RB_BATCH_ROWS, runs->count - first));
}

rb_status rb_runs_stream(rb_ctx *ctx, rb_runs runs, rb_stream **out) {
    rb_runs *kept;
    RB_ALLOCATED(ctx, kept, rb_arena_copy(ctx->arena, &runs, sizeof runs));
    rb_schema schema;
    RB_TRY(run_schema(ctx, &schema));
    return rb_stream_of_parts(ctx, schema, "the ids", rb_parts_of(runs.count, RB_BATCH_ROWS),
                              produce_runs, kept, out);
}

/* The run that holds `value`, or the gap between runs that does. */
static rb_run find_span(const rb_runs *runs, int64_t value, bool *inside) {
    int64_t before = 0; /* the runs that end before it */
    for (int64_t left = runs->count; left > 0;) {
        int64_t half = left / 2;
        bool passed = runs->items[before + half].last < value;
        before += passed ? half + 1 : 0;
        left = passed ? left - half - 1 : half;
    }
    *inside = before < runs->count && runs->items[before].first <= value;
    if (*inside)
        return runs->items[before];
    return (rb_run){before ? runs->items[before - 1].last + 1 : INT64_MIN,
                    before < runs->count ? runs->items[before].first - 1 : INT64_MAX};
}

typedef struct {
    rb_stream stream;
    rb_stream *input;
    rb_runs runs;
    int column;
    int anyway;
    atomic_llong *rescued;
    rb_sink sink; /* set in each run's own copy */
} sieve;

static rb_status sift_batch(rb_ctx *ctx, void *state, const rb_batch *batch) {
    const sieve *self = state;
    RB_TRY(refuse_null(ctx, self->input, batch, self->column));
    const int64_t *values = batch->columns[self->column].values;
    const rb_column anyway = batch->columns[self->anyway];
    rb_row *kept;
    RB_ALLOC(ctx, kept, batch->rows);
    int32_t count = 0;
    int32_t rescued = 0;
    bool inside;
    rb_run span = find_span(&self->runs, values[0], &inside);
    for (int32_t row = 0; row < batch->rows; row++) {
        bool wanted = rb_int_at(RB_BOOL, &anyway, row) && rb_is_valid(&anyway, row);
        if (!wanted && (values[row] < span.first || values[row] > span.last))
            span = find_span(&self->runs, values[row], &inside);
        if (wanted || !inside) {
            kept[count++] = row;
            rescued += !wanted;
        }
    }
    *self->rescued += rescued;
    rb_batch out;
    RB_TRY(rb_batch_filter(ctx, batch, self->stream.schema.count, kept, count, &out));
    return rb_push(ctx, self->sink, &out);
}

static rb_status run_sieve(rb_ctx *ctx, rb_stream *stream, rb_sink sink) {
    sieve run = *(const sieve *)stream;
    run.sink = sink;
    *run.rescued = 0;
    return rb_stream_run(ctx, run.input, (rb_sink){sift_batch, &run});
}

rb_status rb_stream_outside_runs(rb_ctx *ctx, rb_stream *input, rb_runs runs, int column,
                                 int anyway, atomic_llong *rescued, rb_stream **out) {
    sieve *self;
    RB_NEW(ctx, self, 1);
    *self = (sieve){*input, input, runs, column, anyway, rescued, {0}};
    self->stream.run = run_sieve;
    *out = &self->stream;
    return RB_OK;
}
