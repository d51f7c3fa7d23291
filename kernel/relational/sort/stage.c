#include "kernel/relational/sort/stage.h"

#include "kernel/relational/partition.h"

/* Each stage passes over the whole table, and fewer would take more memory. */
enum { LEAST_STAGES = 6, MOST_STAGES = 32 };
enum { LEAST_BYTES = 128 << 20, LEAST_ROW_BYTES = 32, SAMPLES = 64, PARTS_PER_THREAD = 4 };

typedef struct {
    const rb_table *table;
    rb_sort_entry *entries;
    int64_t count;
    int64_t part_rows;
    int64_t *next;   /* by part and batch: first a count, then where the next row goes */
    int64_t *starts; /* of each batch in `rows` */
    uint16_t *rows;
    rb_batch *copies;
    rb_arena *arena;
} staging;

int rb_stages_for(const rb_table *table, const rb_sort_entry *entries, int64_t room) {
    if (table->bytes < LEAST_BYTES || table->bytes < table->rows * LEAST_ROW_BYTES ||
        table->rows < 2 * SAMPLES)
        return 0;
    int leaps = 0;
    for (int sample = 0; sample < SAMPLES; sample++) {
        const rb_sort_entry *pair = entries + sample * (table->rows / SAMPLES);
        leaps += rb_row_batch(pair[0].row) != rb_row_batch(pair[1].row);
    }
    int64_t stages = RB_MAX(rb_parts_of(table->bytes, RB_MAX(room, 1)), LEAST_STAGES);
    return leaps > SAMPLES / 2 && stages <= MOST_STAGES ? (int)stages : 0;
}

static rb_status count_part(rb_ctx *ctx, void *state, int64_t part) {
    (void)ctx;
    const staging *self = state;
    int64_t *counts = self->next + part * self->table->batch_count;
    int64_t end = RB_MIN((part + 1) * self->part_rows, self->count);
    for (int64_t i = part * self->part_rows; i < end; i++)
        counts[rb_row_batch(self->entries[i].row)]++;
    return RB_OK;
}

static rb_status list_part(rb_ctx *ctx, void *state, int64_t part) {
    (void)ctx;
    const staging *self = state;
    int64_t *next = self->next + part * self->table->batch_count;
    int64_t end = RB_MIN((part + 1) * self->part_rows, self->count);
    for (int64_t i = part * self->part_rows; i < end; i++) {
        rb_row row = self->entries[i].row;
        int64_t batch = rb_row_batch(row);
        int64_t at = next[batch]++;
        self->rows[at] = (uint16_t)rb_row_index(row);
        self->entries[i].row = rb_row_id(batch, (int32_t)(at - self->starts[batch]));
    }
    return RB_OK;
}

static rb_status copy_share(rb_ctx *ctx, void *state, int64_t batch) {
    const staging *self = state;
    int32_t count = (int32_t)(self->starts[batch + 1] - self->starts[batch]);
    int columns = self->table->schema.count;
    rb_row *rows;
    RB_ALLOC(ctx, rows, count);
    for (int32_t i = 0; i < count; i++)
        rows[i] = self->rows[self->starts[batch] + i];
    rb_ctx owner = rb_ctx_in(ctx, self->arena);
    return count ? rb_batch_gather(&owner, &self->table->batches[batch], columns, rows, count,
                                   &self->copies[batch])
                 : RB_OK;
}

rb_status rb_stage_rows(rb_ctx *ctx, const rb_table *table, rb_sort_entry *entries, int64_t count,
                        rb_table **out) {
    int64_t parts = (int64_t)ctx->env->threads * PARTS_PER_THREAD;
    staging self = {table, entries, count, rb_parts_of(count, parts), .arena = ctx->arena};
    RB_NEW(ctx, self.next, parts * table->batch_count);
    RB_ALLOC(ctx, self.starts, table->batch_count + 1);
    RB_ALLOC(ctx, self.rows, count);
    RB_NEW(ctx, self.copies, table->batch_count);
    RB_TRY(rb_parallel(ctx, parts, count_part, &self));
    rb_counts_to_positions(self.next, parts, table->batch_count, self.starts);
    RB_TRY(rb_parallel(ctx, parts, list_part, &self));
    RB_TRY(rb_parallel(ctx, table->batch_count, copy_share, &self));
    RB_TRY(rb_table_of(ctx, table->schema, self.copies, table->batch_count, out));
    (*out)->name = table->name;
    return RB_OK;
}
