/* Each likely separator is tried on the first rows, and the one under which most of them agree
 * with their header wins. */
#include "io/csv/sample.h"

#include "kernel/text/ascii.h"
#include "kernel/text/format.h"

enum { MOST_TITLE_ROWS = 16 };

/* ---- Sampling ---- */

static bool starts_like_number(rb_bytes text) {
    (void)(rb_take(&text, "-") || rb_take(&text, "+"));
    return text.size && rb_is_digit(text.data[0]);
}

static bool is_spaced(rb_bytes field) {
    return rb_take(&field, " ") && rb_trimmed(field).size == field.size;
}

static rb_csv_sampled_row sample_row(rb_csv_dialect dialect, rb_bytes text, size_t start) {
    rb_csv_sampled_row row = {.start = start};
    text.size = RB_MIN(text.size, start + RB_CSV_ROW_BYTES + 1);
    for (size_t at = start;; at = row.end + 1) {
        rb_csv_field field = rb_csv_field_at(dialect, text, at);
        rb_bytes content = rb_trimmed(field.content);
        row.last_filled = content.size || field.kind == RB_FIELD_UNCLOSED;
        row.first_filled |= row.fields++ == 0 && row.last_filled;
        row.filled += row.last_filled;
        row.quoted += field.kind == RB_FIELD_QUOTED;
        bool spaced = is_spaced((rb_bytes){text.data + at, field.end - at});
        row.spaced += spaced;
        row.tight += at > start && !spaced && field.kind == RB_FIELD_BARE && field.end > at;
        row.numeric += starts_like_number(content);
        row.multiline |= content.size && memchr(content.data, '\n', content.size);
        row.worst = RB_MAX(row.worst, field.kind);
        row.end = field.end;
        if (row.end == text.size || text.data[row.end] != dialect.separator ||
            row.fields > RB_MAX_COLUMNS + 1)
            return row;
    }
}

static void sample_rows(rb_bytes text, size_t start, rb_csv_sample *out) {
    bool after_blank = false;
    for (size_t at = start; at < text.size && out->count < RB_CSV_SAMPLE_ROWS;) {
        rb_csv_sampled_row row = sample_row(out->dialect, text, at);
        row.after_blank = after_blank && out->count > 0;
        after_blank = row.filled == 0;
        if (row.filled)
            out->rows[out->count++] = row;
        if (row.worst == RB_FIELD_UNCLOSED || row.fields > RB_MAX_COLUMNS + 1 ||
            (out->count && row.end - out->rows[0].start > RB_CSV_SAMPLE_BYTES))
            return;
        at = row.end + (rb_starts_with(rb_bytes_after(text, row.end), "\r\n") ? 2 : 1);
    }
}

static int count_rows_of(const rb_csv_sample *rows, int first, int fields) {
    int count = 0;
    for (int i = first; i < rows->count; i++)
        count += rows->rows[i].fields == fields && rows->rows[i].worst <= RB_FIELD_QUOTED;
    return count;
}

/* Of equally common widths, that of the later rows. */
static int commonest_width(const rb_csv_sample *rows) {
    int width = 0;
    int most = 0;
    for (int i = 0; i < rows->count; i++) {
        int count = count_rows_of(rows, 0, rows->rows[i].fields);
        if (count >= most) {
            most = count;
            width = rows->rows[i].fields;
        }
    }
    return width;
}

/* ---- Titles ---- */

static bool is_single_cell(const rb_csv_sampled_row *row) {
    return row->filled == 1 && row->first_filled;
}

static bool is_one_word(rb_bytes text, const rb_csv_sampled_row *row) {
    for (size_t at = row->start; at < row->end; at++)
        if (!rb_is_letter(text.data[at]) && !rb_is_digit(text.data[at]) && text.data[at] != '_')
            return false;
    return true;
}

/* Taking a header for a title would turn a row into names, so the signs must be clear: a blank row
 * in between, numbers under words, or a title that could not be a column's name. */
static bool is_header_under_title(rb_bytes text, const rb_csv_sample *rows, int at) {
    const rb_csv_sampled_row *header = &rows->rows[at];
    bool has_rows = at + 1 < rows->count;
    bool has_numbers = false;
    for (int i = at + 1; i < rows->count; i++)
        has_numbers |= rows->rows[i].numeric > header->numeric;
    bool only_captions = true;
    for (int i = 0; i < at; i++)
        only_captions &= is_single_cell(&rows->rows[i]) || text.data[rows->rows[i].start] == '#';
    bool set_apart = header->after_blank || (has_rows && !is_one_word(text, &rows->rows[0]));
    if (header->filled * 2 <= header->fields)
        return false;
    if (header->numeric)
        return only_captions && (header->after_blank || has_numbers) &&
               !starts_like_number(rb_bytes_after(text, header->start));
    return has_numbers || (only_captions && set_apart) ||
           (header->after_blank && rows->rows[0].filled * 2 <= header->filled);
}

/* A title may happen to have as many commas as the header. */
static bool is_set_above_header(const rb_csv_sample *rows, int at) {
    const rb_csv_sampled_row *next = &rows->rows[at + 1];
    bool clear =
        at + 2 < rows->count && next->after_blank && !next->numeric && !next[1].after_blank;
    for (int i = at + 2; clear && i < rows->count; i++)
        clear = rows->rows[i].numeric > 0;
    return clear;
}

static int find_header(rb_bytes text, const rb_csv_sample *rows) {
    int width = commonest_width(rows);
    for (int at = 0; width > 1 && at < RB_MIN(rows->count, MOST_TITLE_ROWS + 1); at++) {
        const rb_csv_sampled_row *row = &rows->rows[at];
        if (row->fields == width && (row->filled * 2 > width || !row->first_filled) &&
            !is_set_above_header(rows, at))
            return at > 0 && is_header_under_title(text, rows, at) ? at : 0;
    }
    return 0;
}

/* ---- The separator ---- */

static bool rows_end_with_separator(const rb_csv_sample *rows, int first, int width) {
    for (int i = first; i < rows->count; i++)
        if (rows->rows[i].fields != width + 1 || rows->rows[i].last_filled)
            return false;
    return first < rows->count;
}

static void try_separator(rb_bytes text, size_t start, char separator, rb_names given,
                          rb_csv_sample *out) {
    *out = (rb_csv_sample){
        .dialect = {separator, separator != '\x01'}, .header = -1, .width = given.count};
    sample_rows(text, start, out);
    if (out->count == 0)
        return;
    if (given.count == 0) {
        out->header =
            rows_end_with_separator(out, 1, out->rows[0].fields) && out->rows[0].fields > 1
                ? 0
                : find_header(text, out);
        out->width = out->rows[out->header].fields;
    }
    out->trailing_separator = rows_end_with_separator(out, out->header + 1, out->width);
    int first = RB_MAX(out->header, 0);
    out->agreeing =
        out->trailing_separator ? out->count - first : count_rows_of(out, first, out->width);
}

static bool is_better(const rb_csv_sample *tried, const rb_csv_sample *best) {
    if (tried->width < 2 || tried->count == 0 || tried->rows[RB_MAX(tried->header, 0)].fields < 2)
        return false;
    if (best->width < 2 || best->count == 0 || best->rows[RB_MAX(best->header, 0)].fields < 2)
        return true;
    return tried->agreeing != best->agreeing ? tried->agreeing > best->agreeing
                                             : tried->width >= best->width;
}

static rb_status parse_separator(rb_ctx *ctx, const char *option, char *separator) {
    bool tab = strcmp(option, "\\t") == 0 || rb_name_equal(option, "tab");
    bool hive = strcmp(option, "\\x01") == 0 || strcmp(option, "\\001") == 0;
    *separator = (char)(tab ? '\t' : hive ? '\x01' : option[0]);
    if (tab || hive ||
        (strlen(option) == 1 && *option != '"' && !rb_is_line_end(*option) &&
         (uint8_t)*option < 0x80))
        return RB_OK;
    return RB_FAIL(ctx, RB_USAGE,
                   "--delimiter %s is not a separator; give one ASCII character, \\t or \\x01",
                   rb_quoted_text(ctx, rb_bytes_of(option)));
}

rb_status rb_csv_sample_take(rb_ctx *ctx, const rb_input_file *file, const rb_read_options *options,
                             rb_csv_sample *best) {
    rb_bytes text = file->bytes;
    size_t start = 0;
    char given = 0;
    if (rb_starts_with(text, "sep=") && text.size > 5 && rb_is_line_end(text.data[5]) &&
        strchr(",;|\t", text.data[4])) { /* Excel's own way to say it */
        given = text.data[4];
        start = 5;
    }
    if (options->delimiter)
        RB_TRY(parse_separator(ctx, options->delimiter, &given));
    bool tsv = rb_format_of_path(file->path) == RB_FORMAT_TSV ||
               (options->format == RB_FORMAT_TSV && rb_format_of_path(file->path) != RB_FORMAT_CSV);
    try_separator(text, start, (char)(given ? given : tsv ? '\t' : ','), options->header, best);
    if (given || (tsv && best->count && best->rows[0].fields > 1))
        return RB_OK;
    /* Of equals the later wins, being rarer inside values. */
    for (const char *other = tsv ? ",|;\x01" : "|;\t\x01"; *other; other++) {
        if (!memchr(text.data, *other, RB_MIN(text.size, RB_CSV_SAMPLE_BYTES)))
            continue;
        rb_csv_sample tried;
        try_separator(text, start, *other, options->header, &tried);
        if (is_better(&tried, best))
            *best = tried;
    }
    return RB_OK;
}
