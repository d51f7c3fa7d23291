#include "kernel/history/writes.h"

typedef struct {
    const rb_piece *piece;
    const void *writes;
} output;

static rb_status begin_rows(rb_ctx *ctx, const rb_shape *shape, int64_t room, rb_row_writes *rows) {
    RB_ALLOC(ctx, rows->sks, room);
    RB_ALLOC(ctx, rows->numbers, room);
    RB_ALLOC(ctx, rows->from, room);
    RB_ALLOC(ctx, rows->previous, room);
    for (int i = 0; i < RB_TREATMENTS; i++)
        if (i == RB_TRACKED || shape->treats[i])
            RB_ALLOC(ctx, rows->sources[i], room);
    return RB_OK;
}

rb_status rb_writes_begin(rb_ctx *ctx, const rb_piece *piece, int64_t versions, rb_writes *out) {
    *out = (rb_writes){0};
    RB_TRY(begin_rows(ctx, piece->shape, versions, &out->new_rows));
    RB_TRY(begin_rows(ctx, piece->shape, versions, &out->rewritten));
    RB_ALLOC(ctx, out->ends.sks, versions);
    RB_ALLOC(ctx, out->ends.times, versions);
    RB_ALLOC(ctx, out->heads.records, piece->key_count);
    RB_ALLOC(ctx, out->heads.key_rows, piece->key_count);
    RB_ALLOC(ctx, out->heads.orders, piece->key_count);
    if (piece->shape->overwrites)
        RB_ALLOC(ctx, out->heads.overwritten, piece->key_count);
    if (piece->shape->event_time)
        RB_ALLOC(ctx, out->heads.last_events, piece->key_count);
    return RB_OK;
}

rb_status rb_take_numbers(rb_ctx *ctx, rb_piece *piece, int64_t versions, int64_t events,
                          int64_t *first_sk, int64_t *first_event) {
    rb_merge *merge = piece->merge;
    RB_TRY(rb_turn_wait(ctx, merge));
    *first_sk = merge->next_sk;
    *first_event = merge->next_event;
    merge->next_sk += versions;
    merge->next_event += events;
    rb_turn_pass(ctx, merge);
    piece->tallies[RB_TALLY_NEW_ROWS] += versions;
    return RB_OK;
}

rb_status rb_gather_keys(rb_ctx *ctx, const rb_piece *piece, const rb_row *payloads, int32_t count,
                         rb_column *keys) {
    for (int i = 0; i < piece->shape->key_count; i++)
        RB_TRY(rb_pool_gather(ctx, &piece->payloads, piece->shape->keys[i], 1, payloads, count,
                              &keys[i]));
    return RB_OK;
}

static rb_treatment source_of(const rb_shape *shape, int column) {
    return shape->treatments[column] == RB_KEY ? RB_TRACKED : shape->treatments[column];
}

static rb_status build_rows(rb_ctx *ctx, void *state, int64_t first, int32_t count, rb_batch *out) {
    const output *self = state;
    const rb_shape *shape = self->piece->shape;
    const rb_row_writes *rows = self->writes;
    RB_TRY(rb_blank_batch(ctx, &shape->rows.schema, count, out));
    rb_column *columns = out->columns;
    columns[RB_ROWS_SK] = rb_column_of(rows->sks + first, sizeof *rows->sks);
    if (shape->history) {
        columns[RB_ROWS_VERSION] = rb_column_of(rows->numbers + first, sizeof *rows->numbers);
        RB_TRY(rb_time_column(ctx, shape, rows->from + first, count, &columns[RB_ROWS_FROM]));
        RB_TRY(rb_id_column(ctx, rows->previous + first, count, &columns[RB_ROWS_PREVIOUS]));
    }
    for (int begin = 0, end = 0; begin < shape->data.schema.count; begin = end) {
        rb_treatment source = source_of(shape, begin);
        while (end < shape->data.schema.count && source_of(shape, end) == source)
            end++;
        RB_TRY(rb_pool_gather(ctx, &self->piece->payloads, begin, end - begin,
                              rows->sources[source] + first, count,
                              &columns[RB_ROWS_DATA + begin]));
    }
    return RB_OK;
}

static rb_status build_ends(rb_ctx *ctx, void *state, int64_t first, int32_t count, rb_batch *out) {
    const rb_end_writes *ends = ((const output *)state)->writes;
    out->rows = count;
    RB_ALLOC(ctx, out->columns, RB_ENDS_COLUMNS);
    out->columns[RB_ENDS_SK] = rb_column_of(ends->sks + first, sizeof *ends->sks);
    out->columns[RB_ENDS_TO] = rb_column_of(ends->times + first, sizeof *ends->times);
    return RB_OK;
}

static rb_status build_heads(rb_ctx *ctx, void *state, int64_t first, int32_t count,
                             rb_batch *out) {
    const output *self = state;
    const rb_piece *piece = self->piece;
    const rb_shape *shape = piece->shape;
    const rb_head_writes *heads = self->writes;
    RB_TRY(rb_blank_batch(ctx, &shape->heads.schema, count, out));
    rb_column *keys = out->columns + RB_HEADS_KEYS;
    RB_TRY(rb_gather_keys(ctx, piece, heads->key_rows + first, count, keys));
    RB_TRY(rb_pool_gather(ctx, &piece->controls, RB_EVENTS_ORDER, shape->order.count,
                          heads->orders + first, count, keys + shape->key_count));
    RB_TRY(rb_heads_seal(ctx, shape, keys, heads->records + first, count));
    out->columns[RB_HEADS_RECORD] = rb_column_of(heads->records + first, sizeof(rb_head));
    if (heads->overwritten)
        out->columns[RB_HEADS_OVERWRITTEN] =
            rb_column_of(heads->overwritten + first, sizeof(rb_overwritten));
    if (heads->last_events)
        out->columns[RB_HEADS_EVENT] =
            rb_column_of(heads->last_events + first, sizeof(rb_last_event));
    return RB_OK;
}

rb_status rb_writes_push(rb_ctx *ctx, const rb_piece *piece, const rb_writes *writes) {
    rb_merge *merge = piece->merge;
    for (int i = 0; i < RB_TALLIES; i++)
        merge->tallies[i] += piece->tallies[i];
    output new_rows = {piece, &writes->new_rows};
    output rewritten = {piece, &writes->rewritten};
    output ends = {piece, &writes->ends};
    output heads = {piece, &writes->heads};
    RB_TRY(rb_push_built(ctx, merge->new_rows, writes->new_rows.count, build_rows, &new_rows));
    RB_TRY(rb_push_built(ctx, merge->rewritten, writes->rewritten.count, build_rows, &rewritten));
    RB_TRY(rb_push_built(ctx, merge->ends, writes->ends.count, build_ends, &ends));
    return rb_push_built(ctx, merge->heads, writes->heads.count, build_heads, &heads);
}
