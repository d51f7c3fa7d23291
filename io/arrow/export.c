/* Columns as Arrow arrays. */
#include "io/arrow/array.h"
#include "kernel/column/nested.h"

static rb_status add_member(rb_ctx *ctx, rb_builder *builder, rb_bytes value) {
    if (value.data)
        return rb_builder_add(ctx, builder, value.data, value.size);
    rb_builder_add_null(builder);
    return RB_OK;
}

static rb_status export_column(rb_ctx *ctx, const rb_type *type, const rb_column *column,
                               int32_t rows, rb_arrow_array *out);

static rb_status export_built(rb_ctx *ctx, const rb_type *type, const rb_builder *builder,
                              rb_arrow_array *out) {
    rb_column column = rb_builder_column(builder);
    return export_column(ctx, type, &column, builder->rows, out);
}

static rb_status export_bits(rb_ctx *ctx, const uint8_t *bytes, int32_t rows, rb_arrow_array *out) {
    uint8_t *bits;
    RB_NEW(ctx, bits, rb_bitmap_bytes(rows));
    int32_t row = 0;
    for (; row + 8 <= rows; row += 8) {
        uint64_t eight;
        memcpy(&eight, bytes + row, 8);
        /* The product holds the low bit of each byte in its top byte. */
        bits[row / 8] = (uint8_t)((eight & 0x0101010101010101) * 0x0102040810204080 >> 56);
    }
    for (; row < rows; row++)
        if (bytes[row] & 1)
            rb_bit_set(bits, row);
    out->buffers[out->buffer_count++] = (rb_bytes){(const char *)bits, rb_bitmap_bytes(rows)};
    return RB_OK;
}

static void add_offsets(const int32_t *offsets, rb_arrow_array *out) {
    size_t size = ((size_t)out->length + 1) * sizeof *offsets;
    out->buffers[out->buffer_count++] = (rb_bytes){(const char *)offsets, size};
}

static rb_status export_list(rb_ctx *ctx, const rb_type *item, const rb_column *column,
                             int32_t rows, rb_arrow_array *out) {
    int32_t *offsets;
    RB_NEW(ctx, offsets, (size_t)rows + 1);
    for (int32_t row = 0; row < rows; row++) {
        rb_bytes packed = rb_bytes_at(column, row);
        int32_t count = rb_is_valid(column, row) ? (int32_t)rb_nested_count(&packed) : 0;
        offsets[row + 1] = offsets[row] + count;
    }
    add_offsets(offsets, out);

    rb_builder items;
    RB_TRY(rb_builder_begin(ctx, &items, item, offsets[rows]));
    for (int32_t row = 0; row < rows; row++) {
        if (!rb_is_valid(column, row))
            continue;
        rb_bytes packed = rb_bytes_at(column, row);
        for (uint32_t left = rb_nested_count(&packed); left; left--)
            RB_TRY(add_member(ctx, &items, rb_nested_next(&packed, item)));
    }
    return export_built(ctx, item, &items, out->children);
}

static rb_status export_struct(rb_ctx *ctx, const rb_type *type, const rb_column *column,
                               int32_t rows, rb_arrow_array *out) {
    rb_bytes *unread;
    RB_ALLOC(ctx, unread, rows);
    for (int32_t row = 0; row < rows; row++)
        unread[row] = rb_bytes_at(column, row);
    for (int child = 0; child < type->child_count; child++) {
        const rb_type *member = &type->children[child].type;
        rb_builder values;
        RB_TRY(rb_builder_begin(ctx, &values, member, rows));
        for (int32_t row = 0; row < rows; row++) {
            bool valid = rb_is_valid(column, row);
            RB_TRY(add_member(ctx, &values,
                              valid ? rb_nested_next(&unread[row], member) : (rb_bytes){0}));
        }
        RB_TRY(export_built(ctx, member, &values, &out->children[child]));
    }
    return RB_OK;
}

static rb_status export_column(rb_ctx *ctx, const rb_type *type, const rb_column *column,
                               int32_t rows, rb_arrow_array *out) {
    *out = (rb_arrow_array){.length = rows, .null_count = rows};
    if (type->kind == RB_NULL)
        return RB_OK;
    out->null_count = rb_null_count(column, rows);
    if (out->null_count)
        out->validity = (rb_bytes){(const char *)column->validity, rb_bitmap_bytes(rows)};
    RB_NEW(ctx, out->buffers, 2);
    if (type->kind == RB_BOOL)
        return export_bits(ctx, column->values, rows, out);
    if (rb_kind_is_nested(type->kind)) {
        out->child_count = type->child_count;
        RB_NEW(ctx, out->children, type->child_count);
        return type->kind == RB_LIST ? export_list(ctx, &type->children->type, column, rows, out)
                                     : export_struct(ctx, type, column, rows, out);
    }
    size_t size = (size_t)rows * (size_t)column->width;
    if (!column->width) {
        add_offsets(column->offsets, out);
        size = (size_t)column->offsets[rows];
    }
    out->buffers[out->buffer_count++] = (rb_bytes){column->values, size};
    return RB_OK;
}

rb_status rb_arrow_export_batch(rb_ctx *ctx, const rb_schema *schema, const rb_batch *batch,
                                rb_arrow_array *out) {
    *out = (rb_arrow_array){.length = batch->rows};
    RB_NEW(ctx, out->buffers, 1);
    RB_NEW(ctx, out->children, schema->count);
    for (int column = 0; column < schema->count; column++)
        if (schema->fields[column].role == RB_ROLE_DATA)
            RB_TRY(export_column(ctx, &schema->fields[column].type, &batch->columns[column],
                                 batch->rows, &out->children[out->child_count++]));
    return RB_OK;
}
