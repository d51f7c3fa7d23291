/* The streaming half of a merge. Most rows of a snapshot change nothing, and are dropped here after
 * one digest and one probe, without ever being copied. */
#include <limits.h>

#include "kernel/history/deletes.h"
#include "kernel/history/erase.h"
#include "kernel/relational/compare.h"

/* Of an input that is mostly dropped, more than this is screened as it streams by. */
enum { MOST_HELD_ROWS = 1 << 20 };
enum { AHEAD = 24 };

typedef struct {
    rb_merge *merge;
    const rb_stack *heads;
    bool drops;
    rb_head_marks marks;
    rb_collector *rows;
    rb_collector *truncates;
    atomic_llong read;
    atomic_llong stale;
    atomic_llong dropped_keys;
    atomic_bool dropped_too_much;
    atomic_bool incomplete_rows;
} screen;

typedef struct {
    const rb_batch *batch;
    const rb_column *data;
    const uint8_t *ops;
    const rb_row *locations; /* NULL if the table has no heads */
    const uint8_t *findings;
    bool *same;
} probed;

static rb_status require_digests(rb_ctx *ctx, const rb_shape *shape, rb_treatment treatment,
                                 const probed *rows, const void *stored, size_t stride) {
    if (!shape->treats[treatment])
        return RB_OK;
    rb_digest *digests;
    RB_TRY(rb_digest_rows(ctx, shape, treatment, rows->data, rows->batch->rows, &digests));
    for (int32_t row = 0; row < rows->batch->rows; row++)
        rows->same[row] &= rb_digest_equal(
            digests[row], *(const rb_digest *)((const char *)stored + row * stride));
    return RB_OK;
}

/* A row with a later order or time has to be remembered, even if its values are the old ones. */
static rb_status require_order(rb_ctx *ctx, const screen *self, const probed *rows) {
    const rb_shape *shape = self->merge->shape;
    int32_t count = rows->batch->rows;
    rb_column stored;
    for (int i = 0; i < shape->order.count; i++) {
        RB_TRY(rb_stack_gather(ctx, self->heads, RB_HEADS_KEYS + shape->key_count + i,
                               rows->locations, count, &stored));
        for (int32_t row = 0; row < count; row++)
            rows->same[row] =
                rows->same[row] && rb_compare(shape->order.fields[i].type.kind, &stored, row,
                                              &rows->batch->columns[RB_EVENTS_ORDER + i], row) == 0;
    }
    if (!shape->event_time)
        return RB_OK;
    RB_TRY(rb_stack_gather(ctx, self->heads, RB_HEADS_EVENT, rows->locations, count, &stored));
    const int64_t *times = rows->batch->columns[RB_EVENTS_TIME].values;
    const rb_last_event *last = stored.values;
    /* A snapshot's row says how things are now: that of a key which came back is older than its
     * return. */
    for (int32_t row = 0; row < count; row++)
        rows->same[row] &=
            self->merge->snapshot ? times[row] <= last[row].time : times[row] == last[row].time;
    return RB_OK;
}

/* The probe has compared the tracked values. */
static rb_status find_unchanged(rb_ctx *ctx, const screen *self, const probed *rows) {
    const rb_shape *shape = self->merge->shape;
    int32_t count = rows->batch->rows;
    const int32_t *absent = rows->batch->columns[RB_EVENTS_ABSENT].offsets;
    for (int32_t row = 0; row < count; row++)
        rows->same[row] = (rows->findings[row] == RB_FOUND_UNCHANGED) &
                          (rows->ops[row] == RB_OP_UPSERT) & (absent[row] == absent[row + 1]);
    if (shape->overwrites) {
        rb_column column;
        RB_TRY(rb_stack_gather(ctx, self->heads, RB_HEADS_OVERWRITTEN, rows->locations, count,
                               &column));
        const rb_overwritten *stored = column.values;
        RB_TRY(
            require_digests(ctx, shape, RB_OVERWRITTEN, rows, &stored->everywhere, sizeof *stored));
        RB_TRY(require_digests(ctx, shape, RB_OVERWRITTEN_IN_CURRENT, rows, &stored->in_current,
                               sizeof *stored));
    }
    return require_order(ctx, self, rows);
}

static void mark_heads(const screen *self, const probed *rows) {
    for (int32_t row = 0; row < rows->batch->rows; row++) {
        int32_t ahead = RB_MIN(row + AHEAD, rows->batch->rows - 1);
        int64_t at = rb_stack_ordinal(self->heads, RB_MAX(rows->locations[ahead], 0));
        __builtin_prefetch(rows->same[ahead] ? (void *)&self->marks.dropped[at]
                                             : &self->marks.kept[at / CHAR_BIT],
                           1);
        if (rows->locations[row] == RB_NO_ROW)
            continue;
        int64_t ordinal = rb_stack_ordinal(self->heads, rows->locations[row]);
        if (rows->same[row])
            atomic_store_explicit(&self->marks.dropped[ordinal], true, memory_order_relaxed);
        else
            rb_bit_set_shared(self->marks.kept, ordinal);
    }
}

static rb_status keep_rows(rb_ctx *ctx, screen *self, const probed *rows) {
    const rb_batch *batch = rows->batch;
    int columns = self->merge->shape->events.schema.count;
    rb_row *chosen;
    RB_ALLOC(ctx, chosen, batch->rows);
    int32_t count = 0;
    for (int32_t row = 0; row < batch->rows; row++) {
        chosen[count] = row;
        count += !rows->same[row] & (rows->ops[row] < RB_OP_TRUNCATE);
        rb_batch truncate;
        if (rows->ops[row] != RB_OP_TRUNCATE)
            continue;
        RB_TRY(rb_batch_slice(ctx, batch, columns, row, 1, &truncate));
        RB_TRY(rb_push(ctx, rb_collector_sink(self->truncates), &truncate));
    }
    rb_batch kept = {.rows = count};
    RB_ALLOC(ctx, kept.columns, columns);
    for (int i = 0; i < columns; i++) {
        kept.columns[i] = batch->columns[i];
        if (count < batch->rows && !rb_column_is_blank(&batch->columns[i]))
            RB_TRY(
                rb_gather(ctx, rb_chunks_of(&batch->columns[i]), chosen, count, &kept.columns[i]));
    }
    if (rows->locations) {
        uint8_t *groups;
        RB_ALLOC(ctx, groups, count);
        for (int32_t i = 0; i < count; i++) {
            groups[i] = rows->findings[chosen[i]] == RB_FOUND_NOT_CURRENT;
            chosen[i] = rows->locations[chosen[i]];
        }
        kept.columns[RB_EVENTS_HEAD] = rb_column_of(chosen, sizeof *chosen);
        kept.columns[RB_EVENTS_GROUP] = rb_column_of(groups, sizeof *groups);
    }
    RB_TRY(rb_narrow_payload(ctx, self->merge->shape, &kept));
    return rb_push(ctx, rb_collector_sink(self->rows), &kept);
}

static rb_status screen_probed(rb_ctx *ctx, screen *self, const rb_batch *input,
                               const rb_row *locations, const uint8_t *findings) {
    const rb_shape *shape = self->merge->shape;
    const rb_column *absent = &input->columns[RB_EVENTS_ABSENT];
    self->read += input->rows;
    if (absent->offsets[input->rows] != absent->offsets[0])
        self->incomplete_rows = true;
    probed rows = {input,
                   input->columns + shape->events_data,
                   input->columns[RB_EVENTS_OP].values,
                   locations,
                   findings,
                   NULL};
    RB_NEW(ctx, rows.same, input->rows);
    if (self->drops && findings)
        RB_TRY(find_unchanged(ctx, self, &rows));
    if (self->marks.kept && locations)
        mark_heads(self, &rows);
    const rb_stack *erased = self->merge->stored.erased;
    if (erased->batch_count) {
        rb_column *keys;
        int64_t count;
        RB_TRY(rb_shape_keys(ctx, shape, rows.data, &keys));
        RB_TRY(rb_find_erased(ctx, shape, erased, keys, input->rows, rows.same, &count));
        self->stale += count;
    }
    return keep_rows(ctx, self, &rows);
}

static rb_status digest_together(rb_ctx *ctx, const rb_shape *shape, const rb_batch *batches,
                                 int32_t rows, rb_digest **out) {
    if (batches->rows == rows)
        return rb_digest_rows(ctx, shape, RB_TRACKED, batches->columns + shape->events_data, rows,
                              out);
    RB_ALLOC(ctx, *out, rows);
    for (int32_t done = 0; done < rows; done += batches++->rows) {
        rb_digest *digests;
        RB_TRY(digest_together(ctx, shape, batches, batches->rows, &digests));
        memcpy(*out + done, digests, (size_t)batches->rows * sizeof *digests);
    }
    return RB_OK;
}

/* The batches have `rows` rows in all, whose keys are `keys`. */
static rb_status screen_together(rb_ctx *ctx, screen *self, const rb_batch *batches,
                                 const rb_column *keys, int32_t rows) {
    rb_row *locations = NULL;
    rb_digest *tracked = NULL;
    uint8_t *findings;
    if (!self->heads->batch_count)
        return screen_probed(ctx, self, batches, NULL, NULL);
    RB_ALLOC(ctx, findings, rows);
    RB_ALLOC(ctx, locations, rows);
    if (self->drops)
        RB_TRY(digest_together(ctx, self->merge->shape, batches, rows, &tracked));
    RB_TRY(
        rb_heads_probe(ctx, self->merge->stored.heads, keys, rows, locations, tracked, findings));
    for (int32_t done = 0; done < rows; done += batches++->rows)
        RB_TRY(screen_probed(ctx, self, batches, locations + done, findings + done));
    return RB_OK;
}

static rb_status screen_batch(rb_ctx *ctx, void *state, const rb_batch *input) {
    screen *self = state;
    const rb_shape *shape = self->merge->shape;
    rb_column *keys;
    RB_TRY(rb_shape_keys(ctx, shape, input->columns + shape->events_data, &keys));
    return screen_together(ctx, self, input, keys, input->rows);
}

typedef struct {
    screen *screen;
    const rb_table *input;
    int64_t *firsts; /* the first batch of each group, and at the end their number */
} grouping;

static rb_status screen_group(rb_ctx *ctx, void *state, int64_t group) {
    const grouping *self = state;
    const rb_table *input = self->input;
    const rb_shape *shape = self->screen->merge->shape;
    int64_t first = input->starts[self->firsts[group]];
    int32_t count = (int32_t)(input->starts[self->firsts[group + 1]] - first);
    rb_row *rows;
    rb_column *keys;
    RB_ALLOC(ctx, rows, count);
    RB_ALLOC(ctx, keys, shape->key_count);
    rb_rows_from(input, first, count, rows);
    for (int i = 0; i < shape->key_count; i++)
        RB_TRY(rb_gather(ctx, input->columns[shape->events_data + shape->keys[i]], rows, count,
                         &keys[i]));
    return screen_together(ctx, self->screen, input->batches + self->firsts[group], keys, count);
}

/* The more keys one probe has, the more of them share a page of the heads. */
static rb_status screen_in_groups(rb_ctx *ctx, screen *self, rb_stream *batch) {
    rb_table *input;
    RB_TRY(rb_collect(ctx, batch, &input));
    int64_t threads = ctx->env->threads;
    int64_t wanted = rb_parts_of(rb_parts_of(input->rows + 1, RB_BATCH_ROWS), threads) * threads;
    int64_t most_rows = RB_MIN(input->rows / wanted * 21 / 20 + 1, RB_BATCH_ROWS);
    grouping groups = {self, input, NULL};
    RB_NEW(ctx, groups.firsts, input->batch_count + 1);
    int64_t count = 0;
    for (int64_t next = 1; next <= input->batch_count; next++)
        if (next == input->batch_count ||
            input->starts[next + 1] - input->starts[groups.firsts[count]] > most_rows)
            groups.firsts[++count] = next;
    rb_phase(ctx, "probe", NULL);
    return rb_parallel(ctx, count, screen_group, &groups);
}

static rb_status screen_all(rb_ctx *ctx, screen *self, rb_stream *batch) {
    int64_t heads = self->heads->starts[self->heads->batch_count];
    if (self->drops)
        RB_NEW(ctx, self->marks.dropped, heads + CHAR_BIT);
    if (self->drops || self->merge->snapshot)
        RB_NEW(ctx, self->marks.kept, rb_bitmap_bytes(heads));
    RB_TRY(rb_collector_begin(ctx, batch->schema, batch->name, &self->rows));
    RB_TRY(rb_collector_begin(ctx, batch->schema, batch->name, &self->truncates));
    bool is_small =
        !self->merge->snapshot && batch->rows_guess >= 0 && batch->rows_guess <= MOST_HELD_ROWS;
    return heads && (is_small || !self->drops)
               ? screen_in_groups(ctx, self, batch)
               : rb_stream_run(ctx, batch, (rb_sink){screen_batch, self});
}

/* A key with one row dropped and another kept needs both of them back. */
static rb_status tally_dropped(rb_ctx *ctx, void *state, int64_t part) {
    (void)ctx;
    screen *self = state;
    const uint8_t *dropped = (const uint8_t *)self->marks.dropped;
    int64_t first = self->heads->starts[part];
    int64_t end = self->heads->starts[part + 1];
    int32_t count = 0;
    for (int64_t ordinal = first; ordinal < end; ordinal++)
        count += dropped[ordinal];
    self->dropped_keys += count;
    for (int64_t byte = first / CHAR_BIT; byte * CHAR_BIT < end && count; byte++)
        for (unsigned bits = self->marks.kept[byte]; bits; bits &= bits - 1)
            if (dropped[byte * CHAR_BIT + __builtin_ctz(bits)])
                self->dropped_too_much = true;
    return RB_OK;
}

rb_status rb_merge_screen(rb_ctx *ctx, rb_merge *merge, rb_stream *batch, rb_scope_fn scope,
                          void *scope_state, rb_table **kept) {
    const rb_stack *heads = rb_heads_stack(merge->stored.heads);
    screen self = {.merge = merge, .heads = heads};
    self.drops = heads->batch_count && !merge->by_arrival && !merge->placeholders;
    bool names_all = merge->snapshot && batch->rows_guess < 0;
    RB_TRY(rb_heads_expect(ctx, merge->stored.heads,
                           names_all ? heads->starts[heads->batch_count] : batch->rows_guess));
    rb_ctx attempt;
    RB_TRY(rb_scope(ctx, &attempt));
    RB_TRY(screen_all(&attempt, &self, batch));
    if (self.drops)
        RB_TRY(rb_parallel(ctx, heads->batch_count, tally_dropped, &self));
    if (self.dropped_too_much) {
        rb_arena_reset(attempt.arena);
        self = (screen){.merge = merge, .heads = heads};
        RB_TRY(screen_all(&attempt, &self, batch));
    }
    merge->incomplete_rows = self.incomplete_rows;
    merge->tallies[RB_TALLY_STALE] += self.stale;
    merge->screened = self.read;
    merge->tallies[RB_TALLY_UNCHANGED] += self.dropped_keys;
    if (merge->snapshot) {
        rb_stream *missing;
        RB_TRY(rb_stream_missing(ctx, merge, self.marks, &missing));
        if (scope)
            RB_TRY(scope(ctx, scope_state, &missing));
        RB_TRY(rb_stream_run(ctx, missing, rb_collector_sink(self.rows)));
    }
    rb_table *truncates;
    RB_TRY(rb_collector_finish(ctx, self.rows, kept));
    RB_TRY(rb_collector_finish(ctx, self.truncates, &truncates));
    merge->truncated = truncates->rows > 0;
    return merge->truncated ? rb_expand_truncates(ctx, merge, truncates, kept) : RB_OK;
}
