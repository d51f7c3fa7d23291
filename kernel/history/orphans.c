#include "kernel/history/orphans.h"

#include "kernel/history/digest.h"

enum { AHEAD = 16 };

/* A slot holds a row plus one under the top bits of its hash, so that zero is empty. */
#define ROW_MASK ((UINT64_C(1) << 44) - 1)

struct rb_orphans {
    const rb_shape *shape;
    const rb_stack *stack;
    _Atomic uint64_t *slots;
    uint64_t slot_count;
    uint8_t *claimed;
};

static rb_status hash_openings(rb_ctx *ctx, const rb_shape *shape, const rb_column *keys,
                               const int64_t *from, int32_t rows, uint64_t **out) {
    int64_t *hashes;
    RB_TRY(rb_hash_stored_keys(ctx, shape, keys, rows, &hashes));
    *out = (uint64_t *)hashes;
    for (int32_t row = 0; row < rows && shape->history; row++)
        (*out)[row] += (uint64_t)from[row] * UINT64_C(0x9e3779b97f4a7c15);
    return RB_OK;
}

static uint64_t first_slot(const rb_orphans *self, uint64_t hash) {
    return (uint64_t)((rb_uint128)(hash << 20) * self->slot_count >> 64);
}

static uint64_t next_slot(const rb_orphans *self, uint64_t slot) {
    return slot + 1 < self->slot_count ? slot + 1 : 0;
}

static rb_status index_batch(rb_ctx *ctx, void *state, int64_t batch) {
    rb_orphans *self = state;
    const rb_shape *shape = self->shape;
    int32_t rows = (int32_t)self->stack->spans[batch].rows;
    const rb_column *column;
    rb_column *keys;
    RB_ALLOC(ctx, keys, shape->key_count);
    for (int i = 0; i < shape->key_count; i++) {
        RB_TRY(rb_stack_column(ctx, self->stack, batch, RB_ROWS_DATA + shape->keys[i], &column));
        keys[i] = *column;
        RB_TRY(rb_column_resize(ctx, &keys[i], rows,
                                rb_type_width(&shape->data.schema.fields[shape->keys[i]].type)));
    }
    int64_t *from;
    RB_ALLOC(ctx, from, rows);
    for (int32_t row = 0; row < rows; row++)
        RB_TRY(rb_stack_int(ctx, self->stack, RB_ROWS_FROM, rb_row_id(batch, row), 0, &from[row]));
    uint64_t *hashes;
    RB_TRY(hash_openings(ctx, shape, keys, from, rows, &hashes));
    for (int32_t row = 0; row < rows; row++) {
        if (row + AHEAD < rows)
            __builtin_prefetch(&self->slots[first_slot(self, hashes[row + AHEAD])], 1);
        bool erased = true;
        for (int i = 0; i < shape->key_count; i++)
            erased &= !rb_is_valid(&keys[i], row);
        uint64_t entry = (hashes[row] & ~ROW_MASK) | (uint64_t)(rb_row_id(batch, row) + 1);
        uint64_t slot = first_slot(self, hashes[row]);
        while (!erased &&
               !atomic_compare_exchange_strong(&self->slots[slot], &(uint64_t){0}, entry))
            slot = next_slot(self, slot);
    }
    return RB_OK;
}

typedef struct {
    const rb_stack *stack;
    const int64_t *starts;
    atomic_bool found;
} start_search;

static rb_status find_start(rb_ctx *ctx, void *state, int64_t batch) {
    start_search *search = state;
    const rb_column *from;
    RB_TRY(rb_stack_column(ctx, search->stack, batch, RB_ROWS_FROM, &from));
    for (int32_t row = 0; row < search->stack->spans[batch].rows && !search->found; row++)
        if (rb_id_at(from, row) == search->starts[0] || rb_id_at(from, row) == search->starts[1])
            search->found = true;
    return RB_OK;
}

rb_status rb_orphans_index(rb_ctx *ctx, const rb_shape *shape, const rb_stack *stack,
                           const int64_t starts[2], rb_orphans **out) {
    start_search search = {stack, starts, !shape->history || shape->event_time};
    if (!search.found)
        RB_TRY(rb_parallel(ctx, stack->batch_count, find_start, &search));
    *out = NULL;
    if (!search.found)
        return RB_OK;
    int64_t rows = stack->starts[stack->batch_count];
    rb_orphans *self;
    RB_NEW(ctx, self, 1);
    *self = (rb_orphans){.shape = shape, .stack = stack, .slot_count = (uint64_t)rows * 3 / 2 + 1};
    RB_NEW(ctx, self->slots, self->slot_count);
    RB_NEW(ctx, self->claimed, rb_bitmap_bytes(rows));
    *out = self;
    return rb_parallel(ctx, stack->batch_count, index_batch, self);
}

static rb_status is_same_opening(rb_ctx *ctx, const rb_orphans *self, rb_row orphan,
                                 const rb_column *keys, int64_t from, int32_t row, bool *same) {
    const rb_shape *shape = self->shape;
    int64_t start;
    RB_TRY(rb_stack_int(ctx, self->stack, RB_ROWS_FROM, orphan, 0, &start));
    *same = !shape->history || start == from;
    for (int i = 0; i < shape->key_count && *same; i++)
        RB_TRY(rb_stack_equals(ctx, self->stack, RB_ROWS_DATA + shape->keys[i], orphan, &keys[i],
                               row, same));
    return RB_OK;
}

/* Of several, the one with the lowest surrogate key, whichever thread indexed it first. */
static rb_status find(rb_ctx *ctx, const rb_orphans *self, uint64_t hash, const rb_column *keys,
                      int64_t from, int32_t row, rb_row *found) {
    *found = RB_NO_ROW;
    for (uint64_t slot = first_slot(self, hash); self->slots[slot]; slot = next_slot(self, slot)) {
        uint64_t entry = self->slots[slot];
        rb_row orphan = (rb_row)(entry & ROW_MASK) - 1;
        bool same = false;
        if (!((entry ^ hash) & ~ROW_MASK) && (*found == RB_NO_ROW || orphan < *found))
            RB_TRY(is_same_opening(ctx, self, orphan, keys, from, row, &same));
        if (same)
            *found = orphan;
    }
    return RB_OK;
}

rb_status rb_orphans_claim(rb_ctx *ctx, rb_orphans *orphans, const rb_column *keys,
                           const int64_t *from, int32_t rows, int64_t *sks) {
    uint64_t *hashes;
    RB_TRY(hash_openings(ctx, orphans->shape, keys, from, rows, &hashes));
    for (int32_t row = 0; row < rows; row++) {
        if (row + AHEAD < rows)
            __builtin_prefetch(&orphans->slots[first_slot(orphans, hashes[row + AHEAD])]);
        rb_row found;
        RB_TRY(find(ctx, orphans, hashes[row], keys, from[row], row, &found));
        sks[row] = RB_NO_ID;
        if (found == RB_NO_ROW)
            continue;
        RB_TRY(rb_stack_int(ctx, orphans->stack, RB_ROWS_SK, found, RB_NO_ID, &sks[row]));
        rb_bit_set_shared(orphans->claimed, rb_stack_ordinal(orphans->stack, found));
    }
    return RB_OK;
}

int64_t rb_orphans_claimed(const rb_orphans *orphans) {
    return rb_bits_count(orphans->claimed, orphans->stack->starts[orphans->stack->batch_count]);
}

static rb_status produce_unclaimed(rb_ctx *ctx, void *state, int64_t part, rb_sink sink) {
    const rb_orphans *self = state;
    const rb_stack *stack = self->stack;
    rb_row *rows;
    RB_ALLOC(ctx, rows, stack->spans[part].rows);
    rb_batch batch = {0};
    for (int32_t row = 0; row < stack->spans[part].rows; row++)
        if (!rb_bit(self->claimed, stack->starts[part] + row))
            rows[batch.rows++] = rb_row_id(part, row);
    RB_ALLOC(ctx, batch.columns, stack->schema.count);
    for (int i = 0; i < stack->schema.count; i++)
        RB_TRY(rb_stack_gather(ctx, stack, i, rows, batch.rows, &batch.columns[i]));
    return rb_push(ctx, sink, &batch);
}

rb_status rb_orphans_unclaimed(rb_ctx *ctx, rb_orphans *orphans, rb_stream **out) {
    return rb_stream_of_parts(ctx, orphans->stack->schema, orphans->stack->name,
                              orphans->stack->batch_count, produce_unclaimed, orphans, out);
}
