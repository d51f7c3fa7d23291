#include "kernel/history/pool.h"

rb_status rb_pool_begin(rb_ctx *ctx, rb_schema schema, rb_pool *pool) {
    pool->capacity = 0;
    return rb_table_of(ctx, schema, NULL, 0, &pool->table);
}

rb_status rb_pool_add(rb_ctx *ctx, rb_pool *pool, int64_t count, rb_build_fn build, void *state,
                      rb_row *first) {
    rb_batch *batches = pool->table->batches;
    int64_t held = pool->table->batch_count;
    *first = rb_row_id(held, 0);
    if (count == 0)
        return RB_OK;
    for (int64_t done = 0; done < count; done += RB_BATCH_ROWS) {
        RB_GROW(ctx, batches, held, pool->capacity);
        RB_TRY(build(ctx, state, done, (int32_t)RB_MIN(count - done, RB_BATCH_ROWS),
                     &batches[held++]));
    }
    return rb_table_of(ctx, pool->table->schema, batches, held, &pool->table);
}

rb_status rb_pool_gather(rb_ctx *ctx, const rb_pool *pool, int first_column, int columns,
                         const rb_row *rows, int32_t count, rb_column *out) {
    int64_t strays = rows[0] == RB_NO_ROW ||
                     rb_row_batch(rows[0]) != rb_row_batch(rows[count - 1]) ||
                     rows[count - 1] - rows[0] != count - 1;
    for (int32_t i = 0; i < count && !strays; i++)
        strays = rows[i] != rows[0] + i;
    if (strays)
        return rb_gather_columns(ctx, pool->table->columns + first_column, columns, rows, count,
                                 out);
    for (int i = 0; i < columns; i++) {
        RB_TRY(rb_column_slice(ctx, rb_table_chunk(pool->table, first_column + i, rows[0]),
                               rb_row_index(rows[0]), count, &out[i]));
        out[i].lasting = false;
    }
    return RB_OK;
}
