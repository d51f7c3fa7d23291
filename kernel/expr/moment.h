/* For the date functions: a value taken apart into its day and the ticks within that day. */
#pragma once

#include "kernel/expr/function.h"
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

enum { DAYS_SINCE_MONDAY = 3 }; /* of the day 0, a Thursday */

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
