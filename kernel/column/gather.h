/* Operators yield row ids; this one gather builds every payload from them. */
#pragma once

#include "kernel/column/column.h"

/* A batch number and a row within it. Ids ascend in input order, but leave gaps. Within a single
 * batch, the id is the row. */
typedef int64_t rb_row;
#define RB_NO_ROW ((rb_row)-1)

RB_INLINE rb_row rb_row_id(int64_t batch, int32_t row) { return batch << RB_BATCH_BITS | row; }
RB_INLINE int64_t rb_row_batch(rb_row id) { return id >> RB_BATCH_BITS; }
RB_INLINE int32_t rb_row_index(rb_row id) { return (int32_t)(id & (RB_BATCH_ROWS - 1)); }

/* One column across the batches of a table. */
typedef struct {
    const rb_column *chunks;
    int32_t width;
    bool has_nulls; /* false only if no chunk has a validity bitmap */
    bool is_blank;  /* true only if there are chunks, and all are from rb_column_nulls */
    bool narrowed;  /* some chunks may be narrower than `width`; see narrow.h */
} rb_chunks;

static inline rb_chunks rb_chunks_of(const rb_column *column) {
    return (rb_chunks){column, column->width, column->validity != NULL,
                       .is_blank = rb_column_is_blank(column)};
}

/* The values at `rows`, in ctx->arena; RB_NO_ROW gives NULL. May return RB_OVERSIZE. */
RB_CHECKED rb_status rb_gather(rb_ctx *ctx, rb_chunks from, const rb_row *rows, int32_t count,
                               rb_column *out);
/* Several columns at the same rows, which is faster than one by one. They may share a bitmap. */
RB_CHECKED rb_status rb_gather_columns(rb_ctx *ctx, const rb_chunks *from, int columns,
                                       const rb_row *rows, int32_t count, rb_column *out);
RB_CHECKED rb_status rb_batch_gather(rb_ctx *ctx, const rb_batch *from, int columns,
                                     const rb_row *rows, int32_t count, rb_batch *out);
/* The same for ascending rows without repeats or RB_NO_ROW. Keeping every row copies nothing. */
RB_CHECKED rb_status rb_batch_filter(rb_ctx *ctx, const rb_batch *from, int columns,
                                     const rb_row *rows, int32_t count, rb_batch *out);

/* A bit for each row that is not RB_NO_ROW; NULL if that is all of them. */
RB_CHECKED rb_status rb_rows_present(rb_ctx *ctx, const rb_row *rows, int32_t count,
                                     const uint8_t **out);
/* Judges by a few pairs of neighbours whether many rows leap about a large table. */
bool rb_rows_are_scattered(const rb_row *rows, int32_t count);
