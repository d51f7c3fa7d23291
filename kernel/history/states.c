/* From events to states: whole rows, one for each instant. */
#include "kernel/history/piece.h"

static rb_status add_event_payloads(rb_ctx *ctx, rb_piece *piece, bool logged) {
    rb_row_list sources = {0};
    for (int32_t k = 0; k < piece->key_count; k++)
        sources.capacity += logged ? piece->keys[k].logged_count : piece->keys[k].event_count;
    if (sources.capacity == 0)
        return RB_OK;
    RB_ALLOC(ctx, sources.rows, sources.capacity);
    rb_row first = rb_row_id(piece->payloads.table->batch_count, 0);
    for (int32_t k = 0; k < piece->key_count; k++) {
        rb_key_work *key = &piece->keys[k];
        for (rb_event *event = key->events; event < key->events + key->event_count; event++) {
            if (event->logged != logged)
                continue;
            key->key_row = event->raw = first + sources.count;
            sources.rows[sources.count++] = event->source;
        }
    }
    return rb_piece_add_payloads(ctx, piece, logged ? piece->merge->stored.events : NULL,
                                 piece->shape->events_data, sources.rows, sources.count, &first);
}

static rb_status refuse_conflict(rb_ctx *ctx, const rb_piece *piece, const rb_event *a,
                                 const rb_event *b) {
    return RB_FAIL(
        ctx, RB_REFUSED,
        "%s and %s: key %s occurs twice%s with different values; remove one, or say with "
        "--order-by which row is the later",
        rb_piece_place_text(ctx, piece, a->control), rb_piece_place_text(ctx, piece, b->control),
        rb_piece_key_text(ctx, piece, b->raw), piece->shape->event_time ? " at one time" : "");
}

/* Marks the last event of each instant as a state. Returns whether one of them is incomplete. */
static rb_status choose_states(rb_ctx *ctx, const rb_piece *piece, rb_key_work *key,
                               int64_t *incomplete) {
    bool unordered = rb_rows_must_agree(piece);
    for (int32_t i = 0; i < key->event_count; i++) {
        rb_event *event = &key->events[i];
        if (i + 1 == key->event_count || event[1].time != event->time) {
            event->state = event->raw;
            *incomplete += event->incomplete;
        } else if (unordered && !event->logged && !event[1].logged &&
                   !rb_piece_same_event(piece, event, event + 1)) {
            return refuse_conflict(ctx, piece, event, event + 1);
        }
    }
    return RB_OK;
}

static rb_status read_last_rows(rb_ctx *ctx, rb_piece *piece) {
    rb_row_list rows = {0};
    rb_row first = rb_row_id(piece->payloads.table->batch_count, 0);
    for (int32_t k = 0; k < piece->key_count; k++) {
        rb_key_work *key = &piece->keys[k];
        const rb_head *head = &piece->heads[k];
        if (key->late || !key->event_count || head->sk == RB_NO_ID)
            continue;
        if (rb_piece_traces_fixed(piece, key) ? !head->current && !piece->shape->history
                                              : !head->current || !key->events->incomplete)
            continue;
        key->last_row = first + rows.count;
        RB_TRY(
            rb_follow_chain(ctx, piece->merge->stored.rows, RB_ROWS_PREVIOUS, head->sk, 1, &rows));
    }
    return rb_piece_add_payloads(ctx, piece, piece->merge->stored.rows, RB_ROWS_DATA, rows.rows,
                                 rows.count, &first);
}

static bool is_absent(const rb_piece *piece, const rb_event *event, int32_t column_id) {
    rb_bytes mask = rb_pool_bytes(&piece->controls, RB_EVENTS_ABSENT, event->control);
    return (size_t)column_id < mask.size * 8 && rb_bit((const uint8_t *)mask.data, column_id);
}

/* For each incomplete state, the payload that last supplied the column. */
static void trace_column(const rb_piece *piece, int column, rb_row *sources) {
    int32_t id = piece->shape->data.ids[column];
    bool fixed = piece->shape->treatments[column] == RB_FIXED;
    for (int32_t k = 0; k < piece->key_count; k++) {
        const rb_key_work *key = &piece->keys[k];
        bool keeps_first = fixed && rb_piece_traces_fixed(piece, key);
        rb_row source = keeps_first || piece->heads[k].current ? key->last_row : RB_NO_ROW;
        bool has_first = keeps_first && source != RB_NO_ROW;
        for (const rb_event *event = key->events; event < key->events + key->event_count; event++) {
            bool upsert = event->op == RB_OP_UPSERT;
            bool fills = keeps_first && is_absent(piece, event, RB_FILLS_FIXED);
            bool waits = fills && (source == RB_NO_ROW ||
                                   !rb_pool_is_valid(&piece->payloads, column, source));
            if ((!has_first || waits) && !(upsert && is_absent(piece, event, id)))
                source = upsert ? event->raw : RB_NO_ROW;
            has_first |= keeps_first && upsert && (fills || event->state != RB_NO_ROW);
            if (event->incomplete && event->state != RB_NO_ROW)
                *sources++ = source;
        }
    }
}

typedef struct {
    const rb_piece *piece;
    int64_t count;
    rb_row *sources; /* `count` for each column */
} completion;

static rb_status build_completed(rb_ctx *ctx, void *state, int64_t first, int32_t rows,
                                 rb_batch *out) {
    const completion *self = state;
    const rb_piece *piece = self->piece;
    RB_TRY(rb_blank_batch(ctx, &piece->payloads.table->schema, rows, out));
    for (int i = 0; i < piece->shape->data.schema.count; i++)
        RB_TRY(rb_pool_gather(ctx, &piece->payloads, i, 1, self->sources + i * self->count + first,
                              rows, &out->columns[i]));
    return rb_payload_digest(ctx, piece->shape, out);
}

static rb_status complete_states(rb_ctx *ctx, rb_piece *piece, int64_t count) {
    RB_TRY(read_last_rows(ctx, piece));
    completion self = {piece, count, NULL};
    RB_ALLOC(ctx, self.sources, count * piece->shape->data.schema.count);
    for (int i = 0; i < piece->shape->data.schema.count; i++)
        trace_column(piece, i, self.sources + i * count);
    rb_row next;
    RB_TRY(rb_pool_add(ctx, &piece->payloads, count, build_completed, &self, &next));
    for (const rb_key_work *key = piece->keys; key < piece->keys + piece->key_count; key++)
        for (rb_event *event = key->events; event < key->events + key->event_count; event++)
            if (event->incomplete && event->state != RB_NO_ROW)
                event->state = next++;
    return RB_OK;
}

rb_status rb_piece_make_states(rb_ctx *ctx, rb_piece *piece) {
    RB_TRY(add_event_payloads(ctx, piece, false));
    RB_TRY(add_event_payloads(ctx, piece, true));
    int64_t incomplete = 0;
    for (int32_t k = 0; k < piece->key_count; k++)
        RB_TRY(choose_states(ctx, piece, &piece->keys[k], &incomplete));
    return incomplete ? complete_states(ctx, piece, incomplete) : RB_OK;
}
