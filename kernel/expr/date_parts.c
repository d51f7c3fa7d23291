/* The year, month, hour and so on of a date or timestamp. */
#include "kernel/expr/moment.h"

enum { REMEMBERED_DAYS = 1024 };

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

#define PART(name, takes, which)                                                                   \
    RB_FUNCTION(name, 1, 1, takes, RB_INT64, run_part, .variant = (which))

const rb_function rb_date_part_functions[] = {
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
    {0},
};
