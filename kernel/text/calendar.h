/* The proleptic Gregorian calendar, counted in days since 1970-01-01. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    int32_t year;
    int32_t month; /* 1..12 */
    int32_t day;   /* 1..31 */
} rb_civil;

enum { RB_SECONDS_PER_DAY = 86400, RB_DAYS_PER_ERA = 146097, RB_ERA_TO_EPOCH_DAYS = 719468 };

enum { RB_FIRST_DAY = -719162, RB_LAST_DAY = 2932896 }; /* of the years 1 to 9999 */

static inline int64_t rb_floor_div(int64_t value, int64_t by) {
    return value / by - (value % by < 0);
}

static inline int32_t rb_days_in_month(int32_t year, int32_t month) {
    if (month == 2)
        return 28 + (year % 4 == 0 && (year % 100 != 0 || year % 400 == 0));
    return 30 + ((month + (month >> 3)) & 1);
}

static inline bool rb_civil_is_real(rb_civil date) {
    static const uint8_t usual_days[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    return (uint32_t)date.month - 1 < 12 && ((uint32_t)date.day - 1 < usual_days[date.month - 1] ||
                                             date.day == rb_days_in_month(date.year, date.month));
}

/* Both count years from March, which puts the leap day last, and from so many eras of 400 years
 * ago that every int32 year is positive, which makes the divisions cheap. */
enum { RB_SHIFTED_ERAS = 1 << 23 };
#define RB_SHIFTED_YEARS (400LL * RB_SHIFTED_ERAS)
#define RB_SHIFTED_DAYS ((int64_t)RB_DAYS_PER_ERA * RB_SHIFTED_ERAS + RB_ERA_TO_EPOCH_DAYS)

static inline int64_t rb_days_from_civil(rb_civil date) {
    uint32_t early = date.month <= 2;
    uint64_t year = (uint64_t)(date.year + RB_SHIFTED_YEARS) - early;
    uint64_t century = year / 100;
    uint32_t month = (uint32_t)date.month + 12 * early;
    uint32_t in_year = (979 * month - 2919) / 32 + (uint32_t)date.day - 1;
    return (int64_t)(year * 1461 / 4 - century + century / 4 + in_year) - RB_SHIFTED_DAYS;
}

/* After Neri and Schneider, "Euclidean affine functions and their application to calendar
 * algorithms". */
static inline rb_civil rb_civil_from_days(int64_t days) {
    uint64_t quarters = 4 * ((uint64_t)days + RB_SHIFTED_DAYS) + 3;
    uint64_t century = quarters / RB_DAYS_PER_ERA;
    uint64_t scaled = 2939745 * (quarters % RB_DAYS_PER_ERA | 3);
    uint32_t in_year = (uint32_t)scaled / (4 * 2939745);
    uint32_t month_and_day = 2141 * in_year + 197913;
    uint32_t early = in_year >= 306;
    return (rb_civil){(int32_t)(100 * century + (scaled >> 32) + early - RB_SHIFTED_YEARS),
                      (int32_t)((month_and_day >> 16) - 12 * early),
                      (int32_t)((month_and_day & 0xFFFF) / 2141 + 1)};
}
