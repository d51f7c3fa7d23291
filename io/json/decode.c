#include "io/json/decode.h"

#include "kernel/text/ascii.h"
#include "kernel/text/calendar.h"
#include "kernel/text/evidence.h"
#include "kernel/text/format.h"

/* Placeholders */

static const char UNAVAILABLE[] = "__debezium_unavailable_value";
static const char UNAVAILABLE_BASE64[] = "X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==";
static const char UNAVAILABLE_UUID[] = "b68a35a7-17ad-35b3-af2a-ae46edb4545a"; /* of that name */

/* An array of integers stands in with the placeholder's bytes. */
static bool spells_unavailable(const rb_json_node *array) {
    if (array->span != sizeof UNAVAILABLE)
        return false;
    for (size_t at = 0; at < strlen(UNAVAILABLE); at++) {
        int64_t byte;
        if (!rb_json_integer(array + 1 + at, &byte) || byte != UNAVAILABLE[at])
            return false;
    }
    return true;
}

bool rb_is_unavailable(const rb_json_node *value) {
    if (!rb_json_is_nested(value))
        return rb_json_text_is(value, UNAVAILABLE) || rb_json_text_is(value, UNAVAILABLE_UUID) ||
               rb_json_text_is(value, UNAVAILABLE_BASE64) ||
               rb_json_text_is(value, "{\"__debezium_unavailable_value\":"
                                      "\"__debezium_unavailable_value\"}"); /* an hstore */
    return value->span == 2 ? rb_is_unavailable(value + 1) : spells_unavailable(value);
}

static bool is_zero_date(const rb_json_node *value) {
    rb_bytes text = rb_json_string(value);
    if (!rb_take(&text, "0000-00-00"))
        return false;
    for (size_t at = 0; at < text.size; at++)
        if (text.data[at] != '0' && text.data[at] != ' ' && text.data[at] != ':' &&
            text.data[at] != '.')
            return false;
    return true;
}

/* Bytes */

static int base64_digit(char letter) {
    if (rb_is_letter(letter))
        return letter >= 'a' ? letter - 'a' + 26 : letter - 'A';
    if (rb_is_digit(letter))
        return letter - '0' + 52;
    return letter == '+' ? 62 : letter == '/' ? 63 : -1;
}

/* The number of bytes, or -1 if `text` is not base64. `out` may be NULL. */
static int64_t read_base64(rb_bytes text, char *out) {
    if (text.size % 4)
        return -1;
    for (int padding = 0; padding < 2 && text.size && text.data[text.size - 1] == '='; padding++)
        text.size--;
    int64_t size = 0;
    uint32_t bits = 0;
    for (size_t at = 0; at < text.size; at++) {
        int digit = base64_digit(text.data[at]);
        if (digit < 0)
            return -1;
        bits = bits << 6 | (uint32_t)digit;
        if (at % 4 && out)
            out[size] = (char)(bits >> (6 - at % 4 * 2));
        size += at % 4 != 0;
    }
    return size;
}

/* The same for UTF-8 that holds only U+0000 to U+00FF. */
static int64_t read_latin1(rb_bytes text, char *out) {
    int64_t size = 0;
    for (size_t at = 0; at < text.size; at++) {
        unsigned lead = (unsigned char)text.data[at];
        if (lead > 0xc3)
            return -1;
        out[size++] = (char)(lead < 0x80 ? lead : lead << 6 | (text.data[++at] & 0x3f));
    }
    return size;
}

static void set_text(rb_json_node *value, rb_json_kind kind, const char *start, const char *end) {
    value->kind = kind;
    value->text = start;
    value->size = (uint32_t)(end - start);
}

static rb_status decode_bytes(rb_ctx *ctx, rb_coding coding, rb_json_node *value,
                              const char **fault) {
    char *out;
    RB_ALLOC(ctx, out, value->size);
    int64_t size = coding == RB_CODED_BASE64 ? read_base64(rb_json_text(value), out)
                                             : read_latin1(rb_json_text(value), out);
    if (size < 0)
        *fault = coding == RB_CODED_BASE64 ? "base64" : "bytes written as ISO 8859-1";
    else
        set_text(value, RB_JSON_DECODED, out, out + size);
    return RB_OK;
}

/* Decimals and times */

static rb_status set_scalar(rb_ctx *ctx, rb_json_node *value, const rb_type *type,
                            const void *stored) {
    char *out;
    RB_ALLOC(ctx, out, RB_SCALAR_TEXT_BYTES);
    set_text(value, type->kind == RB_DECIMAL ? RB_JSON_NUMBER : RB_JSON_STRING, out,
             rb_format_scalar(type, stored, out));
    return RB_OK;
}

/* Little-endian, with the sign extended. Returns how many bytes were written, or -1. */
static int64_t read_unscaled(rb_bytes base64, char unscaled[RB_LONG_DECIMAL_BYTES]) {
    char bytes[RB_LONG_DECIMAL_BYTES + 1];
    int64_t size = base64.size <= sizeof bytes / 3 * 4 ? read_base64(base64, bytes) : -1;
    if (size < 1 || size > RB_LONG_DECIMAL_BYTES)
        return -1;
    memset(unscaled, bytes[0] & 0x80 ? 0xff : 0, RB_LONG_DECIMAL_BYTES);
    for (int64_t at = 0; at < size; at++)
        unscaled[at] = bytes[size - 1 - at];
    return size;
}

/* MySQL's DECIMAL(65,30) is too long for a decimal here, but its values mostly end in zeros. */
static rb_status decode_decimal(rb_ctx *ctx, rb_bytes base64, int64_t scale, rb_json_node *value,
                                const char **fault) {
    char unscaled[RB_LONG_DECIMAL_BYTES];
    int64_t size = read_unscaled(base64, unscaled);
    if (size < 0 || scale < -RB_LONG_DECIMAL_DIGITS || scale > RB_LONG_DECIMAL_DIGITS) {
        *fault = "a decimal of up to 76 digits in base64";
        return RB_OK;
    }
    rb_type type = {.kind = RB_DECIMAL, .precision = RB_MAX_PRECISION, .scale = (int16_t)scale};
    if (size < (int64_t)sizeof(rb_int128) && scale >= 0 && scale <= RB_MAX_PRECISION)
        return set_scalar(ctx, value, &type, unscaled);
    char *room;
    RB_ALLOC(ctx, room, RB_LONG_DECIMAL_TEXT_BYTES);
    char *end = room + RB_LONG_DECIMAL_TEXT_BYTES;
    set_text(value, RB_JSON_NUMBER,
             rb_print_long_decimal(unscaled, sizeof unscaled, (int)scale, end), end);
    return RB_OK;
}

static rb_status decode_scaled_decimal(rb_ctx *ctx, rb_json_node *value, const char **fault) {
    int64_t scale = INT64_MAX;
    rb_json_integer(rb_json_member(value, "scale"), &scale);
    return decode_decimal(ctx, rb_json_string(rb_json_member(value, "value")), scale, value, fault);
}

/* What Debezium counts for PostgreSQL's infinity and -infinity. */
static const int64_t INFINITE_DAYS[] = {-2147472692, -2147472691};
static const int64_t INFINITE_TICKS[] = {9223372036825200000, -9223372036832400000};

/* As words, they can be named with --null or kept in a text column. */
static bool decode_infinity(const int64_t infinite[2], int64_t count, rb_json_node *value) {
    static const char words[sizeof "-infinity" + RB_CELL_SLACK] = "-infinity";
    if (count != infinite[0] && count != infinite[1])
        return false;
    set_text(value, RB_JSON_STRING, words + (count == infinite[0]), words + strlen(words));
    return true;
}

static rb_status decode_days(rb_ctx *ctx, rb_json_node *value, const char **fault) {
    int64_t days = INT64_MAX;
    rb_json_integer(value, &days);
    if (days >= RB_FIRST_DAY && days <= RB_LAST_DAY)
        return set_scalar(ctx, value, &RB_TYPE(RB_DATE), &(int32_t){(int32_t)days});
    if (!decode_infinity(INFINITE_DAYS, days, value))
        *fault = "a date in the years 1 to 9999, counted in days";
    return RB_OK;
}

/* MySQL's TIME runs to 838 hours either way, which a text column can keep. */
static rb_status decode_ticks(rb_ctx *ctx, rb_kind kind, int digits, rb_json_node *value,
                              const char **fault) {
    rb_type type = {.kind = kind, .unit = digits > 6 ? RB_NANOS : RB_MICROS};
    int64_t per_second = rb_units_per_second(type.unit);
    int64_t ticks = 0;
    bool fits = rb_json_integer(value, &ticks);
    if (kind == RB_TIMESTAMP && decode_infinity(INFINITE_TICKS, ticks, value))
        return RB_OK;
    fits &= !__builtin_mul_overflow(ticks, per_second / (int64_t)rb_power_of_ten(digits), &ticks);
    int64_t day = rb_floor_div(ticks, per_second * RB_SECONDS_PER_DAY);
    if (fits && (kind == RB_TIME || (day >= RB_FIRST_DAY && day <= RB_LAST_DAY)))
        return set_scalar(ctx, value, &type, &ticks);
    *fault =
        kind == RB_TIME ? "a time in its unit" : "a timestamp in the years 1 to 9999, in its unit";
    return RB_OK;
}

/* MySQL's ENUM and SET. Some versions of Canal write the labels themselves, which then stay. */

static void decode_enum(const rb_declared *declared, rb_json_node *value) {
    int64_t number;
    if (!rb_json_integer(value, &number) || number < 0 || number > declared->label_count ||
        declared->label_count == 0)
        return;
    rb_bytes label = number ? declared->labels[number - 1] : (rb_bytes){value->text, 0};
    set_text(value, RB_JSON_STRING, label.data, label.data + label.size);
}

static rb_status decode_set(rb_ctx *ctx, const rb_declared *declared, rb_json_node *value) {
    int64_t bits;
    int count = RB_MIN(declared->label_count, 64);
    if (!rb_json_integer(value, &bits) || count == 0 || (count < 64 && (uint64_t)bits >> count))
        return RB_OK;
    rb_buffer text = {0};
    RB_TRY(rb_buffer_reserve(ctx, &text, 1));
    for (int at = 0; at < count; at++) {
        if ((uint64_t)bits >> at & 1) {
            RB_TRY(rb_buffer_add(ctx, &text, ",", text.size > 0));
            RB_TRY(rb_buffer_add(ctx, &text, declared->labels[at].data, declared->labels[at].size));
        }
    }
    set_text(value, RB_JSON_STRING, text.data, text.data + text.size);
    return RB_OK;
}

static rb_status decode_as(rb_ctx *ctx, const rb_declared *declared, rb_json_node *value,
                           const char **fault);

/* Within a list or struct, bytes stay in base64. */
static rb_status decode_children(rb_ctx *ctx, const rb_declared *declared, rb_json_node *value,
                                 const char **fault) {
    RB_JSON_EACH (child, value) {
        for (int at = 0; at < declared->child_count; at++) {
            const rb_declared *member = &declared->children[at];
            if (rb_bytes_equal(member->name, rb_json_key(child)) &&
                member->coding != RB_CODED_BASE64)
                RB_TRY(decode_as(ctx, member, child, fault));
        }
    }
    return RB_OK;
}

/* A value of another kind than its coding has is left to be read as it stands. */
static rb_status decode_as(rb_ctx *ctx, const rb_declared *declared, rb_json_node *value,
                           const char **fault) {
    bool string = value->kind == RB_JSON_STRING;
    bool number = value->kind == RB_JSON_NUMBER;
    switch (declared->coding) {
    case RB_CODED_IN_STRING:
        if (string)
            value->kind = is_zero_date(value) ? RB_JSON_NULL : RB_JSON_DECODED;
        return RB_OK;
    case RB_CODED_FALSE_ZONE:
        value->size -= string && value->size && value->text[value->size - 1] == 'Z';
        return RB_OK;
    case RB_CODED_DAYS:
        return number ? decode_days(ctx, value, fault) : RB_OK;
    case RB_CODED_TICKS:
        return number ? decode_ticks(ctx, declared->counts, declared->digits, value, fault) : RB_OK;
    case RB_CODED_DECIMAL:
        return string ? decode_decimal(ctx, rb_json_text(value), declared->digits, value, fault)
                      : RB_OK;
    case RB_CODED_SCALED_DECIMAL:
        return value->kind == RB_JSON_OBJECT ? decode_scaled_decimal(ctx, value, fault) : RB_OK;
    case RB_CODED_BASE64:
    case RB_CODED_LATIN1:
        return string ? decode_bytes(ctx, declared->coding, value, fault) : RB_OK;
    case RB_CODED_ENUM:
        decode_enum(declared, value);
        return RB_OK;
    case RB_CODED_SET:
        return decode_set(ctx, declared, value);
    case RB_CODED_NESTED:
        return decode_children(ctx, declared, value, fault);
    default:
        return RB_OK;
    }
}

rb_status rb_decode(rb_ctx *ctx, rb_format format, const rb_declared *declared, rb_json_node *value,
                    const char **fault) {
    static const rb_declared undeclared_string = {.coding = RB_CODED_IN_STRING};
    *fault = NULL;
    if (format == RB_FORMAT_MAXWELL && is_zero_date(value))
        value->kind = RB_JSON_NULL;
    else if (format == RB_FORMAT_DEBEZIUM && rb_is_unavailable(value))
        value->kind = RB_JSON_UNAVAILABLE;
    else if (declared || format == RB_FORMAT_CANAL)
        return decode_as(ctx, declared ? declared : &undeclared_string, value, fault);
    return RB_OK;
}

/* Undeclared columns */

/* Debezium writes a decimal in base64 or, if told to, as its digits. "1234" could be either, but
 * digits would show the decimals of a column that has any. */
static bool are_base64_decimals(const rb_cell *cells, int32_t count, int scale) {
    bool base64 = scale > 0;
    for (int32_t row = 0; row < count; row++) {
        if (cells[row].form != RB_CELL_STRING)
            continue;
        rb_bytes text = {cells[row].data, cells[row].size};
        bool digits = text.size > 0;
        for (size_t at = 0; at < text.size; at++)
            digits &= rb_is_digit(text.data[at]) || text.data[at] == '.' || text.data[at] == '-';
        bool coded = read_base64(text, NULL) > 0;
        if (digits && !coded)
            return false;
        base64 |= coded && !digits;
    }
    return base64;
}

static rb_declared implied_by(rb_format format, const rb_column_rules *rules, const rb_cell *cells,
                              int32_t count) {
    const rb_type *type = rb_rules_target(rules);
    if (!type)
        return (rb_declared){0};
    if (type->kind == RB_BINARY)
        return (rb_declared){.coding = RB_CODED_BASE64};
    if (format != RB_FORMAT_DEBEZIUM)
        return (rb_declared){0};
    if (type->kind == RB_DATE)
        return (rb_declared){.coding = RB_CODED_DAYS};
    if (type->kind == RB_TIME || type->kind == RB_TIMESTAMP)
        return (rb_declared){.coding = RB_CODED_TICKS,
                             .counts = type->kind,
                             .digits = rules->declared ? type->precision : 0};
    if (type->kind == RB_DECIMAL && are_base64_decimals(cells, count, type->scale))
        return (rb_declared){.coding = RB_CODED_DECIMAL, .digits = type->scale};
    return (rb_declared){0};
}

rb_status rb_decode_fault(rb_ctx *ctx, const char *column, bool secret, const rb_json_node *value,
                          const char *fault, const char **reason) {
    RB_FORMAT(ctx, *reason, "column %s: %s is not %s; correct it, or check the column's type",
              column, secret ? "the value" : rb_quoted_text(ctx, rb_json_text(value)), fault);
    return RB_OK;
}

static rb_status refuse_unit(rb_ctx *ctx, const rb_column_rules *rules, const rb_declared *implied,
                             int32_t row, rb_faults *faults) {
    const char *type = implied->counts == RB_TIME ? "time" : "timestamp";
    const char *reason;
    RB_FORMAT(ctx, reason,
              "column %s: the event has no schema to say what unit its %s is counted in; give "
              "--types '%s=%s(ms)' or '%s=%s(us)'",
              rules->name, type, rules->name, type, rules->name, type);
    rb_faults_add_refusal(faults, row, reason);
    return RB_OK;
}

rb_status rb_decode_cells(rb_ctx *ctx, rb_format format, const rb_column_rules *rules,
                          rb_cell *cells, rb_faults *faults) {
    if (format == RB_FORMAT_JSONL)
        return RB_OK;
    rb_declared implied = implied_by(format, rules, cells, faults->rows);
    for (int32_t row = 0; implied.coding != RB_CODED_PLAIN && row < faults->rows; row++) {
        rb_json_node value = rb_json_node_of(cells[row]);
        if (implied.coding == RB_CODED_TICKS && !implied.digits && value.kind == RB_JSON_NUMBER)
            return refuse_unit(ctx, rules, &implied, row, faults);
        const char *fault = NULL;
        RB_TRY(decode_as(ctx, &implied, &value, &fault));
        cells[row] = fault ? (rb_cell){0} : rb_json_cell(&value);
        if (fault) {
            RB_TRY(rb_decode_fault(ctx, rules->name, rules->secret, &value, fault, &fault));
            RB_TRY(rb_faults_add(ctx, faults, row, fault));
        }
    }
    return RB_OK;
}
