/* A page holds a level for each row, which says whether it is NULL, and then the values of the
 * other rows: as they are, as deltas, or as indices into the chunk's dictionary. */
#include "io/columnar/pages.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "io/columnar/packing.h"
#include "io/columnar/snappy.h"
#include "kernel/column/copy.h"

enum {
    PAGE_ROWS = 8192,
    PAGE_TEXT_BYTES = 1 << 20, /* a page or dictionary ends with the value that passes this */
    SLOT_BITS = 16,
    MOST_ENTRIES = 40 << 10,
    INT32_DIGITS = 9,
    INT64_DIGITS = 18,
};

/* Numbers or texts. */
typedef struct {
    int64_t *numbers;
    rb_bytes *texts;
    size_t count;
    size_t text_bytes;
} values;

typedef struct {
    const rb_batch *batch; /* with `row`: the next to take */
    const rb_batch *end;
    int32_t row;
    int column;
    rb_kind kind;
    int width; /* as stored: 4, 8, or 0 for text */

    values page;
    size_t page_rows;
    uint64_t *levels; /* NULL if no row is NULL */
    rb_buffer plain;
    rb_buffer packed;

    values dictionary;
    uint16_t *slots; /* an entry's index plus one */
    uint64_t *indices;

    bool has_range;
    int64_t number_range[2];
    rb_bytes text_range[2];
} encoder;

/* A dictionary costs a hash lookup a row, and pays only where values repeat. A sample with this
 * many repeats comes from about 8,000 distinct values or fewer. */
static bool values_repeat(const rb_column *column, int32_t rows) {
    enum { SAMPLE = 1024, ROWS_PER_REPEAT = 16, HASH_BITS = 1 << 16 };
    uint8_t seen[HASH_BITS / 8] = {0};
    int32_t sampled = 0;
    int32_t repeats = 0;
    for (int32_t row = 0; row < rows; row += rows / SAMPLE + 1) {
        if (!rb_is_valid(column, row))
            continue;
        rb_bytes value = rb_bytes_at(column, row);
        int64_t hash = (int64_t)(XXH3_64bits(value.data, value.size) % HASH_BITS);
        repeats += rb_bit(seen, hash);
        rb_bit_set(seen, hash);
        sampled++;
    }
    return repeats * ROWS_PER_REPEAT > sampled;
}

/* Taking rows */

/* Returns the row after the last one taken. */
RB_INLINE int32_t take_as(encoder *work, const rb_column *from, int32_t end, rb_kind kind,
                          bool nulls) {
    const rb_column column = {from->validity, from->values, from->offsets, .width = 0};
    values page = work->page;
    uint64_t *level = nulls ? work->levels + work->page_rows : NULL;
    int32_t row = work->row;
    for (; row < end && (kind != RB_TEXT || page.text_bytes < PAGE_TEXT_BYTES); row++) {
        bool valid = !nulls || rb_is_valid(&column, row);
        if (kind == RB_TEXT) {
            page.texts[page.count] = rb_bytes_at(&column, row);
            page.text_bytes += page.texts[page.count].size * valid;
        } else {
            page.numbers[page.count] = kind == RB_DECIMAL
                                           ? (int64_t)((const rb_int128 *)column.values)[row]
                                           : rb_int_at(kind, &column, row);
        }
        page.count += valid;
        if (nulls)
            *level++ = valid;
    }
    work->page = page;
    return row;
}

RB_INLINE int32_t take_rows(encoder *work, const rb_column *column, int32_t end, bool nulls) {
    if (!work->width)
        return take_as(work, column, end, RB_TEXT, nulls);
    if (work->kind == RB_DECIMAL)
        return take_as(work, column, end, RB_DECIMAL, nulls);
    if (work->kind == RB_INT32 || work->kind == RB_DATE)
        return take_as(work, column, end, RB_INT32, nulls);
    return take_as(work, column, end, work->width == 8 ? RB_INT64 : work->kind, nulls);
}

static void take_page(encoder *work) {
    work->page_rows = work->page.count = work->page.text_bytes = 0;
    while (work->batch < work->end && work->page_rows < PAGE_ROWS &&
           work->page.text_bytes < PAGE_TEXT_BYTES) {
        const rb_column *column = &work->batch->columns[work->column];
        int32_t end = RB_MIN(work->batch->rows, work->row + PAGE_ROWS - (int32_t)work->page_rows);
        end =
            work->levels ? take_rows(work, column, end, true) : take_rows(work, column, end, false);
        work->page_rows += (size_t)(end - work->row);
        work->row = end < work->batch->rows ? end : 0;
        work->batch += !work->row;
    }
}

/* Statistics */

static void widen_number_range(encoder *work, const values *some) {
    int64_t flip = work->kind == RB_UINT64 ? INT64_MIN : 0;
    int64_t least = work->number_range[0] ^ flip;
    int64_t greatest = work->number_range[1] ^ flip;
    for (size_t at = 0; at < some->count; at++) {
        least = RB_MIN(least, some->numbers[at] ^ flip);
        greatest = RB_MAX(greatest, some->numbers[at] ^ flip);
    }
    work->number_range[0] = least ^ flip;
    work->number_range[1] = greatest ^ flip;
}

RB_INLINE uint64_t first_bytes(rb_bytes text) {
    uint64_t word = 0;
    if (text.size >= sizeof word)
        memcpy(&word, text.data, sizeof word);
    else
        for (size_t at = 0; at < text.size; at++)
            word |= (uint64_t)(uint8_t)text.data[at] << 8 * at;
    return __builtin_bswap64(word);
}

static bool precedes(rb_bytes a, rb_bytes b) {
    int order = memcmp(a.data, b.data, RB_MIN(a.size, b.size));
    return order ? order < 0 : a.size < b.size;
}

/* Most texts are ordered by their first eight bytes. */
static void widen_text_range(rb_bytes range[2], const values *some) {
    uint64_t least = first_bytes(range[0]);
    uint64_t greatest = first_bytes(range[1]);
    for (const rb_bytes *text = some->texts; text < some->texts + some->count; text++) {
        uint64_t start = first_bytes(*text);
        if (start <= least && precedes(*text, range[0])) {
            range[0] = *text;
            least = start;
        }
        if (start >= greatest && precedes(range[1], *text)) {
            range[1] = *text;
            greatest = start;
        }
    }
}

static void widen_range(encoder *work, const values *some) {
    if (some->count == 0)
        return;
    if (work->width) {
        if (!work->has_range)
            work->number_range[0] = work->number_range[1] = some->numbers[0];
        widen_number_range(work, some);
    } else {
        if (!work->has_range)
            work->text_range[0] = work->text_range[1] = some->texts[0];
        widen_text_range(work->text_range, some);
    }
    work->has_range = true;
}

/* Encoding */

static size_t plain_bound(const values *some) {
    return rb_packed_bound(some->count) + some->text_bytes;
}

static char *put_plain(char *out, const values *some, int width) {
    const values held = *some;
    for (size_t at = 0; width && at < held.count; at++, out += width)
        memcpy(out, &held.numbers[at], sizeof *held.numbers);
    for (size_t at = 0; !width && at < held.count; at++) {
        rb_bytes text = held.texts[at];
        memcpy(out, &(uint32_t){(uint32_t)text.size}, 4);
        rb_copy_exactly(out + 4, text.data, text.size);
        out += 4 + text.size;
    }
    return out;
}

RB_INLINE bool is_entry(const values *known, size_t entry, const values *page, size_t at,
                        bool text) {
    if (!text)
        return known->numbers[entry] == page->numbers[at];
    rb_bytes value = page->texts[at];
    return known->texts[entry].size == value.size &&
           rb_same_bytes(known->texts[entry].data, value.data, value.size);
}

RB_INLINE void look_up(encoder *work, bool text) {
    const values page = work->page;
    values known = work->dictionary;
    uint16_t *slots = work->slots;
    uint64_t *indices = work->indices;
    for (size_t at = 0; at < page.count; at++) {
        uint64_t hash = text ? XXH3_64bits(page.texts[at].data, page.texts[at].size)
                             : (uint64_t)page.numbers[at] * 0x9E3779B97F4A7C15U;
        uint16_t slot = (uint16_t)(hash >> (64 - SLOT_BITS));
        /* The step breaks up the clusters that evenly spaced numbers can form. */
        while (slots[slot] && !is_entry(&known, slots[slot] - 1U, &page, at, text))
            slot += (uint16_t)(hash >> 32 | 1);
        if (!slots[slot]) {
            if (text) {
                known.texts[known.count] = page.texts[at];
                known.text_bytes += page.texts[at].size;
            } else {
                known.numbers[known.count] = page.numbers[at];
            }
            slots[slot] = (uint16_t)++known.count;
        }
        indices[at] = slots[slot] - 1U;
    }
    work->dictionary = known;
}

static char *put_indices(char *out, encoder *work) {
    if (work->width)
        look_up(work, false);
    else
        look_up(work, true);
    unsigned bits = 64 - (unsigned)__builtin_clzll(RB_MAX(work->dictionary.count, 2) - 1);
    *out = (char)bits;
    return rb_put_hybrid(out + 1, work->indices, work->page.count, bits);
}

static char *put_levels(char *out, const encoder *work) {
    char *end = work->page.count < work->page_rows
                    ? rb_put_hybrid(out + 4, work->levels, work->page_rows, 1)
                    : rb_put_run(out + 4, 1, work->page_rows, 1);
    memcpy(out, &(uint32_t){(uint32_t)(end - out - 4)}, 4);
    return end;
}

static rb_status encode_page(rb_ctx *ctx, rb_ctx *scratch, encoder *work,
                             rb_module_encoding encoding, rb_module_page *page) {
    size_t most = rb_packed_bound(work->page_rows) + plain_bound(&work->page);
    RB_TRY(rb_buffer_reserve(scratch, &work->plain, most));
    char *end = put_levels(work->plain.data, work);
    if (encoding == RB_ENCODE_DICTIONARY) {
        end = put_indices(end, work);
    } else {
        widen_range(work, &work->page);
        end = encoding == RB_ENCODE_DELTAS
                  ? rb_put_deltas(end, work->page.numbers, work->page.count, work->width)
                  : put_plain(end, &work->page, work->width);
    }
    size_t plain_size = (size_t)(end - work->plain.data);
    RB_TRY(rb_buffer_reserve(scratch, &work->packed, rb_snappy_bound(plain_size)));
    size_t size = rb_snappy_compress(work->plain.data, plain_size, work->packed.data);
    if (RB_MAX(size, plain_size) > INT32_MAX)
        return RB_FAIL(ctx, RB_REFUSED,
                       "a value is too long for a Parquet page of 2 GiB; write Arrow instead");
    *page = (rb_module_page){{NULL, size}, (int32_t)plain_size, (int32_t)work->page_rows, encoding};
    RB_ALLOCATED(ctx, page->packed.data, rb_arena_copy(ctx->arena, work->packed.data, size));
    return RB_OK;
}

static rb_status allocate(rb_ctx *ctx, values *some, int width, size_t count) {
    if (width)
        RB_ALLOC(ctx, some->numbers, count);
    else
        RB_ALLOC(ctx, some->texts, count);
    return RB_OK;
}

static rb_status finish_chunk(rb_ctx *ctx, encoder *work, rb_module_chunk *out) {
    if (out->has_dictionary) {
        char *plain;
        RB_ALLOC(ctx, plain, plain_bound(&work->dictionary));
        size_t size = (size_t)(put_plain(plain, &work->dictionary, work->width) - plain);
        out->dictionary = (rb_module_bytes){plain, size};
        out->dictionary_count = (int32_t)work->dictionary.count;
        widen_range(work, &work->dictionary);
    }
    for (int at = 0; at < 2 && work->has_range; at++) {
        out->range[at] = (rb_module_bytes){work->text_range[at].data, work->text_range[at].size};
        if (work->width) {
            out->range[at].size = (size_t)work->width;
            RB_ALLOCATED(ctx, out->range[at].data,
                         rb_arena_copy(ctx->arena, &work->number_range[at], (size_t)work->width));
        }
    }
    return RB_OK;
}

/* As the module's schema has it; -1 for a type that is left to the library. */
static int stored_width(const rb_type *type) {
    if (type->kind == RB_TEXT || type->kind == RB_BINARY)
        return 0;
    if (type->kind == RB_DECIMAL)
        return type->precision <= INT32_DIGITS ? 4 : type->precision <= INT64_DIGITS ? 8 : -1;
    bool whole =
        rb_kind_is_integer(type->kind) || (type->kind >= RB_DATE && type->kind <= RB_DURATION);
    return whole ? RB_MAX(rb_type_width(type), 4) : -1;
}

rb_status rb_pages_encode(rb_ctx *ctx, rb_ctx *scratch, const rb_row_group *group, int column,
                          const rb_type *type, rb_module_chunk *out) {
    encoder work = {group->batches, group->batches + group->count, .column = column,
                    .kind = type->kind, .width = stored_width(type)};
    const rb_batch *largest = work.batch;
    bool nulls = false;
    for (const rb_batch *batch = work.batch; batch < work.end; batch++) {
        largest = batch->rows > largest->rows ? batch : largest;
        nulls |= batch->columns[column].validity != NULL;
    }
    *out = (rb_module_chunk){.has_dictionary =
                                 values_repeat(&largest->columns[column], largest->rows)};
    if (work.width < 0)
        return RB_OK;
    RB_TRY(allocate(scratch, &work.page, work.width, PAGE_ROWS));
    if (nulls)
        RB_ALLOC(scratch, work.levels, PAGE_ROWS);
    if (out->has_dictionary) {
        RB_TRY(allocate(scratch, &work.dictionary, work.width, MOST_ENTRIES));
        RB_NEW(scratch, work.slots, 1 << SLOT_BITS);
        RB_ALLOC(scratch, work.indices, PAGE_ROWS);
    }

    /* Whole numbers are smaller and several times faster as deltas than through Snappy. */
    bool deltas = work.width && !out->has_dictionary && !group->old_encodings;
    for (int capacity = 0; work.batch < work.end;) {
        take_page(&work);
        bool has_room = work.dictionary.count + PAGE_ROWS <= MOST_ENTRIES &&
                        work.dictionary.text_bytes < PAGE_TEXT_BYTES;
        rb_module_encoding encoding = out->has_dictionary && has_room ? RB_ENCODE_DICTIONARY
                                      : deltas                        ? RB_ENCODE_DELTAS
                                                                      : RB_ENCODE_PLAIN;
        RB_GROW(ctx, out->pages, out->page_count, capacity);
        RB_TRY(encode_page(ctx, scratch, &work, encoding, &out->pages[out->page_count++]));
        out->nulls += (int64_t)(work.page_rows - work.page.count);
    }
    return finish_chunk(ctx, &work, out);
}
