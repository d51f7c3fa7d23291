#include "kernel/column/gather.h"

#include "kernel/column/copy.h"
#include "kernel/column/narrow.h"
#include "kernel/column/stretches.h"

enum {
    AHEAD = 32,
    SHORT_COPY_BYTES = 32,
    PAGE_BYTES = 4096,
    ORDER_BITS = 11,
    ORDER_SAMPLES = 32,
    /* Fewer rows, or rows that lie closer together, gain nothing from being read in order. */
    ORDERED_ROWS = 4096,
    ORDERED_SPAN = 1 << 20,
};

/* The rows to read, and where each goes: at its own position if `places` is NULL. */
typedef struct {
    const rb_row *rows;
    const uint16_t *places;
    int32_t count;
} reading;

RB_INLINE size_t place_of(reading read, int32_t i) {
    return read.places ? read.places[i] : (size_t)i;
}

RB_INLINE reading in_place(reading read) { return (reading){read.rows, NULL, read.count}; }

RB_INLINE const char *value_at(const rb_column *chunks, rb_row id, size_t width) {
    return (const char *)chunks[rb_row_batch(id)].values + (size_t)rb_row_index(id) * width;
}

RB_INLINE void copy_fixed(const rb_column *chunks, reading read, char *out, size_t width) {
    for (int32_t i = 0; i < read.count; i++) {
        if (i + AHEAD < read.count && read.rows[i + AHEAD] != RB_NO_ROW)
            __builtin_prefetch(value_at(chunks, read.rows[i + AHEAD], width));
        char *to = out + place_of(read, i) * width;
        if (read.rows[i] == RB_NO_ROW)
            memset(to, 0, width);
        else
            memcpy(to, value_at(chunks, read.rows[i], width), width);
    }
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

static rb_status gather_fixed(rb_ctx *ctx, rb_chunks from, reading read, rb_column *out) {
    char *values;
    RB_ALLOC(ctx, values, (size_t)read.count * (size_t)from.width);
    out->values = values;
    if (read.places)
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
        rb_row ahead = i + AHEAD < read.count ? read.rows[i + AHEAD] : RB_NO_ROW;
        if (ahead != RB_NO_ROW)
            __builtin_prefetch(&chunks[rb_row_batch(ahead)].offsets[rb_row_index(ahead)]);
        int32_t size = 0;
        starts[i] = (const char *)offsets;
        if (read.rows[i] != RB_NO_ROW) {
            const rb_column *chunk = &chunks[rb_row_batch(read.rows[i])];
            const int32_t *span = &chunk->offsets[rb_row_index(read.rows[i])];
            size = span[1] - span[0];
            starts[i] = size ? (const char *)chunk->values + span[0] : starts[i];
        }
        offsets[place_of(read, i) + 1] = size;
    }
}

RB_INLINE void copy_values(reading read, const char **starts, const int32_t *offsets, char *out) {
    for (int32_t i = 0; i < read.count; i++) {
        if (i + AHEAD < read.count) {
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
static rb_status gather_validity(rb_ctx *ctx, const rb_column *chunks, const rb_row *rows,
                                 int32_t count, rb_column *out) {
    uint8_t *validity;
    RB_ALLOC(ctx, validity, rb_bitmap_bytes(count));
    for (int32_t first = 0; first < count; first += 8) {
        unsigned byte = 0;
        for (int32_t i = first; i < RB_MIN(first + 8, count); i++) {
            bool valid = rows[i] != RB_NO_ROW &&
                         rb_is_valid(&chunks[rb_row_batch(rows[i])], rb_row_index(rows[i]));
            byte |= (unsigned)valid << (i - first);
        }
        validity[first / 8] = (uint8_t)byte;
    }
    out->validity = rb_bits_count(validity, count) < count ? validity : NULL;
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
    *read = (reading){rows, places, count};
    return RB_OK;
}

rb_status rb_gather_columns(rb_ctx *ctx, const rb_chunks *from, int columns, const rb_row *rows,
                            int32_t count, rb_column *out) {
    if (columns == 0)
        return RB_OK;
    rb_stretches stretches;
    RB_TRY(rb_stretches_find(ctx, rows, count, &stretches));
    const uint8_t *present = NULL;
    reading read = {rows, NULL, count};
    if (!stretches.count)
        RB_TRY(rb_rows_present(ctx, rows, count, &present));
    if (!stretches.count && rb_rows_are_scattered(rows, count))
        RB_TRY(put_in_order(ctx, &read));
    const char **starts = NULL;
    for (int i = 0; i < columns; i++) {
        if (from[i].is_blank && count <= RB_BATCH_ROWS) {
            out[i] = from[i].chunks[0];
            continue;
        }
        if (stretches.count) {
            RB_TRY(rb_stretches_gather(ctx, from[i], &stretches, &out[i]));
            continue;
        }
        rb_column gathered = {.validity = present, .width = from[i].width};
        if (from[i].has_nulls)
            RB_TRY(gather_validity(ctx, from[i].chunks, rows, count, &gathered));
        RB_TRY(from[i].width ? gather_fixed(ctx, from[i], read, &gathered)
                             : gather_variable(ctx, from[i], read, &starts, &gathered));
        out[i] = gathered;
    }
    return RB_OK;
}

rb_status rb_gather(rb_ctx *ctx, rb_chunks from, const rb_row *rows, int32_t count,
                    rb_column *out) {
    return rb_gather_columns(ctx, &from, 1, rows, count, out);
}

static void copy_widening(rb_chunks from, const rb_row *rows, int32_t count, char *out) {
    for (int32_t i = 0; i < count; i++) {
        rb_row ahead = i + AHEAD < count ? rows[i + AHEAD] : RB_NO_ROW;
        if (ahead != RB_NO_ROW)
            __builtin_prefetch(
                value_at(from.chunks, ahead, (size_t)from.chunks[rb_row_batch(ahead)].width));
        rb_int128 value = 0;
        if (rows[i] != RB_NO_ROW)
            value = rb_narrow_at(&from.chunks[rb_row_batch(rows[i])], rb_row_index(rows[i]));
        if (from.width == sizeof value)
            ((rb_int128 *)out)[i] = value;
        else
            ((int64_t *)out)[i] = (int64_t)value;
    }
}

rb_status rb_gather_narrowed(rb_ctx *ctx, rb_chunks from, const rb_row *rows, int32_t count,
                             rb_column *out) {
    rb_stretches stretches;
    RB_TRY(rb_stretches_find(ctx, rows, count, &stretches));
    if (stretches.count)
        return rb_stretches_gather(ctx, from, &stretches, out);
    char *values;
    RB_ALLOC(ctx, values, (size_t)count * (size_t)from.width);
    copy_widening(from, rows, count, values);
    *out = rb_column_of(values, from.width);
    return from.has_nulls ? gather_validity(ctx, from.chunks, rows, count, out)
                          : rb_rows_present(ctx, rows, count, &out->validity);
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
