/* Where JSON's scalars end, and what their escapes mean. */
#pragma once

#include "io/json/node.h"

/* Only white space lies between a scalar and the next token. */
RB_INLINE const char *rb_json_scalar_end(const char *start, const char *next_token) {
    if (__builtin_expect((unsigned char)next_token[-1] > ' ', true))
        return next_token;
    while ((unsigned char)next_token[-1] <= ' ' && next_token > start + 1)
        next_token--;
    return next_token;
}

/* Counts eight at a time, since a loop's end could not be predicted. */
RB_INLINE const char *rb_json_skip_digits(const char *at, const char *limit) {
    for (;; at += 8) {
        uint64_t others = rb_non_digits(rb_load_word(at) ^ RB_ASCII_ZEROS);
        if (others)
            return at + (unsigned)__builtin_ctzll(others) / 8;
        if (at >= limit)
            return at;
    }
}

/* Where the number at `at` ends; NULL if there is none. One that passes `limit` is read at most
 * RB_CELL_SLACK bytes further. */
RB_INLINE const char *rb_json_skip_number(const char *at, const char *limit) {
    at += *at == '-';
    const char *end = rb_json_skip_digits(at, limit);
    if (end == at || (end > at + 1 && *at == '0'))
        return NULL;
    if (*end == '.') {
        at = end + 1;
        end = rb_json_skip_digits(at, limit);
        if (end == at)
            return NULL;
    }
    if ((*end | 0x20) == 'e') {
        at = end + 1 + (end[1] == '+' || end[1] == '-');
        end = rb_json_skip_digits(at, limit);
    }
    return end == at ? NULL : end;
}

/* Writes what the inside of a string stands for at *room, which moves on by at most its size. The
 * result has no data if an escape is wrong. */
rb_bytes rb_json_unescape(const char *at, const char *closing_quote, char **room);
