/* Heads from rows: rebuilding them when digests change, and checking that the two agree. */
#include "kernel/history/piece.h"
#include "kernel/history/versions.h"

typedef struct {
    const rb_shape *shape;
    const rb_stack *rows;
} rebuilding;

static rb_status read_last_versions(rb_ctx *ctx, const rebuilding *self, const rb_head *heads,
                                    int32_t count, rb_column *data) {
    rb_row *locations;
    RB_ALLOC(ctx, locations, count);
    for (int32_t row = 0; row < count; row++) {
        locations[row] = RB_NO_ROW;
        if (heads[row].sk != RB_NO_ID)
            RB_TRY(rb_stack_locate(ctx, self->rows, heads[row].sk, &locations[row]));
    }
    for (int i = 0; i < self->shape->data.schema.count; i++)
        RB_TRY(rb_stack_gather(ctx, self->rows, RB_ROWS_DATA + i, locations, count, &data[i]));
    return RB_OK;
}

static rb_status rebuild_batch(rb_ctx *ctx, void *state, const rb_batch *in, rb_sink sink) {
    const rebuilding *self = state;
    const rb_shape *shape = self->shape;
    rb_head *heads;
    rb_overwritten *overwritten;
    rb_column *data;
    RB_ALLOCATED(ctx, heads,
                 rb_arena_copy(ctx->arena, in->columns[RB_HEADS_RECORD].values,
                               (size_t)in->rows * sizeof *heads));
    RB_ALLOC(ctx, overwritten, in->rows);
    RB_ALLOC(ctx, data, shape->data.schema.count);
    RB_TRY(read_last_versions(ctx, self, heads, in->rows, data));
    rb_digest *digests[RB_OVERWRITTEN_IN_CURRENT + 1];
    for (int i = 0; i < RB_COUNT(digests); i++)
        RB_TRY(rb_digest_rows(ctx, shape, (rb_treatment)i, data, in->rows, &digests[i]));
    for (int32_t row = 0; row < in->rows; row++) {
        heads[row].tracked = digests[RB_TRACKED][row];
        overwritten[row] =
            (rb_overwritten){digests[RB_OVERWRITTEN][row], digests[RB_OVERWRITTEN_IN_CURRENT][row]};
    }
    RB_TRY(rb_heads_seal(ctx, shape, in->columns + RB_HEADS_KEYS, heads, in->rows));
    rb_batch out;
    RB_TRY(rb_batch_slice(ctx, in, shape->heads.schema.count, 0, in->rows, &out));
    out.columns[RB_HEADS_RECORD] = rb_column_of(heads, sizeof *heads);
    if (shape->overwrites)
        out.columns[RB_HEADS_OVERWRITTEN] = rb_column_of(overwritten, sizeof *overwritten);
    return rb_push(ctx, sink, &out);
}

rb_status rb_heads_rebuild(rb_ctx *ctx, const rb_shape *shape, const rb_stack *heads,
                           const rb_stack *rows, rb_stream **out) {
    rebuilding *self;
    RB_NEW(ctx, self, 1);
    *self = (rebuilding){shape, rows};
    rb_stream *old;
    RB_TRY(rb_stack_scan(ctx, heads, NULL, 0, &old));
    return rb_stream_map(ctx, old, shape->heads.schema, rebuild_batch, self, out);
}

typedef struct {
    const rb_shape *shape;
    const rb_stored *stored;
    atomic_llong current;
} audit;

/* Stored rows as an adoption takes them. Erased ones belong to no key. */
static rb_status as_versions(rb_ctx *ctx, void *state, const rb_batch *in, rb_sink sink) {
    const rb_shape *shape = ((const audit *)state)->shape;
    rb_batch out;
    int64_t *starts;
    uint8_t *ops;
    RB_TRY(rb_blank_batch(ctx, &shape->events.schema, in->rows, &out));
    RB_ALLOC(ctx, starts, in->rows);
    RB_ALLOC(ctx, ops, in->rows);
    for (int32_t row = 0; row < in->rows; row++) {
        starts[row] = rb_int_at(shape->time_type.kind, &in->columns[RB_ROWS_FROM], row);
        ops[row] =
            rb_key_is_null(shape, in->columns + RB_ROWS_DATA, row) ? RB_OP_REJECTED : RB_OP_UPSERT;
    }
    out.columns[RB_EVENTS_ID] = in->columns[RB_ROWS_SK];
    out.columns[RB_EVENTS_OP] = rb_column_of(ops, sizeof *ops);
    out.columns[RB_EVENTS_TIME] = rb_column_of(starts, sizeof *starts);
    out.columns[RB_EVENTS_END] = in->columns[shape->rows.schema.count];
    for (int i = 0; i < shape->key_count; i++)
        out.columns[shape->events_data + shape->keys[i]] =
            in->columns[RB_ROWS_DATA + shape->keys[i]];
    return rb_push(ctx, sink, &out);
}

static rb_status fail_index(rb_ctx *ctx, const audit *self) {
    return RB_FAIL(ctx, RB_FAILED, "%s is damaged: its index disagrees with its rows",
                   self->stored->rows->name);
}

/* Each open row must be the one that its key's head names, with the digest that the head has. */
static rb_status compare_with_heads(rb_ctx *ctx, void *state, const rb_batch *in) {
    audit *self = state;
    const rb_column *data = in->columns + RB_ROWS_DATA;
    rb_column *keys;
    rb_digest *digests;
    rb_row *locations;
    rb_head *heads;
    RB_ALLOC(ctx, locations, in->rows);
    RB_NEW(ctx, heads, in->rows);
    RB_TRY(rb_shape_keys(ctx, self->shape, data, &keys));
    RB_TRY(rb_digest_rows(ctx, self->shape, RB_TRACKED, data, in->rows, &digests));
    RB_TRY(rb_heads_find(ctx, self->stored->heads, keys, in->rows, locations, heads));
    int64_t current = 0;
    for (int32_t row = 0; row < in->rows; row++) {
        if (rb_key_is_null(self->shape, data, row))
            continue;
        if (!heads[row].current || heads[row].sk != rb_id_at(&in->columns[RB_ROWS_SK], row) ||
            !rb_digest_equal(heads[row].tracked, digests[row]))
            return fail_index(ctx, self);
        current++;
    }
    self->current += current;
    return RB_OK;
}

static rb_status discount_heads(rb_ctx *ctx, void *state, const rb_batch *in) {
    (void)ctx;
    int64_t current = 0;
    for (int32_t row = 0; row < in->rows; row++)
        current += ((const rb_head *)in->columns[RB_HEADS_RECORD].values)[row].current;
    ((audit *)state)->current -= current;
    return RB_OK;
}

static rb_status verify_intervals(rb_ctx *ctx, audit *self, rb_stream *rows) {
    rb_version_filter filter = {self->shape->history ? RB_SHOW_NOT_EMPTY : RB_SHOW_OPEN,
                                RB_ROWS_FROM, 0};
    RB_TRY(rb_stream_add_ends(ctx, rows, self->stored->ends, filter, &rows));
    RB_TRY(rb_stream_map(ctx, rows, self->shape->events.schema, as_versions, self, &rows));
    rb_sink nowhere = rb_sink_nowhere();
    rb_merge trial = {.shape = self->shape,
                      .stored.heads = self->stored->heads,
                      .new_rows = nowhere,
                      .events = nowhere,
                      .rewritten = nowhere,
                      .ends = nowhere,
                      .heads = nowhere};
    rb_status status = rb_merge_adopt(ctx, &trial, rows, NULL);
    if (status != RB_REFUSED)
        return status;
    return RB_FAIL(ctx, RB_FAILED, "%s is damaged: versions overlap or share a surrogate key",
                   rows->name);
}

rb_status rb_merge_verify(rb_ctx *ctx, const rb_shape *shape, const rb_stored *stored,
                          int64_t next_sk) {
    for (int64_t i = 0; i < stored->rows->batch_count; i++)
        if (stored->rows->spans[i].last >= next_sk)
            return RB_FAIL(ctx, RB_FAILED, "%s is damaged: its next surrogate key is in use",
                           stored->rows->name);
    audit self = {.shape = shape, .stored = stored};
    rb_stream *rows;
    rb_stream *open;
    rb_stream *heads;
    RB_TRY(rb_stack_scan(ctx, stored->rows, NULL, 0, &rows));
    RB_TRY(verify_intervals(ctx, &self, rows));
    RB_TRY(rb_stream_add_ends(ctx, rows, stored->ends, (rb_version_filter){.shown = RB_SHOW_OPEN},
                              &open));
    RB_TRY(rb_stream_run(ctx, open, (rb_sink){compare_with_heads, &self}));
    RB_TRY(rb_stack_scan(ctx, rb_heads_stack(stored->heads), &(int){RB_HEADS_RECORD}, 1, &heads));
    RB_TRY(rb_stream_run(ctx, heads, (rb_sink){discount_heads, &self}));
    return self.current ? fail_index(ctx, &self) : RB_OK;
}
