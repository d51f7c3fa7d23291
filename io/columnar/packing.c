#include "io/columnar/packing.h"

#include <string.h>

enum { GROUP = 8, LEAST_RUN = 32, MOST_PACKED = 63 * GROUP, BLOCK = 128, MINIBLOCK = 32 };

typedef struct {
    char *out;
    uint64_t held;
    unsigned held_bits;
} packer;

/* At most 56 bits. */
RB_INLINE void put_bits(packer *work, uint64_t number, unsigned bits) {
    work->held |= number << work->held_bits;
    work->held_bits += bits;
    memcpy(work->out, &work->held, sizeof work->held);
    work->out += work->held_bits / 8;
    work->held >>= work->held_bits & 56;
    work->held_bits %= 8;
}

/* `count` is a multiple of GROUP, so it ends on a byte. */
static char *pack(char *out, const uint64_t *numbers, size_t count, unsigned bits) {
    packer work = {.out = out};
    const uint64_t *end = numbers + count;
    if (bits <= 14) {
        for (; numbers < end; numbers += 4)
            put_bits(&work,
                     numbers[0] | numbers[1] << bits |
                         (numbers[2] | numbers[3] << bits) << 2 * bits,
                     4 * bits);
    } else if (bits <= 28) {
        for (; numbers < end; numbers += 2)
            put_bits(&work, numbers[0] | numbers[1] << bits, 2 * bits);
    } else if (bits <= 56) {
        for (; numbers < end; numbers++)
            put_bits(&work, *numbers, bits);
    } else {
        for (; numbers < end; numbers++) {
            put_bits(&work, (uint32_t)*numbers, 32);
            put_bits(&work, *numbers >> 32, bits - 32);
        }
    }
    return work.out;
}

char *rb_put_run(char *out, uint64_t number, size_t count, unsigned bits) {
    out = rb_put_varint(out, count << 1);
    memcpy(out, &number, sizeof number);
    return out + (bits + 7) / 8;
}

RB_INLINE size_t run_length(const uint64_t *numbers, const uint64_t *end) {
    const uint64_t *at = numbers;
    while (at < end && *at == *numbers)
        at++;
    return (size_t)(at - numbers);
}

/* Asks a question that is rarely true before the one whose answer cannot be predicted. */
RB_INLINE bool starts_run(const uint64_t *numbers, const uint64_t *end) {
    return end - numbers >= LEAST_RUN &&
           !((numbers[0] ^ numbers[1]) | (numbers[0] ^ numbers[2]) | (numbers[0] ^ numbers[3]) |
             (numbers[0] ^ numbers[LEAST_RUN - 1])) &&
           run_length(numbers, numbers + LEAST_RUN) == LEAST_RUN;
}

char *rb_put_hybrid(char *out, const uint64_t *numbers, size_t count, unsigned bits) {
    const uint64_t *end = numbers + count;
    for (; numbers < end; numbers += count) {
        count = 0;
        while (count < MOST_PACKED && end - (numbers + count) >= GROUP &&
               !starts_run(numbers + count, end))
            count += GROUP;
        if (count) {
            out = pack(rb_put_varint(out, count / GROUP << 1 | 1), numbers, count, bits);
        } else {
            count = run_length(numbers, end);
            out = rb_put_run(out, *numbers, count, bits);
        }
    }
    return out;
}

static char *put_signed(char *out, int64_t number) {
    return rb_put_varint(out, (uint64_t)number << 1 ^ (uint64_t)(number >> 63));
}

/* Deltas wrap around at the column's width. */
RB_INLINE int64_t narrowed(uint64_t number, int width) {
    return width == 4 ? (int32_t)number : (int64_t)number;
}

/* numbers[-1] is the one before. */
RB_INLINE char *put_block(char *out, const int64_t *numbers, size_t count, int width) {
    uint64_t deltas[BLOCK];
    int64_t least = INT64_MAX;
    for (size_t at = 0; at < count; at++) {
        int64_t delta = narrowed((uint64_t)numbers[at] - (uint64_t)(numbers - 1)[at], width);
        deltas[at] = (uint64_t)delta;
        least = RB_MIN(least, delta);
    }
    for (size_t at = count; at < BLOCK; at++)
        deltas[at] = (uint64_t)least;
    char *widths = put_signed(out, least);
    out = widths + BLOCK / MINIBLOCK;
    for (uint64_t *part = deltas; part < deltas + BLOCK; part += MINIBLOCK) {
        uint64_t all_bits = 0;
        for (size_t at = 0; at < MINIBLOCK; at++)
            all_bits |= part[at] -= (uint64_t)least;
        unsigned bits = all_bits ? 64 - (unsigned)__builtin_clzll(all_bits) : 0;
        *widths++ = (char)bits;
        out = bits ? pack(out, part, MINIBLOCK, bits) : out;
    }
    return out;
}

char *rb_put_deltas(char *out, const int64_t *numbers, size_t count, int width) {
    out = rb_put_varint(rb_put_varint(rb_put_varint(out, BLOCK), BLOCK / MINIBLOCK), count);
    out = put_signed(out, count ? narrowed((uint64_t)numbers[0], width) : 0);
    for (size_t at = 1; at < count; at += BLOCK)
        out = width == 4 ? put_block(out, numbers + at, RB_MIN(count - at, BLOCK), 4)
                         : put_block(out, numbers + at, RB_MIN(count - at, BLOCK), 8);
    return out;
}
