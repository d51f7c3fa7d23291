/* The versions are dealt into buckets by their keys' slots, and each bucket is then put in order
 * while it is in cache. A search thus reads one short stretch of memory and nothing else. */
#include "kernel/relational/hash/versions.h"

#include "kernel/relational/sort/radix.h"

enum {
    BUCKET_ROWS = 4096,
    MAX_BUCKETS = 1024,
    FEW_VERSIONS = 16,
    SHORT_LIST = 3,
    SEARCH_ROWS = 128,
    AHEAD = 24,
    MOST_VERSIONS = (1 << (63 - RB_LISTED_ROW_BITS)) - 1,
};

/* Turns a column's values into ranks on the versions' time line. */
typedef struct {
    rb_kind kind;
    int64_t multiplier;
    int64_t divisor;
} time_scale;

/* Once in order, `last` and the row are those of this or an earlier version of the key, whichever
 * stays valid longest. */
typedef struct {
    uint64_t start;
    uint64_t last;
    rb_row link; /* the row, and above it the slot within the bucket; later, the key's count */
} version;

struct rb_versions {
    rb_index *index;
    version *list;
    uint64_t *overlapped; /* by position: up to which time, exclusive, two versions are valid */
    atomic_bool overlaps;
    atomic_llong lone; /* the versions that are their key's only one */
    time_scale at, start, end;
    bool inclusive_end;

    int slot_bits; /* a bucket has this many bits of slots */
    int64_t buckets;
    int64_t batches_per_part;
    int64_t *next; /* by part and bucket */
    int64_t *bucket_starts;
};

static int64_t tick_nanos(const rb_type *type) {
    if (type->kind == RB_DATE)
        return INT64_C(86400) * rb_units_per_second(RB_NANOS);
    return type->kind == RB_TIMESTAMP && type->unit == RB_MICROS ? 1000 : 1;
}

static time_scale scale_to(const rb_type *type, int64_t tick) {
    return (time_scale){type->kind, RB_MAX(tick_nanos(type) / tick, 1),
                        RB_MAX(tick / tick_nanos(type), 1)};
}

/* Rounds down, and stops at the ends of the line. */
RB_INLINE uint64_t rescale(time_scale scale, uint64_t rank) {
    int64_t value = (int64_t)(rank ^ RB_SIGN_BIT);
    if (scale.divisor > 1)
        value = value / scale.divisor - (value % scale.divisor < 0);
    else if (__builtin_mul_overflow(value, scale.multiplier, &value))
        return rank & RB_SIGN_BIT ? UINT64_MAX : 0;
    return (uint64_t)value ^ RB_SIGN_BIT;
}

static uint64_t last_valid(const rb_versions *self, uint64_t end) {
    if (self->inclusive_end && end == UINT64_MAX)
        return end;
    uint64_t after = rescale(self->end, end + self->inclusive_end);
    return after - (after > 0);
}

static int64_t first_batch_of(const rb_versions *self, int64_t part) {
    return RB_MIN(part * self->batches_per_part, self->index->slots.table->batch_count);
}

static rb_status count_part(rb_ctx *ctx, void *state, int64_t part) {
    (void)ctx;
    const rb_versions *self = state;
    const int64_t *starts = self->index->slots.table->starts;
    int64_t *sizes = self->next + part * self->buckets;
    int64_t end = starts[first_batch_of(self, part + 1)];
    for (int64_t ordinal = starts[first_batch_of(self, part)]; ordinal < end; ordinal++)
        sizes[self->index->slot_of[ordinal] >> self->slot_bits]++;
    return RB_OK;
}

static void scatter_block(const rb_versions *self, rb_row first_row, int32_t count, int64_t *next) {
    const rb_table *table = self->index->slots.table;
    const rb_column *start = rb_table_chunk(table, self->index->spec.key_count, first_row);
    const rb_column *end = rb_table_chunk(table, self->index->spec.key_count + 1, first_row);
    const uint32_t *slots = self->index->slot_of + rb_row_ordinal(table, first_row);
    int32_t first = rb_row_index(first_row);
    uint64_t starts[RB_BLOCK_ROWS], ends[RB_BLOCK_ROWS];
    rb_ranks(self->start.kind, start, first, count, starts);
    rb_ranks(self->end.kind, end, first, count, ends);
    for (int32_t i = 0; i < count; i++) {
        rb_row slot = slots[i] & ((1U << self->slot_bits) - 1);
        version *to = &self->list[next[slots[i] >> self->slot_bits]++];
        to->start = rescale(self->start, starts[i]) & -(uint64_t)rb_is_valid(start, first + i);
        to->last = last_valid(self, ends[i]) | -(uint64_t)!rb_is_valid(end, first + i);
        to->link = slot << RB_LISTED_ROW_BITS | (first_row + i);
        __builtin_prefetch(to + 3, 1);
    }
}

static rb_status scatter_part(rb_ctx *ctx, void *state, int64_t part) {
    (void)ctx;
    const rb_versions *self = state;
    for (int64_t batch = first_batch_of(self, part); batch < first_batch_of(self, part + 1);
         batch++) {
        int32_t rows = self->index->slots.table->batches[batch].rows;
        for (int32_t first = 0; first < rows; first += RB_BLOCK_ROWS)
            scatter_block(self, rb_row_id(batch, first), RB_MIN(rows - first, RB_BLOCK_ROWS),
                          self->next + part * self->buckets);
    }
    return RB_OK;
}

/* Takes no branch that could be mispredicted. */
RB_INLINE void sort_few(const version *from, int64_t count, version *to) {
    for (int64_t i = 0; i < count; i++) {
        int64_t place = 0;
        for (int64_t other = 0; other < count; other++)
            place += (from[other].start < from[i].start) |
                     ((from[other].start == from[i].start) & (other < i));
        to[place] = from[i];
    }
}

static void sort_many(const version *from, int64_t count, rb_sort_entry *entries, version *to) {
    for (int64_t i = 0; i < count; i++)
        entries[i] = (rb_sort_entry){from[i].start, i};
    rb_sort_words(entries, entries + count, count);
    for (int64_t i = 0; i < count; i++)
        to[i] = from[entries[i].row];
}

/* Carries the latest end on through one key's versions, and notes where two overlap. */
static void sweep_key(rb_versions *self, int64_t first, int64_t count) {
    version *list = self->list;
    uint64_t overlapped = 0;
    list[first].link = count << RB_LISTED_ROW_BITS | (list[first].link & RB_LISTED_ROW_MASK);
    for (int64_t at = first + 1; at < first + count; at++) {
        uint64_t both_valid = RB_MIN(list[at - 1].last, list[at].last);
        if (both_valid >= list[at].start)
            overlapped = RB_MAX(overlapped, both_valid + (both_valid < UINT64_MAX));
        if (list[at].last < list[at - 1].last)
            list[at] = (version){list[at].start, list[at - 1].last, list[at - 1].link};
        if (overlapped)
            self->overlapped[at] = overlapped;
    }
    if (overlapped && !self->overlaps)
        self->overlaps = true;
}

/* Copies versions to `by_slot`, and leaves where each slot's versions end in `ends`. */
static void group_by_slot(const version *from, int64_t count, int64_t slots, uint32_t *ends,
                          version *by_slot) {
    for (int64_t i = 0; i < count; i++)
        ends[(from[i].link >> RB_LISTED_ROW_BITS) + 1]++;
    for (int64_t slot = 0; slot < slots; slot++)
        ends[slot + 1] += ends[slot];
    for (int64_t i = 0; i < count; i++)
        by_slot[ends[from[i].link >> RB_LISTED_ROW_BITS]++] = from[i];
}

static rb_status order_bucket(rb_ctx *ctx, void *state, int64_t bucket) {
    rb_versions *self = state;
    const rb_slots *slots = &self->index->slots;
    int64_t first = self->bucket_starts[bucket];
    int64_t count = self->bucket_starts[bucket + 1] - first;
    int64_t width = INT64_C(1) << self->slot_bits;
    uint32_t *ends;
    version *by_slot;
    rb_sort_entry *entries;
    RB_NEW(ctx, ends, width + 1);
    RB_ALLOC(ctx, by_slot, count);
    RB_ALLOC(ctx, entries, 2 * count);
    group_by_slot(self->list + first, count, width, ends, by_slot);
    int64_t lone = 0;
    for (int64_t at = 0, end; at < count; at = end) {
        int64_t slot = by_slot[at].link >> RB_LISTED_ROW_BITS;
        end = ends[slot];
        slot += bucket * width;
        if (slot == slots->count)
            break;
        if (end - at > MOST_VERSIONS)
            return RB_FAIL(ctx, RB_REFUSED, "%s: one key has more than %d versions; check --on",
                           slots->table->name, MOST_VERSIONS);
        if (end - at <= FEW_VERSIONS)
            sort_few(by_slot + at, end - at, self->list + first + at);
        else
            sort_many(by_slot + at, end - at, entries, self->list + first + at);
        sweep_key(self, first + at, end - at);
        rb_slot_store(slots, slot, rb_slot_with(slots, rb_slot_load(slots, slot), first + at));
        lone += end - at == 1;
    }
    self->lone += lone;
    return RB_OK;
}

static rb_status list_versions(rb_ctx *ctx, rb_versions *self) {
    rb_slots *slots = &self->index->slots;
    const rb_table *table = slots->table;
    while (slots->count >> self->slot_bits > RB_MIN(table->rows / BUCKET_ROWS, MAX_BUCKETS))
        self->slot_bits++;
    self->buckets = (slots->count >> self->slot_bits) + 1;
    self->batches_per_part = table->batch_count / ((int64_t)ctx->env->threads * 4) + 1;
    int64_t parts = rb_parts_of(table->batch_count, self->batches_per_part);
    RB_NEW(ctx, self->next, parts * self->buckets);
    RB_ALLOC(ctx, self->bucket_starts, self->buckets + 1);
    RB_ALLOC(ctx, self->list, table->rows);
    RB_NEW(ctx, self->overlapped, table->rows);
    RB_TRY(rb_parallel(ctx, parts, count_part, self));
    rb_counts_to_positions(self->next, parts, self->buckets, self->bucket_starts);
    RB_TRY(rb_parallel(ctx, parts, scatter_part, self));
    RB_TRY(rb_parallel(ctx, self->buckets, order_bucket, self));
    slots->listed_rows = &self->list->link;
    slots->list_stride = sizeof *self->list / sizeof(rb_row);
    return RB_OK;
}

rb_status rb_versions_build(rb_ctx *ctx, rb_index *index, const rb_type *at, bool inclusive_end,
                            rb_allowance *allowance, rb_versions **out) {
    const rb_table *table = index->slots.table;
    const rb_type *start = &table->schema.fields[index->spec.key_count].type;
    const rb_type *end = &table->schema.fields[index->spec.key_count + 1].type;
    int64_t tick = RB_MIN(tick_nanos(start), tick_nanos(end));
    rb_phase(ctx, "order versions", "buckets of slots");
    RB_TRY(rb_claim(ctx, allowance, table->rows * RB_VERSION_BYTES_PER_ROW));
    RB_NEW(ctx, *out, 1);
    **out = (rb_versions){.index = index,
                          .at = scale_to(at, tick),
                          .start = scale_to(start, tick),
                          .end = scale_to(end, tick),
                          .inclusive_end = inclusive_end};
    return list_versions(ctx, *out);
}

RB_INLINE void prefetch_key(const version *list, rb_row position, int32_t short_list) {
    const version *first = &list[RB_MAX(position, 0)];
    __builtin_prefetch(first);
    __builtin_prefetch(&first[short_list - 1].link);
}

/* What matches at `time`, if the version at `position` is the last to start by then or the first.
 */
RB_INLINE rb_row match_at(const version *list, const uint64_t *overlapped, int64_t position,
                          uint64_t time) {
    version valid = list[position];
    bool matches = (valid.start <= time) & (time <= valid.last);
    if (overlapped && matches && RB_MIN(time, UINT64_MAX - 1) < overlapped[position])
        return RB_MANY_ROWS;
    return (valid.link & RB_LISTED_ROW_MASK) | -(rb_row)!matches;
}

typedef struct {
    int64_t base;
    int32_t length;
    int32_t fact;
} search;

/* Binary searches in step with each other, so that their cache misses overlap. */
static void search_long_lists(const version *list, const uint64_t *times, search *searches,
                              int32_t count) {
    int32_t longest = 0;
    for (int32_t i = 0; i < count; i++) {
        longest = RB_MAX(longest, searches[i].length);
        __builtin_prefetch(&list[searches[i].base + (searches[i].length >> 1)]);
    }
    for (; longest > 1; longest -= longest / 2)
        for (search *next = searches; next < searches + count; next++) {
            int32_t half = next->length >> 1;
            next->base += half & -(int64_t)(list[next->base + half].start <= times[next->fact]);
            next->length -= half;
            __builtin_prefetch(&list[next->base + (next->length >> 1)]);
        }
}

/* Lists of up to `short_list` versions are searched on the way. `found` may be read ahead as far as
 * `readable`. */
RB_INLINE void search_block(const rb_versions *self, const uint64_t *times, int32_t count,
                            int32_t readable, rb_row *found, int32_t short_list) {
    const version *list = self->list;
    const uint64_t *overlapped = self->overlaps ? self->overlapped : NULL;
    search searches[SEARCH_ROWS];
    int32_t waiting = 0;
    for (int32_t i = 0; i < count; i++) {
        if (i + AHEAD < readable)
            prefetch_key(list, found[i + AHEAD], short_list);
        int64_t first = RB_MAX(found[i], 0);
        rb_row absent = found[i] >> 63;
        int32_t length =
            (int32_t)(list[first].link >> RB_LISTED_ROW_BITS & ~absent) | (int32_t)-absent;
        searches[waiting] = (search){first, length, i};
        waiting += length > short_list;
        int64_t position = first;
#pragma GCC unroll 4
        for (int32_t later = 1; later < short_list; later++)
            position +=
                (later < length) & (list[first + RB_MIN(later, length - 1)].start <= times[i]);
        found[i] = match_at(list, overlapped, position, times[i]) | absent;
    }
    search_long_lists(list, times, searches, waiting);
    for (const search *done = searches; done < searches + waiting; done++)
        found[done->fact] = match_at(list, overlapped, done->base, times[done->fact]);
}

/* Dividing by a constant is several times faster, and timestamps often meet dates. */
static void rescale_block(time_scale scale, uint64_t *times, int32_t count) {
    const time_scale to_days = {.divisor = INT64_C(86400) * 1000000};
    if (scale.divisor == to_days.divisor)
        for (int32_t i = 0; i < count; i++)
            times[i] = rescale(to_days, times[i]);
    else if (scale.multiplier != scale.divisor)
        for (int32_t i = 0; i < count; i++)
            times[i] = rescale(scale, times[i]);
}

void rb_versions_find(const rb_versions *versions, const rb_batch *facts, rb_row *found) {
    const rb_column *at = &facts->columns[versions->index->spec.key_count];
    time_scale scale = versions->at;
    int64_t rows = versions->index->slots.table->rows;
    if (rows == 0)
        return;
    bool mostly_lone = versions->lone > rows - rows / 4;
    for (int32_t first = 0; first < facts->rows; first += SEARCH_ROWS) {
        int32_t count = RB_MIN(facts->rows - first, SEARCH_ROWS);
        uint64_t times[SEARCH_ROWS];
        rb_ranks(scale.kind, at, first, count, times);
        rescale_block(scale, times, count);
        for (int32_t i = first; at->validity && i < first + count; i++)
            found[i] |= -(rb_row)!rb_bit(at->validity, i);
        if (mostly_lone)
            search_block(versions, times, count, facts->rows - first, found + first, 1);
        else
            search_block(versions, times, count, facts->rows - first, found + first, SHORT_LIST);
    }
}
