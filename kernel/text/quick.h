/* The commonest spellings, read eight bytes at a time. Each function may load from the slack after
 * a cell, and says no to anything unusual, which the full scanners then take. */
#pragma once

#include <float.h>

#include "kernel/text/ascii.h"
#include "kernel/text/calendar.h"
#include "kernel/text/cells.h"
#include "kernel/text/floats.h"
#include "kernel/text/print.h"

enum { RB_QUICK_DIGITS = 18, RB_DATE_BYTES = 10 };

RB_INLINE uint64_t rb_load_word(const char *text) {
    uint64_t word;
    memcpy(&word, text, sizeof word);
    return word;
}

/* Not zero if a byte of `digits`, which were XORed with '0', is above 9. */
RB_INLINE uint64_t rb_non_digits(uint64_t digits) {
    return ((digits + 0x7676767676767676U) | digits) & 0x8080808080808080U;
}

/* 1..8 digits. Sets bits in `bad` if there is anything else. */
RB_INLINE uint64_t rb_quick_word(const char *text, uint32_t count, uint64_t *bad) {
    uint64_t digits = (rb_load_word(text) ^ RB_ASCII_ZEROS) << (64 - 8 * count);
    *bad |= rb_non_digits(digits);
    digits = (digits * 2561 >> 8) & 0x00FF00FF00FF00FFU;
    digits = (digits * 6553601 >> 16) & 0x0000FFFF0000FFFFU;
    return digits * 42949672960001U >> 32;
}

/* The same for 1..19 digits. */
RB_INLINE uint64_t rb_quick_digits(const char *text, uint32_t count, uint64_t *bad) {
    if (count <= 8)
        return rb_quick_word(text, count, bad);
    uint64_t value = count <= 16 ? rb_quick_word(text, count - 8, bad)
                                 : rb_quick_word(text, count - 16, bad) * RB_EIGHT_DIGITS +
                                       rb_quick_word(text + count - 16, 8, bad);
    return value * RB_EIGHT_DIGITS + rb_quick_word(text + count - 8, 8, bad);
}

/* An integer that prints back as written. */
RB_INLINE bool rb_quick_integer(rb_cell cell, int64_t *value) {
    bool negative = cell.data[0] == '-';
    const char *digits = cell.data + negative;
    uint32_t count = cell.size - negative;
    if (count - 1 >= RB_QUICK_DIGITS)
        return false;
    uint64_t bad = (digits[0] == '0') & (cell.size > 1);
    uint64_t size = rb_quick_digits(digits, count, &bad);
    *value = (int64_t)(negative ? -size : size);
    return !bad;
}

typedef struct {
    uint64_t whole;
    uint64_t fraction;
    uint32_t whole_count; /* of digits; 0 for a whole part of 0 */
    uint32_t scale;
    bool negative;
} rb_quick_number;

/* The position of the first byte that is no digit, if that is below 16; else 16. */
RB_INLINE uint32_t rb_digit_run(const char *text) {
    uint64_t stop = rb_non_digits(rb_load_word(text) ^ RB_ASCII_ZEROS);
    if (stop)
        return (uint32_t)__builtin_ctzll(stop) / 8;
    stop = rb_non_digits(rb_load_word(text + 8) ^ RB_ASCII_ZEROS);
    return stop ? 8 + (uint32_t)__builtin_ctzll(stop) / 8 : 16;
}

/* A decimal that prints back as written. */
RB_INLINE bool rb_quick_decimal(rb_cell cell, char mark, rb_quick_number *number) {
    number->negative = cell.data[0] == '-';
    const char *digits = cell.data + number->negative;
    uint32_t count = cell.size - number->negative;
    uint32_t whole = RB_MIN(rb_digit_run(digits), count);
    if (cell.size == 0 || whole == 0)
        return false;
    uint64_t bad = (digits[0] == '0') & (whole > 1);
    number->whole = rb_quick_digits(digits, whole, &bad);
    number->whole_count = number->whole ? whole : 0;
    number->fraction = 0;
    number->scale = 0;
    if (whole < count) {
        number->scale = count - whole - 1;
        if (digits[whole] != mark || number->scale - 1 > RB_QUICK_DIGITS)
            return false;
        number->fraction = rb_quick_digits(digits + whole + 1, number->scale, &bad);
    }
    return !bad && !(number->negative && (number->whole | number->fraction) == 0);
}

/* Whether `value`, the float nearest to `number`, surely prints as `number` again: no other decimal
 * of its length is nearer, and neither shorter neighbour is within half a step of the float. All
 * is scaled to whole numbers. */
RB_INLINE bool rb_quick_prints_back(const rb_quick_number *number, double value) {
    enum { STORED_BITS = DBL_MANT_DIG - 1, INTEGER_EXPONENT = DBL_MAX_EXP - 1 + STORED_BITS };
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    uint64_t stored = bits & ((1ULL << STORED_BITS) - 1);
    uint32_t shift = INTEGER_EXPONENT - (bits << 1 >> (STORED_BITS + 1));
    if (stored == 0 || shift - 1 >= 64 || number->whole_count + number->scale > RB_QUICK_DIGITS + 1)
        return false;
    uint64_t step = (uint64_t)rb_power_of_ten((int)number->scale);
    uint64_t digits = number->whole * step + number->fraction;
    rb_int128 unit = (rb_int128)1 << shift;
    rb_int128 excess = (rb_int128)((rb_uint128)(stored | 1ULL << STORED_BITS) * step -
                                   ((rb_uint128)digits << shift));
    rb_int128 above_shorter = excess + (rb_int128)(digits % 10) * unit;
    return 2 * excess < unit && -2 * excess < unit && 2 * above_shorter > step &&
           2 * (10 * unit - above_shorter) > step;
}

/* `number` is what rb_quick_decimal made of `cell`. */
RB_INLINE bool rb_quick_float(rb_cell cell, const rb_quick_number *number, bool may_round,
                              double *value) {
    if (number->whole_count + number->scale > DBL_DIG)
        return rb_float64_parse(cell.data, cell.size, value) &&
               (may_round || rb_quick_prints_back(number, *value));
    uint64_t one = (uint64_t)rb_power_of_ten((int)number->scale);
    /* Both are exact, so there is one rounding. */
    double size = (double)(int64_t)(number->whole * one + number->fraction) / (double)(int64_t)one;
    *value = number->negative ? -size : size;
    return true;
}

/* Whether `text` is like `shape`, whose zeros stand for any digit. Gives each byte of `pairs` the
 * value of the two digits that start there. */
RB_INLINE bool rb_quick_shape(const char *text, const char shape[8], uint64_t punctuation,
                              uint64_t *pairs) {
    uint64_t digits = rb_load_word(text) ^ rb_load_word(shape);
    *pairs = digits * 10 + (digits >> 8);
    return !(rb_non_digits(digits) | (digits & punctuation));
}

#define RB_MIDDLE_PUNCTUATION 0x0000FF0000FF0000U

/* 2020-06-14, at the start of `text`. */
RB_INLINE bool rb_quick_date(const char *text, int64_t *days) {
    uint64_t front;
    uint64_t back;
    if (!rb_quick_shape(text, "0000-00-", 0xFF0000FF00000000U, &front) ||
        !rb_quick_shape(text + 2, "00-00-00", RB_MIDDLE_PUNCTUATION, &back))
        return false;
    rb_civil date = {(uint8_t)front * 100 + (uint8_t)back, (uint8_t)(back >> 24),
                     (uint8_t)(back >> 48)};
    if (!rb_civil_is_real(date))
        return false;
    *days = rb_days_from_civil(date);
    return true;
}

/* 14.06.2020 or 06/14/2020, in a known order. */
RB_INLINE bool rb_quick_local_date(const char *text, rb_date_order order, int64_t *days) {
    char mark = text[2];
    uint64_t bad = text[5] != mark || (mark != '.' && mark != '/' && mark != '-');
    int32_t first = (int32_t)rb_quick_word(text, 2, &bad);
    int32_t second = (int32_t)rb_quick_word(text + 3, 2, &bad);
    rb_civil date = {(int32_t)rb_quick_word(text + 6, 4, &bad),
                     order == RB_DAY_FIRST ? second : first,
                     order == RB_DAY_FIRST ? first : second};
    if (bad || order == RB_ORDER_UNKNOWN || !rb_civil_is_real(date))
        return false;
    *days = rb_days_from_civil(date);
    return true;
}

/* Z, +08 or +08:00. */
RB_INLINE int64_t rb_quick_offset_minutes(const char *text, uint32_t size, uint64_t *bad) {
    if (size == 1 && text[0] == 'Z')
        return 0;
    uint64_t hours = rb_quick_word(text + 1, 2, bad);
    uint64_t minutes = size == 6 && text[3] == ':' ? rb_quick_word(text + 4, 2, bad)
                       : size == 3                 ? 0
                                                   : 60;
    *bad |= (text[0] != '+' && text[0] != '-') || hours > 23 || minutes > 59;
    return (text[0] == '-' ? -1 : 1) * (int64_t)(hours * 60 + minutes);
}

/* 2020-06-14 08:30:00, or with a T, up to six decimals and an offset. */
RB_INLINE bool rb_quick_timestamp(rb_cell cell, int64_t *micros, bool *has_offset) {
    enum { WHOLE_BYTES = 19 };
    int64_t days;
    uint64_t clock;
    if (cell.size < WHOLE_BYTES || !rb_quick_date(cell.data, &days) ||
        (cell.data[RB_DATE_BYTES] != ' ' && cell.data[RB_DATE_BYTES] != 'T') ||
        !rb_quick_shape(cell.data + RB_DATE_BYTES + 1, "00:00:00", RB_MIDDLE_PUNCTUATION, &clock))
        return false;
    int64_t hour = (uint8_t)clock;
    int64_t minute = (uint8_t)(clock >> 24);
    int64_t second = (uint8_t)(clock >> 48);
    uint64_t bad = (hour > 23) | (minute > 59) | (second > 59);
    *micros = (days * RB_SECONDS_PER_DAY + hour * 3600 + minute * 60 + second) * 1000000;
    uint32_t at = WHOLE_BYTES;
    if (at < cell.size && cell.data[at] == '.') {
        static const int32_t micros_of_last_digit[] = {100000, 10000, 1000, 100, 10, 1};
        uint32_t count = RB_MIN(rb_digit_run(cell.data + at + 1), cell.size - at - 1);
        if (count - 1 >= 6)
            return false;
        *micros += (int64_t)rb_quick_word(cell.data + at + 1, count, &bad) *
                   micros_of_last_digit[count - 1];
        at += count + 1;
    }
    *has_offset = at < cell.size;
    if (*has_offset)
        *micros -= rb_quick_offset_minutes(cell.data + at, cell.size - at, &bad) * 60000000;
    return !bad;
}
