#include "kernel/relational/survey.h"

enum { BLOCK_ROWS = 512 };

void rb_facet_values(const rb_facet *source, const rb_column *column, int32_t first, int32_t count,
                     uint64_t *values) {
    if (source->kind == RB_FACET_RANK)
        rb_ranks(source->column_kind, column, first, count, values);
    else
        for (int32_t i = 0; i < count; i++)
            values[i] = rb_facet_at(source, column, first + i);
}

size_t rb_common_prefix(rb_bytes a, rb_bytes b) {
    size_t limit = RB_MIN(a.size, b.size);
    if (limit == 0 || memcmp(a.data, b.data, limit) == 0)
        return limit;
    size_t size = 0;
    while (a.data[size] == b.data[size])
        size++;
    return size;
}

static void share_prefix(rb_bytes *shared, rb_bytes value) {
    if (!shared->data)
        *shared = value;
    else if (value.data)
        shared->size = rb_common_prefix(*shared, value);
}

static void measure_text(rb_facet *source, const rb_column *column, int32_t rows) {
    for (int32_t row = 0; row < rows && (source->shared.size || !source->shared.data); row++)
        if (rb_is_valid(column, row))
            share_prefix(&source->shared, rb_bytes_at(column, row));
}

static int32_t keep_valid(const uint8_t *validity, int32_t first, int32_t count, uint64_t *values) {
    int32_t kept = 0;
    for (int32_t i = 0; i < count; i++) {
        values[kept] = values[i];
        kept += rb_bit(validity, first + i);
    }
    return kept;
}

static void measure_numbers(rb_facet *source, const rb_column *column, int32_t rows) {
    uint64_t values[BLOCK_ROWS];
    uint64_t least = UINT64_MAX;
    uint64_t greatest = 0;
    for (int32_t first = 0; first < rows; first += BLOCK_ROWS) {
        int32_t count = RB_MIN(rows - first, BLOCK_ROWS);
        rb_facet_values(source, column, first, count, values);
        if (source->kind != RB_FACET_PRESENCE && column->validity)
            count = keep_valid(column->validity, first, count, values);
        for (int32_t i = 0; i < count; i++) {
            least = RB_MIN(least, values[i]);
            greatest = RB_MAX(greatest, values[i]);
        }
    }
    source->least = least;
    source->greatest = greatest;
}

typedef struct {
    const rb_table *table;
    rb_facet *facets;
    int count;
    rb_facet *by_batch;
} survey;

static rb_status measure_batch(rb_ctx *ctx, void *state, int64_t batch) {
    (void)ctx;
    const survey *all = state;
    for (int i = 0; i < all->count; i++) {
        rb_facet *source = &all->by_batch[batch * all->count + i];
        *source = all->facets[i];
        (source->kind == RB_FACET_TEXT ? measure_text : measure_numbers)(
            source, &source->chunks[batch], all->table->batches[batch].rows);
    }
    return RB_OK;
}

static void add_facets(survey *all, int column) {
    rb_kind kind = all->table->schema.fields[column].type.kind;
    rb_facet_kind kinds[3];
    int count = 0;
    if (all->table->columns[column].has_nulls)
        kinds[count++] = RB_FACET_PRESENCE;
    if (kind == RB_DECIMAL)
        kinds[count++] = RB_FACET_HIGH;
    kinds[count++] = kind == RB_DECIMAL        ? RB_FACET_LOW
                     : rb_kind_is_ranked(kind) ? RB_FACET_RANK
                                               : RB_FACET_TEXT;
    for (int i = 0; i < count; i++)
        all->facets[all->count++] = (rb_facet){.kind = kinds[i],
                                               .column_kind = kind,
                                               .column = column,
                                               .chunks = all->table->columns[column].chunks,
                                               .least = UINT64_MAX};
}

rb_status rb_survey(rb_ctx *ctx, const rb_table *table, const int *columns, int count,
                    rb_facet **facets, int *facet_count) {
    survey all = {.table = table};
    RB_ALLOC(ctx, all.facets, count * 3);
    for (int i = 0; i < count; i++)
        add_facets(&all, columns[i]);
    RB_ALLOC(ctx, all.by_batch, table->batch_count * all.count);
    RB_TRY(rb_parallel(ctx, table->batch_count, measure_batch, &all));
    for (int64_t batch = 0; batch < table->batch_count; batch++)
        for (int i = 0; i < all.count; i++) {
            const rb_facet *seen = &all.by_batch[batch * all.count + i];
            rb_facet *whole = &all.facets[i];
            whole->mingled |= whole->least <= whole->greatest && seen->least <= whole->greatest;
            whole->least = RB_MIN(whole->least, seen->least);
            whole->greatest = RB_MAX(whole->greatest, seen->greatest);
            share_prefix(&whole->shared, seen->shared);
        }
    *facets = all.facets;
    *facet_count = all.count;
    return RB_OK;
}
