/* The rows that one piece of a merge works on, brought together from the batch and from storage so
 * that one gather can draw on all of them. */
#pragma once

#include "kernel/column/table.h"

typedef struct {
    rb_table *table;
    int64_t capacity;
} rb_pool;

RB_CHECKED rb_status rb_pool_begin(rb_ctx *ctx, rb_schema schema, rb_pool *pool);
/* Adds `count` rows, which get consecutive ids from `first`. */
RB_CHECKED rb_status rb_pool_add(rb_ctx *ctx, rb_pool *pool, int64_t count, rb_build_fn build,
                                 void *state, rb_row *first);
/* Consecutive rows are not copied. */
RB_CHECKED rb_status rb_pool_gather(rb_ctx *ctx, const rb_pool *pool, int first_column, int columns,
                                    const rb_row *rows, int32_t count, rb_column *out);

RB_INLINE bool rb_pool_is_valid(const rb_pool *pool, int column, rb_row row) {
    return rb_is_valid(rb_table_chunk(pool->table, column, row), rb_row_index(row));
}

RB_INLINE rb_bytes rb_pool_bytes(const rb_pool *pool, int column, rb_row row) {
    return rb_bytes_at(rb_table_chunk(pool->table, column, row), rb_row_index(row));
}

RB_INLINE int64_t rb_pool_int(const rb_pool *pool, rb_kind kind, int column, rb_row row) {
    return rb_int_at(kind, rb_table_chunk(pool->table, column, row), rb_row_index(row));
}

/* An int64, or `none` for NULL. */
RB_INLINE int64_t rb_pool_int_or(const rb_pool *pool, int column, rb_row row, int64_t none) {
    return rb_pool_is_valid(pool, column, row) ? rb_pool_int(pool, RB_INT64, column, row) : none;
}
