/* Keeping integers, dates and decimals in fewer bytes: 1, 2, 4 or 8 a row, as signed integers. */
#pragma once

#include "kernel/column/column.h"

static inline bool rb_kind_narrows(rb_kind kind) {
    return kind == RB_INT32 || kind == RB_DATE || kind == RB_INT64 || kind == RB_DECIMAL;
}

/* The least width that holds all values of a column of such a kind. */
int32_t rb_narrowest_width(const rb_column *column, int32_t rows);

/* The same values, `width` bytes each. They must fit. One of the two widths is that of the kind. */
RB_CHECKED rb_status rb_column_resize(rb_ctx *ctx, rb_column *column, int32_t rows, int32_t width);
/* The same into `to`; a plain copy if the widths are equal. */
void rb_resize_into(const rb_column *column, int32_t rows, int32_t width, void *to);

RB_INLINE rb_int128 rb_narrow_at(const rb_column *column, int32_t row) {
    rb_int128 whole;
    switch (column->width) {
    case 1:
        return ((const int8_t *)column->values)[row];
    case 2:
        return ((const int16_t *)column->values)[row];
    case 4:
        return ((const int32_t *)column->values)[row];
    case 8:
        return ((const int64_t *)column->values)[row];
    default:
        memcpy(&whole, rb_bytes_at(column, row).data, sizeof whole);
        return whole;
    }
}
