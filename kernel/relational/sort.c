/* Sort: (b, 1) (a, 2) (b, 3) by the first column gives (a, 2) (b, 1) (b, 3).
 *
 *   1. Measure the key columns, and lay the key out as words (sort/words.h).
 *   2. If the rows are in order already, hand them out as they are.
 *   3. If they are too many for memory, deal them into spilled ranges, and take each in turn.
 *   4. Sort (word, row) entries (sort/sample.c), and hand them out in pieces; those of a large
 *      table from stages (sort/stage.h). */
#include "kernel/relational/sort.h"

#include "kernel/relational/compare.h"
#include "kernel/relational/operator.h"
#include "kernel/relational/partition.h"
#include "kernel/relational/sort/radix.h"
#include "kernel/relational/sort/sample.h"
#include "kernel/relational/sort/stage.h"

enum { SAMPLES_PER_RANGE = 128, STREAM_PIECE_ROWS = 1 << 15 };

typedef struct {
    const int *keys;
    int key_count;
    int32_t piece_rows;
    rb_piece_fn visit;
    void *state;
} request;

typedef struct {
    const request *asked;
    rb_sort_key key;
    rb_sort_entry *entries; /* NULL if the rows are in order as they are */
    uint8_t *key_starts;    /* in that case, a bit for each row */
    atomic_bool disordered;
    const rb_table *source; /* of the pieces: the table, or a stage */
    int64_t first_piece;
} ordering;

/* Compares two rows whose first words are known. */
RB_INLINE int compare_entries(const rb_sort_key *key, rb_sort_entry a, rb_sort_entry b) {
    if (a.word != b.word)
        return a.word < b.word ? -1 : 1;
    rb_word_cursor cursor = {0};
    if (!rb_next_word(key, a.word, &cursor))
        return 0;
    return rb_compare_rows(key->table, key->columns, key->column_count, a.row, b.row);
}

/* Parts own whole bytes of the bitmap, except for the first and last. */
static void store_starts(uint8_t *bits, int64_t first, const bool *starts, int32_t count) {
    for (int32_t i = 0; i < count;) {
        int64_t byte = (first + i) / 8;
        uint8_t value = 0;
        for (; i < count && (first + i) / 8 == byte; i++)
            value |= (uint8_t)(starts[i] << ((first + i) & 7));
        if (byte == first / 8 || i == count)
            __atomic_fetch_or(&bits[byte], value, __ATOMIC_RELAXED);
        else
            bits[byte] = value;
    }
}

static rb_status check_order(rb_ctx *ctx, void *state, int64_t batch) {
    ordering *order = state;
    const rb_table *table = order->key.table;
    int32_t rows = table->batches[batch].rows;
    if (rows == 0 || atomic_load(&order->disordered))
        return RB_OK;
    uint64_t *words;
    bool *starts;
    RB_ALLOC(ctx, words, rows);
    RB_ALLOC(ctx, starts, rows);
    rb_first_words(&order->key, batch, words);
    rb_sort_entry before = {0, rb_row_at(table, RB_MAX(table->starts[batch] - 1, 0))};
    rb_fill_words(&order->key, (rb_word_cursor){0}, &before, 1);
    for (int32_t row = 0; row < rows; row++) {
        rb_sort_entry entry = {words[row], rb_row_id(batch, row)};
        int sign = compare_entries(&order->key, before, entry);
        if (sign > 0) {
            atomic_store(&order->disordered, true);
            return RB_OK;
        }
        starts[row] = sign < 0;
        before = entry;
    }
    starts[0] |= table->starts[batch] == 0;
    store_starts(order->key_starts, table->starts[batch], starts, rows);
    return RB_OK;
}

RB_INLINE bool starts_key(const ordering *order, int64_t position) {
    return order->entries ? order->entries[position].word : rb_bit(order->key_starts, position);
}

/* A piece holds the keys that start within its share of the positions. */
static int64_t start_of_piece(const ordering *order, int64_t piece, int64_t limit) {
    int64_t position = RB_MIN(piece * order->asked->piece_rows, limit);
    while (position < limit && !starts_key(order, position))
        position++;
    return position;
}

static rb_status visit_piece(rb_ctx *ctx, void *state, int64_t part) {
    const ordering *order = state;
    const rb_table *table = order->source;
    int64_t number = order->first_piece + part;
    int64_t total = order->key.table->rows;
    int64_t share_end = RB_MIN((number + 1) * order->asked->piece_rows, total);
    int64_t first = start_of_piece(order, number, share_end);
    if (first == share_end)
        return RB_OK;
    int64_t end = start_of_piece(order, number + 1, total);

    rb_row *rows;
    bool *starts;
    RB_ALLOC(ctx, rows, end - first);
    RB_ALLOC(ctx, starts, end - first);
    if (!order->entries)
        rb_rows_from(table, first, end - first, rows);
    for (int64_t i = 0; i < end - first; i++) {
        starts[i] = starts_key(order, first + i);
        if (order->entries)
            rows[i] = order->entries[first + i].row;
    }
    rb_sorted_piece piece = {table, rows, starts, end - first};
    return order->asked->visit(ctx, order->asked->state, &piece);
}

static rb_status visit_in_stages(rb_ctx *ctx, ordering *order, int64_t pieces, int stages) {
    const rb_table *table = order->key.table;
    rb_ctx scope;
    RB_TRY(rb_scope(ctx, &scope));
    for (int stage = 1; stage <= stages; stage++) {
        int64_t end_piece = pieces * stage / stages;
        int64_t first = start_of_piece(order, order->first_piece, table->rows);
        int64_t end = start_of_piece(order, end_piece, table->rows);
        rb_table *staged;
        RB_TRY(rb_stage_rows(&scope, table, order->entries + first, end - first, &staged));
        order->source = staged;
        RB_TRY(rb_parallel(ctx, end_piece - order->first_piece, visit_piece, order));
        order->first_piece = end_piece;
        rb_arena_rewind(scope.arena);
    }
    return RB_OK;
}

typedef struct {
    const rb_sort_key *key;
    rb_partitions *ranges;
    int count;
    rb_sort_entry *splitters; /* the least key of each range but the first */
} range_deal;

static rb_status choose_splitters(rb_ctx *ctx, range_deal *work) {
    const rb_table *table = work->key->table;
    int64_t count = (int64_t)work->count * SAMPLES_PER_RANGE;
    rb_sort_entry *samples;
    RB_ALLOC(ctx, samples, 2 * count);
    for (int64_t i = 0; i < count; i++)
        samples[i].row = rb_row_at(table, rb_sample_position(i, count, table->rows));
    rb_fill_words(work->key, (rb_word_cursor){0}, samples, count);
    rb_sort_entries(work->key, (rb_word_cursor){0}, samples, samples + count, count);
    for (int64_t i = 1; i < work->count; i++)
        samples[i] = samples[i * SAMPLES_PER_RANGE];
    rb_fill_words(work->key, (rb_word_cursor){0}, samples, work->count);
    work->splitters = samples;
    return RB_OK;
}

static rb_status deal_batch(rb_ctx *ctx, void *state, int64_t number) {
    const range_deal *work = state;
    const rb_batch *batch = &work->key->table->batches[number];
    uint64_t *words;
    uint8_t *targets;
    RB_ALLOC(ctx, words, batch->rows);
    RB_ALLOC(ctx, targets, batch->rows);
    rb_first_words(work->key, number, words);
    for (int32_t row = 0; row < batch->rows; row++) {
        rb_sort_entry entry = {words[row], rb_row_id(number, row)};
        int range = 0;
        for (int left = work->count; left > 1; left -= left / 2) {
            rb_sort_entry splitter = work->splitters[range + left / 2];
            bool reached = splitter.word < entry.word;
            if (__builtin_expect(splitter.word == entry.word, 0))
                reached = compare_entries(work->key, splitter, entry) <= 0;
            range += left / 2 & -(int)reached;
        }
        targets[row] = (uint8_t)range;
    }
    return rb_partitions_add(ctx, work->ranges, batch, targets);
}

static rb_status sort_within(rb_ctx *ctx, const rb_table *table, const request *asked,
                             bool may_spill);

static rb_status sort_by_ranges(rb_ctx *ctx, const rb_sort_key *key, const request *asked,
                                int64_t room) {
    const rb_table *table = key->table;
    range_deal work = {.key = key};
    work.count = rb_partitions_needed(table->bytes + table->rows * RB_SORT_BYTES_PER_ROW, room);
    RB_TRY(choose_splitters(ctx, &work));
    RB_TRY(rb_partitions_begin(ctx, table->schema, table->name, work.count, &work.ranges));
    RB_TRY(rb_parallel(ctx, table->batch_count, deal_batch, &work));
    for (int i = 0; i < work.count; i++) {
        rb_table *range;
        RB_TRY(rb_partitions_take(ctx, work.ranges, i, &range));
        RB_TRY(sort_within(ctx, range, asked, false));
        rb_partitions_drop(work.ranges, i);
    }
    return RB_OK;
}

static rb_status sort_and_visit(rb_ctx *ctx, const rb_table *table, const request *asked,
                                bool may_spill) {
    int64_t room = rb_memory_left(ctx) / 2;
    ordering order = {.asked = asked, .source = table};
    int stages = 0;
    RB_TRY(rb_sort_key_plan(ctx, table, asked->keys, asked->key_count, &order.key));
    RB_NEW(ctx, order.key_starts, rb_bitmap_bytes(table->rows));
    RB_TRY(rb_parallel(ctx, table->batch_count, check_order, &order));
    if (order.disordered) {
        int64_t needed = table->rows * RB_SORT_BYTES_PER_ROW +
                         (rb_stays_cached(ctx, table->bytes) ? 0 : table->bytes);
        if (may_spill && rb_should_spill(ctx, needed, room))
            return sort_by_ranges(ctx, &order.key, asked, room);
        RB_TRY(rb_sort_table(ctx, &order.key, &order.entries));
        stages = rb_stages_for(table, order.entries,
                               room - table->rows * (int64_t)sizeof *order.entries);
    }
    int64_t pieces = rb_parts_of(table->rows, asked->piece_rows);
    return stages ? visit_in_stages(ctx, &order, pieces, stages)
                  : rb_parallel(ctx, pieces, visit_piece, &order);
}

static rb_status sort_within(rb_ctx *ctx, const rb_table *table, const request *asked,
                             bool may_spill) {
    if (table->rows == 0)
        return RB_OK;
    rb_ctx scope;
    RB_TRY(rb_scope(ctx, &scope));
    rb_status status = sort_and_visit(&scope, table, asked, may_spill);
    rb_arena_reset(scope.arena);
    return status;
}

rb_status rb_sort_pieces(rb_ctx *ctx, const rb_table *table, const int *keys, int key_count,
                         int32_t piece_rows, rb_piece_fn visit, void *state) {
    request asked = {keys, key_count, piece_rows, visit, state};
    return sort_within(ctx, table, &asked, true);
}

typedef struct {
    rb_stream *input;
    int *keys;
    int key_count;
} sort_plan;

static rb_status push_piece(rb_ctx *ctx, void *sink, const rb_sorted_piece *piece) {
    return rb_table_push_rows(ctx, piece->table, piece->rows, piece->count, *(rb_sink *)sink);
}

rb_status rb_sort_into(rb_ctx *ctx, const rb_table *table, const int *keys, int key_count,
                       int32_t piece_rows, rb_sink sink) {
    return rb_sort_pieces(ctx, table, keys, key_count, piece_rows, push_piece, &sink);
}

static rb_status run_sort(rb_ctx *ctx, void *state, rb_sink sink) {
    const sort_plan *plan = state;
    rb_table *table;
    RB_TRY(rb_collect(ctx, plan->input, &table));
    return rb_sort_into(ctx, table, plan->keys, plan->key_count, STREAM_PIECE_ROWS, sink);
}

rb_status rb_stream_sort(rb_ctx *ctx, rb_stream *input, rb_names keys, rb_stream **out) {
    sort_plan *plan;
    RB_NEW(ctx, plan, 1);
    *plan = (sort_plan){input, NULL, keys.count};
    RB_TRY(rb_schema_resolve(ctx, &input->schema, keys, input->name, &plan->keys));
    return rb_stream_of_operator(ctx, input->schema, input, run_sort, plan, out);
}
