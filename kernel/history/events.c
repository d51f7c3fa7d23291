/* Which of a key's rows count, and in what order. */
#include <stdlib.h>

#include "kernel/history/piece.h"

static int64_t time_of_row(const rb_piece *piece, int32_t key, int32_t row, uint8_t op) {
    const rb_merge *merge = piece->merge;
    if (!piece->shape->event_time || merge->placeholders)
        return merge->date;
    int64_t last = piece->last_events[key].time;
    if (op == RB_OP_MISSING)
        return RB_MAX(merge->date, last);
    int64_t time = rb_pool_int(&piece->controls, RB_INT64, RB_EVENTS_TIME, row);
    /* A snapshot says that the key is back, however old its row looks. */
    if (merge->snapshot && op == RB_OP_UPSERT && !piece->heads[key].current && time <= last)
        return RB_MAX(merge->date, last);
    bool repeats_last = merge->deletes_show_old_rows && op != RB_OP_UPSERT && time == last &&
                        piece->heads[key].current && piece->keys[key].row_count == 1;
    return repeats_last ? RB_MAX(merge->date, last) : time;
}

static rb_status build_logged(rb_ctx *ctx, void *state, int64_t first, int32_t rows,
                              rb_batch *out) {
    const rb_piece *piece = state;
    RB_TRY(rb_blank_batch(ctx, &piece->controls.table->schema, rows, out));
    for (int i = RB_EVENTS_OP; i < piece->shape->events_data; i++)
        if (piece->shape->events.ids[i])
            RB_TRY(rb_stack_gather(ctx, piece->merge->stored.events, i,
                                   piece->logged_sources + first, rows, &out->columns[i]));
    return RB_OK;
}

static rb_status read_logs_of_late_keys(rb_ctx *ctx, rb_piece *piece, int64_t *count) {
    rb_row_list logged = {0};
    for (int32_t k = 0; k < piece->key_count; k++) {
        rb_key_work *key = &piece->keys[k];
        const rb_last_event *last = &piece->last_events[k];
        for (int32_t row = key->first_row; row < key->first_row + key->row_count; row++)
            key->late |= time_of_row(piece, k, row, rb_piece_op(piece, row)) <= last->time;
        key->late &= last->id != RB_NO_ID && !piece->merge->placeholders;
        if (!key->late)
            continue;
        key->first_logged = logged.count;
        RB_TRY(rb_follow_chain(ctx, piece->merge->stored.events, RB_EVENTS_PREVIOUS, last->id,
                               INT64_MAX, &logged));
        key->logged_count = (int32_t)(logged.count - key->first_logged);
    }
    piece->logged_sources = logged.rows;
    *count = logged.count;
    return rb_pool_add(ctx, &piece->controls, logged.count, build_logged, piece,
                       &piece->first_logged_control);
}

RB_INLINE void read_event(const rb_piece *piece, const rb_key_work *key, rb_row control,
                          rb_event *event) {
    uint8_t op = rb_piece_op(piece, control);
    bool lacks_values = rb_pool_bytes(&piece->controls, RB_EVENTS_ABSENT, control).size > 0;
    bool may_fix = rb_piece_traces_fixed(piece, key);
    event->control = event->order = control;
    event->state = RB_NO_ROW;
    event->op = op;
    event->logged = false;
    event->incomplete = op == RB_OP_UPSERT && (lacks_values || may_fix);
}

static int by_place(const void *left, const void *right, void *state) {
    const rb_table *table = state;
    int64_t places[2];
    const rb_event *events[] = {left, right};
    for (int i = 0; i < 2; i++) {
        const rb_column *column = rb_table_chunk(table, RB_EVENTS_PLACE, events[i]->source);
        int32_t row = rb_row_index(events[i]->source);
        places[i] = rb_is_valid(column, row) ? rb_int_at(RB_INT64, column, row) : INT64_MAX;
    }
    if (places[0] != places[1])
        return places[0] < places[1] ? -1 : 1;
    return events[0]->control < events[1]->control ? -1 : 1;
}

/* In the order of arrival: what was logged, then the batch's rows. */
static void list_events(const rb_piece *piece, int32_t k, rb_event *events) {
    rb_key_work *key = &piece->keys[k];
    key->events = events;
    for (int64_t at = key->first_logged + key->logged_count - 1; at >= key->first_logged; at--) {
        read_event(piece, key, piece->first_logged_control + at, events);
        events->source = piece->logged_sources[at];
        events->time = rb_pool_int(&piece->controls, RB_INT64, RB_EVENTS_TIME, events->control);
        events++->logged = true;
    }
    for (int32_t row = key->first_row; row < key->first_row + key->row_count; row++) {
        read_event(piece, key, row, events);
        events->source = piece->sorted->rows[row];
        events->time = time_of_row(piece, k, row, events->op);
        events++;
    }
    key->event_count = key->logged_count + key->row_count;
    if (piece->merge->truncated)
        qsort_r(key->events + key->logged_count, (size_t)key->row_count, sizeof *events, by_place,
                (void *)piece->sorted->table);
}

/* Drops stale events, and returns the position of the one that comes last by order. */
static int32_t apply_order_memory(rb_piece *piece, int32_t k) {
    rb_key_work *key = &piece->keys[k];
    int32_t kept = 0;
    int32_t last = 0;
    key->order = piece->first_memory + k;
    for (int32_t i = 0; i < key->event_count; i++) {
        rb_event *event = &key->events[i];
        if (event->op > RB_OP_DELETE)
            event->order = key->order;
        rb_standing standing = rb_piece_standing(piece, k, event->order, key->order);
        if (standing == RB_STALE) {
            piece->tallies[RB_TALLY_STALE]++;
            continue;
        }
        key->remembers_more |= standing == RB_LATER && !piece->shape->event_time;
        if (standing >= RB_AS_LATE) {
            key->order = event->order;
            last = kept;
        }
        event->arrival = kept;
        if (kept != i)
            key->events[kept] = *event;
        kept++;
    }
    key->event_count = kept;
    return last;
}

static int by_time_and_order(const void *left, const void *right, void *piece) {
    const rb_event *a = left;
    const rb_event *b = right;
    if (a->time != b->time)
        return a->time < b->time ? -1 : 1;
    int order = rb_piece_compare_order(piece, a->order, b->order);
    return order ? order : a->arrival - b->arrival;
}

static void sort_events(rb_piece *piece, rb_key_work *key) {
    enum { FEW = 24 };
    if (key->event_count > FEW) {
        qsort_r(key->events, (size_t)key->event_count, sizeof *key->events, by_time_and_order,
                piece);
        return;
    }
    for (int32_t next = 1; next < key->event_count; next++) {
        rb_event event = key->events[next];
        int32_t at = next;
        for (; at > 0 && by_time_and_order(&key->events[at - 1], &event, piece) > 0; at--)
            key->events[at] = key->events[at - 1];
        key->events[at] = event;
    }
}

/* Without event time only the last state counts: the last event, and those that complete it. */
static void keep_last_state(rb_piece *piece, rb_key_work *key, int32_t last) {
    int32_t first = last;
    if (key->events[last].incomplete) {
        sort_events(piece, key);
        first = last = key->event_count - 1;
        while (first > 0 && key->events[first].incomplete)
            first--;
    }
    if (rb_rows_must_agree(piece) && !piece->merge->placeholders)
        first = 0;
    key->events += first;
    key->event_count = last - first + 1;
}

rb_status rb_piece_order_events(rb_ctx *ctx, rb_piece *piece) {
    int64_t logged = 0;
    if (piece->shape->event_time)
        RB_TRY(read_logs_of_late_keys(ctx, piece, &logged));
    rb_event *events;
    RB_ALLOC(ctx, events, piece->sorted->count + logged);
    for (int32_t k = 0; k < piece->key_count; k++) {
        rb_key_work *key = &piece->keys[k];
        if (piece->merge->placeholders && piece->heads[k].sk != RB_NO_ID)
            continue;
        list_events(piece, k, events);
        events += key->event_count;
        int32_t last = apply_order_memory(piece, k);
        if (key->event_count == 0)
            continue;
        if (piece->shape->event_time && !piece->merge->placeholders) {
            sort_events(piece, key);
            key->order = key->events[key->event_count - 1].order;
        } else {
            keep_last_state(piece, key, last);
        }
    }
    return RB_OK;
}
