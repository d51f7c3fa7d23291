/* Making dates and timestamps, moving them, and counting between them. */
#include "kernel/expr/bind.h"
#include "kernel/expr/moment.h"

static const char *const UNITS[] = {"year", "quarter", "month",  "week",
                                    "day",  "hour",    "minute", "second"};
static const int64_t MONTHS_IN[] = {[YEAR] = 12, [QUARTER] = 3, [MONTH] = 1};
static const int64_t SECONDS_IN[] = {[WEEK] = 7L * RB_SECONDS_PER_DAY,
                                     [DAY] = RB_SECONDS_PER_DAY,
                                     [HOUR] = 3600,
                                     [MINUTE] = 60,
                                     [SECOND] = 1};

static const char OUT_OF_RANGE[] = "is not a date in the years 1 to 9999";

/* value.second may be any number of seconds. */
RB_INLINE void store_moment(const rb_apply *call, int32_t row, moment value) {
    const rb_type *type = &call->node->type;
    int64_t day = value.day + rb_floor_div(value.second, RB_SECONDS_PER_DAY);
    bool fits = day >= RB_FIRST_DAY && day <= RB_LAST_DAY;
    if (!fits)
        rb_fault(call, row, OUT_OF_RANGE);
    if (type->kind == RB_DATE) {
        ((int32_t *)call->values)[row] = fits ? (int32_t)day : 0;
        return;
    }
    int64_t seconds = fits ? value.day * RB_SECONDS_PER_DAY + value.second : 0;
    rb_int128 ticks = (rb_int128)seconds * rb_units_per_second(type->unit) + value.fraction;
    if (ticks != (int64_t)ticks)
        rb_fault(call, row, "is outside the years 1678 to 2261 that nanoseconds can count");
    ((int64_t *)call->values)[row] = (int64_t)ticks;
}

/* Which year, month, hour and so on a moment lies in, counted from some origin. */
RB_INLINE int64_t ordinal_of(moment value, part unit) {
    if (unit <= MONTH) {
        rb_civil date = rb_civil_from_days(value.day);
        return rb_floor_div((int64_t)date.year * 12 + date.month - 1, MONTHS_IN[unit]);
    }
    if (unit == DAY)
        return value.day;
    int64_t seconds = (value.day + DAYS_SINCE_MONDAY) * RB_SECONDS_PER_DAY + value.second;
    return unit == SECOND ? seconds : rb_floor_div(seconds, SECONDS_IN[unit]);
}

/* The day of that month, or its last. */
RB_INLINE int64_t day_in_month(int64_t month_ordinal, int32_t day) {
    if (month_ordinal < 0 || month_ordinal > 12L * 10000)
        return RB_LAST_DAY + 1;
    rb_civil date = {(int32_t)(month_ordinal / 12), (int32_t)(month_ordinal % 12) + 1, 0};
    date.day = RB_MIN(day, rb_days_in_month(date.year, date.month));
    return rb_days_from_civil(date);
}

static rb_status run_trunc(rb_ctx *ctx, const rb_apply *call, rb_column *out) {
    (void)ctx, (void)out;
    part unit = call->node->setting;
    for (int32_t row = 0; row < call->rows; row++) {
        int64_t ordinal = ordinal_of(moment_at(call, 0, row), unit);
        moment start = {.day = ordinal};
        if (unit <= MONTH)
            start.day = day_in_month(ordinal * MONTHS_IN[unit], 1);
        else if (unit != DAY)
            start = (moment){-DAYS_SINCE_MONDAY, ordinal * SECONDS_IN[unit], 0};
        store_moment(call, row, start);
    }
    return RB_OK;
}

static rb_status run_diff(rb_ctx *ctx, const rb_apply *call, rb_column *out) {
    (void)out;
    part unit = call->node->setting;
    int64_t *ends = call->values;
    int32_t rows = call->rows;
    if (unit != DAY && unit != SECOND) {
        for (int32_t row = 0; row < rows; row++)
            ends[row] = ordinal_of(moment_at(call, 0, row), unit) -
                        ordinal_of(moment_at(call, 1, row), unit);
        return RB_OK;
    }
    int64_t *starts;
    RB_ALLOC(ctx, starts, rows);
    for (int arg = 0; arg < 2; arg++)
        if (unit == DAY)
            count_from_epoch(call, arg, true, arg ? starts : ends);
        else
            count_from_epoch(call, arg, false, arg ? starts : ends);
    for (int32_t row = 0; row < rows; row++)
        ends[row] -= starts[row];
    return RB_OK;
}

/* Beyond every date, and small enough to multiply by any unit. */
RB_INLINE int64_t amount_at(const rb_apply *call, int arg, int32_t row) {
    int64_t far = (int64_t)1 << 40;
    return RB_MAX(RB_MIN(rb_arg_int(call, arg, row), far), -far);
}

/* The variant is the direction. */
static rb_status run_add(rb_ctx *ctx, const rb_apply *call, rb_column *out) {
    (void)ctx, (void)out;
    part unit = call->node->setting;
    int direction = call->node->function->variant;
    for (int32_t row = 0; row < call->rows; row++) {
        moment value = moment_at(call, 0, row);
        int64_t amount = amount_at(call, 1, row) * direction;
        if (unit <= MONTH)
            value.day = day_in_month(ordinal_of(value, MONTH) + amount * MONTHS_IN[unit],
                                     rb_civil_from_days(value.day).day);
        else
            value.second += amount * SECONDS_IN[unit];
        store_moment(call, row, value);
    }
    return RB_OK;
}

static rb_status run_last_day(rb_ctx *ctx, const rb_apply *call, rb_column *out) {
    (void)ctx, (void)out;
    for (int32_t row = 0; row < call->rows; row++) {
        int64_t month = ordinal_of(moment_at(call, 0, row), MONTH);
        store_moment(call, row, (moment){.day = day_in_month(month, 31)});
    }
    return RB_OK;
}

static rb_status run_make_date(rb_ctx *ctx, const rb_apply *call, rb_column *out) {
    (void)ctx, (void)out;
    for (int32_t row = 0; row < call->rows; row++) {
        int64_t year = amount_at(call, 0, row);
        int64_t month = amount_at(call, 1, row);
        int64_t day = amount_at(call, 2, row);
        bool exists = month >= 1 && month <= 12 && day >= 1 &&
                      day <= rb_days_in_month((int32_t)year, (int32_t)month);
        int64_t days = exists ? day_in_month(year * 12 + month - 1, (int32_t)day) : RB_LAST_DAY + 1;
        store_moment(call, row, (moment){.day = days});
    }
    return RB_OK;
}

static rb_status run_from_unixtime(rb_ctx *ctx, const rb_apply *call, rb_column *out) {
    (void)ctx, (void)out;
    bool whole = call->node->args[0]->type.kind == RB_INT64;
    rb_int128 far = INT64_MAX;
    for (int32_t row = 0; row < call->rows; row++) {
        rb_int128 micros = whole ? 0 : RB_VECTOR_AT(rb_int128, call->args[0], row);
        store_moment(call, row,
                     whole ? (moment){.second = amount_at(call, 0, row)}
                           : split_ticks((int64_t)RB_MAX(RB_MIN(micros, far), -far),
                                         rb_units_per_second(RB_MICROS)));
    }
    return RB_OK;
}

static rb_status bind_from_unixtime(rb_ctx *ctx, rb_node *node) {
    bool whole = rb_kind_is_integer(node->args[0]->type.kind);
    rb_type type = whole ? RB_TYPE(RB_INT64) : rb_decimal_type(RB_MAX_PRECISION, 6);
    return rb_coerce(ctx, &type, &node->args[0]);
}

/* Moves the unit from the arguments into the node's setting. */
static rb_status take_unit(rb_ctx *ctx, rb_node *node, int arg) {
    const rb_node *unit = node->args[arg];
    node->count--;
    memmove(&node->args[arg], &node->args[arg + 1],
            (size_t)(node->count - arg) * sizeof *node->args);
    if (rb_node_is_constant(unit) && unit->type.kind == RB_TEXT) {
        rb_bytes written = rb_node_bytes(unit);
        written.size -= written.size && (written.data[written.size - 1] | 0x20) == 's';
        char *name;
        RB_ALLOCATED(ctx, name, rb_arena_copy(ctx->arena, written.data, written.size));
        node->setting = rb_names_find((rb_names){(const char **)UNITS, RB_COUNT(UNITS)}, name);
        if (node->setting >= 0)
            return RB_OK;
    }
    return RB_BIND_ERROR(ctx, node,
                         "the unit must be 'year', 'quarter', 'month', 'week', 'day', 'hour', "
                         "'minute' or 'second'");
}

static rb_status bind_trunc(rb_ctx *ctx, rb_node *node) {
    node->type = node->args[1]->type;
    return take_unit(ctx, node, 0);
}

static rb_status bind_add(rb_ctx *ctx, rb_node *node) {
    node->setting = DAY;
    if (node->count == 3)
        RB_TRY(take_unit(ctx, node, 2));
    node->type = node->args[0]->type;
    if (node->type.kind == RB_DATE && node->setting > DAY)
        node->type = RB_TYPE(RB_TIMESTAMP);
    return RB_OK;
}

static rb_status bind_diff(rb_ctx *ctx, rb_node *node) {
    node->setting = DAY;
    if (node->count == 3) {
        RB_TRY(take_unit(ctx, node, 0));
        rb_node *start = node->args[0];
        node->args[0] = node->args[1];
        node->args[1] = start;
    }
    RB_TRY(rb_coerce_as(ctx, node, 'd', &node->args[0]));
    return rb_coerce_as(ctx, node, 'd', &node->args[1]);
}

const rb_function rb_date_functions[] = {
    RB_FUNCTION("date_trunc", 2, 2, "td", RB_NULL, run_trunc, .bind = bind_trunc),
    RB_FUNCTION("date_add", 2, 3, "dit", RB_NULL, run_add, .bind = bind_add, .variant = 1),
    RB_FUNCTION("date_sub", 2, 3, "dit", RB_NULL, run_add, .bind = bind_add, .variant = -1),
    RB_FUNCTION("datediff", 2, 3, "*", RB_INT64, run_diff, .bind = bind_diff),
    RB_FUNCTION("last_day", 1, 1, "d", RB_DATE, run_last_day),
    RB_FUNCTION("make_date", 3, 3, "i", RB_DATE, run_make_date),
    RB_FUNCTION("from_unixtime", 1, 1, "n", RB_TIMESTAMP, run_from_unixtime,
                .bind = bind_from_unixtime),
    {0},
};
