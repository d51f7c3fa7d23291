/* Stored rows as the kernel sees them: runs of batches, each run ascending by a 64-bit id, where a
 * newer run's row hides an older one's with the same id. The id is column 0, or its first 8 bytes.
 * Batches are numbered across all runs, so a row's location is an rb_row. A column of a batch is
 * loaded, and so verified, when it is first used. All functions are thread-safe. */
#pragma once

#include "kernel/column/narrow.h"
#include "kernel/column/stream.h"

typedef struct {
    int64_t first; /* id */
    int64_t last;
    int64_t rows;
} rb_span;

typedef struct {
    /* With `verify` false, the bytes may be damaged. Numbers may come narrowed (narrow.h). */
    rb_status (*load)(rb_ctx *ctx, void *state, int64_t batch, int column, bool verify,
                      rb_column *out);
    rb_status (*fail_damaged)(rb_ctx *ctx, void *state, int64_t batch);
    void *state;
} rb_loader;

typedef struct {
    rb_schema schema;
    const char *name;
    const rb_span *spans;
    int64_t batch_count;
    rb_loader loader;
    /* Rows with equal ids hide each other only if these columns are equal too. */
    int first_tie_column;
    int tie_count;
    int64_t least_id; /* where a scan starts */

    /* Set by rb_stack_prepare. */
    int64_t *starts; /* the rows before each batch, and at the end the total */
    int64_t *runs;   /* the first batch of each run, oldest first, and at the end batch_count */
    int run_count;
    rb_column *chunks; /* by column and batch */
    atomic_uchar *ready;
    rb_arena *arena;
} rb_stack;

/* A run starts wherever a batch does not follow on from the one before. */
RB_CHECKED rb_status rb_stack_prepare(rb_ctx *ctx, rb_stack *stack);

/* As it is stored, and so perhaps narrowed. */
RB_CHECKED rb_status rb_stack_column(rb_ctx *ctx, const rb_stack *stack, int64_t batch, int column,
                                     const rb_column **out);
/* One id, count or time, with `none` for NULL. */
RB_CHECKED rb_status rb_stack_int(rb_ctx *ctx, const rb_stack *stack, int column, rb_row row,
                                  int64_t none, int64_t *out);
/* Whether a row holds the value of `other`, which may be narrowed too. NULL equals NULL. */
RB_CHECKED rb_status rb_stack_equals(rb_ctx *ctx, const rb_stack *stack, int column, rb_row row,
                                     const rb_column *other, int32_t other_row, bool *equal);
RB_CHECKED rb_status rb_stack_gather(rb_ctx *ctx, const rb_stack *stack, int column,
                                     const rb_row *rows, int32_t count, rb_column *out);

/* The newest row with that id, or RB_NO_ROW. */
RB_CHECKED rb_status rb_stack_locate(rb_ctx *ctx, const rb_stack *stack, int64_t id, rb_row *out);

/* Rows that nothing hides, ascending. */
typedef struct {
    int64_t *ids;
    rb_row *rows;
    int64_t count;
} rb_located;

RB_CHECKED rb_status rb_stack_range(rb_ctx *ctx, const rb_stack *stack, int64_t first, int64_t last,
                                    rb_located *out);

/* The given columns (NULL for all) of the rows that nothing hides, ascending. */
RB_CHECKED rb_status rb_stack_scan(rb_ctx *ctx, const rb_stack *stack, const int *columns,
                                   int count, rb_stream **out);
/* The same for every batch as it is, for rows that have no ids. */
RB_CHECKED rb_status rb_stack_batches(rb_ctx *ctx, const rb_stack *stack, const int *columns,
                                      int count, rb_stream **out);

RB_INLINE int64_t rb_id_at(const rb_column *ids, int32_t row) {
    return ids->width < (int)sizeof(int64_t)
               ? (int64_t)rb_narrow_at(ids, row)
               : *(const int64_t *)(const void *)rb_bytes_at(ids, row).data;
}

RB_INLINE int64_t rb_stack_ordinal(const rb_stack *stack, rb_row row) {
    return stack->starts[rb_row_batch(row)] + rb_row_index(row);
}
