/* Columns and batches: read-only views in Arrow's layout, so that a mapped file needs no copy. */
#pragma once

#include "kernel/base/buffer.h"
#include "kernel/column/type.h"

enum { RB_BATCH_BITS = 16, RB_BATCH_ROWS = 1 << RB_BATCH_BITS };

/* Nothing past a column's last byte may be read: it can end a mapped file. What a NULL row holds
 * is unspecified, but its offsets are in range. */
typedef struct {
    const uint8_t *validity; /* bit i is set where row i has a value; NULL when all have */
    const void *values;      /* never NULL */
    const int32_t *offsets;  /* variable width: row i is values[offsets[i]..offsets[i + 1]) */
    int32_t width;           /* as rb_type_width */
    bool lasting;            /* the buffers live as long as the stream, not just the push */
} rb_column;

typedef struct {
    rb_column *columns; /* as many as the schema has fields */
    int32_t rows;       /* at most RB_BATCH_ROWS */
} rb_batch;

RB_INLINE bool rb_bit(const uint8_t *bits, int64_t at) { return bits[at >> 3] >> (at & 7) & 1; }
RB_INLINE void rb_bit_set(uint8_t *bits, int64_t at) { bits[at >> 3] |= (uint8_t)(1U << (at & 7)); }
RB_INLINE void rb_bit_clear(uint8_t *bits, int64_t at) {
    bits[at >> 3] &= (uint8_t) ~(1U << (at & 7));
}
RB_INLINE size_t rb_bitmap_bytes(int64_t bits) { return (size_t)(bits + 7) / 8; }
/* For a bitmap that several threads fill. */
RB_INLINE void rb_bit_set_shared(uint8_t *bits, int64_t at) {
    uint8_t bit = (uint8_t)(1U << (at & 7));
    if (!(__atomic_load_n(&bits[at >> 3], __ATOMIC_RELAXED) & bit))
        __atomic_fetch_or(&bits[at >> 3], bit, __ATOMIC_RELAXED);
}
int64_t rb_bits_count(const uint8_t *bits, int64_t count);

RB_INLINE bool rb_is_valid(const rb_column *column, int32_t row) {
    return !column->validity || rb_bit(column->validity, row);
}

/* The stored bytes of a value of any width. */
RB_INLINE rb_bytes rb_bytes_at(const rb_column *column, int32_t row) {
    const char *values = column->values;
    if (column->width)
        return (rb_bytes){values + (size_t)row * (size_t)column->width, (size_t)column->width};
    int32_t start = column->offsets[row];
    return (rb_bytes){values + start, (size_t)(column->offsets[row + 1] - start)};
}

/* A boolean, integer, date, time, timestamp or duration. A uint64 keeps its bits. */
RB_INLINE int64_t rb_int_at(rb_kind kind, const rb_column *column, int32_t row) {
    switch (kind) {
    case RB_INT8:
        return ((const int8_t *)column->values)[row];
    case RB_NULL:
    case RB_BOOL:
    case RB_UINT8:
        return ((const uint8_t *)column->values)[row];
    case RB_INT16:
        return ((const int16_t *)column->values)[row];
    case RB_UINT16:
        return ((const uint16_t *)column->values)[row];
    case RB_INT32:
    case RB_DATE:
        return ((const int32_t *)column->values)[row];
    case RB_UINT32:
        return ((const uint32_t *)column->values)[row];
    default:
        return ((const int64_t *)column->values)[row];
    }
}

static inline rb_column rb_column_of(const void *values, int32_t width) {
    return (rb_column){.values = values, .width = width};
}

/* A column of one row that refers to `text`. */
RB_CHECKED rb_status rb_text_constant(rb_ctx *ctx, rb_bytes text, rb_column *out);

int32_t rb_null_count(const rb_column *column, int32_t rows);
/* The bytes that the rows take, in all three buffers. */
size_t rb_column_bytes(const rb_column *column, int32_t rows);

/* Up to RB_BATCH_ROWS NULLs, without allocating. */
rb_column rb_column_nulls(const rb_type *type);
/* Whether it is such a column. */
bool rb_column_is_blank(const rb_column *column);
/* `rows` copies of row `row` of `from`. */
RB_CHECKED rb_status rb_column_repeat(rb_ctx *ctx, const rb_column *from, int32_t row, int32_t rows,
                                      rb_column *out);
/* A view of some rows. Only a validity bitmap that does not start on a byte is copied. */
RB_CHECKED rb_status rb_column_slice(rb_ctx *ctx, const rb_column *from, int64_t first,
                                     int32_t rows, rb_column *out);
RB_CHECKED rb_status rb_batch_slice(rb_ctx *ctx, const rb_batch *from, int columns, int32_t first,
                                    int32_t rows, rb_batch *out);
/* A copy in ctx->arena. */
RB_CHECKED rb_status rb_column_copy(rb_ctx *ctx, const rb_column *from, int32_t rows,
                                    rb_column *out);

/* Builds a column of at most `capacity` rows value by value, in ctx->arena. */
typedef struct {
    rb_buffer values;
    uint8_t *validity;
    int32_t *offsets;
    int32_t width;
    int32_t rows;
    bool has_nulls;
} rb_builder;

RB_CHECKED rb_status rb_builder_begin(rb_ctx *ctx, rb_builder *builder, const rb_type *type,
                                      int32_t capacity);
/* `size` must be the width, if that is fixed. */
RB_CHECKED rb_status rb_builder_add(rb_ctx *ctx, rb_builder *builder, const void *value,
                                    size_t size);
/* Ends a variable-width value that the caller appended to builder->values. */
RB_CHECKED rb_status rb_builder_end_value(rb_ctx *ctx, rb_builder *builder);
void rb_builder_add_null(rb_builder *builder);
rb_column rb_builder_column(const rb_builder *builder);
