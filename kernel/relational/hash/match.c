/* If the table's index fits, the probe rows stream past it. If not:
 *
 *   1. The probe keys and the table are partitioned by hash, and matched share by share.
 *   2. The pairs are spilled, each to the range of probe batches that it belongs to.
 *   3. Each range is read back, and its pairs are delivered beside the probe rows, in order. */
#include "kernel/relational/hash/match.h"

#include "kernel/relational/operator.h"

/* A table is read at random even from the disk if this many of its rows go to one probe row. */
enum { FEW_READS = 256 };

typedef struct {
    const rb_match_spec *spec;
    rb_stream *stream;
    const rb_table *probe; /* the stream's rows, or a share of them, once they are collected */
    rb_delivery delivery;
    rb_index *index;
    rb_versions *versions;
    rb_payload *payload; /* NULL while the pairs are being spilled */
} matcher;

static rb_index_spec index_spec_of(const rb_match_spec *spec) {
    bool timed = spec->mode == RB_MATCH_VERSION;
    return (rb_index_spec){.key_count = spec->key_count,
                           .nulls = spec->nulls,
                           .keep = spec->mode == RB_MATCH_ANY || timed ? RB_KEEP_ANY : RB_KEEP_ALL,
                           .repeats_expected = timed,
                           .remember_slots = timed};
}

static rb_status find_matches(rb_ctx *ctx, const matcher *self, const rb_batch *batch,
                              rb_matches *matches) {
    const rb_sort_entry *list = self->index->list;
    rb_row *rows;
    RB_TRY(rb_index_find(ctx, self->index, batch, self->spec->unmatched != NULL, &rows));
    if (self->versions)
        rb_versions_find(self->versions, batch, rows);
    for (int32_t i = 0; list && self->spec->mode == RB_MATCH_ONLY && i < batch->rows; i++)
        if (rows[i] != RB_NO_ROW)
            rows[i] = list[rows[i]].word > 1 ? RB_MANY_ROWS : list[rows[i]].row;
    *matches = (rb_matches){self->payload, rows, self->spec->mode == RB_MATCH_ALL ? list : NULL};
    return RB_OK;
}

static rb_status find_in_table(rb_ctx *ctx, void *state, int64_t batch, rb_matches *matches) {
    const matcher *self = state;
    return find_matches(ctx, self, &self->probe->batches[batch], matches);
}

static rb_status match_passing(rb_ctx *ctx, void *state, const rb_batch *batch) {
    const matcher *self = state;
    rb_matches matches;
    RB_TRY(find_matches(ctx, self, batch, &matches));
    return rb_deliver(ctx, &self->delivery, batch, &matches);
}

static bool is_listed(const matcher *self) {
    return self->spec->mode == RB_MATCH_ALL && self->index->list;
}

static rb_status collect_probe(rb_ctx *ctx, matcher *self) {
    rb_table *probe;
    rb_phase(ctx, "read probe rows", "collected");
    RB_TRY(rb_collect(ctx, self->stream, &probe));
    self->probe = probe;
    return RB_OK;
}

static rb_status match_share(rb_ctx *ctx, void *state, const rb_share *share,
                             rb_allowance *allowance) {
    matcher *self = state;
    const rb_match_spec *spec = self->spec;
    rb_index_spec index_spec = index_spec_of(spec);
    index_spec.probe_rows = self->probe ? self->probe->rows : self->stream->rows_guess;
    RB_TRY(rb_index_build(ctx, share, &index_spec, allowance, &self->index));
    if (spec->mode == RB_MATCH_VERSION)
        RB_TRY(rb_versions_build(ctx, self->index,
                                 &self->stream->schema.fields[spec->key_count].type,
                                 spec->inclusive_end, allowance, &self->versions));
    if (!self->probe && is_listed(self))
        RB_TRY(collect_probe(ctx, self));
    if (!share->origins)
        RB_TRY(rb_payload_begin(ctx, share->table, spec->first_payload,
                                self->probe ? -1 : self->stream->rows_guess, &self->payload));
    rb_phase(ctx, "probe", self->probe ? "batches shared out by their matches" : "streaming");
    if (self->probe)
        RB_TRY(rb_deliver_table(ctx, &self->delivery,
                                &(rb_match_source){self->probe, 0, self->probe->batch_count,
                                                   is_listed(self), find_in_table, self}));
    else
        RB_TRY(rb_stream_run(ctx, self->stream, (rb_sink){match_passing, self}));
    return spec->unmatched ? rb_index_mark_unseen(ctx, self->index, spec->unmatched) : RB_OK;
}

/* A spilled pair is the table's columns if they are carried, the probe row's id, and the match. */
typedef struct {
    matcher inner;
    const rb_table *probe;
    const rb_table *table;
    const rb_share *share;
    int carried; /* all of the table's columns, or none */
    bool listed;
    int64_t range_batches;
    rb_partitions *ranges;

    const rb_table *pairs; /* of the range that is being read back */
    rb_payload *payload;
    int64_t first_batch;
    int64_t *first_of; /* by probe batch: its first batch of pairs, or -1 */
    int64_t *next_of;  /* by batch of pairs: the next one of the same probe batch */
} spilled_match;

static rb_status build_spilled_pairs(rb_ctx *ctx, void *state, const rb_pairs *pairs,
                                     rb_batch *out) {
    const spilled_match *self = state;
    out->rows = pairs->probe.rows;
    RB_ALLOC(ctx, out->columns, self->carried + 2);
    rb_row *rows;
    RB_ALLOC(ctx, rows, out->rows);
    for (int32_t i = 0; i < out->rows; i++)
        rows[i] = RB_MAX(pairs->rows[i], RB_NO_ROW);
    RB_TRY(rb_gather_columns(ctx, self->share->table->columns, self->carried, rows, out->rows,
                             out->columns));
    rb_column origins;
    RB_TRY(rb_gather(ctx, (rb_chunks){self->share->origins, .width = sizeof(rb_row)}, rows,
                     out->rows, &origins));
    for (int32_t i = 0; i < out->rows; i++)
        rows[i] = rows[i] < 0 ? pairs->rows[i] : ((const rb_row *)origins.values)[i];
    out->columns[self->carried] = pairs->probe.columns[0];
    out->columns[self->carried + 1] = rb_column_of(rows, sizeof *rows);
    return RB_OK;
}

/* The pairs of a batch all come from one probe batch. */
static int64_t probe_batch_of(const spilled_match *self, const rb_batch *pairs) {
    return rb_row_batch(*(const rb_row *)pairs->columns[self->carried].values);
}

static rb_status spill_pairs(rb_ctx *ctx, void *state, const rb_batch *pairs) {
    const spilled_match *self = state;
    int range = (int)(probe_batch_of(self, pairs) / self->range_batches);
    return rb_push(ctx, rb_partitions_sink(self->ranges, range), pairs);
}

static rb_status match_partition(rb_ctx *ctx, void *state, const rb_share *shares,
                                 rb_allowance *allowance) {
    spilled_match *self = state;
    self->share = &shares[0];
    self->inner.probe = shares[1].table;
    self->inner.delivery = (rb_delivery){
        shares[1].table->schema.count - 1, 1, true, build_spilled_pairs, self, {spill_pairs, self}};
    RB_TRY(match_share(ctx, &self->inner, &shares[0], allowance));
    self->listed |= is_listed(&self->inner);
    return RB_OK;
}

/* The pairs of one probe row are adjacent, since one share made them all. */
static void read_pairs(const spilled_match *self, int64_t number, rb_row *rows, rb_sort_entry *list,
                       int64_t *listed) {
    const rb_batch *pairs = &self->pairs->batches[number];
    const rb_row *probe_rows = pairs->columns[self->carried].values;
    const rb_row *matches = pairs->columns[self->carried + 1].values;
    for (int32_t i = 0; i < pairs->rows; i++) {
        rb_row match = self->carried && matches[i] >= 0 ? rb_row_id(number, i) : matches[i];
        rb_row *found = &rows[rb_row_index(probe_rows[i])];
        if (!list) {
            *found = match;
            continue;
        }
        *found = *found == RB_NO_ROW ? *listed : *found;
        list[(*listed)++] = (rb_sort_entry){0, match};
        list[*found].word++;
    }
}

static rb_status find_in_pairs(rb_ctx *ctx, void *state, int64_t batch, rb_matches *matches) {
    const spilled_match *self = state;
    int64_t first = self->first_of[batch - self->first_batch];
    int32_t rows = self->probe->batches[batch].rows;
    *matches = (rb_matches){.payload = self->payload};
    RB_ALLOC(ctx, matches->rows, rows);
    memset(matches->rows, 0xFF, (size_t)rows * sizeof *matches->rows);
    rb_sort_entry *list = NULL;
    if (self->listed) {
        int64_t total = 0;
        for (int64_t number = first; number >= 0; number = self->next_of[number])
            total += self->pairs->batches[number].rows;
        RB_ALLOC(ctx, list, total);
    }
    int64_t listed = 0;
    for (int64_t number = first; number >= 0; number = self->next_of[number])
        read_pairs(self, number, matches->rows, list, &listed);
    matches->list = list;
    return RB_OK;
}

static rb_status deliver_range(rb_ctx *ctx, spilled_match *self, int range,
                               const rb_delivery *delivery) {
    rb_table *pairs;
    RB_TRY(rb_partitions_take(ctx, self->ranges, range, &pairs));
    self->pairs = pairs;
    if (self->carried) {
        const rb_table *source;
        RB_TRY(rb_table_leading(ctx, pairs, self->carried, &source));
        RB_TRY(rb_payload_begin(ctx, source, self->inner.spec->first_payload, 0, &self->payload));
    }
    self->first_batch = range * self->range_batches;
    RB_ALLOC(ctx, self->first_of, self->range_batches);
    RB_ALLOC(ctx, self->next_of, pairs->batch_count);
    memset(self->first_of, 0xFF, (size_t)self->range_batches * sizeof *self->first_of);
    for (int64_t number = pairs->batch_count - 1; number >= 0; number--) {
        int64_t *first =
            &self->first_of[probe_batch_of(self, &pairs->batches[number]) - self->first_batch];
        self->next_of[number] = *first;
        *first = number;
    }
    int64_t end = RB_MIN(self->first_batch + self->range_batches, self->probe->batch_count);
    RB_TRY(rb_deliver_table(ctx, delivery,
                            &(rb_match_source){self->probe, self->first_batch, end, self->listed,
                                               find_in_pairs, self}));
    rb_partitions_drop(self->ranges, range);
    return RB_OK;
}

static rb_status plan_shares(rb_ctx *ctx, spilled_match *self, rb_keyed_work *work) {
    const rb_match_spec *spec = self->inner.spec;
    const rb_table *table = self->table;
    bool timed = spec->mode == RB_MATCH_VERSION;
    if (!rb_stays_cached(ctx, table->bytes))
        self->carried = table->schema.count;
    rb_index_spec index_spec = index_spec_of(spec);
    *work = (rb_keyed_work){.table_count = 2,
                            .key_count = spec->key_count,
                            .working_bytes = rb_index_bytes(&index_spec, table->rows) +
                                             (timed ? table->rows * RB_VERSION_BYTES_PER_ROW : 0),
                            .run = match_partition,
                            .state = self};
    RB_TRY(rb_table_leading(ctx, table, RB_MAX(self->carried, spec->key_count + 2 * timed),
                            &work->tables[0]));
    return rb_table_leading(ctx, self->probe, spec->key_count + timed, &work->tables[1]);
}

static rb_status match_spilled(rb_ctx *ctx, matcher *outer, const rb_table *table) {
    RB_TRY(collect_probe(ctx, outer));
    spilled_match self = {.inner = *outer, .probe = outer->probe, .table = table};
    rb_keyed_work work;
    RB_TRY(plan_shares(ctx, &self, &work));
    self.range_batches = self.probe->batch_count / rb_share_count(ctx, &work) + 1;
    int ranges = (int)rb_parts_of(self.probe->batch_count, self.range_batches);
    rb_schema schema = {table->schema.fields, self.carried};
    RB_TRY(rb_schema_add(ctx, &schema, rb_row_id_field()));
    RB_TRY(rb_schema_add(ctx, &schema, rb_row_id_field()));
    RB_TRY(rb_partitions_begin(ctx, schema, table->name, ranges, &self.ranges));
    RB_TRY(rb_work_in_shares(ctx, &work));
    rb_phase(ctx, "restore order", self.carried ? "spilled rows" : "spilled row ids");
    if (!self.carried)
        RB_TRY(rb_payload_begin(ctx, table, outer->spec->first_payload, self.probe->rows,
                                &self.payload));
    rb_ctx scope;
    RB_TRY(rb_scope(ctx, &scope));
    for (int range = 0; range < ranges; range++, rb_arena_rewind(scope.arena))
        RB_TRY(deliver_range(&scope, &self, range, &outer->delivery));
    return RB_OK;
}

rb_status rb_match(rb_ctx *ctx, rb_stream *probe, const rb_table *table, const rb_match_spec *spec,
                   const rb_delivery *delivery) {
    matcher self = {.spec = spec, .stream = probe, .delivery = *delivery};
    rb_keyed_work work = {.tables = {table},
                          .table_count = 1,
                          .key_count = spec->key_count,
                          .reads_little =
                              probe->rows_guess >= 0 && probe->rows_guess < table->rows / FEW_READS,
                          .run = match_share,
                          .state = &self};
    bool fitted;
    RB_TRY(rb_work_whole(ctx, &work, &fitted));
    return fitted ? RB_OK : match_spilled(ctx, &self, table);
}
