#include "kernel/column/narrow.h"

#include "kernel/base/cpu.h"

/* The highest bit that differs from the one below it is the last that a value needs. */
RB_INLINE int32_t measure(const void *values, int32_t rows, int32_t width) {
    const uint64_t *words = values;
    uint64_t changes = 0;
    uint64_t beyond = 0;
    for (int64_t row = 0; row < rows; row++) {
        uint64_t low =
            width == 4 ? (uint64_t)((const int32_t *)values)[row] : words[row * (width / 8)];
        changes |= low ^ low << 1;
        if (width == 16)
            beyond |= words[row * 2 + 1] + (low >> 63);
    }
    return beyond ? 16 : changes >> 32 ? 8 : changes >> 16 ? 4 : changes >> 8 ? 2 : 1;
}

RB_INLINE int32_t measure_column(const rb_column *column, int32_t rows) {
    if (column->width == 4)
        return measure(column->values, rows, 4);
    return column->width == 8 ? measure(column->values, rows, 8)
                              : measure(column->values, rows, 16);
}

RB_INLINE void resize(const void *restrict from, int32_t from_width, void *restrict to,
                      int32_t to_width, int32_t rows) {
    for (int64_t row = 0; row < rows; row++) {
        int64_t value = from_width == 1   ? (int64_t)((const int8_t *)from)[row]
                        : from_width == 2 ? ((const int16_t *)from)[row]
                        : from_width == 4 ? ((const int32_t *)from)[row]
                                          : ((const int64_t *)from)[row * (from_width / 8)];
        if (to_width == 1)
            ((int8_t *)to)[row] = (int8_t)value;
        else if (to_width == 2)
            ((int16_t *)to)[row] = (int16_t)value;
        else if (to_width == 4)
            ((int32_t *)to)[row] = (int32_t)value;
        else
            ((int64_t *)to)[row * (to_width / 8)] = value;
        if (to_width == 16)
            ((int64_t *)to)[row * 2 + 1] = -(int64_t)(value < 0);
    }
}

RB_INLINE void resize_between(const rb_column *from, void *to, int32_t rows, int32_t narrow,
                              int32_t wide) {
    if (from->width == narrow)
        resize(from->values, narrow, to, wide, rows);
    else
        resize(from->values, wide, to, narrow, rows);
}

RB_INLINE void resize_beside(const rb_column *from, void *to, int32_t rows, int32_t narrow,
                             int32_t wide) {
    if (narrow == 1)
        resize_between(from, to, rows, 1, wide);
    else if (narrow == 2 || wide == 4)
        resize_between(from, to, rows, 2, wide);
    else if (narrow == 4 || wide == 8)
        resize_between(from, to, rows, 4, wide);
    else
        resize_between(from, to, rows, 8, wide);
}

RB_INLINE void resize_column(const rb_column *from, void *to, int32_t rows, int32_t width) {
    if (RB_MAX(from->width, width) == 4)
        resize_beside(from, to, rows, RB_MIN(from->width, width), 4);
    else if (RB_MAX(from->width, width) == 8)
        resize_beside(from, to, rows, RB_MIN(from->width, width), 8);
    else
        resize_beside(from, to, rows, RB_MIN(from->width, width), 16);
}

static int32_t measure_scalar(const rb_column *column, int32_t rows) {
    return measure_column(column, rows);
}

RB_TARGET_AVX2 static int32_t measure_avx2(const rb_column *column, int32_t rows) {
    return measure_column(column, rows);
}

static void resize_scalar(const rb_column *from, void *to, int32_t rows, int32_t width) {
    resize_column(from, to, rows, width);
}

RB_TARGET_AVX2 static void resize_avx2(const rb_column *from, void *to, int32_t rows,
                                       int32_t width) {
    resize_column(from, to, rows, width);
}

static const struct {
    int32_t (*measure)(const rb_column *column, int32_t rows);
    void (*resize)(const rb_column *from, void *to, int32_t rows, int32_t width);
} twins[RB_SIMD_LEVELS] = {{measure_scalar, resize_scalar}, {measure_avx2, resize_avx2}};

int32_t rb_narrowest_width(const rb_column *column, int32_t rows) {
    return twins[rb_simd_level()].measure(column, rows);
}

void rb_resize_into(const rb_column *column, int32_t rows, int32_t width, void *to) {
    if (column->width == width)
        memcpy(to, column->values, (size_t)rows * (size_t)width);
    else
        twins[rb_simd_level()].resize(column, to, rows, width);
}

rb_status rb_column_resize(rb_ctx *ctx, rb_column *column, int32_t rows, int32_t width) {
    if (column->width == width)
        return RB_OK;
    void *values;
    RB_ALLOCATED(ctx, values, rb_arena_alloc(ctx->arena, (size_t)rows, (size_t)width));
    rb_resize_into(column, rows, width, values);
    *column = (rb_column){.validity = column->validity, .values = values, .width = width};
    return RB_OK;
}
