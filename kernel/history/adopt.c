/* Taking over rows that are versions already. */
#include <stdlib.h>

#include "kernel/history/piece.h"

enum { SURVEYED_ROWS = 32768 };

typedef struct {
    rb_merge *merge;
    const rb_rejects *rejects;
    const rb_table *versions;
    pthread_mutex_t lock; /* guards the merge's date and counter, and what follows */
    int64_t overlaps;
    int64_t first_sequence;
    rb_error first;
} adoption;

static rb_status survey_batch(rb_ctx *ctx, void *state, int64_t part) {
    (void)ctx;
    adoption *self = state;
    const rb_batch *batch = &self->versions->batches[part];
    const int columns[] = {RB_EVENTS_ID, RB_EVENTS_TIME, RB_EVENTS_END};
    int64_t greatest[] = {0, INT64_MIN, INT64_MIN};
    for (int i = 0; i < RB_COUNT(columns); i++)
        for (int32_t row = 0; row < batch->rows; row++) {
            int64_t value = rb_int_at(RB_INT64, &batch->columns[columns[i]], row);
            /* Facts may hold the surrogate key of a row that was set aside. */
            bool counts = columns[i] == RB_EVENTS_ID ||
                          rb_int_at(RB_UINT8, &batch->columns[RB_EVENTS_OP], row) == RB_OP_UPSERT;
            if (counts && rb_is_valid(&batch->columns[columns[i]], row) && value != RB_OPEN_END)
                greatest[i] = RB_MAX(greatest[i], value);
        }
    pthread_mutex_lock(&self->lock);
    self->merge->next_sk = RB_MAX(self->merge->next_sk, greatest[0] + 1);
    self->merge->date = RB_MAX(self->merge->date, RB_MAX(greatest[1], greatest[2]));
    pthread_mutex_unlock(&self->lock);
    return RB_OK;
}

static const char *place_of(rb_ctx *ctx, const rb_table *table, rb_row row) {
    return rb_row_place(ctx, &table->schema, table->name, &table->batches[rb_row_batch(row)],
                        rb_row_index(row));
}

/* Facts hold such a key, and nothing says which row they mean, so neither can be set aside. */
static rb_status refuse_shared_keys(rb_ctx *ctx, void *state, const rb_sorted_piece *sorted) {
    (void)state;
    const rb_table *table = sorted->table;
    rb_row holder = RB_NO_ROW;
    for (int64_t i = 0; i < sorted->count; i++) {
        rb_row row = sorted->rows[i];
        holder = sorted->starts_key[i] ? RB_NO_ROW : holder;
        const rb_column *sks = rb_table_chunk(table, RB_EVENTS_ID, row);
        if (!rb_is_valid(sks, rb_row_index(row)) ||
            rb_int_at(RB_UINT8, rb_table_chunk(table, RB_EVENTS_OP, row), rb_row_index(row)) !=
                RB_OP_UPSERT)
            continue;
        if (holder != RB_NO_ROW)
            return RB_FAIL(ctx, RB_REFUSED,
                           "%s and %s share the surrogate key %lld; give one of them another",
                           place_of(ctx, table, holder), place_of(ctx, table, row),
                           (long long)rb_id_at(sks, rb_row_index(row)));
        holder = row;
    }
    return RB_OK;
}

/* Empty intervals first, so that the last version is the one that the head names. */
static int by_interval(const void *left, const void *right) {
    const rb_version *a = left;
    const rb_version *b = right;
    if ((a->from == a->to) != (b->from == b->to))
        return a->from == a->to ? -1 : 1;
    if (a->from != b->from)
        return a->from < b->from ? -1 : 1;
    return a->sources[RB_TRACKED] < b->sources[RB_TRACKED] ? -1 : 1;
}

/* A version that was opened and deleted on one date is still its key's last, if none follows. */
static void put_deleted_last(rb_version *versions, int32_t count) {
    int32_t empty = 0;
    while (empty < count && versions[empty].from == versions[empty].to)
        empty++;
    if (empty == 0 || versions[empty - 1].from < versions[count - 1].to)
        return;
    rb_version deleted = versions[empty - 1];
    memmove(versions + empty - 1, versions + empty, (size_t)(count - empty) * sizeof *versions);
    versions[count - 1] = deleted;
}

/* Controls and payloads both hold the sorted rows, so one id serves for both. */
static void list_versions(const rb_piece *piece, rb_key_work *key) {
    const rb_pool *controls = &piece->controls;
    key->key_row = key->order = key->first_row;
    for (int32_t row = key->first_row; row < key->first_row + key->row_count; row++) {
        if (rb_pool_int(controls, RB_UINT8, RB_EVENTS_OP, row) != RB_OP_UPSERT)
            continue;
        rb_version *version = &key->versions[key->version_count++];
        int64_t number = rb_pool_int_or(controls, RB_EVENTS_VERSION, row, 0);
        rb_version_open(version, rb_pool_int_or(controls, RB_EVENTS_TIME, row, 0),
                        number > 0 && number < INT32_MAX / 4 ? (int32_t)number : 0,
                        RB_TALLY_INSERTED, row);
        version->sk = rb_pool_int_or(controls, RB_EVENTS_ID, row, RB_NO_ID);
        version->to = rb_pool_int_or(controls, RB_EVENTS_END, row, RB_OPEN_END);
        if (rb_piece_compare_order(piece, row, key->order) > 0)
            key->order = row;
    }
    if (key->version_count > 1)
        qsort(key->versions, (size_t)key->version_count, sizeof *key->versions, by_interval);
    if (!piece->shape->event_time)
        put_deleted_last(key->versions, key->version_count);
}

static rb_status note_overlap(rb_ctx *ctx, adoption *self, rb_piece *piece, const rb_version *early,
                              const rb_version *next) {
    rb_row row = early->sources[RB_TRACKED];
    const char *reason;
    RB_FORMAT(ctx, reason, "key %s %s at %s", rb_piece_key_text(ctx, piece, row),
              early->to == RB_OPEN_END && next->to == RB_OPEN_END ? "has a second open row"
                                                                  : "overlaps its next version",
              rb_piece_place_text(ctx, piece, next->sources[RB_TRACKED]));
    piece->tallies[RB_TALLY_REJECTED]++;
    if (self->rejects)
        return rb_rejects_add(ctx, self->rejects, piece->shape, piece->sorted->table,
                              &piece->sorted->rows[row], &reason, 1);
    rb_set_message(ctx, "%s: %s", rb_piece_place_text(ctx, piece, row), reason);
    pthread_mutex_lock(&self->lock);
    if (self->overlaps++ == 0 || rb_sequence(ctx) < self->first_sequence) {
        self->first_sequence = rb_sequence(ctx);
        self->first = *ctx->error;
    }
    pthread_mutex_unlock(&self->lock);
    return RB_OK;
}

static rb_status drop_overlaps(rb_ctx *ctx, adoption *self, rb_piece *piece, rb_key_work *key) {
    int32_t kept = 0;
    int32_t number = 0;
    for (int32_t i = 0; i < key->version_count; i++) {
        rb_version version = key->versions[i];
        if (version.from != version.to && i + 1 < key->version_count &&
            version.to > key->versions[i + 1].from) {
            RB_TRY(note_overlap(ctx, self, piece, &version, &key->versions[i + 1]));
            continue;
        }
        if (version.from != version.to && i + 1 < key->version_count) {
            piece->tallies[RB_TALLY_ADJOINING] += version.to == key->versions[i + 1].from;
            piece->tallies[RB_TALLY_ONE_APART] += version.to + 1 == key->versions[i + 1].from;
        }
        version.number = version.number ? version.number : number + 1;
        number = version.from == version.to ? number : version.number;
        key->since = version.from;
        key->versions[kept++] = version;
    }
    key->version_count = kept;
    return RB_OK;
}

/* The events that would have given these versions, so that a late one can be spliced among them. */
static void infer_events(rb_key_work *key) {
    for (int32_t i = 0; i < key->version_count; i++) {
        const rb_version *version = &key->versions[i];
        if (version->from == version->to)
            continue;
        rb_row row = version->sources[RB_TRACKED];
        rb_event event = {.time = version->from, .control = row, .order = row, .raw = row};
        key->events[key->event_count++] = event;
        if (version->to == RB_OPEN_END ||
            (i + 1 < key->version_count && version[1].from == version->to))
            continue;
        event.time = version->to;
        event.op = RB_OP_DELETE;
        key->events[key->event_count++] = event;
    }
}

static rb_status adopt_piece(rb_ctx *ctx, void *state, const rb_sorted_piece *sorted) {
    adoption *self = state;
    rb_piece piece;
    RB_TRY(rb_piece_begin(ctx, self->merge, sorted, &piece));
    RB_TRY(rb_piece_list_keys(ctx, &piece));
    rb_row first;
    RB_TRY(rb_piece_add_payloads(ctx, &piece, NULL, piece.shape->events_data, sorted->rows,
                                 sorted->count, &first));
    rb_version *versions;
    rb_event *events;
    RB_ALLOC(ctx, versions, sorted->count);
    RB_ALLOC(ctx, events, sorted->count * 2);
    for (rb_key_work *key = piece.keys; key < piece.keys + piece.key_count; key++) {
        key->versions = versions + key->first_row;
        key->events = events + (int64_t)key->first_row * 2;
        list_versions(&piece, key);
        RB_TRY(drop_overlaps(ctx, self, &piece, key));
        piece.tallies[RB_TALLY_INSERTED] += key->version_count;
        if (piece.shape->event_time)
            infer_events(key);
    }
    return rb_piece_emit(ctx, &piece);
}

static rb_status narrow_batch(rb_ctx *ctx, void *shape, const rb_batch *batch, rb_sink sink) {
    rb_batch narrowed = *batch;
    RB_TRY(rb_narrow_payload(ctx, shape, &narrowed));
    return rb_push(ctx, sink, &narrowed);
}

rb_status rb_merge_adopt(rb_ctx *ctx, rb_merge *merge, rb_stream *input,
                         const rb_rejects *rejects) {
    rb_table *versions;
    RB_TRY(rb_stream_map(ctx, input, input->schema, narrow_batch, (void *)merge->shape, &input));
    RB_TRY(rb_collect(ctx, input, &versions));
    rb_phase(ctx, "resolve", NULL);
    adoption self = {.merge = merge,
                     .rejects = rejects,
                     .versions = versions,
                     .lock = PTHREAD_MUTEX_INITIALIZER};
    merge->date = INT64_MIN;
    RB_TRY(rb_parallel(ctx, versions->batch_count, survey_batch, &self));
    if (versions->rows && !rb_column_is_blank(&versions->batches->columns[RB_EVENTS_ID]))
        RB_TRY(rb_sort_pieces(ctx, versions, &(int){RB_EVENTS_ID}, 1, SURVEYED_ROWS,
                              refuse_shared_keys, NULL));
    RB_TRY(rb_for_each_piece(ctx, merge, versions, adopt_piece, &self));
    if (self.overlaps == 0)
        return RB_OK;
    return RB_FAIL(ctx, RB_REFUSED,
                   "%s (overlaps and doubled open rows: %lld in all); correct them, or set them "
                   "aside with --rejects",
                   self.first.message, (long long)self.overlaps);
}
