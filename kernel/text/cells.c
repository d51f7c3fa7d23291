/* Converting a batch of cells: a tight loop for each type takes the plain spellings, and lists the
 * odd cells; the full scanners then read those, or say why they do not fit. */
#include "kernel/base/cpu.h"
#include "kernel/text/evidence.h"
#include "kernel/text/format.h"
#include "kernel/text/parse.h"
#include "kernel/text/quick.h"
#include "kernel/text/short_number.h"

typedef struct {
    const rb_reading *reading;
    rb_cell *cells;
    int32_t rows;
    uint8_t *validity;
    void *values;
    int32_t *odd_rows;
    int32_t odd_count;
} conversion;

/* ---- Plain cells ---- */

/* What the plain loops need of a reading, in a form that stays in registers. */
typedef struct {
    rb_cell_form odd_form; /* a JSON string is no number unless the rules ask for one */
    int64_t least;
    int64_t greatest;
    uint32_t whole_digits;
    uint32_t least_scale;
    uint32_t scale;
    uint64_t one;
    uint64_t last_digit[RB_QUICK_DIGITS + 1]; /* its worth, by the number of decimals */
    rb_date_order date_order;
    char mark;
    bool takes_offset;
    bool may_round;
} plain_limits;

static plain_limits limits_of(const rb_reading *reading) {
    const rb_type *type = &reading->field.type;
    bool has_target = rb_rules_target(&reading->rules);
    rb_integer_range range = rb_integer_range_of(type->kind);
    plain_limits limits = {
        .odd_form = has_target || rb_kind_is_temporal(type->kind) ? RB_CELL_NULL : RB_CELL_STRING,
        .least = range.least,
        .greatest = (int64_t)RB_MIN(range.greatest, INT64_MAX),
        .whole_digits = (uint32_t)(type->precision - type->scale),
        .least_scale = rb_rules_keep_spelling(&reading->rules) ? (uint32_t)type->scale : 0,
        .scale = (uint32_t)type->scale,
        .date_order = reading->date_order,
        .mark = reading->decimal_mark,
        .takes_offset = has_target || type->utc,
        .may_round = !rb_rules_infer(&reading->rules),
    };
    for (int scale = 0; type->scale <= RB_QUICK_DIGITS && scale <= type->scale; scale++)
        limits.last_digit[scale] = (uint64_t)rb_power_of_ten(type->scale - scale);
    limits.one = limits.last_digit[0];
    return limits;
}

RB_INLINE bool plain_integer(const plain_limits *limits, rb_cell cell, int width, void *value) {
    int64_t integer = 0;
    bool plain = rb_quick_integer(cell, &integer);
    memcpy(value, &integer, (size_t)width);
    return plain && integer >= limits->least && integer <= limits->greatest;
}

RB_INLINE bool plain_decimal(const plain_limits *limits, rb_cell cell, rb_int128 *value) {
    rb_quick_number number;
    if (!rb_quick_decimal(cell, limits->mark, &number) || number.scale > limits->scale ||
        number.scale < limits->least_scale || number.whole_count > limits->whole_digits)
        return false;
    rb_int128 size = (rb_int128)((rb_uint128)number.whole * limits->one) +
                     (rb_int128)(number.fraction * limits->last_digit[number.scale]);
    *value = number.negative ? -size : size;
    return true;
}

RB_INLINE bool plain_bool(rb_cell cell, uint8_t *value) {
    *value = cell.size == 4;
    return *value ? memcmp(cell.data, "true", 4) == 0
                  : cell.size == 5 && memcmp(cell.data, "false", 5) == 0;
}

RB_INLINE bool plain_cell(const plain_limits *limits, rb_kind kind, int width, rb_cell cell,
                          void *value) {
    rb_quick_number number;
    int64_t days;
    bool has_offset;
    switch (kind) {
    case RB_BOOL:
        return plain_bool(cell, value);
    case RB_INT64:
        return plain_integer(limits, cell, width, value);
    case RB_DECIMAL:
        return plain_decimal(limits, cell, value);
    case RB_FLOAT64:
        return rb_quick_decimal(cell, '.', &number) &&
               rb_quick_float(cell, &number, limits->may_round, value);
    case RB_DATE:
        if (cell.size != RB_DATE_BYTES ||
            !(rb_quick_date(cell.data, &days) ||
              rb_quick_local_date(cell.data, limits->date_order, &days)))
            return false;
        *(int32_t *)value = (int32_t)days;
        return true;
    case RB_TIMESTAMP:
        return rb_quick_timestamp(cell, value, &has_offset) &&
               (!has_offset || limits->takes_offset);
    default:
        return false;
    }
}

typedef bool plain_fn(const plain_limits *limits, rb_kind kind, int width, rb_cell cell,
                      void *value);

RB_INLINE void read_plain_as(conversion *work, rb_kind kind, int width, plain_fn *read_cell) {
    const plain_limits limits = limits_of(work->reading);
    const rb_cell *cells = work->cells;
    char *value = work->values;
    int32_t rows = work->rows;
    for (int32_t row = 0; row < rows; row++, value += width) {
        rb_cell cell = cells[row];
        if (cell.form == RB_CELL_NULL) {
            memset(value, 0, (size_t)width);
            rb_bit_clear(work->validity, row);
        } else if (__builtin_expect(cell.form == limits.odd_form ||
                                        !read_cell(&limits, kind, width, cell, value),
                                    false)) {
            work->odd_rows[work->odd_count++] = row;
        }
    }
}

#if RB_HAS_AVX2
RB_TARGET_AVX2 RB_INLINE bool plain_number_avx2(const plain_limits *limits, rb_kind kind, int width,
                                                rb_cell cell, void *value) {
    rb_short_number number;
    if (__builtin_expect(
            !rb_short_number_read(cell, kind == RB_DECIMAL ? limits->mark : 0, &number), false))
        return plain_cell(limits, kind, width, cell, value);
    if (kind != RB_DECIMAL) {
        memcpy(value, &number.digits, (size_t)width);
        return number.digits >= limits->least && number.digits <= limits->greatest;
    }
    if (number.scale > limits->scale || number.scale < limits->least_scale ||
        number.whole_count > limits->whole_digits)
        return plain_cell(limits, kind, width, cell, value);
    *(rb_int128 *)value = (rb_int128)number.digits * (int64_t)limits->last_digit[number.scale];
    return true;
}

RB_TARGET_AVX2 static void read_numbers_avx2(conversion *work, rb_kind kind, int width) {
    if (kind == RB_DECIMAL)
        read_plain_as(work, RB_DECIMAL, sizeof(rb_int128), plain_number_avx2);
    else if (width == 8)
        read_plain_as(work, RB_INT64, 8, plain_number_avx2);
    else
        read_plain_as(work, RB_INT64, 4, plain_number_avx2);
}
#endif

/* The kind whose plain loop serves, or RB_NULL if every cell needs the full scanners. */
static rb_kind plain_kind(const rb_reading *reading) {
    const rb_type *type = &reading->field.type;
    if (rb_kind_is_integer(type->kind))
        return RB_INT64;
    bool unusual = type->scale > RB_QUICK_DIGITS || type->unit != RB_MICROS ||
                   (rb_kind_is_temporal(type->kind) && reading->rules.date_format &&
                    reading->date_order == RB_ORDER_UNKNOWN) ||
                   (type->kind == RB_DECIMAL && !reading->decimal_mark) ||
                   (type->kind == RB_FLOAT64 && reading->decimal_mark != '.');
    return unusual ? RB_NULL : type->kind;
}

static void read_plain(conversion *work, int width) {
    rb_kind kind = plain_kind(work->reading);
#if RB_HAS_AVX2
    if ((kind == RB_INT64 || kind == RB_DECIMAL) && width >= 4 && rb_simd_level() == RB_SIMD_AVX2) {
        read_numbers_avx2(work, kind, width);
        return;
    }
#endif
    if (kind == RB_INT64 && width == 8)
        read_plain_as(work, RB_INT64, 8, plain_cell);
    else if (kind == RB_INT64 && width == 4)
        read_plain_as(work, RB_INT64, 4, plain_cell);
    else if (kind == RB_DECIMAL)
        read_plain_as(work, RB_DECIMAL, sizeof(rb_int128), plain_cell);
    else if (kind == RB_DATE)
        read_plain_as(work, RB_DATE, sizeof(int32_t), plain_cell);
    else if (kind == RB_TIMESTAMP)
        read_plain_as(work, RB_TIMESTAMP, sizeof(int64_t), plain_cell);
    else
        read_plain_as(work, kind, width, plain_cell);
}

/* ---- Odd cells ---- */

typedef enum {
    CELL_FITS,
    CELL_IS_NULL,
    CELL_MISFITS,
    CELL_WOULD_CHANGE,
    CELL_HAS_OTHER_MARK,
    CELL_HAS_TWO_MARKS,
    CELL_HAS_TWO_DATES,
} cell_verdict;

/* Some programs print every float with 17 digits, needed or not. */
static bool could_be_float(const rb_number *number) {
    return (number->has_mark && number->digit_count <= DBL_DECIMAL_DIG) ||
           rb_number_survives_float(number);
}

static cell_verdict read_number(const rb_reading *reading, rb_bytes text, void *value) {
    const rb_column_rules *rules = &reading->rules;
    const rb_type *type = &reading->field.type;
    char mark = (char)(reading->decimal_mark ? reading->decimal_mark : '.');
    rb_number number;
    if (!rb_number_scan(text, mark, &number))
        return rb_number_scan(text, mark == '.' ? ',' : '.', &number) ? CELL_HAS_OTHER_MARK
                                                                      : CELL_MISFITS;
    if (!reading->decimal_mark && (number.has_mark || memchr(text.data, ',', text.size)))
        return CELL_HAS_TWO_MARKS;
    if (!rb_rules_allow_number(rules, &number, mark) ||
        (rb_rules_keep_spelling(rules) && number.scale != type->scale) ||
        (type->kind == RB_FLOAT64 && rb_rules_infer(rules) && !could_be_float(&number)))
        return CELL_WOULD_CHANGE;
    return rb_number_convert(&number, type, value) ? CELL_FITS : CELL_MISFITS;
}

static cell_verdict read_when(const rb_reading *reading, rb_bytes text, void *value) {
    rb_when when;
    if (!rb_rules_scan_when(&reading->rules, text, reading->date_order, &when))
        return CELL_MISFITS;
    if (when.ambiguous)
        return CELL_HAS_TWO_DATES;
    bool other_order = when.proof != RB_ORDER_UNKNOWN && reading->date_order != RB_ORDER_UNKNOWN &&
                       when.proof != reading->date_order;
    return !other_order && rb_when_convert(&when, &reading->field.type, value) ? CELL_FITS
                                                                               : CELL_MISFITS;
}

static cell_verdict read_odd_cell(const rb_reading *reading, rb_cell cell, void *value) {
    rb_kind kind = reading->field.type.kind;
    rb_bytes text = rb_trimmed((rb_bytes){cell.data, cell.size});
    /* No number or date is empty, but a key "" is not the key NULL. */
    bool blank = text.size == 0 && (cell.form == RB_CELL_BARE || !reading->rules.key);
    if (blank || rb_rules_name_null(&reading->rules, text))
        return CELL_IS_NULL;
    if (rb_kind_is_numeric(kind))
        return read_number(reading, text, value);
    if (rb_kind_is_temporal(kind))
        return read_when(reading, text, value);
    return kind == RB_BOOL && rb_parse_bool(text, value) ? CELL_FITS : CELL_MISFITS;
}

static const char *misfit_advice(const rb_reading *reading, cell_verdict verdict) {
    if (verdict == CELL_HAS_OTHER_MARK)
        return "say which mark the decimals follow with --decimal-mark, ";
    return rb_kind_is_temporal(reading->field.type.kind)
               ? "correct it, give its pattern with --date-format, name it with --null, "
               : "correct it, name it with --null, ";
}

static rb_status note_fault(rb_ctx *ctx, const rb_reading *reading, rb_cell cell, int32_t row,
                            cell_verdict verdict, rb_faults *faults) {
    const char *name = reading->field.name;
    const char *value = reading->field.secret
                            ? "the value " RB_WITHHELD
                            : rb_quoted_text(ctx, (rb_bytes){cell.data, cell.size});
    const char *reason;
    if (verdict == CELL_HAS_TWO_MARKS || verdict == CELL_HAS_TWO_DATES) {
        RB_FORMAT(ctx, reason,
                  "column %s: %s is ambiguous: %s, or keep it as text with --types %s=text", name,
                  value,
                  verdict == CELL_HAS_TWO_MARKS
                      ? "its mark may set off decimals or thousands; name the decimal mark with "
                        "--decimal-mark , or --decimal-mark ."
                      : "the day or the month may come first; say which with --date-format "
                        "%d/%m/%Y or --date-format %m/%d/%Y",
                  name);
        rb_faults_add_refusal(faults, row, reason);
        return RB_OK;
    }
    const char *type = rb_type_name(ctx, &reading->field.type);
    const char *advice = misfit_advice(reading, verdict);
    if (verdict == CELL_WOULD_CHANGE)
        RB_FORMAT(ctx, advice, "read it as a number all the same with --types '%s=%s', ", name,
                  type);
    bool stored = !reading->rules.declared && reading->rules.expected;
    RB_FORMAT(ctx, reason, "column %s: %s %s %s; %sor make the column text with %s %s=text", name,
              value,
              verdict == CELL_WOULD_CHANGE ? "would not stay as written in" : "is not a valid",
              type, advice, stored ? "rabbet alter --type" : "--types", name);
    return rb_faults_add(ctx, faults, row, reason);
}

static rb_status check_provisional(rb_ctx *ctx, const conversion *work) {
    rb_cell *odd_cells;
    RB_ALLOC(ctx, odd_cells, work->odd_count);
    for (int32_t i = 0; i < work->odd_count; i++)
        odd_cells[i] = work->cells[work->odd_rows[i]];
    if (rb_reading_stands(work->reading, odd_cells, work->odd_count))
        return RB_OK;
    return RB_FAIL(ctx, RB_RETYPE, "column %s is not of the type that its first rows suggest",
                   work->reading->field.name);
}

static rb_status read_odd(rb_ctx *ctx, conversion *work, int width, rb_faults *faults) {
    if (work->odd_count && work->reading->provisional)
        RB_TRY(check_provisional(ctx, work));
    for (int32_t i = 0; i < work->odd_count; i++) {
        int32_t row = work->odd_rows[i];
        char *value = (char *)work->values + (size_t)row * (size_t)width;
        cell_verdict verdict = read_odd_cell(work->reading, work->cells[row], value);
        if (verdict == CELL_FITS)
            continue;
        memset(value, 0, (size_t)width);
        rb_bit_clear(work->validity, row);
        if (verdict != CELL_IS_NULL && (!faults->refusal || row < faults->refused_row))
            RB_TRY(note_fault(ctx, work->reading, work->cells[row], row, verdict, faults));
    }
    return RB_OK;
}

/* ---- Text and binary ---- */

static rb_status read_bytes(rb_ctx *ctx, conversion *work, rb_column *out) {
    const rb_cell *cells = work->cells;
    int32_t rows = work->rows;
    size_t total = 0;
    for (int32_t row = 0; row < rows; row++)
        total += cells[row].size;
    if (total > INT32_MAX)
        return RB_FAIL(ctx, RB_OVERSIZE, "column %s holds over 2 GiB of text in one batch",
                       work->reading->field.name);
    char *values;
    int32_t *offsets;
    RB_ALLOC(ctx, values, total + RB_CELL_SLACK);
    RB_ALLOC(ctx, offsets, rows + 1);
    bool binary = work->reading->field.type.kind == RB_BINARY;
    char *end = values;
    for (int32_t row = 0; row < rows; row++) {
        rb_cell cell = cells[row];
        offsets[row] = (int32_t)(end - values);
        if (cell.form == RB_CELL_NULL) {
            rb_bit_clear(work->validity, row);
        } else if (binary) {
            end = rb_parse_binary((rb_bytes){cell.data, cell.size}, end);
        } else {
            memcpy(end, cell.data, RB_CELL_SLACK);
            if (cell.size > RB_CELL_SLACK)
                memcpy(end, cell.data, cell.size);
            end += cell.size;
        }
    }
    offsets[rows] = (int32_t)(end - values);
    *out = (rb_column){.values = values, .offsets = offsets};
    return RB_OK;
}

static rb_status read_fixed(rb_ctx *ctx, conversion *work, rb_faults *faults, rb_column *out) {
    int width = rb_type_width(&work->reading->field.type);
    RB_ALLOCATED(ctx, work->values, rb_arena_alloc(ctx->arena, (size_t)work->rows, (size_t)width));
    RB_ALLOC(ctx, work->odd_rows, work->rows);
    read_plain(work, width);
    *out = rb_column_of(work->values, width);
    return read_odd(ctx, work, width, faults);
}

rb_status rb_cells_read(rb_ctx *ctx, const rb_reading *reading, rb_cell *cells, rb_faults *faults,
                        rb_column *out) {
    const rb_type *type = &reading->field.type;
    if (type->kind > RB_BINARY)
        return RB_FAIL(ctx, RB_USAGE,
                       "column %s: text cannot be read as %s; leave it out of --types",
                       reading->field.name, rb_type_name(ctx, type));
    conversion work = {.reading = reading, .cells = cells, .rows = faults->rows};
    rb_cells_mark_nulls(&reading->rules, cells, work.rows);
    RB_ALLOC(ctx, work.validity, rb_bitmap_bytes(work.rows) + 1);
    memset(work.validity, 0xFF, (size_t)work.rows / 8);
    work.validity[work.rows / 8] = (uint8_t)((1U << work.rows % 8) - 1);
    RB_TRY(rb_type_width(type) ? read_fixed(ctx, &work, faults, out) : read_bytes(ctx, &work, out));
    out->validity = rb_bits_count(work.validity, work.rows) < work.rows ? work.validity : NULL;
    return RB_OK;
}
