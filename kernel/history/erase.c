#include "kernel/history/erase.h"

#include "kernel/column/cast.h"

static rb_status digest_keys(rb_ctx *ctx, void *state, const rb_batch *keys, rb_sink sink) {
    rb_digest *digests;
    uint64_t *halves;
    RB_TRY(rb_digest_keys(ctx, state, keys->columns, keys->rows, &digests));
    RB_ALLOC(ctx, halves, (size_t)keys->rows * 2);
    for (int32_t row = 0; row < keys->rows; row++) {
        halves[row] = digests[row].low;
        halves[keys->rows + row] = digests[row].high;
    }
    rb_column columns[] = {rb_column_of(halves, sizeof *halves),
                           rb_column_of(halves + keys->rows, sizeof *halves)};
    return rb_push(ctx, sink, &(rb_batch){columns, keys->rows});
}

rb_status rb_stream_key_digests(rb_ctx *ctx, rb_stream *keys, const rb_shape *shape,
                                rb_stream **out) {
    return rb_stream_map(ctx, keys, shape->erased.schema, digest_keys, (void *)shape, out);
}

rb_status rb_find_erased(rb_ctx *ctx, const rb_shape *shape, const rb_stack *erased,
                         const rb_column *keys, int32_t rows, bool *hits, int64_t *count) {
    rb_digest *digests;
    RB_TRY(rb_digest_keys(ctx, shape, keys, rows, &digests));
    *count = 0;
    for (int32_t row = 0; row < rows; row++) {
        rb_row found;
        RB_TRY(rb_stack_locate(ctx, erased, (int64_t)digests[row].low, &found));
        if (found == RB_NO_ROW || (!digests[row].low && !digests[row].high))
            continue;
        int64_t high;
        RB_TRY(rb_stack_int(ctx, erased, 1, found, 0, &high));
        bool hit = (uint64_t)high == digests[row].high;
        hits[row] |= hit;
        *count += hit;
    }
    return RB_OK;
}

static rb_status keys_as_now(rb_ctx *ctx, const rb_erasure *self, const rb_batch *in,
                             rb_column *keys) {
    const rb_shape *shape = self->shape;
    for (int key = 0; key < shape->key_count; key++) {
        const rb_type *type = &shape->data.schema.fields[shape->keys[key]].type;
        int column = rb_layout_find(&self->layout, shape->data.ids[shape->keys[key]]);
        keys[key] = rb_column_nulls(type);
        if (column >= 0)
            RB_TRY(rb_cast(ctx, &self->layout.schema.fields[column], &in->columns[column], in->rows,
                           type, RB_CAST_OR_NULL, &keys[key], NULL));
    }
    return RB_OK;
}

static rb_status erase_batch(rb_ctx *ctx, void *state, const rb_batch *in, rb_sink sink) {
    rb_erasure *self = state;
    rb_column *keys;
    bool *hits;
    rb_row *rows;
    RB_ALLOC(ctx, keys, self->shape->key_count);
    RB_NEW(ctx, hits, in->rows);
    RB_ALLOC(ctx, rows, in->rows);
    RB_TRY(keys_as_now(ctx, self, in, keys));
    int64_t count;
    RB_TRY(rb_find_erased(ctx, self->shape, self->erased, keys, in->rows, hits, &count));
    self->hits += count;
    if (count == 0)
        return rb_push(ctx, sink, in);
    int32_t kept = 0;
    for (int32_t row = 0; row < in->rows; row++)
        if (self->blank || !hits[row])
            rows[kept++] = hits[row] ? RB_NO_ROW : row;
    rb_batch out;
    RB_TRY(rb_batch_gather(ctx, in, self->layout.schema.count, rows, kept, &out));
    for (int i = 0; self->blank && i < self->layout.schema.count; i++)
        if (self->layout.ids[i] < 0)
            out.columns[i] = in->columns[i];
    return rb_push(ctx, sink, &out);
}

rb_status rb_stream_erase(rb_ctx *ctx, rb_stream *input, rb_erasure *erasure, rb_stream **out) {
    return rb_stream_map(ctx, input, input->schema, erase_batch, erasure, out);
}
