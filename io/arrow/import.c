/* Arrow arrays as columns. A list, struct, dictionary or run-end array imports the range of its
 * children that its rows use, and then packs or gathers from that. */
#include "io/arrow/values.h"
#include "kernel/column/gather.h"
#include "kernel/column/nested.h"

int64_t rb_arrow_find_start(const int64_t *starts, int64_t count, int64_t row) {
    int64_t low = 0;
    while (count - low > 1) {
        int64_t middle = low + (count - low) / 2;
        if (starts[middle] <= row)
            low = middle;
        else
            count = middle;
    }
    return low;
}

typedef struct {
    rb_column column;
    int32_t rows;
} column_piece;

static rb_status join_validity(rb_ctx *ctx, const column_piece *pieces, int64_t count, int32_t rows,
                               rb_column *out) {
    uint8_t *validity = NULL;
    int32_t at = 0;
    for (const column_piece *piece = pieces; piece < pieces + count; at += piece->rows, piece++) {
        if (!piece->column.validity)
            continue;
        if (!validity) {
            RB_ALLOC(ctx, validity, rb_bitmap_bytes(rows));
            memset(validity, 0xff, rb_bitmap_bytes(rows));
        }
        for (int32_t row = 0; row < piece->rows; row++)
            validity[(at + row) / 8] ^=
                (uint8_t)(!rb_bit(piece->column.validity, row) << (at + row) % 8);
    }
    out->validity = validity;
    return RB_OK;
}

static rb_bytes values_of(const column_piece *piece) {
    const char *start = rb_bytes_at(&piece->column, 0).data;
    rb_bytes last = rb_bytes_at(&piece->column, piece->rows - 1);
    return (rb_bytes){start, (size_t)(last.data + last.size - start)};
}

/* No piece is empty. */
static rb_status join_pieces(rb_ctx *ctx, const column_piece *pieces, int64_t count, int32_t rows,
                             rb_column *out) {
    size_t size = 0;
    for (int64_t index = 0; index < count; index++)
        size += values_of(&pieces[index]).size;
    if (size > INT32_MAX)
        return RB_FAIL(ctx, RB_OVERSIZE, "a value is longer than the limit of 2 GiB");
    char *values;
    int32_t *offsets = NULL;
    RB_ALLOC(ctx, values, size);
    if (!pieces->column.width)
        RB_ALLOC(ctx, offsets, (size_t)rows + 1);
    *out = (rb_column){.values = values, .offsets = offsets, .width = pieces->column.width};
    int32_t filled = 0;
    for (const column_piece *piece = pieces; piece < pieces + count; piece++) {
        if (offsets) {
            int32_t shift = filled - piece->column.offsets[0];
            for (int64_t row = 0; row <= piece->rows; row++)
                offsets[row] = piece->column.offsets[row] + shift;
            offsets += piece->rows;
        }
        rb_bytes bytes = values_of(piece);
        memcpy(values + filled, bytes.data, bytes.size);
        filled += (int32_t)bytes.size;
    }
    return join_validity(ctx, pieces, count, rows, out);
}

static rb_status make_nulls(rb_ctx *ctx, const rb_type *type, int32_t rows, rb_column *out) {
    *out = rb_column_nulls(type);
    if (rows <= RB_BATCH_ROWS)
        return RB_OK;
    int32_t *zeros;
    RB_NEW(ctx, zeros, ((size_t)rows + 1) * (size_t)(out->width / 4 + 1));
    *out = (rb_column){(const uint8_t *)zeros, zeros, zeros, out->width, false};
    return RB_OK;
}

static rb_status import_validity(rb_ctx *ctx, rb_arrow_span span, rb_column *out) {
    if (!span.array->validity.data)
        return RB_OK;
    const uint8_t *bits = (const uint8_t *)span.array->validity.data + span.at / 8;
    int shift = (int)(span.at % 8);
    out->validity = bits;
    if (!shift)
        return RB_OK;
    uint8_t *shifted;
    size_t stored = rb_bitmap_bytes((int64_t)span.rows + shift);
    RB_ALLOC(ctx, shifted, stored);
    for (size_t at = 0; at + 1 < stored; at++)
        shifted[at] = (uint8_t)(bits[at] >> shift | bits[at + 1] << (8 - shift));
    shifted[stored - 1] = bits[stored - 1] >> shift;
    out->validity = shifted;
    out->lasting = false;
    return RB_OK;
}

/* Rows first..end-1 of an array's child. */
static rb_status import_child(rb_ctx *ctx, rb_arrow_span span, int child, int64_t first,
                              int64_t end, rb_column *out) {
    const rb_arrow_array *array = &span.array->children[child];
    if (end - first > INT32_MAX - 1)
        return RB_FAIL(ctx, RB_OVERSIZE, "a list is longer than the limit of 2 GiB");
    rb_arrow_chain alone = {array, (int64_t[]){0, array->length}, 1};
    return rb_arrow_import(ctx, &span.field->children[child], alone, first, (int32_t)(end - first),
                           out);
}

static rb_status add_member(rb_ctx *ctx, rb_builder *packed, const rb_type *type,
                            const rb_column *column, int32_t row) {
    rb_bytes value = rb_is_valid(column, row) ? rb_bytes_at(column, row) : (rb_bytes){0};
    return rb_nested_add(ctx, &packed->values, type, value);
}

static rb_status import_struct(rb_ctx *ctx, rb_arrow_span span, rb_column *out) {
    const rb_type *type = &span.field->type;
    rb_column *members;
    RB_ALLOC(ctx, members, type->child_count);
    for (int child = 0; child < type->child_count; child++)
        RB_TRY(import_child(ctx, span, child, span.at, span.at + span.rows, &members[child]));
    rb_builder packed;
    RB_TRY(rb_builder_begin(ctx, &packed, type, span.rows));
    for (int32_t row = 0; row < span.rows; row++) {
        if (!rb_is_valid(out, row)) {
            rb_builder_add_null(&packed);
            continue;
        }
        for (int child = 0; child < type->child_count; child++)
            RB_TRY(add_member(ctx, &packed, &type->children[child].type, &members[child], row));
        RB_TRY(rb_builder_end_value(ctx, &packed));
    }
    *out = rb_builder_column(&packed);
    return RB_OK;
}

typedef struct {
    int64_t first;
    int64_t end;
} item_range;

static item_range items_of(rb_arrow_span span, int32_t row) {
    int32_t width = span.field->width;
    int64_t at = span.at + row;
    if (span.field->layout == RB_ARROW_FIXED_LIST)
        return (item_range){at * width, (at + 1) * width};
    const rb_bytes *buffers = span.array->buffers;
    int64_t first = rb_arrow_integer(buffers[0].data, width, at);
    if (span.field->layout == RB_ARROW_LIST)
        return (item_range){first, rb_arrow_integer(buffers[0].data, width, at + 1)};
    uint64_t size = (uint64_t)rb_arrow_integer(buffers[1].data, width, at);
    return (item_range){first, (int64_t)((uint64_t)first + size)};
}

static rb_status find_used_items(rb_ctx *ctx, rb_arrow_span span, const rb_column *lists,
                                 item_range *used) {
    *used = (item_range){span.array->children->length, 0};
    for (int32_t row = 0; row < span.rows; row++) {
        item_range items = items_of(span, row);
        if (!rb_is_valid(lists, row) || items.first == items.end)
            continue;
        if (items.first < 0 || items.end < items.first || items.end > span.array->children->length)
            return RB_ARROW_DAMAGED(ctx, "the list lies outside its items");
        *used = (item_range){RB_MIN(used->first, items.first), RB_MAX(used->end, items.end)};
    }
    used->end = RB_MAX(used->first, used->end);
    return RB_OK;
}

static rb_status import_list(rb_ctx *ctx, rb_arrow_span span, rb_column *out) {
    const rb_type *type = &span.field->type;
    item_range used;
    rb_column items;
    rb_builder packed;
    RB_TRY(find_used_items(ctx, span, out, &used));
    RB_TRY(import_child(ctx, span, 0, used.first, used.end, &items));
    RB_TRY(rb_builder_begin(ctx, &packed, type, span.rows));
    for (int32_t row = 0; row < span.rows; row++) {
        if (!rb_is_valid(out, row)) {
            rb_builder_add_null(&packed);
            continue;
        }
        item_range own = items_of(span, row);
        uint32_t count = (uint32_t)(own.end - own.first);
        RB_TRY(rb_buffer_add(ctx, &packed.values, &count, sizeof count));
        for (int64_t item = own.first; item < own.end; item++)
            RB_TRY(add_member(ctx, &packed, &type->children->type, &items,
                              (int32_t)(item - used.first)));
        RB_TRY(rb_builder_end_value(ctx, &packed));
    }
    *out = rb_builder_column(&packed);
    return RB_OK;
}

/* Row i is value picks[i] of `values`, or NULL for RB_NO_ROW. All picks are within `used`. */
typedef struct {
    const rb_arrow_field *field;
    rb_arrow_chain values;
    rb_row *picks;
    int32_t rows;
    item_range used;
} selection;

static rb_status select_one_by_one(rb_ctx *ctx, const selection *from, rb_column *out) {
    column_piece *pieces;
    RB_ALLOC(ctx, pieces, from->rows);
    for (int32_t row = 0; row < from->rows; row++) {
        pieces[row].rows = 1;
        if (from->picks[row] == RB_NO_ROW)
            pieces[row].column = rb_column_nulls(&from->field->type);
        else
            RB_TRY(rb_arrow_import(ctx, from->field, from->values, from->picks[row], 1,
                                   &pieces[row].column));
    }
    return join_pieces(ctx, pieces, from->rows, from->rows, out);
}

static rb_status select_values(rb_ctx *ctx, selection *from, rb_column *out) {
    int64_t used = from->used.end - from->used.first;
    if (used <= 0)
        return make_nulls(ctx, &from->field->type, from->rows, out);
    /* Importing all of a huge dictionary for each batch would cost its size squared. */
    if (used > 16 * (int64_t)RB_MIN(from->rows, RB_BATCH_ROWS))
        return select_one_by_one(ctx, from, out);
    rb_column values;
    rb_column *chunks;
    RB_TRY(
        rb_arrow_import(ctx, from->field, from->values, from->used.first, (int32_t)used, &values));
    RB_ALLOC(ctx, chunks, rb_row_batch(used) + 1);
    for (int64_t first = 0; first < used; first += RB_BATCH_ROWS)
        RB_TRY(rb_column_slice(ctx, &values, first, (int32_t)RB_MIN(used - first, RB_BATCH_ROWS),
                               &chunks[rb_row_batch(first)]));
    for (int32_t row = 0; from->used.first && row < from->rows; row++)
        from->picks[row] -= from->picks[row] == RB_NO_ROW ? 0 : from->used.first;
    rb_chunks all = {chunks, values.width, .has_nulls = values.validity != NULL};
    return rb_gather(ctx, all, from->picks, from->rows, out);
}

RB_INLINE void read_indices(rb_arrow_span span, int32_t width, const rb_column *column,
                            selection *into) {
    uint64_t mask = span.field->unsigned_indices ? UINT64_MAX >> (64 - 8 * width) : UINT64_MAX;
    uint64_t least = UINT64_MAX;
    uint64_t greatest = 0;
    for (int32_t row = 0; row < span.rows; row++) {
        uint64_t index =
            (uint64_t)rb_arrow_integer(span.array->buffers[0].data, width, span.at + row) & mask;
        bool valid = rb_is_valid(column, row);
        into->picks[row] = valid ? (rb_row)index : RB_NO_ROW;
        least = valid ? RB_MIN(least, index) : least;
        greatest = valid ? RB_MAX(greatest, index) : greatest;
    }
    if (least <= greatest)
        into->used = (item_range){(int64_t)least, (int64_t)RB_MIN(greatest, INT64_MAX - 1) + 1};
}

static rb_status import_dictionary(rb_ctx *ctx, rb_arrow_span span, rb_column *out) {
    selection from = {span.field->values, span.array->dictionary, .rows = span.rows};
    RB_ALLOC(ctx, from.picks, span.rows);
    if (span.field->width == 1)
        read_indices(span, 1, out, &from);
    else if (span.field->width == 2)
        read_indices(span, 2, out, &from);
    else if (span.field->width == 4)
        read_indices(span, 4, out, &from);
    else
        read_indices(span, 8, out, &from);
    if (from.used.end > (from.values.count ? from.values.starts[from.values.count] : 0))
        return RB_ARROW_DAMAGED(ctx, "the value is not in its dictionary");
    return select_values(ctx, &from, out);
}

static int64_t run_end(rb_arrow_span span, int64_t run) {
    const rb_arrow_array *ends = span.array->children;
    return rb_arrow_integer(ends->buffers[0].data, span.field->children->width, ends->offset + run);
}

static rb_status import_runs(rb_ctx *ctx, rb_arrow_span span, rb_column *out) {
    int64_t runs = span.array->children->length;
    int64_t run = 0;
    for (int64_t after = runs; run < after;) {
        int64_t middle = run + (after - run) / 2;
        if (run_end(span, middle) <= span.at)
            run = middle + 1;
        else
            after = middle;
    }
    const rb_arrow_array *values = &span.array->children[1];
    selection from = {&span.field->children[1],
                      {values, (int64_t[]){0, values->length}, 1},
                      .rows = span.rows,
                      .used.first = run};
    RB_ALLOC(ctx, from.picks, span.rows);
    for (int32_t row = 0; row < span.rows; row++) {
        run += run < runs && run_end(span, run) <= span.at + row;
        if (run == runs || run_end(span, run) <= span.at + row)
            return RB_ARROW_DAMAGED(ctx, "the value is in no run");
        from.picks[row] = run;
    }
    from.used.end = run + 1;
    return select_values(ctx, &from, out);
}

static rb_status import_span(rb_ctx *ctx, rb_arrow_span span, rb_column *out) {
    const rb_type *type = &span.field->type;
    if (span.field->layout == RB_ARROW_NULL)
        return make_nulls(ctx, type, span.rows, out);
    *out = (rb_column){.width = rb_type_width(type), .lasting = span.array->lasting};
    RB_TRY(import_validity(ctx, span, out));
    if (span.field->layout == RB_ARROW_DICTIONARY)
        return import_dictionary(ctx, span, out);
    if (span.field->layout == RB_ARROW_RUNS)
        return import_runs(ctx, span, out);
    if (rb_kind_is_nested(type->kind))
        return type->kind == RB_LIST ? import_list(ctx, span, out) : import_struct(ctx, span, out);
    return out->width ? rb_arrow_import_fixed(ctx, span, out)
                      : rb_arrow_import_variable(ctx, span, out);
}

rb_status rb_arrow_import(rb_ctx *ctx, const rb_arrow_field *field, rb_arrow_chain chain,
                          int64_t first, int32_t rows, rb_column *out) {
    if (!rows)
        return make_nulls(ctx, &field->type, 0, out);
    int64_t end = first + rows;
    int64_t link = rb_arrow_find_start(chain.starts, chain.count, first);
    int64_t last_link = rb_arrow_find_start(chain.starts, chain.count, end - 1);
    column_piece only;
    column_piece *pieces = &only;
    if (link < last_link)
        RB_ALLOC(ctx, pieces, last_link - link + 1);
    int64_t count = 0;
    for (; link <= last_link; link++) {
        const rb_arrow_array *array = &chain.arrays[link];
        rb_arrow_span span = {field, array, array->offset + first - chain.starts[link],
                              (int32_t)(RB_MIN(end, chain.starts[link + 1]) - first)};
        if (!span.rows)
            continue;
        pieces[count].rows = span.rows;
        RB_TRY(import_span(ctx, span, &pieces[count++].column));
        first += span.rows;
    }
    if (pieces != &only)
        return join_pieces(ctx, pieces, count, rows, out);
    *out = only.column;
    return RB_OK;
}
