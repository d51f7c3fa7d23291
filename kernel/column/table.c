#include "kernel/column/table.h"

#include <stdlib.h>

enum { ALIGNMENT = 16 };

typedef struct {
    rb_arrival arrival;
    rb_batch batch;
} kept_batch;

struct rb_collector {
    rb_schema schema;
    const char *name;
    rb_arena *arena;
    atomic_bool spilling;
    int64_t rows_guess;
    atomic_llong copied_bytes;

    pthread_mutex_t lock;
    kept_batch *kept;
    int64_t count;
    int64_t capacity;
};

rb_status rb_collector_begin(rb_ctx *ctx, rb_schema schema, const char *name, rb_collector **out) {
    RB_NEW(ctx, *out, 1);
    **out = (rb_collector){
        .schema = schema, .name = name, .arena = ctx->arena, .lock = PTHREAD_MUTEX_INITIALIZER};
    return RB_OK;
}

void rb_collector_spill(rb_collector *collector) { collector->spilling = true; }

static size_t aligned(size_t size) { return (size + ALIGNMENT - 1) & ~(size_t)(ALIGNMENT - 1); }

/* Where a column's three buffers start within a batch's bytes, and where the last one ends. */
typedef struct {
    size_t validity, offsets, values, end;
} placement;

static placement place_column(const rb_column *column, int32_t rows, size_t start) {
    placement at = {.validity = start};
    at.offsets = at.validity + (column->validity ? aligned(rb_bitmap_bytes(rows)) : 0);
    at.values = at.offsets + (column->width ? 0 : aligned(((size_t)rows + 1) * sizeof(int32_t)));
    at.end = at.values + (column->width ? (size_t)rows * (size_t)column->width
                                        : (size_t)(column->offsets[rows] - column->offsets[0]));
    return at;
}

static void copy_placed(const rb_column *column, int32_t rows, placement at, char *bytes) {
    if (column->validity)
        memcpy(bytes + at.validity, column->validity, rb_bitmap_bytes(rows));
    int32_t *offsets = (int32_t *)(bytes + at.offsets);
    int32_t first = column->width ? 0 : column->offsets[0];
    for (int32_t row = 0; !column->width && row <= rows; row++)
        offsets[row] = column->offsets[row] - first;
    memcpy(bytes + at.values, (const char *)column->values + first, at.end - at.values);
}

/* In one write, since the batches of a partition are small. A secret never reaches the disk. */
static rb_status spill_batch(rb_ctx *ctx, const rb_collector *self, rb_batch *batch) {
    placement *places;
    RB_NEW(ctx, places, self->schema.count);
    size_t size = 0;
    for (int i = 0; i < self->schema.count; i++)
        if (!batch->columns[i].lasting && !self->schema.fields[i].secret) {
            places[i] = place_column(&batch->columns[i], batch->rows, size);
            size = aligned(places[i].end);
        }
    if (size == 0)
        return RB_OK;
    char *bytes;
    RB_NEW(ctx, bytes, size);
    for (int i = 0; i < self->schema.count; i++)
        if (places[i].end)
            copy_placed(&batch->columns[i], batch->rows, places[i], bytes);
    const void *mapped;
    RB_TRY(ctx->env->spill(ctx, self->arena, bytes, size, &mapped));
    const uint8_t *base = mapped;
    for (int i = 0; i < self->schema.count; i++) {
        rb_column *column = &batch->columns[i];
        if (places[i].end)
            *column = (rb_column){
                column->validity ? base + places[i].validity : NULL, base + places[i].values,
                column->width ? NULL : (const int32_t *)(base + places[i].offsets), column->width,
                true};
    }
    return RB_OK;
}

/* Half of the budget stays free for the indexes and scratch of whoever uses the table. A table
 * that is bound to pass that leaves them the whole. */
static bool should_spill(const rb_ctx *ctx, const rb_collector *self, const rb_batch *batch) {
    int64_t bytes = 0;
    for (int i = 0; i < self->schema.count; i++)
        if (!batch->columns[i].lasting)
            bytes += (int64_t)rb_column_bytes(&batch->columns[i], batch->rows);
    int64_t budget = ctx->env->budget.limit_bytes;
    return ctx->env->spill &&
           (self->spilling || rb_memory_left(ctx) < budget / 2 ||
            (double)bytes * (double)self->rows_guess > (double)budget * batch->rows);
}

static rb_status keep_batch(rb_ctx *ctx, rb_collector *self, rb_batch *batch) {
    if (should_spill(ctx, self, batch))
        RB_TRY(spill_batch(ctx, self, batch));
    rb_ctx owner = rb_ctx_in(ctx, self->arena);
    for (rb_column *column = batch->columns; column < batch->columns + self->schema.count;
         column++) {
        if (column->lasting)
            continue;
        RB_TRY(rb_column_copy(&owner, column, batch->rows, column));
        self->copied_bytes += (int64_t)rb_column_bytes(column, batch->rows);
        column->lasting = true;
    }
    return RB_OK;
}

static rb_status append_kept(rb_ctx *owner, rb_collector *self, kept_batch kept) {
    RB_GROW(owner, self->kept, self->count, self->capacity);
    kept.arrival.count = self->count;
    self->kept[self->count++] = kept;
    return RB_OK;
}

static rb_status collect_batch(rb_ctx *ctx, void *state, const rb_batch *batch) {
    rb_collector *self = state;
    rb_ctx owner = rb_ctx_in(ctx, self->arena);
    kept_batch kept = {.arrival.sequence = rb_sequence(ctx), .batch.rows = batch->rows};
    RB_ALLOC(&owner, kept.batch.columns, self->schema.count);
    for (int i = 0; i < self->schema.count; i++)
        kept.batch.columns[i] = batch->columns[i];
    RB_TRY(keep_batch(ctx, self, &kept.batch));
    pthread_mutex_lock(&self->lock);
    rb_status status = append_kept(&owner, self, kept);
    pthread_mutex_unlock(&self->lock);
    return status;
}

rb_sink rb_collector_sink(rb_collector *collector) { return (rb_sink){collect_batch, collector}; }

rb_status rb_collector_finish(rb_ctx *ctx, rb_collector *collector, rb_table **out) {
    rb_ctx owner = rb_ctx_in(ctx, collector->arena);
    if (collector->count)
        qsort(collector->kept, (size_t)collector->count, sizeof(kept_batch), rb_by_arrival);
    rb_batch *batches;
    RB_ALLOC(&owner, batches, collector->count);
    for (int64_t i = 0; i < collector->count; i++)
        batches[i] = collector->kept[i].batch;
    RB_TRY(rb_table_of(&owner, collector->schema, batches, collector->count, out));
    (*out)->name = collector->name;
    (*out)->copied = collector->copied_bytes > (*out)->bytes / 2;
    return RB_OK;
}

rb_status rb_collect(rb_ctx *ctx, rb_stream *input, rb_table **out) {
    rb_collector *collector;
    RB_TRY(rb_collector_begin(ctx, input->schema, input->name, &collector));
    collector->rows_guess = input->rows_guess;
    RB_TRY(rb_stream_run(ctx, input, rb_collector_sink(collector)));
    return rb_collector_finish(ctx, collector, out);
}

static rb_status index_column(rb_ctx *ctx, rb_table *table, int column) {
    const rb_type *type = &table->schema.fields[column].type;
    rb_column *chunks;
    RB_ALLOC(ctx, chunks, table->batch_count);
    table->columns[column] =
        (rb_chunks){chunks, rb_type_width(type), .is_blank = table->batch_count > 0};
    for (int64_t i = 0; i < table->batch_count; i++) {
        const rb_batch *batch = &table->batches[i];
        chunks[i] = batch->rows ? batch->columns[column] : rb_column_nulls(type);
        table->columns[column].has_nulls |= batch->rows && chunks[i].validity;
        table->columns[column].narrowed |= chunks[i].width < rb_type_width(type);
        table->columns[column].is_blank &= rb_column_is_blank(&chunks[i]);
        if (!rb_column_is_blank(&chunks[i]))
            table->bytes += (int64_t)rb_column_bytes(&chunks[i], batch->rows);
    }
    return RB_OK;
}

rb_status rb_table_of(rb_ctx *ctx, rb_schema schema, rb_batch *batches, int64_t count,
                      rb_table **out) {
    rb_table *table;
    RB_NEW(ctx, table, 1);
    *table =
        (rb_table){.schema = schema, .name = "the input", .batches = batches, .batch_count = count};
    RB_NEW(ctx, table->starts, count + 1);
    for (int64_t i = 0; i < count; i++)
        table->starts[i + 1] = table->starts[i] + batches[i].rows;
    table->rows = table->starts[count];
    RB_ALLOC(ctx, table->columns, schema.count);
    for (int column = 0; column < schema.count; column++)
        RB_TRY(index_column(ctx, table, column));
    *out = table;
    return RB_OK;
}

rb_status rb_table_select(rb_ctx *ctx, const rb_table *table, const int *columns, int count,
                          rb_table **out) {
    rb_schema schema = {.count = count};
    rb_batch *batches;
    rb_column *views;
    RB_ALLOC(ctx, schema.fields, count);
    RB_ALLOC(ctx, batches, table->batch_count);
    RB_ALLOC(ctx, views, table->batch_count * count);
    for (int i = 0; i < count; i++)
        schema.fields[i] = table->schema.fields[columns[i]];
    for (int64_t batch = 0; batch < table->batch_count; batch++) {
        batches[batch] = (rb_batch){views + batch * count, table->batches[batch].rows};
        for (int i = 0; i < count; i++)
            batches[batch].columns[i] = table->columns[columns[i]].chunks[batch];
    }
    RB_TRY(rb_table_of(ctx, schema, batches, table->batch_count, out));
    (*out)->name = table->name;
    return RB_OK;
}

rb_row rb_row_at(const rb_table *table, int64_t ordinal) {
    int64_t batch = 0;
    for (int64_t left = table->batch_count; left > 1; left -= left / 2)
        if (table->starts[batch + left / 2] <= ordinal)
            batch += left / 2;
    return rb_row_id(batch, (int32_t)(ordinal - table->starts[batch]));
}

void rb_rows_from(const rb_table *table, int64_t ordinal, int64_t count, rb_row *rows) {
    for (int64_t done = 0; done < count;) {
        rb_row first = rb_row_at(table, ordinal + done);
        int64_t end = RB_MIN(table->starts[rb_row_batch(first) + 1] - ordinal, count);
        for (int64_t i = done; i < end; i++)
            rows[i] = first + i - done;
        done = end;
    }
}

rb_status rb_table_gather(rb_ctx *ctx, const rb_table *table, const rb_row *rows, int32_t count,
                          rb_batch *out) {
    out->rows = count;
    RB_ALLOC(ctx, out->columns, table->schema.count);
    return rb_gather_columns(ctx, table->columns, table->schema.count, rows, count, out->columns);
}

typedef struct {
    const rb_table *table;
    const rb_row *rows;
} chosen_rows;

static rb_status build_chosen(rb_ctx *ctx, void *state, int64_t first, int32_t rows,
                              rb_batch *out) {
    const chosen_rows *chosen = state;
    return rb_table_gather(ctx, chosen->table, chosen->rows + first, rows, out);
}

rb_status rb_table_push_rows(rb_ctx *ctx, const rb_table *table, const rb_row *rows, int64_t count,
                             rb_sink sink) {
    return rb_push_built(ctx, sink, count, build_chosen, &(chosen_rows){table, rows});
}

static rb_status produce_batch(rb_ctx *ctx, void *state, int64_t part, rb_sink sink) {
    const rb_table *table = state;
    return rb_push(ctx, sink, &table->batches[part]);
}

rb_status rb_table_stream(rb_ctx *ctx, const rb_table *table, rb_stream **out) {
    RB_TRY(rb_stream_of_parts(ctx, table->schema, table->name, table->batch_count, produce_batch,
                              (void *)table, out));
    (*out)->rows_guess = table->rows;
    return RB_OK;
}
