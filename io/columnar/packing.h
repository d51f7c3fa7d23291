/* Parquet's encodings of whole numbers. Each function returns the end of what it wrote. */
#pragma once

#include "kernel/base/context.h"

RB_INLINE char *rb_put_varint(char *out, uint64_t number) {
    for (; number >= 0x80; number >>= 7)
        *out++ = (char)(number | 0x80);
    *out++ = (char)number;
    return out;
}

/* The room that either of the two below may write to. */
RB_INLINE size_t rb_packed_bound(size_t count) { return count * 9 + 512; }

/* The hybrid of runs and bit-packing, for numbers of 1 to 32 bits. */
char *rb_put_hybrid(char *out, const uint64_t *numbers, size_t count, unsigned bits);
/* One run of that encoding. */
char *rb_put_run(char *out, uint64_t number, size_t count, unsigned bits);

/* DELTA_BINARY_PACKED, for signed numbers of 4 or 8 bytes. */
char *rb_put_deltas(char *out, const int64_t *numbers, size_t count, int width);
