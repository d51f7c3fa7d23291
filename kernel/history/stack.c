#include "kernel/history/stack.h"

#include <sched.h>

#include "kernel/relational/compare.h"

enum { NOT_LOADED, BEING_SET, LOADED };

rb_status rb_stack_prepare(rb_ctx *ctx, rb_stack *stack) {
    int64_t count = stack->batch_count;
    stack->arena = ctx->arena;
    RB_NEW(ctx, stack->starts, count + 1);
    RB_ALLOC(ctx, stack->runs, count + 1);
    RB_ALLOC(ctx, stack->chunks, count * stack->schema.count);
    RB_NEW(ctx, stack->ready, count * stack->schema.count);
    stack->run_count = 0;
    for (int64_t batch = 0; batch < count; batch++) {
        stack->starts[batch + 1] = stack->starts[batch] + stack->spans[batch].rows;
        if (batch == 0 || stack->spans[batch].first <= stack->spans[batch - 1].last)
            stack->runs[stack->run_count++] = batch;
    }
    stack->runs[stack->run_count] = count;
    return RB_OK;
}

static void keep_chunk(const rb_stack *stack, int64_t slot, rb_column loaded) {
    loaded.lasting = true;
    unsigned char expected = NOT_LOADED;
    if (atomic_compare_exchange_strong(&stack->ready[slot], &expected, BEING_SET)) {
        stack->chunks[slot] = loaded;
        stack->ready[slot] = LOADED;
    }
    while (stack->ready[slot] != LOADED)
        sched_yield();
}

rb_status rb_stack_column(rb_ctx *ctx, const rb_stack *stack, int64_t batch, int column,
                          const rb_column **out) {
    int64_t slot = column * stack->batch_count + batch;
    *out = &stack->chunks[slot];
    if (stack->ready[slot] == LOADED)
        return RB_OK;
    rb_ctx owner = rb_ctx_in(ctx, stack->arena);
    rb_column loaded;
    RB_TRY(stack->loader.load(&owner, stack->loader.state, batch, column, true, &loaded));
    keep_chunk(stack, slot, loaded);
    return RB_OK;
}

rb_status rb_stack_int(rb_ctx *ctx, const rb_stack *stack, int column, rb_row row, int64_t none,
                       int64_t *out) {
    const rb_column *chunk;
    RB_TRY(rb_stack_column(ctx, stack, rb_row_batch(row), column, &chunk));
    *out = rb_is_valid(chunk, rb_row_index(row)) ? rb_id_at(chunk, rb_row_index(row)) : none;
    return RB_OK;
}

rb_status rb_stack_equals(rb_ctx *ctx, const rb_stack *stack, int column, rb_row row,
                          const rb_column *other, int32_t other_row, bool *equal) {
    const rb_column *chunk;
    RB_TRY(rb_stack_column(ctx, stack, rb_row_batch(row), column, &chunk));
    rb_kind kind = stack->schema.fields[column].type.kind;
    int32_t own_row = rb_row_index(row);
    if (rb_kind_narrows(kind) && rb_is_valid(chunk, own_row) && rb_is_valid(other, other_row))
        *equal = rb_narrow_at(chunk, own_row) == rb_narrow_at(other, other_row);
    else
        *equal = rb_compare(kind, chunk, own_row, other, other_row) == 0;
    return RB_OK;
}

rb_status rb_stack_gather(rb_ctx *ctx, const rb_stack *stack, int column, const rb_row *rows,
                          int32_t count, rb_column *out) {
    rb_chunks from = {.chunks = stack->chunks + column * stack->batch_count,
                      .width = rb_type_width(&stack->schema.fields[column].type)};
    int64_t last_batch = -1;
    for (int32_t i = 0; i < count; i++) {
        if (rows[i] == RB_NO_ROW || rb_row_batch(rows[i]) == last_batch)
            continue;
        last_batch = rb_row_batch(rows[i]);
        const rb_column *chunk;
        RB_TRY(rb_stack_column(ctx, stack, last_batch, column, &chunk));
        from.narrowed |= chunk->width < from.width;
        from.has_nulls |= chunk->validity != NULL;
    }
    if (last_batch < 0 && count <= RB_BATCH_ROWS) {
        *out = rb_column_nulls(&stack->schema.fields[column].type);
        return RB_OK;
    }
    return rb_gather(ctx, from, rows, count, out);
}

/* The first batch of the run that may hold `id` or greater ids; the run's end if there is none. */
static int64_t seek(const rb_stack *stack, int run, int64_t id) {
    int64_t low = stack->runs[run];
    int64_t high = stack->runs[run + 1];
    while (low < high) {
        int64_t middle = (low + high) / 2;
        if (stack->spans[middle].last < id)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool is_dense(const rb_stack *stack, const rb_span *span) {
    return !stack->tie_count &&
           (uint64_t)span->last - (uint64_t)span->first == (uint64_t)span->rows - 1;
}

/* How many ids of the batch are below `id`. */
static int32_t count_below(const rb_column *ids, int32_t rows, int64_t id) {
    int32_t low = 0;
    while (low < rows) {
        int32_t middle = (low + rows) / 2;
        if (rb_id_at(ids, middle) < id)
            low = middle + 1;
        else
            rows = middle;
    }
    return low;
}

rb_status rb_stack_locate(rb_ctx *ctx, const rb_stack *stack, int64_t id, rb_row *out) {
    for (int run = stack->run_count - 1; run >= 0; run--) {
        int64_t batch = seek(stack, run, id);
        if (batch == stack->runs[run + 1] || stack->spans[batch].first > id)
            continue;
        const rb_span *span = &stack->spans[batch];
        if (is_dense(stack, span)) {
            *out = rb_row_id(batch, (int32_t)(id - span->first));
            return RB_OK;
        }
        const rb_column *ids;
        RB_TRY(rb_stack_column(ctx, stack, batch, 0, &ids));
        int32_t row = count_below(ids, (int32_t)span->rows - 1, id);
        if (rb_id_at(ids, row) == id) {
            *out = rb_row_id(batch, row);
            return RB_OK;
        }
    }
    *out = RB_NO_ROW;
    return RB_OK;
}

static rb_status reserve_located(rb_ctx *ctx, int64_t capacity, rb_located *out) {
    out->count = 0;
    RB_ALLOC(ctx, out->ids, capacity);
    RB_ALLOC(ctx, out->rows, capacity);
    return RB_OK;
}

static rb_status run_range(rb_ctx *ctx, const rb_stack *stack, int run, int64_t first, int64_t last,
                           rb_located *out) {
    int64_t begin = seek(stack, run, first);
    int64_t end = begin;
    while (end < stack->runs[run + 1] && stack->spans[end].first <= last)
        end++;
    RB_TRY(reserve_located(ctx, stack->starts[end] - stack->starts[begin], out));
    for (int64_t batch = begin; batch < end; batch++) {
        const rb_column *ids;
        RB_TRY(rb_stack_column(ctx, stack, batch, 0, &ids));
        int32_t rows = (int32_t)stack->spans[batch].rows;
        int32_t row = count_below(ids, rows, first);
        int32_t stop = last == INT64_MAX ? rows : count_below(ids, rows, last + 1);
        for (int64_t at = out->count; row < stop; row++, out->count = ++at) {
            out->ids[at] = rb_id_at(ids, row);
            out->rows[at] = rb_row_id(batch, row);
        }
    }
    return RB_OK;
}

static rb_status ties_equal(rb_ctx *ctx, const rb_stack *stack, rb_row a, rb_row b, bool *equal) {
    *equal = true;
    for (int i = 0; i < stack->tie_count && *equal; i++) {
        int column = stack->first_tie_column + i;
        const rb_column *of_b;
        RB_TRY(rb_stack_column(ctx, stack, rb_row_batch(b), column, &of_b));
        RB_TRY(rb_stack_equals(ctx, stack, column, a, of_b, rb_row_index(b), equal));
    }
    return RB_OK;
}

static rb_status overlay(rb_ctx *ctx, const rb_stack *stack, rb_located older, rb_located newer,
                         rb_located *out) {
    if (older.count == 0 || newer.count == 0) {
        *out = older.count ? older : newer;
        return RB_OK;
    }
    rb_located both;
    RB_TRY(reserve_located(ctx, older.count + newer.count, &both));
    int64_t next = 0;
    for (int64_t old = 0; old <= older.count; old++) {
        for (; next < newer.count && (old == older.count || newer.ids[next] < older.ids[old]);
             next++, both.count++) {
            both.ids[both.count] = newer.ids[next];
            both.rows[both.count] = newer.rows[next];
        }
        bool hidden = old == older.count;
        for (int64_t tie = next; !hidden && tie < newer.count && newer.ids[tie] == older.ids[old];
             tie++)
            RB_TRY(ties_equal(ctx, stack, older.rows[old], newer.rows[tie], &hidden));
        if (!hidden) {
            both.ids[both.count] = older.ids[old];
            both.rows[both.count++] = older.rows[old];
        }
    }
    *out = both;
    return RB_OK;
}

/* Newest first, so that the largest run is merged only once. */
rb_status rb_stack_range(rb_ctx *ctx, const rb_stack *stack, int64_t first, int64_t last,
                         rb_located *out) {
    *out = (rb_located){0};
    for (int run = stack->run_count - 1; run >= 0; run--) {
        rb_located older;
        RB_TRY(run_range(ctx, stack, run, first, last, &older));
        RB_TRY(overlay(ctx, stack, older, *out, out));
    }
    return RB_OK;
}
