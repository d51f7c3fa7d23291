#include "kernel/column/column.h"

enum { WIDEST_VALUE_BYTES = 64 };

/* Never written, so it costs no memory. Serves as validity, offsets and values alike. */
static _Alignas(64) char zeros[(RB_BATCH_ROWS + 1) * WIDEST_VALUE_BYTES];

int64_t rb_bits_count(const uint8_t *bits, int64_t count) {
    int64_t set = 0;
    int64_t at = 0;
    for (; at + 64 <= count; at += 64) {
        uint64_t word;
        memcpy(&word, bits + at / 8, sizeof word);
        set += word == UINT64_MAX ? 64 : __builtin_popcountll(word);
    }
    for (; at < count; at++)
        set += rb_bit(bits, at);
    return set;
}

rb_status rb_text_constant(rb_ctx *ctx, rb_bytes text, rb_column *out) {
    int32_t *offsets;
    RB_NEW(ctx, offsets, 2);
    offsets[1] = (int32_t)text.size;
    *out = (rb_column){.values = text.data, .offsets = offsets};
    return RB_OK;
}

int32_t rb_null_count(const rb_column *column, int32_t rows) {
    return column->validity ? rows - (int32_t)rb_bits_count(column->validity, rows) : 0;
}

size_t rb_column_bytes(const rb_column *column, int32_t rows) {
    size_t bytes = column->validity ? rb_bitmap_bytes(rows) : 0;
    if (column->width)
        return bytes + (size_t)rows * (size_t)column->width;
    return bytes + ((size_t)rows + 1) * sizeof(int32_t) +
           (size_t)(column->offsets[rows] - column->offsets[0]);
}

rb_column rb_column_nulls(const rb_type *type) {
    int32_t width = rb_type_width(type);
    return (rb_column){(const uint8_t *)zeros, zeros, width ? NULL : (const int32_t *)zeros, width,
                       true};
}

bool rb_column_is_blank(const rb_column *column) {
    return column->validity == (const uint8_t *)zeros;
}

rb_status rb_column_repeat(rb_ctx *ctx, const rb_column *from, int32_t row, int32_t rows,
                           rb_column *out) {
    if (!rb_is_valid(from, row)) {
        *out = rb_column_nulls(&(rb_type){.kind = RB_RECORD, .precision = (int16_t)from->width});
        return RB_OK;
    }
    rb_bytes value = rb_bytes_at(from, row);
    size_t total = value.size * (size_t)rows;
    if (total > INT32_MAX)
        return RB_FAIL(ctx, RB_OVERSIZE, "a repeated value passes 2 GiB in one batch");
    char *values;
    RB_ALLOC(ctx, values, total + value.size);
    memcpy(values, value.data, value.size);
    for (size_t filled = value.size; filled < total; filled *= 2)
        memcpy(values + filled, values, RB_MIN(filled, total - filled));
    *out = rb_column_of(values, from->width);
    if (from->width)
        return RB_OK;
    int32_t *offsets;
    RB_ALLOC(ctx, offsets, rows + 1);
    for (int32_t i = 0; i <= rows; i++)
        offsets[i] = i * (int32_t)value.size;
    out->offsets = offsets;
    return RB_OK;
}

static rb_status shift_bits(rb_ctx *ctx, const uint8_t *bits, int shift, int32_t count,
                            const uint8_t **out) {
    size_t bytes = rb_bitmap_bytes(count);
    size_t readable = rb_bitmap_bytes(count + shift);
    uint8_t *shifted;
    RB_ALLOC(ctx, shifted, bytes);
    for (size_t i = 0; i < bytes; i++)
        shifted[i] =
            (uint8_t)(bits[i] >> shift | (i + 1 < readable ? bits[i + 1] << (8 - shift) : 0));
    *out = shifted;
    return RB_OK;
}

rb_status rb_column_slice(rb_ctx *ctx, const rb_column *from, int64_t first, int32_t rows,
                          rb_column *out) {
    *out = *from;
    if (rb_column_is_blank(out))
        return RB_OK;
    if (out->width)
        out->values = (const char *)out->values + first * out->width;
    else
        out->offsets += first;
    if (!out->validity)
        return RB_OK;
    out->validity += first / 8;
    if (first % 8 == 0)
        return RB_OK;
    out->lasting = false;
    return shift_bits(ctx, out->validity, (int)(first % 8), rows, &out->validity);
}

rb_status rb_batch_slice(rb_ctx *ctx, const rb_batch *from, int columns, int32_t first,
                         int32_t rows, rb_batch *out) {
    rb_column *sliced;
    RB_ALLOC(ctx, sliced, columns);
    for (int i = 0; i < columns; i++)
        RB_TRY(rb_column_slice(ctx, &from->columns[i], first, rows, &sliced[i]));
    *out = (rb_batch){sliced, rows};
    return RB_OK;
}

rb_status rb_column_copy(rb_ctx *ctx, const rb_column *from, int32_t rows, rb_column *out) {
    rb_column copy = {.width = from->width};
    if (rb_null_count(from, rows))
        RB_ALLOCATED(ctx, copy.validity,
                     rb_arena_copy(ctx->arena, from->validity, rb_bitmap_bytes(rows)));
    rb_bytes values = {from->values, (size_t)rows * (size_t)from->width};
    if (!from->width) {
        int32_t *offsets;
        RB_ALLOC(ctx, offsets, rows + 1);
        int32_t first = from->offsets[0];
        for (int32_t i = 0; i <= rows; i++)
            offsets[i] = from->offsets[i] - first;
        copy.offsets = offsets;
        values = (rb_bytes){values.data + first, (size_t)offsets[rows]};
    }
    RB_ALLOCATED(ctx, copy.values, rb_arena_copy(ctx->arena, values.data, values.size));
    *out = copy;
    return RB_OK;
}

rb_status rb_builder_begin(rb_ctx *ctx, rb_builder *builder, const rb_type *type,
                           int32_t capacity) {
    *builder = (rb_builder){.width = rb_type_width(type)};
    RB_ALLOC(ctx, builder->validity, rb_bitmap_bytes(capacity));
    memset(builder->validity, 0xff, rb_bitmap_bytes(capacity));
    if (!builder->width) {
        RB_ALLOC(ctx, builder->offsets, capacity + 1);
        builder->offsets[0] = 0;
    }
    return rb_buffer_reserve(ctx, &builder->values,
                             (size_t)capacity * (size_t)(builder->width ? builder->width : 8));
}

rb_status rb_builder_end_value(rb_ctx *ctx, rb_builder *builder) {
    if (builder->values.size > INT32_MAX)
        return RB_FAIL(ctx, RB_OVERSIZE, "one batch of a column passes 2 GiB");
    builder->rows++;
    if (builder->offsets)
        builder->offsets[builder->rows] = (int32_t)builder->values.size;
    return RB_OK;
}

rb_status rb_builder_add(rb_ctx *ctx, rb_builder *builder, const void *value, size_t size) {
    RB_TRY(rb_buffer_add(ctx, &builder->values, value, size));
    return rb_builder_end_value(ctx, builder);
}

void rb_builder_add_null(rb_builder *builder) {
    rb_bit_clear(builder->validity, builder->rows++);
    builder->has_nulls = true;
    memset(builder->values.data + builder->values.size, 0, (size_t)builder->width);
    builder->values.size += (size_t)builder->width;
    if (builder->offsets)
        builder->offsets[builder->rows] = (int32_t)builder->values.size;
}

rb_column rb_builder_column(const rb_builder *builder) {
    return (rb_column){.validity = builder->has_nulls ? builder->validity : NULL,
                       .values = builder->values.data,
                       .offsets = builder->offsets,
                       .width = builder->width};
}
