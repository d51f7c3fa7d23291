#include "kernel/history/heads.h"

#include <limits.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "kernel/relational/compare.h"

enum { AHEAD = 24, ORDER_BITS = 12, ORDERED_ROWS = 2048 };

/* Hashes are spread evenly over a batch's span, so scaling one gives its slot. */
typedef struct {
    int64_t first;
    int64_t last;
    uint64_t scale;
    const rb_head *records;
    const uint16_t *_Atomic slots; /* NULL until verified */
    int32_t rows;
} head_batch;

/* For each value of a hash's top bits, the first batch of a run that may hold it. */
typedef struct {
    int32_t *batches;
    int shift;
    int32_t end;
} run_guide;

struct rb_heads {
    const rb_shape *shape;
    const rb_stack *stack;
    head_batch *batches;
    run_guide *guides;
    /* May be NULL. By a hash's top bits: which runs may hold it, the oldest aside. */
    uint8_t *holders;
    int holder_shift;
};

RB_INLINE uint32_t checksum_of(const rb_head *head) {
    return (uint32_t)XXH3_64bits(head, offsetof(rb_head, check));
}

rb_status rb_heads_seal(rb_ctx *ctx, const rb_shape *shape, const rb_column *keys, rb_head *heads,
                        int32_t count) {
    int64_t *hashes;
    RB_TRY(rb_hash_stored_keys(ctx, shape, keys, count, &hashes));
    for (int32_t i = 0; i < count; i++) {
        heads[i].hash = hashes[i];
        heads[i].check = checksum_of(&heads[i]);
    }
    return RB_OK;
}

static uint64_t scale_for(int64_t first, int64_t last, int32_t rows) {
    rb_uint128 scale =
        ((rb_uint128)rows << 64) / ((rb_uint128)((uint64_t)last - (uint64_t)first) + 1);
    return (uint64_t)RB_MIN(scale, UINT64_MAX);
}

RB_INLINE int32_t slot_of(int64_t hash, int64_t first, uint64_t scale) {
    return (int32_t)((rb_uint128)((uint64_t)hash - (uint64_t)first) * scale >> 64);
}

rb_status rb_heads_add_slots(rb_ctx *ctx, const rb_batch *heads, int columns, rb_batch *out) {
    const rb_head *records = heads->columns[RB_HEADS_RECORD].values;
    int32_t rows = heads->rows;
    uint64_t scale = scale_for(records[0].hash, records[rows - 1].hash, rows);
    uint16_t *slots;
    RB_ALLOC(ctx, slots, rows);
    memset(slots, 0xff, (size_t)rows * sizeof *slots);
    for (int32_t row = rows - 1; row >= 0; row--)
        slots[slot_of(records[row].hash, records[0].hash, scale)] = (uint16_t)row;
    uint16_t next = (uint16_t)(rows - 1);
    for (int32_t slot = rows - 1; slot >= 0; slot--)
        slots[slot] = next = RB_MIN(slots[slot], next);
    RB_TRY(rb_batch_slice(ctx, heads, columns, 0, rows, out));
    out->columns[RB_HEADS_SLOT] = rb_column_of(slots, sizeof *slots);
    return RB_OK;
}

static rb_status guide_run(rb_ctx *ctx, const rb_stack *stack, int run, run_guide *guide) {
    int32_t batch = (int32_t)stack->runs[run];
    guide->end = (int32_t)stack->runs[run + 1];
    guide->shift = __builtin_clzll((uint64_t)(guide->end - batch)) - 3;
    uint64_t entries = UINT64_C(1) << (64 - guide->shift);
    RB_ALLOC(ctx, guide->batches, entries);
    for (uint64_t top = 0; top < entries; top++) {
        while (batch + 1 < guide->end &&
               rb_hash_rank(stack->spans[batch].last) >> guide->shift < top)
            batch++;
        guide->batches[top] = batch;
    }
    return RB_OK;
}

rb_status rb_heads_open(rb_ctx *ctx, const rb_shape *shape, const rb_stack *stack, rb_heads **out) {
    rb_heads *heads;
    RB_NEW(ctx, heads, 1);
    *heads = (rb_heads){.shape = shape, .stack = stack};
    RB_NEW(ctx, heads->batches, stack->batch_count);
    for (int64_t i = 0; i < stack->batch_count; i++) {
        const rb_span *span = &stack->spans[i];
        rb_column records;
        RB_TRY(stack->loader.load(ctx, stack->loader.state, i, RB_HEADS_RECORD, false, &records));
        heads->batches[i] =
            (head_batch){.first = span->first,
                         .last = span->last,
                         .scale = scale_for(span->first, span->last, (int32_t)span->rows),
                         .records = records.values,
                         .rows = (int32_t)span->rows};
    }
    RB_NEW(ctx, heads->guides, stack->run_count);
    for (int run = 0; run < stack->run_count; run++)
        RB_TRY(guide_run(ctx, stack, run, &heads->guides[run]));
    *out = heads;
    return RB_OK;
}

const rb_stack *rb_heads_stack(const rb_heads *heads) { return heads->stack; }

RB_INLINE uint8_t bit_of_run(int run) { return (uint8_t)(1U << run % CHAR_BIT); }

RB_INLINE uint8_t *holders_of(const rb_heads *heads, int64_t hash) {
    return &heads->holders[rb_hash_rank(hash) >> heads->holder_shift];
}

/* The records are verified, as a damaged hash would let an older head show through. */
static rb_status note_holders(rb_ctx *ctx, void *state, int64_t part) {
    const rb_heads *heads = state;
    const rb_stack *stack = heads->stack;
    int64_t batch = stack->runs[1] + part;
    int run = 1;
    while (stack->runs[run + 1] <= batch)
        run++;
    const rb_column *records;
    RB_TRY(rb_stack_column(ctx, stack, batch, RB_HEADS_RECORD, &records));
    for (int32_t row = 0; row < stack->spans[batch].rows; row++)
        __atomic_fetch_or(holders_of(heads, ((const rb_head *)records->values)[row].hash),
                          bit_of_run(run), __ATOMIC_RELAXED);
    return RB_OK;
}

rb_status rb_heads_expect(rb_ctx *ctx, rb_heads *heads, int64_t probes) {
    const rb_stack *stack = heads->stack;
    if (stack->run_count < 3)
        return RB_OK;
    int64_t newer = stack->starts[stack->batch_count] - stack->starts[stack->runs[1]];
    int shift = __builtin_clzll((uint64_t)newer) - 1;
    int64_t slots = INT64_C(1) << (64 - shift);
    if (probes * (stack->run_count - 1) < 2 * newer || slots > rb_memory_left(ctx) / 4)
        return RB_OK;
    heads->holder_shift = shift;
    RB_NEW(ctx, heads->holders, slots);
    return rb_parallel(ctx, stack->batch_count - stack->runs[1], note_holders, heads);
}

static rb_status fail_damaged(rb_ctx *ctx, const rb_heads *heads, int64_t batch) {
    const rb_loader *loader = &heads->stack->loader;
    return loader->fail_damaged(ctx, loader->state, batch);
}

static rb_status load_slots(rb_ctx *ctx, const rb_heads *heads, int32_t batch) {
    const rb_column *slots;
    RB_TRY(rb_stack_column(ctx, heads->stack, batch, RB_HEADS_SLOT, &slots));
    heads->batches[batch].slots = slots->values;
    return RB_OK;
}

typedef struct {
    const rb_heads *heads;
    const rb_column *keys;
    rb_row *locations;
    const rb_digest *tracked;
    uint8_t *findings;
} probe;

/* One key's way through one run. Each step prefetches what the next one reads. */
typedef struct {
    int64_t hash;
    int32_t row;
    int32_t batch; /* -1 if the run cannot hold the key */
    int32_t at;    /* its slot, and then the slot's first record */
    bool hit;
    uint8_t holders;
} cursor;

static rb_status key_matches(rb_ctx *ctx, const probe *self, int32_t row, rb_row location,
                             bool *matches) {
    const rb_stack *stack = self->heads->stack;
    *matches = true;
    for (int i = 0; i < self->heads->shape->key_count && *matches; i++)
        RB_TRY(
            rb_stack_equals(ctx, stack, RB_HEADS_KEYS + i, location, &self->keys[i], row, matches));
    return RB_OK;
}

/* Walks from the slot's first record. A hit rests on its own record alone, a miss on all that it
 * passed. With `compare_keys` false, the first record with the hash counts as the hit. */
RB_INLINE rb_status walk(rb_ctx *ctx, const probe *self, cursor *from, bool compare_keys) {
    const rb_head *records = self->heads->batches[from->batch].records;
    int32_t last = self->heads->batches[from->batch].rows - 1;
    int64_t hash = from->hash;
    int32_t start = RB_MIN(from->at, last);
    int32_t at = start;
    /* Most walks end within two steps, which are cheaper to take than to predict. */
    at += (at < last) & (records[at].hash < hash);
    at += (at < last) & (records[at].hash < hash);
    while (at < last && records[at].hash < hash)
        at++;
    for (; at <= last && records[at].hash == hash; at++) {
        from->hit = true;
        if (records[at].check != checksum_of(&records[at]))
            return fail_damaged(ctx, self->heads, from->batch);
        if (compare_keys)
            RB_TRY(key_matches(ctx, self, from->row, rb_row_id(from->batch, at), &from->hit));
        if (!from->hit)
            continue;
        self->locations[from->row] = rb_row_id(from->batch, at);
        bool unchanged =
            self->tracked && (records[at].current & !records[at].placeholder &
                              rb_digest_equal(records[at].tracked, self->tracked[from->row]));
        self->findings[from->row] = (uint8_t)(records[at].current + unchanged);
        return RB_OK;
    }
    for (; start <= RB_MIN(at, last); start++)
        if (records[start].check != checksum_of(&records[start]))
            return fail_damaged(ctx, self->heads, from->batch);
    return RB_OK;
}

/* Compares the keys of the hits in full. Gathering the stored ones overlaps their cache misses. */
static rb_status confirm_hits(rb_ctx *ctx, const probe *self, cursor *cursors, int32_t count) {
    const rb_stack *stack = self->heads->stack;
    rb_row *hits;
    RB_ALLOC(ctx, hits, count);
    for (int32_t i = 0; i < count; i++)
        hits[i] = cursors[i].hit ? self->locations[cursors[i].row] : RB_NO_ROW;
    for (int key = 0; key < self->heads->shape->key_count; key++) {
        rb_kind kind = stack->schema.fields[RB_HEADS_KEYS + key].type.kind;
        rb_column stored;
        RB_TRY(rb_stack_gather(ctx, stack, RB_HEADS_KEYS + key, hits, count, &stored));
        for (int32_t i = 0; i < count; i++)
            if (hits[i] != RB_NO_ROW &&
                rb_compare(kind, &self->keys[key], cursors[i].row, &stored, i) != 0) {
                self->locations[cursors[i].row] = RB_NO_ROW;
                self->findings[cursors[i].row] = RB_FOUND_NOT_CURRENT;
                RB_TRY(walk(ctx, self, &cursors[i], true));
            }
    }
    return RB_OK;
}

RB_INLINE rb_status aim(rb_ctx *ctx, const rb_heads *heads, const run_guide *guide, cursor *key) {
    int32_t at = guide->batches[rb_hash_rank(key->hash) >> guide->shift];
    while (at + 1 < guide->end && heads->batches[at].last < key->hash)
        at++;
    const head_batch *batch = &heads->batches[at];
    key->batch = -1;
    if (key->hash < batch->first || key->hash > batch->last)
        return RB_OK;
    if (!batch->slots)
        RB_TRY(load_slots(ctx, heads, at));
    key->batch = at;
    key->at = slot_of(key->hash, batch->first, batch->scale);
    __builtin_prefetch(batch->slots + key->at);
    return RB_OK;
}

RB_INLINE void fetch(const probe *self, cursor *key) {
    const head_batch *batch = &self->heads->batches[key->batch];
    key->at = batch->slots[key->at];
    const char *record = (const char *)(batch->records + key->at);
    __builtin_prefetch(record);
    __builtin_prefetch(record + 64);
    __builtin_prefetch(record + 2 * sizeof(rb_head) - 1);
    if (self->tracked)
        __builtin_prefetch(&self->tracked[key->row]);
}

static rb_status probe_run(rb_ctx *ctx, const probe *self, int run, cursor *cursors,
                           int32_t count) {
    const run_guide *guide = &self->heads->guides[run];
    for (int32_t i = -2 * AHEAD; i < count; i++) {
        if (i + 2 * AHEAD < count)
            RB_TRY(aim(ctx, self->heads, guide, &cursors[i + 2 * AHEAD]));
        if ((uint32_t)(i + AHEAD) < (uint32_t)count && cursors[i + AHEAD].batch >= 0)
            fetch(self, &cursors[i + AHEAD]);
        if (i >= 0 && cursors[i].batch >= 0)
            RB_TRY(walk(ctx, self, &cursors[i], false));
    }
    return self->heads->shape->hash_is_key ? RB_OK : confirm_hits(ctx, self, cursors, count);
}

/* Reading at random mostly waits for address translation. Roughly ascending, keys share pages. */
static void put_in_order(const int64_t *hashes, int32_t rows, cursor *cursors) {
    if (rows < ORDERED_ROWS) {
        for (int32_t row = 0; row < rows; row++)
            cursors[row] = (cursor){.hash = hashes[row], .row = row};
        return;
    }
    int32_t next[(1 << ORDER_BITS) + 1] = {0};
    for (int32_t row = 0; row < rows; row++)
        next[(rb_hash_rank(hashes[row]) >> (64 - ORDER_BITS)) + 1]++;
    for (int bucket = 0; bucket < 1 << ORDER_BITS; bucket++)
        next[bucket + 1] += next[bucket];
    for (int32_t row = 0; row < rows; row++)
        cursors[next[rb_hash_rank(hashes[row]) >> (64 - ORDER_BITS)]++] =
            (cursor){.hash = hashes[row], .row = row};
}

/* Probes each run but the oldest for the keys that it may hold. */
static rb_status probe_holders(rb_ctx *ctx, const probe *self, const cursor *all, int32_t rows) {
    cursor *doubtful;
    cursor *chosen;
    RB_ALLOC(ctx, doubtful, rows);
    RB_ALLOC(ctx, chosen, rows);
    int32_t count = 0;
    for (int32_t i = 0; i < rows; i++) {
        __builtin_prefetch(holders_of(self->heads, all[RB_MIN(i + AHEAD, rows - 1)].hash));
        uint8_t holders = *holders_of(self->heads, all[i].hash);
        doubtful[count] = all[i];
        doubtful[count].holders = holders;
        count += holders != 0;
    }
    for (int run = self->heads->stack->run_count - 1; run > 0; run--) {
        int32_t probes = 0;
        for (int32_t i = 0; i < count; i++)
            if (doubtful[i].holders & bit_of_run(run) &&
                self->locations[doubtful[i].row] == RB_NO_ROW)
                chosen[probes++] = doubtful[i];
        RB_TRY(probe_run(ctx, self, run, chosen, probes));
    }
    return RB_OK;
}

static int32_t drop_found(const probe *self, cursor *cursors, int32_t count) {
    int32_t left = 0;
    for (int32_t i = 0; i < count; i++) {
        cursors[left] = cursors[i];
        left += self->locations[cursors[i].row] == RB_NO_ROW;
    }
    return left;
}

rb_status rb_heads_probe(rb_ctx *ctx, const rb_heads *heads, const rb_column *keys, int32_t rows,
                         rb_row *locations, const rb_digest *tracked, uint8_t *findings) {
    int64_t *hashes;
    cursor *pending;
    RB_TRY(rb_hash_stored_keys(ctx, heads->shape, keys, rows, &hashes));
    RB_ALLOC(ctx, pending, rows);
    put_in_order(hashes, rows, pending);
    for (int32_t row = 0; row < rows; row++)
        locations[row] = RB_NO_ROW;
    memset(findings, RB_FOUND_NOT_CURRENT, (size_t)rows);
    probe self = {heads, keys, locations, tracked, findings};
    int run = heads->stack->run_count - 1;
    if (heads->holders) {
        RB_TRY(probe_holders(ctx, &self, pending, rows));
        rows = drop_found(&self, pending, rows);
        run = 0;
    }
    for (; run >= 0; run--) {
        RB_TRY(probe_run(ctx, &self, run, pending, rows));
        rows = run ? drop_found(&self, pending, rows) : rows;
    }
    return RB_OK;
}

RB_INLINE const rb_head *record_at(const rb_heads *heads, rb_row location) {
    static const rb_head never_seen = {.sk = RB_NO_ID};
    return location == RB_NO_ROW
               ? &never_seen
               : &heads->batches[rb_row_batch(location)].records[rb_row_index(location)];
}

void rb_heads_read(const rb_heads *heads, const rb_row *locations, int32_t count, rb_head *out) {
    for (int32_t i = 0; i < count; i++) {
        const rb_head *ahead = record_at(heads, locations[RB_MIN(i + AHEAD, count - 1)]);
        __builtin_prefetch(ahead);
        __builtin_prefetch(&ahead->check);
        out[i] = *record_at(heads, locations[i]);
    }
}

rb_status rb_heads_find(rb_ctx *ctx, const rb_heads *heads, const rb_column *keys, int32_t rows,
                        rb_row *locations, rb_head *out) {
    uint8_t *findings;
    RB_ALLOC(ctx, findings, rows);
    RB_TRY(rb_heads_probe(ctx, heads, keys, rows, locations, NULL, findings));
    rb_heads_read(heads, locations, rows, out);
    return RB_OK;
}
