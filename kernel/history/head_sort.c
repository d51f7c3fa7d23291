#include "kernel/history/head_sort.h"

#include "kernel/column/table.h"
#include "kernel/history/heads.h"
#include "kernel/relational/sort/radix.h"

/* Until the heads are sorted, the slot column holds their buckets. */
enum { BUCKET_BITS = 12, BUCKETS = 1 << BUCKET_BITS };
/* A part becomes a batch. Few heads are cut finer, to keep the threads busy. */
enum { PART_ROWS = 32768, SMALL_PART_ROWS = 8192, MANY_HEADS = 1 << 20 };
enum { STRETCHES_AHEAD = 2, LINE_BYTES = 64 };

struct rb_head_sorter {
    rb_schema schema;
    rb_collector *collector;

    const rb_table *table;
    int64_t parts;
    int32_t *cuts; /* by part and batch: the first row, and after the last part the end */
};

rb_status rb_head_sorter_begin(rb_ctx *ctx, const rb_shape *shape, const char *name,
                               rb_head_sorter **out) {
    RB_NEW(ctx, *out, 1);
    (*out)->schema = shape->heads.schema;
    return rb_collector_begin(ctx, shape->heads.schema, name, &(*out)->collector);
}

RB_INLINE int bucket_of(const rb_head *head) {
    return (int)(rb_hash_rank(head->hash) >> (64 - BUCKET_BITS));
}

static rb_status collect_by_bucket(rb_ctx *ctx, void *state, const rb_batch *batch) {
    const rb_head_sorter *self = state;
    const rb_head *heads = batch->columns[RB_HEADS_RECORD].values;
    int32_t next[BUCKETS + 1] = {0};
    for (int32_t row = 0; row < batch->rows; row++)
        next[bucket_of(&heads[row]) + 1]++;
    for (int bucket = 0; bucket < BUCKETS; bucket++)
        next[bucket + 1] += next[bucket];
    rb_row *rows;
    uint16_t *buckets;
    RB_ALLOC(ctx, rows, batch->rows);
    RB_ALLOC(ctx, buckets, batch->rows);
    for (int32_t row = 0; row < batch->rows; row++) {
        int bucket = bucket_of(&heads[row]);
        buckets[next[bucket]] = (uint16_t)bucket;
        rows[next[bucket]++] = row;
    }
    rb_batch ordered;
    RB_TRY(rb_batch_gather(ctx, batch, self->schema.count, rows, batch->rows, &ordered));
    ordered.columns[RB_HEADS_SLOT] = rb_column_of(buckets, sizeof *buckets);
    return rb_push(ctx, rb_collector_sink(self->collector), &ordered);
}

rb_sink rb_head_sorter_sink(rb_head_sorter *sorter) { return (rb_sink){collect_by_bucket, sorter}; }

static rb_status cut_batch(rb_ctx *ctx, void *state, int64_t number) {
    (void)ctx;
    const rb_head_sorter *self = state;
    const rb_batch *batch = &self->table->batches[number];
    const uint16_t *buckets = batch->columns[RB_HEADS_SLOT].values;
    int32_t row = 0;
    for (int64_t part = 0; part <= self->parts; part++) {
        int64_t first_bucket = part * BUCKETS / self->parts;
        while (row < batch->rows && buckets[row] < first_bucket)
            row++;
        self->cuts[part * self->table->batch_count + number] = row;
    }
    return RB_OK;
}

static const rb_head *heads_of(const rb_table *table, int64_t batch) {
    return table->columns[RB_HEADS_RECORD].chunks[batch].values;
}

static void list_stretches(const rb_table *table, const int32_t *firsts, const int32_t *ends,
                           rb_sort_entry *entries) {
    for (int64_t batch = 0; batch < table->batch_count; batch++) {
        int64_t ahead = RB_MIN(batch + STRETCHES_AHEAD, table->batch_count - 1);
        const char *stop = (const char *)(heads_of(table, ahead) + ends[ahead]);
        for (const char *line = (const char *)(heads_of(table, ahead) + firsts[ahead]); line < stop;
             line += LINE_BYTES)
            __builtin_prefetch(line);
        const rb_head *heads = heads_of(table, batch);
        for (int32_t row = firsts[batch]; row < ends[batch]; row++)
            *entries++ = (rb_sort_entry){rb_hash_rank(heads[row].hash), rb_row_id(batch, row)};
    }
}

static rb_status produce_part(rb_ctx *ctx, void *state, int64_t part, rb_sink sink) {
    const rb_head_sorter *self = state;
    const rb_table *table = self->table;
    const int32_t *firsts = self->cuts + part * table->batch_count;
    const int32_t *ends = firsts + table->batch_count;
    int64_t count = 0;
    for (int64_t batch = 0; batch < table->batch_count; batch++)
        count += ends[batch] - firsts[batch];
    rb_sort_entry *entries;
    rb_row *rows;
    RB_ALLOC(ctx, entries, 2 * count);
    RB_ALLOC(ctx, rows, count);
    list_stretches(table, firsts, ends, entries);
    rb_sort_words(entries, entries + count, count);
    for (int64_t i = 0; i < count; i++)
        rows[i] = entries[i].row;
    /* Equal hashes stay in one batch, or they would start a new run. */
    for (int64_t first = 0, end = 0; first < count; first = end) {
        end = count - first < RB_BATCH_ROWS ? count : first + PART_ROWS;
        while (end < count && entries[end].word == entries[end - 1].word)
            end++;
        rb_turn_hold(ctx, end < count);
        rb_status status = rb_table_push_rows(ctx, table, rows + first, end - first, sink);
        rb_turn_hold(ctx, -(end < count));
        RB_TRY(status);
    }
    return RB_OK;
}

rb_status rb_head_sorter_finish(rb_ctx *ctx, rb_head_sorter *sorter, rb_stream **out) {
    rb_table *table;
    RB_TRY(rb_collector_finish(ctx, sorter->collector, &table));
    sorter->table = table;
    int64_t part_rows = table->rows < MANY_HEADS ? SMALL_PART_ROWS : PART_ROWS;
    sorter->parts = RB_MIN(rb_parts_of(table->rows, part_rows), BUCKETS);
    RB_ALLOC(ctx, sorter->cuts, (sorter->parts + 1) * table->batch_count);
    RB_TRY(rb_parallel(ctx, table->batch_count, cut_batch, sorter));
    rb_column *no_slots;
    RB_ALLOC(ctx, no_slots, 1);
    *no_slots = rb_column_nulls(&sorter->schema.fields[RB_HEADS_SLOT].type);
    table->columns[RB_HEADS_SLOT] = rb_chunks_of(no_slots);
    RB_TRY(rb_stream_of_parts(ctx, table->schema, table->name, sorter->parts, produce_part, sorter,
                              out));
    (*out)->rows_guess = table->rows;
    return RB_OK;
}
