#include "io/csv/layout.h"

#include <stdlib.h>

#include "io/csv/sample.h"
#include "io/source/lines.h"
#include "kernel/text/ascii.h"
#include "kernel/text/format.h"
#include "kernel/text/number.h"

static const char *place_of(rb_ctx *ctx, const rb_csv_layout *layout, size_t offset) {
    return rb_place_text(ctx, layout->lines->first_place + (int64_t)offset);
}

rb_status rb_csv_refuse_cut(rb_ctx *ctx, const rb_csv_layout *layout, rb_cut_outcome outcome,
                            size_t offset) {
    const char *place = place_of(ctx, layout, offset);
    if (outcome == RB_CUT_UNCLOSED_QUOTE)
        return RB_FAIL(
            ctx, RB_REFUSED,
            "%s: unclosed quote; end the field with a quote, and double any quote inside it",
            place);
    if (outcome == RB_CUT_LONG_ROW)
        return RB_FAIL(ctx, RB_REFUSED,
                       "%s: the row is longer than the limit of %d MiB; check that this is a "
                       "delimited text file",
                       place, RB_CSV_ROW_BYTES >> 20);
    return RB_FAIL(
        ctx, RB_REFUSED,
        "%s: the row has more than the limit of %d columns; check its separator and line ends",
        place, RB_MAX_COLUMNS);
}

static rb_status read_name(rb_ctx *ctx, const rb_csv_field *field, const char **name) {
    rb_cell cell;
    RB_TRY(rb_csv_field_cell(ctx, field, &cell));
    rb_bytes text = {cell.data, cell.size};
    for (size_t before = SIZE_MAX; text.size != before;) {
        before = text.size;
        text = rb_trimmed(text);
        rb_take(&text, RB_NO_BREAK_SPACE);
        if (text.size >= 2 && memcmp(text.data + text.size - 2, RB_NO_BREAK_SPACE, 2) == 0)
            text.size -= 2;
    }
    RB_ALLOCATED(ctx, *name, rb_arena_copy(ctx->arena, text.data, text.size));
    return RB_OK;
}

static rb_status read_names(rb_ctx *ctx, const rb_csv_layout *layout, const rb_csv_sampled_row *row,
                            rb_names *names) {
    if (row->worst > RB_FIELD_QUOTED)
        return rb_csv_refuse_cut(ctx, layout, RB_CUT_UNCLOSED_QUOTE, row->start);
    if (row->end - row->start > RB_CSV_ROW_BYTES)
        return rb_csv_refuse_cut(ctx, layout, RB_CUT_LONG_ROW, row->start);
    if (row->fields > RB_MAX_COLUMNS)
        return rb_csv_refuse_cut(ctx, layout, RB_CUT_MANY_FIELDS, row->start);
    RB_ALLOC(ctx, names->items, row->fields);
    size_t at = row->start;
    for (names->count = 0; names->count < row->fields; names->count++) {
        rb_csv_field field =
            rb_csv_field_at(layout->dialect, (rb_bytes){layout->text.data, row->end}, at);
        RB_TRY(read_name(ctx, &field, &names->items[names->count]));
        at = field.end + 1;
    }
    return RB_OK;
}

static int by_folded_name(const void *left, const void *right) {
    const char *a = *(const char *const *)left;
    const char *b = *(const char *const *)right;
    for (;; a++, b++) {
        int difference = (rb_is_letter(*a) ? *a | 0x20 : *a) - (rb_is_letter(*b) ? *b | 0x20 : *b);
        if (difference || !*a)
            return difference;
    }
}

static rb_status find_repeated(rb_ctx *ctx, rb_names names, const char **repeated) {
    const char **sorted;
    RB_ALLOCATED(ctx, sorted,
                 rb_arena_copy(ctx->arena, names.items, (size_t)names.count * sizeof *sorted));
    qsort(sorted, (size_t)names.count, sizeof *sorted, by_folded_name);
    *repeated = NULL;
    for (int i = 1; i < names.count && !*repeated; i++)
        if (*sorted[i] && rb_name_equal(sorted[i - 1], sorted[i]))
            *repeated = rb_quoted_text(ctx, rb_bytes_of(sorted[i]));
    return RB_OK;
}

static rb_status take_header(rb_ctx *ctx, const rb_csv_sample *rows, rb_csv_layout *layout) {
    const rb_csv_sampled_row *header = &rows->rows[rows->header];
    const char *repeated;
    RB_TRY(rb_require_utf8(ctx, (rb_bytes){layout->text.data, header->end},
                           layout->lines->first_place));
    if (memchr(layout->text.data, 0, header->end))
        return RB_FAIL(
            ctx, RB_REFUSED,
            "%s: the header holds NUL bytes, so this is not UTF-8 text; if it is UTF-16, "
            "give --encoding utf-16le",
            place_of(ctx, layout, header->start));
    RB_TRY(read_names(ctx, layout, header, &layout->names));
    RB_TRY(find_repeated(ctx, layout->names, &repeated));
    if (repeated)
        return RB_FAIL(ctx, RB_REFUSED,
                       "%s: the column name %s is repeated in the header; rename one, or if the "
                       "file has no header, name its columns with --columns",
                       place_of(ctx, layout, header->start), repeated);
    rb_number number;
    if (rows->header > 0)
        rb_warn(ctx, "%s is taken as the header, and what is above it as a title",
                place_of(ctx, layout, header->start));
    else if (rb_number_scan(rb_bytes_of(layout->names.items[0]), '.', &number))
        rb_warn(ctx,
                "%s is taken as the header, but looks like a row; if it is one, give --columns",
                place_of(ctx, layout, header->start));
    layout->first_row = header->end;
    if (header->fields > 1)
        layout->header = (rb_bytes){layout->text.data + header->start, header->end - header->start};
    return RB_OK;
}

/* A first row that repeats the given names is a header after all. */
static rb_status take_given_names(rb_ctx *ctx, const rb_csv_sample *rows, rb_names given,
                                  rb_csv_layout *layout) {
    const char *repeated;
    RB_TRY(find_repeated(ctx, given, &repeated));
    if (repeated)
        return RB_FAIL(ctx, RB_USAGE, "--columns has %s twice; rename one", repeated);
    layout->names = given;
    const rb_csv_sampled_row *first = &rows->rows[0];
    if (rows->count == 0 || first->fields != given.count || first->worst > RB_FIELD_QUOTED)
        return RB_OK;
    rb_names found;
    RB_TRY(read_names(ctx, layout, first, &found));
    for (int i = 0; i < given.count; i++)
        if (!rb_name_equal(found.items[i], given.items[i]))
            return RB_OK;
    layout->first_row = first->end;
    return RB_OK;
}

static void note_habits(const rb_csv_sample *rows, rb_csv_layout *layout) {
    size_t data_rows = (size_t)(rows->count - rows->header - 1);
    layout->row_bytes = 1;
    if (data_rows == 0)
        return;
    layout->row_bytes += (rows->rows[rows->count - 1].end - layout->first_row) / data_rows;
    layout->quotes_all = true;
    layout->spaced =
        rows->header >= 0 && rows->width > 1 && rows->rows[rows->header].spaced == rows->width - 1;
    for (const rb_csv_sampled_row *row = &rows->rows[RB_MAX(rows->header, 0)];
         row < rows->rows + rows->count; row++) {
        layout->multiline |= row->multiline;
        layout->quotes_all &= row->quoted == row->fields;
        layout->spaced &= row->tight == 0 && layout->text.data[row->start] != ' ';
    }
}

/* It is read like any other row, since it may be one. */
static void warn_of_totals(rb_ctx *ctx, const rb_csv_layout *layout) {
    rb_bytes text = layout->text;
    size_t least = RB_MAX(layout->first_row, text.size - RB_MIN(text.size, RB_CSV_SAMPLE_BYTES));
    size_t start = text.size;
    while (start > least && rb_is_line_end(text.data[start - 1]))
        start--;
    while (start > least && !rb_is_line_end(text.data[start - 1]))
        start--;
    rb_bytes label = rb_trimmed(rb_csv_field_at(layout->dialect, text, start).content);
    if (rb_is_word(label, "total") || rb_bytes_equal(label, rb_bytes_of("合计")))
        rb_warn(ctx, "%s looks like a row of totals, and is read as data; remove it if it is not",
                place_of(ctx, layout, start));
}

rb_status rb_csv_find_layout(rb_ctx *ctx, const rb_input_file *file, const rb_read_options *options,
                             rb_csv_layout *layout) {
    rb_input_file top = *file;
    if (top.bytes.size && top.bytes.data[top.bytes.size - 1] == '\x1A') /* DOS ended files so */
        top.bytes.size--;
    rb_csv_sample rows;
    RB_TRY(rb_csv_sample_take(ctx, &top, options, &rows));
    *layout = (rb_csv_layout){.text = top.bytes,
                              .dialect = rows.dialect,
                              .trailing_separator = rows.trailing_separator,
                              .first_row = rows.count ? rows.rows[0].start : top.bytes.size};
    RB_TRY(rb_lines_add(ctx, file, &layout->lines));
    if (options->header.count)
        RB_TRY(take_given_names(ctx, &rows, options->header, layout));
    else if (rows.count)
        RB_TRY(take_header(ctx, &rows, layout));
    note_habits(&rows, layout);
    warn_of_totals(ctx, layout);
    return RB_OK;
}
