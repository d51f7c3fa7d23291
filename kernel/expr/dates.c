/* Dates and timestamps. A value is taken apart into its day and the ticks within that day. */
#include "kernel/expr/bind.h"
#include "kernel/text/calendar.h"

/* The units, and then the other parts that can be asked for. */
typedef enum {
    YEAR,
    QUARTER,
    MONTH,
    WEEK,
    DAY,
    HOUR,
    MINUTE,
    SECOND,
    DAY_OF_WEEK,
    DAY_OF_YEAR,
    EPOCH,
} part;

static const char *const UNITS[] = {"year", "quarter", "month",  "week",
                                    "day",  "hour",    "minute", "second"};
static const int64_t MONTHS_IN[] = {[YEAR] = 12, [QUARTER] = 3, [MONTH] = 1};
static const int64_t SECONDS_IN[] = {[WEEK] = 7L * RB_SECONDS_PER_DAY,
                                     [DAY] = RB_SECONDS_PER_DAY,
                                     [HOUR] = 3600,
                                     [MINUTE] = 60,
                                     [SECOND] = 1};

/* 0001-01-01 and 9999-12-31. The day 0 was a Thursday. */
enum { FIRST_DAY = -719162, LAST_DAY = 2932896, DAYS_SINCE_MONDAY = 3 };
enum { REMEMBERED_DAYS = 1024 };
static const char OUT_OF_RANGE[] = "is not a date in the years 1 to 9999";

typedef struct {
    int64_t day;
    int64_t second;   /* of the day */
    int64_t fraction; /* in the units of the type */
} moment;

RB_INLINE moment split_ticks(int64_t ticks, int64_t per_second) {
    int64_t per_day = per_second * RB_SECONDS_PER_DAY;
    int64_t rest = ticks % per_day;
    uint64_t in_day = (uint64_t)(rest < 0 ? rest + per_day : rest);
    return (moment){rb_floor_div(ticks, per_day), (int64_t)(in_day / (uint64_t)per_second),
                    (int64_t)(in_day % (uint64_t)per_second)};
}

RB_INLINE moment moment_at(const rb_apply *call, int arg, int32_t row) {
    const rb_type *type = &call->node->args[arg]->type;
    if (type->kind == RB_DATE)
        return (moment){.day = RB_VECTOR_AT(int32_t, call->args[arg], row)};
    int64_t ticks = rb_arg_int(call, arg, row);
    return type->unit == RB_NANOS ? split_ticks(ticks, rb_units_per_second(RB_NANOS))
                                  : split_ticks(ticks, rb_units_per_second(RB_MICROS));
}

/* value.second may be any number of seconds. */
RB_INLINE void store_moment(const rb_apply *call, int32_t row, moment value) {
    const rb_type *type = &call->node->type;
    int64_t day = value.day + rb_floor_div(value.second, RB_SECONDS_PER_DAY);
    bool fits = day >= FIRST_DAY && day <= LAST_DAY;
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

RB_INLINE int64_t days_since_monday(int64_t day) { return ((day + DAYS_SINCE_MONDAY) % 7 + 7) % 7; }

RB_INLINE int64_t day_of_year(int64_t day) {
    return day - rb_days_from_civil((rb_civil){rb_civil_from_days(day).year, 1, 1}) + 1;
}

RB_INLINE int64_t part_of(moment value, part which) {
    switch (which) {
    case YEAR:
        return rb_civil_from_days(value.day).year;
    case QUARTER:
        return (rb_civil_from_days(value.day).month + 2) / 3;
    case MONTH:
        return rb_civil_from_days(value.day).month;
    case WEEK: /* a week belongs to the year of its Thursday */
        return (day_of_year(value.day - days_since_monday(value.day) + 3) + 6) / 7;
    case DAY:
        return rb_civil_from_days(value.day).day;
    case HOUR:
        return value.second / 3600;
    case MINUTE:
        return value.second / 60 % 60;
    case SECOND:
        return value.second % 60;
    case DAY_OF_WEEK:
        return days_since_monday(value.day) + 1;
    case DAY_OF_YEAR:
        return day_of_year(value.day);
    default:
        return value.day * RB_SECONDS_PER_DAY + value.second;
    }
}

RB_INLINE void divide_rows(rb_vector ticks, int32_t rows, int64_t per_unit, int64_t *restrict out) {
    for (int32_t row = 0; row < rows; row++) {
        int64_t value = RB_VECTOR_AT(int64_t, ticks, row);
        uint64_t before_epoch = (uint64_t)(value >> 63); /* mirrored, it rounds down too */
        out[row] =
            (int64_t)((((uint64_t)value ^ before_epoch) / (uint64_t)per_unit) ^ before_epoch);
    }
}

/* An argument's whole days, or else seconds, since 1970. */
RB_INLINE void count_from_epoch(const rb_apply *call, int arg, bool days, int64_t *restrict out) {
    const rb_type *type = &call->node->args[arg]->type;
    rb_vector values = call->args[arg];
    int32_t rows = call->rows;
    int64_t unit = days ? RB_SECONDS_PER_DAY : 1;
    if (type->kind == RB_DATE)
        for (int32_t row = 0; row < rows; row++)
            out[row] = (int64_t)RB_VECTOR_AT(int32_t, values, row) * (RB_SECONDS_PER_DAY / unit);
    else if (type->unit == RB_NANOS)
        divide_rows(values, rows, rb_units_per_second(RB_NANOS) * unit, out);
    else
        divide_rows(values, rows, rb_units_per_second(RB_MICROS) * unit, out);
}

RB_INLINE void take_from_clock(int64_t *seconds, int32_t rows, part which) {
    for (int32_t row = 0; row < rows; row++) {
        int64_t day = rb_floor_div(seconds[row], RB_SECONDS_PER_DAY);
        seconds[row] =
            part_of((moment){.second = (uint32_t)(seconds[row] - day * RB_SECONDS_PER_DAY)}, which);
    }
}

/* A batch seldom has many different days, and the calendar is consulted once for each. */
static void take_from_calendar(int64_t *days, int32_t rows, part which) {
    struct {
        int64_t day;
        int64_t part;
    } known[REMEMBERED_DAYS];
    for (int at = 0; at < REMEMBERED_DAYS; at++)
        known[at].day = at + 1; /* which belongs elsewhere */
    for (int32_t row = 0; row < rows; row++) {
        size_t at = (uint64_t)days[row] % REMEMBERED_DAYS;
        if (known[at].day != days[row]) {
            known[at].day = days[row];
            known[at].part = part_of((moment){.day = days[row]}, which);
        }
        days[row] = known[at].part;
    }
}

static rb_status run_part(rb_ctx *ctx, const rb_apply *call, rb_column *out) {
    (void)ctx, (void)out;
    part which = call->node->function->variant;
    if (which != EPOCH && (which < HOUR || which > SECOND)) {
        count_from_epoch(call, 0, true, call->values);
        take_from_calendar(call->values, call->rows, which);
        return RB_OK;
    }
    count_from_epoch(call, 0, false, call->values);
    if (which == HOUR)
        take_from_clock(call->values, call->rows, HOUR);
    else if (which == MINUTE)
        take_from_clock(call->values, call->rows, MINUTE);
    else if (which == SECOND)
        take_from_clock(call->values, call->rows, SECOND);
    return RB_OK;
}

RB_INLINE rb_status write_name(rb_ctx *ctx, const rb_apply *call, int32_t row, rb_buffer *out) {
    static const char *const MONTHS[] = {"January",   "February", "March",    "April",
                                         "May",       "June",     "July",     "August",
                                         "September", "October",  "November", "December"};
    static const char *const DAYS[] = {"Monday", "Tuesday",  "Wednesday", "Thursday",
                                       "Friday", "Saturday", "Sunday"};
    part which = call->node->function->variant;
    int64_t number = part_of(moment_at(call, 0, row), which);
    const char *name = which == MONTH ? MONTHS[number - 1] : DAYS[number - 1];
    return rb_buffer_add(ctx, out, name, strlen(name));
}

static rb_status run_name(rb_ctx *ctx, const rb_apply *call, rb_column *out) {
    return rb_write_rows(ctx, call, write_name, out);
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
        return LAST_DAY + 1;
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
                                     (int32_t)part_of(value, DAY));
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
        int64_t days = exists ? day_in_month(year * 12 + month - 1, (int32_t)day) : LAST_DAY + 1;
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

#define PART(name, takes, which)                                                                   \
    RB_FUNCTION(name, 1, 1, takes, RB_INT64, run_part, .variant = (which))

const rb_function rb_date_functions[] = {
    PART("year", "d", YEAR),
    PART("quarter", "d", QUARTER),
    PART("month", "d", MONTH),
    PART("week_of_year", "d", WEEK),
    PART("day", "d", DAY),
    PART("day_of_week", "d", DAY_OF_WEEK),
    PART("day_of_year", "d", DAY_OF_YEAR),
    PART("hour", "c", HOUR),
    PART("minute", "c", MINUTE),
    PART("second", "c", SECOND),
    PART("epoch", "c", EPOCH),
    PART("unix_timestamp", "c", EPOCH),
    RB_FUNCTION("month_name", 1, 1, "d", RB_TEXT, run_name, .variant = MONTH),
    RB_FUNCTION("day_name", 1, 1, "d", RB_TEXT, run_name, .variant = DAY_OF_WEEK),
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
