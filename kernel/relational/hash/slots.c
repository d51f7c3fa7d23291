#include "kernel/relational/hash/slots.h"

#include "kernel/base/cpu.h"

#if RB_HAS_AVX2
#include <immintrin.h>
#endif

enum {
    KEYS_PER_BUCKET = 5,
    DIRECT_SLOTS_PER_ROW = 4,
    DIRECT_SLOTS_AT_LEAST = 4096,
    LEAST_TAG_BITS = 16,
    AHEAD = 32,
    PAGE_BYTES = 4096,
    TOUCH_BYTES = 2 << 20,
};

rb_status rb_slots_plan(rb_ctx *ctx, const rb_table *table, int key_count, rb_null_rule nulls,
                        int hint_bits, rb_slots *slots) {
    *slots = (rb_slots){.table = table, .key_count = key_count, .nulls = nulls};
    RB_TRY(rb_key_numbering_plan(ctx, table, key_count, &slots->numbering));
    int payload_bits = 64 - __builtin_clzll((uint64_t)rb_row_id(table->batch_count, 1));
    slots->seen_bit = UINT64_C(1) << payload_bits;
    uint64_t span = slots->numbering.span;
    bool forced_to_collide = rb_hash_mask() != UINT64_MAX;
    if (span == 0 || span >> (63 - payload_bits))
        slots->form = RB_SLOTS_HASHED;
    else if (payload_bits < 32 && !forced_to_collide &&
             (int64_t)span <= table->rows * DIRECT_SLOTS_PER_ROW + DIRECT_SLOTS_AT_LEAST)
        slots->form = RB_SLOTS_DIRECT;
    else
        slots->form = RB_SLOTS_EXACT;
    int tag_bits = slots->form == RB_SLOTS_HASHED  ? LEAST_TAG_BITS
                   : slots->form == RB_SLOTS_EXACT ? 64 - __builtin_clzll(span)
                                                   : 1;
    slots->hint_bits = RB_MAX(RB_MIN(hint_bits, 63 - payload_bits - tag_bits), 0);
    slots->tag_unit = slots->seen_bit << (1 + slots->hint_bits);
    return RB_OK;
}

static bool is_narrow(const rb_slots *slots) {
    return slots->form == RB_SLOTS_DIRECT && slots->tag_unit <= UINT64_C(1) << 32;
}

static int64_t bytes_of(const rb_slots *slots) {
    size_t width = is_narrow(slots) ? sizeof *slots->narrow : sizeof *slots->wide;
    return (slots->count + 1) * (int64_t)width;
}

static int64_t copy_bytes(const rb_slots *slots) {
    return slots->count * (int64_t)slots->copies.stride;
}

int64_t rb_slots_size(rb_slots *slots, int64_t keys) {
    slots->count = slots->form == RB_SLOTS_DIRECT ? (int64_t)slots->numbering.span
                                                  : (keys / KEYS_PER_BUCKET + 1) * RB_BUCKET_SLOTS;
    return bytes_of(slots) + copy_bytes(slots);
}

typedef struct {
    volatile char *bytes;
    int64_t size;
} region;

/* Threads that fault on one huge page all clear it, and a prefetch skips a page that is absent. */
static rb_status touch_pages(rb_ctx *ctx, void *state, int64_t part) {
    (void)ctx;
    const region *memory = state;
    int64_t skew = (int64_t)((uintptr_t)memory->bytes % TOUCH_BYTES);
    int64_t end = RB_MIN((part + 1) * TOUCH_BYTES - skew, memory->size);
    for (int64_t at = RB_MAX(part * TOUCH_BYTES - skew, 0); at < end; at += PAGE_BYTES)
        memory->bytes[at] = 0;
    return RB_OK;
}

static rb_status allocate_present(rb_ctx *ctx, int64_t size, char **bytes) {
    RB_NEW(ctx, *bytes, size);
    return rb_parallel(ctx, rb_parts_of(size, TOUCH_BYTES), touch_pages, &(region){*bytes, size});
}

rb_status rb_slots_allocate(rb_ctx *ctx, rb_slots *slots) {
    char *memory;
    RB_TRY(allocate_present(ctx, bytes_of(slots), &memory));
    if (is_narrow(slots))
        slots->narrow = (uint32_t *)memory;
    else
        slots->wide = (uint64_t *)memory;
    slots->full = false;
    return copy_bytes(slots) ? allocate_present(ctx, copy_bytes(slots), &slots->copies.rows)
                             : RB_OK;
}

/* One block on its way through the table. */
typedef struct {
    rb_slots *slots;
    const rb_key_block *block;
    const uint64_t *entries; /* NULL unless inserting */
    rb_slot_hits *hits;
    uint64_t tags[RB_BLOCK_ROWS]; /* 0 where a row cannot match */
} search;

/* To INSERT_ALONE, no other thread may have a key of the block, which spares a costly swap. */
typedef enum { FIND, VISIT, INSERT, INSERT_ALONE } purpose;

/* `slots` is a copy, in which the compiler can see which width is in use. */
RB_INLINE void search_direct(const rb_slots *slots, int32_t rows, const uint64_t *entries,
                             purpose aim, rb_slot_hits *restrict hits) {
    const char *memory = slots->narrow ? (const char *)slots->narrow : (const char *)slots->wide;
    int64_t width = slots->narrow ? sizeof *slots->narrow : sizeof *slots->wide;
    for (int32_t i = 0; i < RB_MIN(rows, AHEAD); i++)
        __builtin_prefetch(memory + hits->slots[i] * width);
    for (int32_t i = 0; i < rows; i++) {
        if (i + AHEAD < rows)
            __builtin_prefetch(memory + hits->slots[i + AHEAD] * width);
        int64_t slot = hits->slots[i];
        uint64_t value = rb_slot_load(slots, slot);
        if (aim == INSERT && value == 0 && slot != slots->count &&
            !rb_slot_swap(slots, slot, 0, entries[i]))
            value = rb_slot_load(slots, slot);
        if (aim == INSERT_ALONE && value == 0 && slot != slots->count)
            rb_slot_store(slots, slot, entries[i]);
        if (aim == VISIT && value != 0 && !(value & slots->seen_bit))
            rb_slot_store(slots, slot, value | slots->seen_bit);
        hits->payloads[i] = rb_slot_payload(slots, value);
    }
}

/* Leaves the first slot of each row's home bucket in hits->slots. */
static void address(search *self) {
    const rb_slots *slots = self->slots;
    int32_t rows = self->block->rows;
    uint64_t hashes[RB_BLOCK_ROWS];
    uint64_t tag_unit = slots->tag_unit;
    if (slots->form == RB_SLOTS_EXACT) {
        uint64_t none = slots->numbering.span;
        rb_number_keys(&slots->numbering, self->block, slots->nulls, hashes);
        for (int32_t i = 0; i < rows; i++) {
            self->tags[i] = hashes[i] == none ? 0 : (hashes[i] + 1) * tag_unit;
            hashes[i] = rb_mix(hashes[i]);
        }
        rb_weaken_hashes(hashes, rows);
    } else {
        bool usable[RB_BLOCK_ROWS];
        rb_keys_usable(self->block, slots->nulls, usable);
        rb_hash_keys(self->block, 0, hashes);
        rb_weaken_hashes(hashes, rows);
        for (int32_t i = 0; i < rows; i++)
            self->tags[i] = (hashes[i] * tag_unit | RB_SIGN_BIT) & -(uint64_t)usable[i];
    }
    uint64_t buckets = (uint64_t)slots->count / RB_BUCKET_SLOTS;
    for (int32_t i = 0; i < rows; i++)
        self->hits->slots[i] = (int64_t)rb_hash_below(hashes[i], buckets) * RB_BUCKET_SLOTS;
}

/* The first slot of a bucket that is empty or has the tag; RB_BUCKET_SLOTS if none is. */
typedef int (*scan_fn)(const uint64_t *bucket, uint64_t tag, uint64_t tag_mask);

static inline int scan_scalar(const uint64_t *bucket, uint64_t tag, uint64_t tag_mask) {
    unsigned stops = 1U << RB_BUCKET_SLOTS;
    for (int i = 0; i < RB_BUCKET_SLOTS; i++) {
        uint64_t held = __atomic_load_n(&bucket[i], __ATOMIC_RELAXED) & tag_mask;
        stops |= (unsigned)((held == tag) | (held == 0)) << i;
    }
    return __builtin_ctz(stops);
}

/* Walks from slot `at`, the start of a bucket, to the first one that is empty or has the tag. */
RB_INLINE int64_t walk(const uint64_t *wide, int64_t count, int64_t at, uint64_t tag,
                       uint64_t tag_mask, scan_fn scan) {
    for (int64_t left = count; left > 0; left -= RB_BUCKET_SLOTS) {
        int stop = scan(wide + at, tag, tag_mask);
        if (__builtin_expect(stop < RB_BUCKET_SLOTS, 1))
            return at + stop;
        at = at + RB_BUCKET_SLOTS == count ? 0 : at + RB_BUCKET_SLOTS;
    }
    return count;
}

RB_INLINE void search_buckets(search *self, scan_fn scan, bool inserting) {
    uint64_t *wide = self->slots->wide;
    int64_t count = self->slots->count;
    uint64_t payload_mask = self->slots->seen_bit - 1;
    uint64_t tag_mask = -self->slots->tag_unit;
    rb_slot_hits *hits = self->hits;
    int32_t rows = self->block->rows;
    for (int32_t i = 0; i < RB_MIN(rows, AHEAD); i++)
        __builtin_prefetch(&wide[hits->slots[i]]);
    for (int32_t i = 0; i < rows; i++) {
        if (i + AHEAD < rows)
            __builtin_prefetch(&wide[hits->slots[i + AHEAD]]);
        uint64_t tag = self->tags[i];
        int64_t at;
        uint64_t value;
        do {
            at = tag ? walk(wide, count, hits->slots[i], tag, tag_mask, scan) : count;
            value = __atomic_load_n(&wide[at], __ATOMIC_RELAXED);
            if (inserting && value == 0 && at != count)
                value = __sync_val_compare_and_swap(&wide[at], 0, tag | self->entries[i]);
        } while (inserting && value != 0 && (value & tag_mask) != tag);
        if (inserting && at == count && tag)
            self->slots->full = true;
        hits->slots[i] = at;
        hits->payloads[i] = (rb_row)(value & payload_mask) - 1;
    }
}

RB_INLINE void search_buckets_with(search *self, scan_fn scan) {
    if (!self->entries)
        search_buckets(self, scan, false);
    else
        search_buckets(self, scan, true);
}

static void search_scalar(search *self) { search_buckets_with(self, scan_scalar); }

#if RB_HAS_AVX2
RB_TARGET_AVX2 static inline unsigned stops_avx2(const uint64_t *four, __m256i tag, __m256i mask) {
    __m256i held = _mm256_and_si256(_mm256_loadu_si256((const __m256i *)four), mask);
    __m256i stops = _mm256_or_si256(_mm256_cmpeq_epi64(held, tag),
                                    _mm256_cmpeq_epi64(held, _mm256_setzero_si256()));
    return (unsigned)_mm256_movemask_pd(_mm256_castsi256_pd(stops));
}

RB_TARGET_AVX2 static inline int scan_avx2(const uint64_t *bucket, uint64_t tag,
                                           uint64_t tag_mask) {
    __m256i tags = _mm256_set1_epi64x((long long)tag);
    __m256i masks = _mm256_set1_epi64x((long long)tag_mask);
    return __builtin_ctz(stops_avx2(bucket, tags, masks) |
                         stops_avx2(bucket + 4, tags, masks) << 4 | 1U << RB_BUCKET_SLOTS);
}

RB_TARGET_AVX2 static void search_avx2(search *self) { search_buckets_with(self, scan_avx2); }
#else
#define search_avx2 search_scalar
#endif

static rb_row row_of(const rb_slots *slots, rb_row payload) {
    if (!slots->listed_rows || payload == RB_NO_ROW)
        return payload;
    return slots->listed_rows[(size_t)payload * slots->list_stride] & RB_LISTED_ROW_MASK;
}

static bool same_key(const search *self, int32_t i, rb_row payload) {
    const rb_key_block *block = self->block;
    rb_row row = row_of(self->slots, payload);
    for (int key = 0; key < block->key_count; key++)
        if (rb_compare(block->fields[key].type.kind, &block->columns[key], block->first + i,
                       rb_table_chunk(self->slots->table, key, row), rb_row_index(row)))
            return false;
    return true;
}

/* Goes on from a slot whose tag matched by chance. */
static void search_on(search *self, int32_t i) {
    rb_slots *slots = self->slots;
    bool inserting = self->entries != NULL;
    int64_t at = self->hits->slots[i];
    for (int64_t left = slots->count; left > 0; left--) {
        at = at + 1 == slots->count ? 0 : at + 1;
        uint64_t value = rb_slot_load(slots, at);
        if (inserting && value == 0)
            value =
                __sync_val_compare_and_swap(&slots->wide[at], 0, self->tags[i] | self->entries[i]);
        self->hits->slots[i] = at;
        self->hits->payloads[i] = rb_slot_payload(slots, value);
        if (value == 0 || ((value & -slots->tag_unit) == self->tags[i] &&
                           same_key(self, i, self->hits->payloads[i])))
            return;
    }
    self->hits->slots[i] = slots->count;
    self->hits->payloads[i] = RB_NO_ROW;
    if (inserting)
        slots->full = true;
}

/* Stores the keys that are new, and clears the `doubtful` payloads that a copy confirms. */
static void consult_copies(const search *self, rb_row *doubtful) {
    const rb_slot_hits *hits = self->hits;
    uint16_t matched[RB_BLOCK_ROWS], added[RB_BLOCK_ROWS];
    int32_t matches = 0, additions = 0;
    for (int32_t i = 0; i < self->block->rows; i++) {
        matched[matches] = added[additions] = (uint16_t)i;
        matches += doubtful[i] != RB_NO_ROW;
        additions += (doubtful[i] == RB_NO_ROW) & (hits->slots[i] != self->slots->count);
    }
    const rb_key_copies *copies = &self->slots->copies;
    if (self->entries)
        rb_key_copies_store(copies, self->block, hits->slots, added, additions);
    matches = rb_key_copies_confirm(copies, self->block, hits->slots, matched, matches);
    for (int32_t at = 0; at < matches; at++)
        doubtful[matched[at]] = RB_NO_ROW;
}

static void verify(search *self) {
    const rb_key_block *block = self->block;
    rb_row rows[RB_BLOCK_ROWS];
    memcpy(rows, self->hits->payloads, (size_t)block->rows * sizeof *rows);
    if (self->slots->copies.stride)
        consult_copies(self, rows);
    rb_row all = RB_NO_ROW;
    for (int32_t i = 0; i < block->rows; i++)
        all &= rows[i];
    if (all == RB_NO_ROW)
        return;
    for (int32_t i = 0; self->slots->listed_rows && i < block->rows; i++)
        rows[i] = row_of(self->slots, rows[i]);
    bool unequal[RB_BLOCK_ROWS] = {0};
    for (int key = 0; key < block->key_count; key++)
        rb_mark_unequal(block, key, self->slots->table, rows, unequal);
    if (!memchr(unequal, true, (size_t)block->rows))
        return;
    for (int32_t i = 0; i < block->rows; i++)
        if (unequal[i])
            search_on(self, i);
}

static void search_hashed(rb_slots *slots, const rb_key_block *block, const uint64_t *entries,
                          rb_slot_hits *hits) {
    static void (*const twins[RB_SIMD_LEVELS])(search *) = {search_scalar, search_avx2};
    search self;
    self.slots = slots;
    self.block = block;
    self.entries = entries;
    self.hits = hits;
    address(&self);
    twins[rb_simd_level()](&self);
    if (slots->form == RB_SLOTS_HASHED)
        verify(&self);
}

static void note_seen(const rb_slots *slots, int32_t rows, const rb_slot_hits *hits) {
    rb_slots local = {.wide = slots->wide, .seen_bit = slots->seen_bit};
    for (int32_t i = 0; i < rows; i++) {
        uint64_t value = rb_slot_load(&local, hits->slots[i]);
        if (hits->payloads[i] != RB_NO_ROW && !(value & local.seen_bit))
            rb_slot_store(&local, hits->slots[i], value | local.seen_bit);
    }
}

RB_INLINE void search_block(rb_slots *slots, const rb_key_block *block, const uint64_t *entries,
                            purpose aim, rb_slot_hits *hits) {
    if (slots->form != RB_SLOTS_DIRECT) {
        search_hashed(slots, block, entries, hits);
        if (aim == VISIT)
            note_seen(slots, block->rows, hits);
        return;
    }
    rb_number_keys(&slots->numbering, block, slots->nulls, (uint64_t *)hits->slots);
    rb_slots local = {.seen_bit = slots->seen_bit, .count = slots->count};
    if (slots->narrow) {
        local.narrow = slots->narrow;
        search_direct(&local, block->rows, entries, aim, hits);
    } else {
        local.wide = slots->wide;
        search_direct(&local, block->rows, entries, aim, hits);
    }
}

void rb_slots_find(const rb_slots *slots, const rb_key_block *block, rb_slot_hits *hits) {
    search_block((rb_slots *)slots, block, NULL, FIND, hits);
}

void rb_slots_visit(const rb_slots *slots, const rb_key_block *block, rb_slot_hits *hits) {
    search_block((rb_slots *)slots, block, NULL, VISIT, hits);
}

void rb_slots_insert(rb_slots *slots, const rb_key_block *block, const uint64_t *entries,
                     rb_slot_hits *hits) {
    if (slots->numbering.facet_count == 1 && !slots->numbering.facets->mingled)
        search_block(slots, block, entries, INSERT_ALONE, hits);
    else
        search_block(slots, block, entries, INSERT, hits);
}
