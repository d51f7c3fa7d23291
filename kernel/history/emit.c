/* Numbering a piece's new versions, and listing all that changed. */
#include "kernel/history/writes.h"

#define EACH_KEY(piece, key)                                                                       \
    for (rb_key_work *key = (piece)->keys; key < (piece)->keys + (piece)->key_count; key++)
#define EACH_VERSION(key, version)                                                                 \
    for (rb_version *version = (key)->versions; version < (key)->versions + (key)->version_count;  \
         version++)

typedef struct {
    const rb_event *event;
    int64_t previous;
} event_entry;

typedef struct {
    const rb_piece *piece;
    int64_t count;
    event_entry *events;
    int64_t first_event;
} event_log;

static rb_status claim_orphans(rb_ctx *ctx, const rb_piece *piece, int64_t versions) {
    rb_version **opened;
    rb_row *payloads;
    int64_t *from;
    int64_t *sks;
    rb_column *keys;
    RB_ALLOC(ctx, opened, versions);
    RB_ALLOC(ctx, payloads, versions);
    RB_ALLOC(ctx, from, versions);
    RB_ALLOC(ctx, sks, versions);
    RB_ALLOC(ctx, keys, piece->shape->key_count);
    int32_t count = 0;
    EACH_KEY(piece, key) EACH_VERSION(key, version) {
        if (version->sk != RB_NO_ID)
            continue;
        payloads[count] = key->key_row;
        from[count] = version->from;
        opened[count++] = version;
    }
    if (count == 0)
        return RB_OK;
    RB_TRY(rb_gather_keys(ctx, piece, payloads, count, keys));
    RB_TRY(rb_orphans_claim(ctx, piece->merge->stored.orphans, keys, from, count, sks));
    for (int32_t i = 0; i < count; i++)
        opened[i]->sk = sks[i];
    return RB_OK;
}

static bool changed_any_version(const rb_key_work *key) {
    EACH_VERSION(key, version) {
        if (!version->was || version->revalued || version->to != version->was->to)
            return true;
    }
    return false;
}

static bool is_logged_already(const rb_piece *piece, const rb_key_work *key,
                              const rb_event *event) {
    for (const rb_event *other = event - 1;
         other >= key->events && other->time == event->time &&
         rb_piece_compare_order(piece, other->order, event->order) == 0;
         other--)
        if (other->logged && rb_piece_same_event(piece, other, event))
            return true;
    return false;
}

/* A batch that is delivered twice is logged once. */
static bool logs_events(const rb_piece *piece, const rb_key_work *key) {
    if (!piece->shape->event_time || piece->merge->placeholders)
        return false;
    for (const rb_event *event = key->events; event < key->events + key->event_count; event++)
        if (!event->logged && !is_logged_already(piece, key, event))
            return true;
    return changed_any_version(key);
}

static rb_status number_versions(rb_ctx *ctx, rb_piece *piece, int64_t *first_event) {
    int64_t versions = 0;
    int64_t events = 0;
    EACH_KEY(piece, key) {
        EACH_VERSION(key, version) versions += version->numbered_now = version->sk == RB_NO_ID;
        key->logs = logs_events(piece, key);
        events += key->logs ? key->event_count - key->logged_count : 0;
    }
    int64_t sk;
    RB_TRY(rb_take_numbers(ctx, piece, versions, events, &sk, first_event));
    EACH_KEY(piece, key) EACH_VERSION(key, version) {
        if (version->numbered_now)
            version->sk = sk++;
    }
    return RB_OK;
}

static void write_versions(const rb_piece *piece, const rb_key_work *key, rb_writes *writes) {
    EACH_VERSION(key, version) {
        const rb_stored_version *was = version->was;
        int64_t previous = was && !key->late ? was->previous : RB_NO_ID;
        if (version > key->versions)
            previous = version[-1].sk;
        if (!was || version->revalued || version->number != was->number ||
            previous != was->previous)
            rb_write_row(version->numbered_now ? &writes->new_rows : &writes->rewritten, version,
                         previous);
        /* A claimed orphan was stored as ended. */
        bool claimed = !was && !version->numbered_now && piece->merge->stored.orphans;
        if (claimed || version->to != (was ? was->to : RB_OPEN_END))
            rb_write_end(&writes->ends, version->sk, version->to);
    }
}

static rb_status build_events(rb_ctx *ctx, void *state, int64_t first, int32_t count,
                              rb_batch *out) {
    const event_log *self = state;
    const rb_piece *piece = self->piece;
    int64_t *numbers;
    uint8_t *ops;
    RB_ALLOC(ctx, numbers, (size_t)count * 6);
    RB_ALLOC(ctx, ops, count);
    int64_t *ids = numbers;
    int64_t *previous = ids + count;
    int64_t *times = previous + count;
    rb_row *controls = times + count;
    rb_row *orders = controls + count;
    rb_row *payloads = orders + count;
    for (int32_t i = 0; i < count; i++) {
        const rb_event *event = self->events[first + i].event;
        ids[i] = self->first_event + first + i;
        previous[i] = self->events[first + i].previous;
        times[i] = event->time;
        ops[i] = event->op == RB_OP_UPSERT ? RB_OP_UPSERT : RB_OP_DELETE;
        controls[i] = event->control;
        orders[i] = event->order;
        payloads[i] = event->raw;
    }
    RB_TRY(rb_blank_batch(ctx, &piece->shape->events.schema, count, out));
    rb_column *columns = out->columns;
    columns[RB_EVENTS_ID] = rb_column_of(ids, sizeof *ids);
    columns[RB_EVENTS_OP] = rb_column_of(ops, sizeof *ops);
    columns[RB_EVENTS_TIME] = rb_column_of(times, sizeof *times);
    RB_TRY(rb_id_column(ctx, previous, count, &columns[RB_EVENTS_PREVIOUS]));
    RB_TRY(rb_pool_gather(ctx, &piece->controls, RB_EVENTS_ABSENT, 1, controls, count,
                          &columns[RB_EVENTS_ABSENT]));
    RB_TRY(rb_pool_gather(ctx, &piece->controls, RB_EVENTS_ORDER, piece->shape->order.count, orders,
                          count, &columns[RB_EVENTS_ORDER]));
    return rb_pool_gather(ctx, &piece->payloads, 0, piece->shape->data.schema.count, payloads,
                          count, &columns[piece->shape->events_data]);
}

static rb_last_event log_events(event_log *log, const rb_key_work *key, rb_last_event last) {
    for (int32_t i = 0; i < key->event_count && key->logs; i++) {
        if (key->events[i].logged)
            continue;
        log->events[log->count] = (event_entry){&key->events[i], last.id};
        last = (rb_last_event){log->first_event + log->count++,
                               RB_MAX(last.time, key->events[i].time)};
    }
    return last;
}

static bool needs_new_head(const rb_piece *piece, int32_t k) {
    const rb_key_work *key = &piece->keys[k];
    bool fills_placeholder = piece->heads[k].placeholder && key->version_count;
    return key->remembers_more || key->logs || fills_placeholder || changed_any_version(key);
}

static void write_head(rb_piece *piece, int32_t k, rb_head_writes *heads) {
    static const rb_row no_sources[] = {RB_NO_ROW, RB_NO_ROW, RB_NO_ROW};
    const rb_key_work *key = &piece->keys[k];
    const rb_version *last = key->version_count ? &key->versions[key->version_count - 1] : NULL;
    rb_head *head =
        rb_write_head(heads, piece, k, last ? last->sources : no_sources, key->key_row, key->order);
    if (!last)
        return;
    head->sk = last->sk;
    head->since = key->since;
    head->version = key->since == INT64_MIN ? 0 : (uint32_t)last->number;
    head->current = last->to == RB_OPEN_END;
    head->placeholder = piece->merge->placeholders;
    piece->tallies[RB_TALLY_CURRENT] += head->current - piece->heads[k].current;
}

rb_status rb_piece_emit(rb_ctx *ctx, rb_piece *piece) {
    rb_merge *merge = piece->merge;
    int64_t versions = 0;
    int64_t events = 0;
    EACH_KEY(piece, key) {
        versions += key->version_count;
        events += piece->shape->event_time ? key->event_count : 0;
    }
    if (merge->stored.orphans)
        RB_TRY(claim_orphans(ctx, piece, versions));
    event_log log = {.piece = piece};
    rb_writes writes;
    RB_TRY(number_versions(ctx, piece, &log.first_event));
    RB_TRY(rb_writes_begin(ctx, piece, versions, &writes));
    RB_ALLOC(ctx, log.events, events);
    for (int32_t k = 0; k < piece->key_count; k++) {
        write_versions(piece, &piece->keys[k], &writes);
        if (!needs_new_head(piece, k))
            continue;
        if (writes.heads.last_events)
            writes.heads.last_events[writes.heads.count] =
                log_events(&log, &piece->keys[k], piece->last_events[k]);
        write_head(piece, k, &writes.heads);
    }
    RB_TRY(rb_push_built(ctx, merge->events, log.count, build_events, &log));
    RB_TRY(rb_writes_push(ctx, piece, &writes));
    return merge->changes.push ? rb_piece_emit_changes(ctx, piece) : RB_OK;
}
