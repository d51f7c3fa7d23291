#include "kernel/column/gather.h"

#include "kernel/column/copy.h"
#include "kernel/column/narrow.h"
#include "kernel/column/stretches.h"

enum {
    AHEAD = 32,
    SHORT_COPY_BYTES = 32,
    PAGE_BYTES = 4096,
    NEAR_ROWS = 512,
    ORDER_BITS = 11,
    ORDER_SAMPLES = 32,
    /* Fewer rows, or rows that lie closer together, gain nothing from being read in order. */
    ORDERED_ROWS = 4096,
    ORDERED_SPAN = 1 << 20,
};

/* The rows to read, and where each goes: at its own position if `places` is NULL. In place of
 * RB_NO_ROW it reads a neighbour, and clears the value afterwards, which spares a branch that could
 * not be predicted. */
typedef struct {
    const rb_row *rows;
    const uint16_t *places;
    int32_t count;
    int32_t prefetched;     /* the rows before this one are AHEAD of another */
    const uint8_t *present; /* by place; may be NULL */
} reading;

/* Runs the statement for each `place` whose bit is not set in `present`. */
#define EACH_ABSENT(present, count, place)                                                         \
    for (int32_t first_ = 0, place; (present) && first_ < (count); first_ += 64)                   \
        for (uint64_t left_ = absent_bits(present, first_, count);                                 \
             left_ && ((place) = first_ + __builtin_ctzll(left_), true); left_ &= left_ - 1)

RB_INLINE uint64_t absent_bits(const uint8_t *present, int32_t first, int32_t count) {
    uint64_t bits;
    memcpy(&bits, present + first / 8, sizeof bits); /* an arena has slack */
    return ~bits & (count - first < 64 ? (UINT64_C(1) << (count - first)) - 1 : UINT64_MAX);
}

RB_INLINE size_t place_of(reading read, int32_t i) {
    return read.places ? read.places[i] : (size_t)i;
}

RB_INLINE reading in_place(reading read) {
    read.places = NULL;
    return read;
}

RB_INLINE const char *value_at(const rb_column *chunks, rb_row id, size_t width) {
    return (const char *)chunks[rb_row_batch(id)].values + (size_t)rb_row_index(id) * width;
}

RB_INLINE void copy_fixed(const rb_column *chunks, reading read, char *restrict out, size_t width) {
    int32_t i = 0;
    for (; i < read.prefetched; i++) {
        __builtin_prefetch(value_at(chunks, read.rows[i + AHEAD], width));
        memcpy(out + place_of(read, i) * width, value_at(chunks, read.rows[i], width), width);
    }
    for (; i < read.count; i++)
        memcpy(out + place_of(read, i) * width, value_at(chunks, read.rows[i], width), width);
    EACH_ABSENT(read.present, read.count, place) { memset(out + (size_t)place * width, 0, width); }
}

RB_INLINE void copy_by_width(rb_chunks from, reading read, char *out) {
    switch (from.width) {
    case 1:
        copy_fixed(from.chunks, read, out, 1);
        break;
    case 2:
        copy_fixed(from.chunks, read, out, 2);
        break;
    case 4:
        copy_fixed(from.chunks, read, out, 4);
        break;
    case 8:
        copy_fixed(from.chunks, read, out, 8);
        break;
    case 16:
        copy_fixed(from.chunks, read, out, 16);
        break;
    default:
        copy_fixed(from.chunks, read, out, (size_t)from.width);
    }
}

RB_INLINE void copy_widening(const rb_column *chunks, reading read, char *restrict out,
                             size_t width) {
    for (int32_t i = 0; i < read.count; i++) {
        rb_row ahead = read.rows[i < read.prefetched ? i + AHEAD : i];
        __builtin_prefetch(value_at(chunks, ahead, (size_t)chunks[rb_row_batch(ahead)].width));
        rb_int128 value =
            rb_narrow_at(&chunks[rb_row_batch(read.rows[i])], rb_row_index(read.rows[i]));
        memcpy(out + place_of(read, i) * width, &value, width);
    }
    EACH_ABSENT(read.present, read.count, place) { memset(out + (size_t)place * width, 0, width); }
}

static void widen_by_width(rb_chunks from, reading read, char *out) {
    if (from.width == 4)
        copy_widening(from.chunks, read, out, 4);
    else if (from.width == 8)
        copy_widening(from.chunks, read, out, 8);
    else
        copy_widening(from.chunks, read, out, 16);
}

static rb_status gather_fixed(rb_ctx *ctx, rb_chunks from, reading read, rb_column *out) {
    char *values;
    RB_ALLOC(ctx, values, (size_t)read.count * (size_t)from.width);
    out->values = values;
    if (from.narrowed)
        widen_by_width(from, read, values);
    else if (read.places)
        copy_by_width(from, read, values);
    else
        copy_by_width(from, in_place(read), values);
    return RB_OK;
}

/* When values are written in order, a short one is copied as one fixed block where that stays
 * within its page. ASan would rightly call that a read past the column. */
RB_INLINE void copy_in_order(char *to, const char *from, size_t size) {
#ifndef __SANITIZE_ADDRESS__
    if (size <= SHORT_COPY_BYTES &&
        ((uintptr_t)from - 1) % PAGE_BYTES < PAGE_BYTES - SHORT_COPY_BYTES) {
        memcpy(to, from, SHORT_COPY_BYTES);
        return;
    }
#endif
    memcpy(to, from, size);
}

/* Sets each value's address, and leaves its size in the offset that ends it. */
RB_INLINE void locate_values(const rb_column *chunks, reading read, const char **starts,
                             int32_t *offsets) {
    for (int32_t i = 0; i < read.count; i++) {
        if (i < read.prefetched) {
            rb_row ahead = read.rows[i + AHEAD];
            __builtin_prefetch(&chunks[rb_row_batch(ahead)].offsets[rb_row_index(ahead)]);
        }
        const rb_column *chunk = &chunks[rb_row_batch(read.rows[i])];
        const int32_t *span = &chunk->offsets[rb_row_index(read.rows[i])];
        int32_t size = span[1] - span[0];
        starts[i] = size ? (const char *)chunk->values + span[0] : (const char *)offsets;
        offsets[place_of(read, i) + 1] = size;
    }
    EACH_ABSENT(read.present, read.count, place) { offsets[place + 1] = 0; }
}

RB_INLINE void copy_values(reading read, const char **starts, const int32_t *offsets, char *out) {
    for (int32_t i = 0; i < read.count; i++) {
        if (i < read.prefetched) {
            __builtin_prefetch(starts[i + AHEAD]);
            __builtin_prefetch(starts[i + AHEAD] + 15);
        }
        const int32_t *span = &offsets[place_of(read, i)];
        if (read.places)
            rb_copy_exactly(out + span[0], starts[i], (size_t)(span[1] - span[0]));
        else
            copy_in_order(out + span[0], starts[i], (size_t)(span[1] - span[0]));
    }
}

/* Two passes, so that each one's cache misses can be prefetched: offsets, then bytes. */
static rb_status gather_variable(rb_ctx *ctx, rb_chunks from, reading read, const char ***starts,
                                 rb_column *out) {
    int32_t *offsets;
    RB_ALLOC(ctx, offsets, read.count + 1);
    if (!*starts)
        RB_ALLOC(ctx, *starts, read.count);
    if (read.places)
        locate_values(from.chunks, read, *starts, offsets);
    else
        locate_values(from.chunks, in_place(read), *starts, offsets);
    int64_t total = 0;
    offsets[0] = 0;
    for (int32_t i = 1; i <= read.count; i++) {
        total += offsets[i];
        offsets[i] = (int32_t)total;
    }
    if (total > INT32_MAX)
        return RB_FAIL(ctx, RB_OVERSIZE, "one batch of a column passes 2 GiB");
    char *values;
    RB_ALLOC(ctx, values, total + SHORT_COPY_BYTES);
    if (read.places)
        copy_values(read, *starts, offsets, values);
    else
        copy_values(in_place(read), *starts, offsets, values);
    out->values = values;
    out->offsets = offsets;
    return RB_OK;
}

rb_status rb_rows_present(rb_ctx *ctx, const rb_row *rows, int32_t count, const uint8_t **out) {
    rb_row any_missing = 0;
    for (int32_t i = 0; i < count; i++)
        any_missing |= rows[i];
    *out = NULL;
    if (any_missing >= 0)
        return RB_OK;
    uint8_t *present;
    RB_NEW(ctx, present, rb_bitmap_bytes(count));
    int32_t i = 0;
    for (; i + 8 <= count; i += 8) {
        unsigned missing = 0;
#pragma GCC unroll 8
        for (int bit = 0; bit < 8; bit++)
            missing |= (unsigned)((uint64_t)rows[i + bit] >> 63) << bit;
        present[i / 8] = (uint8_t)~missing;
    }
    for (; i < count; i++)
        if (rows[i] != RB_NO_ROW)
            rb_bit_set(present, i);
    *out = present;
    return RB_OK;
}

/* Bitmaps are small enough to stay cached, so they are read in the order of the output. */
static rb_status gather_validity(rb_ctx *ctx, const rb_column *chunks, reading read,
                                 rb_column *out) {
    uint8_t *validity;
    RB_ALLOC(ctx, validity, rb_bitmap_bytes(read.count));
    for (int32_t first = 0; first < read.count; first += 8) {
        unsigned byte = 0;
        for (int32_t i = RB_MIN(first + 8, read.count) - 1; i >= first; i--)
            byte = 2 * byte +
                   rb_is_valid(&chunks[rb_row_batch(read.rows[i])], rb_row_index(read.rows[i]));
        validity[first / 8] = (uint8_t)(read.present ? byte & read.present[first / 8] : byte);
    }
    out->validity = rb_bits_count(validity, read.count) < read.count ? validity : NULL;
    return RB_OK;
}

/* Such rows are cached, or foreseen by the CPU. */
static bool lie_close(const rb_row *rows, int32_t count) {
    if (count < 2 * AHEAD)
        return false;
    int far = 0;
    for (int32_t sample = 0; sample < ORDER_SAMPLES; sample++) {
        const rb_row *first = rows + (size_t)sample * (size_t)((count - AHEAD) / ORDER_SAMPLES);
        far += RB_MAX(first[0], first[AHEAD]) - RB_MIN(first[0], first[AHEAD]) > NEAR_ROWS;
    }
    return far <= 1;
}

/* The rows stay RB_NO_ROW if all are. */
static rb_status plan_reading(rb_ctx *ctx, const rb_row *rows, int32_t count, reading *out) {
    *out = (reading){.rows = rows, .count = count};
    RB_TRY(rb_rows_present(ctx, rows, count, &out->present));
    if (out->present) {
        int32_t first = 0;
        while (first < count && rows[first] == RB_NO_ROW)
            first++;
        rb_row *filled;
        RB_ALLOC(ctx, filled, count);
        rb_row neighbour = first < count ? rows[first] : RB_NO_ROW;
        for (int32_t i = 0; i < count; i++)
            filled[i] = neighbour = rows[i] & (neighbour | ~(rows[i] >> 63));
        out->rows = filled;
    }
    out->prefetched = lie_close(out->rows, count) ? 0 : count - AHEAD;
    return RB_OK;
}

bool rb_rows_are_scattered(const rb_row *rows, int32_t count) {
    if (count < ORDERED_ROWS || count > RB_BATCH_ROWS)
        return false;
    int leaps = 0;
    for (int32_t sample = 0; sample < ORDER_SAMPLES; sample++) {
        const rb_row *pair = rows + (size_t)sample * (size_t)(count / ORDER_SAMPLES);
        leaps += RB_MIN(pair[0], pair[1]) != RB_NO_ROW &&
                 RB_MAX(pair[0], pair[1]) - RB_MIN(pair[0], pair[1]) > ORDERED_SPAN / 4;
    }
    return leaps >= ORDER_SAMPLES / 4;
}

/* Reading at random mostly waits for address translation. Roughly ascending, rows share pages. */
static rb_status put_in_order(rb_ctx *ctx, reading *read) {
    const rb_row *given = read->rows;
    int32_t count = read->count;
    rb_row *rows;
    uint16_t *places;
    RB_ALLOC(ctx, rows, count);
    RB_ALLOC(ctx, places, count);
    uint64_t bits = 1U << ORDER_BITS;
    for (int32_t i = 0; i < count; i++)
        bits |= (uint64_t)(given[i] + 1);
    int shift = 64 - __builtin_clzll(bits) - ORDER_BITS;
    int32_t next[(1 << ORDER_BITS) + 2] = {0};
    for (int32_t i = 0; i < count; i++)
        next[(given[i] >> shift) + 2]++;
    for (int bucket = 0; bucket <= 1 << ORDER_BITS; bucket++)
        next[bucket + 1] += next[bucket];
    for (int32_t i = 0; i < count; i++)
        places[next[(given[i] >> shift) + 1]++] = (uint16_t)i;
    for (int32_t i = 0; i < count; i++)
        rows[i] = given[places[i]];
    read->rows = rows;
    read->places = places;
    return RB_OK;
}

static rb_status gather_nothing(rb_ctx *ctx, int32_t width, reading read, rb_column *out) {
    char *zeros;
    RB_NEW(ctx, zeros, ((size_t)read.count + 1) * (width ? (size_t)width : sizeof(int32_t)));
    *out = (rb_column){read.present, zeros, width ? NULL : (int32_t *)zeros, width, false};
    return RB_OK;
}

/* `read` is `in_order`, or the same rows in a better order. */
static rb_status gather_rows(rb_ctx *ctx, rb_chunks from, reading in_order, reading read,
                             const char ***starts, rb_column *out) {
    if (read.count && in_order.rows[0] == RB_NO_ROW)
        return gather_nothing(ctx, from.width, read, out);
    rb_column gathered = {.validity = read.present, .width = from.width};
    if (from.has_nulls)
        RB_TRY(gather_validity(ctx, from.chunks, in_order, &gathered));
    RB_TRY(from.width ? gather_fixed(ctx, from, read, &gathered)
                      : gather_variable(ctx, from, read, starts, &gathered));
    *out = gathered;
    return RB_OK;
}

rb_status rb_gather_columns(rb_ctx *ctx, const rb_chunks *from, int columns, const rb_row *rows,
                            int32_t count, rb_column *out) {
    if (columns == 0)
        return RB_OK;
    rb_stretches stretches;
    RB_TRY(rb_stretches_find(ctx, rows, count, &stretches));
    reading in_order = {0};
    if (!stretches.count)
        RB_TRY(plan_reading(ctx, rows, count, &in_order));
    reading read = in_order;
    if (!stretches.count && rb_rows_are_scattered(rows, count))
        RB_TRY(put_in_order(ctx, &read));
    const char **starts = NULL;
    for (int i = 0; i < columns; i++)
        if (from[i].is_blank && count <= RB_BATCH_ROWS)
            out[i] = from[i].chunks[0];
        else if (stretches.count)
            RB_TRY(rb_stretches_gather(ctx, from[i], &stretches, &out[i]));
        else
            RB_TRY(gather_rows(ctx, from[i], in_order, read, &starts, &out[i]));
    return RB_OK;
}

rb_status rb_gather(rb_ctx *ctx, rb_chunks from, const rb_row *rows, int32_t count,
                    rb_column *out) {
    return rb_gather_columns(ctx, &from, 1, rows, count, out);
}

rb_status rb_batch_gather(rb_ctx *ctx, const rb_batch *from, int columns, const rb_row *rows,
                          int32_t count, rb_batch *out) {
    rb_chunks *chunks;
    rb_column *gathered;
    RB_ALLOC(ctx, chunks, columns);
    RB_ALLOC(ctx, gathered, columns);
    for (int i = 0; i < columns; i++)
        chunks[i] = rb_chunks_of(&from->columns[i]);
    RB_TRY(rb_gather_columns(ctx, chunks, columns, rows, count, gathered));
    *out = (rb_batch){gathered, count};
    return RB_OK;
}

rb_status rb_batch_filter(rb_ctx *ctx, const rb_batch *from, int columns, const rb_row *rows,
                          int32_t count, rb_batch *out) {
    if (count < from->rows)
        return rb_batch_gather(ctx, from, columns, rows, count, out);
    *out = *from;
    return RB_OK;
}
