/* What key columns hold: the range of each number, and the prefix that all of a text share. Sorting
 * and hashing use it to pack a key into few bits. */
#pragma once

#include "kernel/relational/compare.h"

typedef enum {
    RB_FACET_PRESENCE,
    RB_FACET_RANK,
    RB_FACET_HIGH, /* the halves of a decimal */
    RB_FACET_LOW,
    RB_FACET_TEXT
} rb_facet_kind;

/* One number drawn from a column, or its text. Where no row has a value, least > greatest. */
typedef struct {
    rb_facet_kind kind;
    rb_kind column_kind;
    int column;
    const rb_column *chunks;
    uint64_t least;
    uint64_t greatest;
    bool mingled;    /* some batch has a number that is not above all those of the earlier ones */
    rb_bytes shared; /* of text: the prefix of every value; NULL data until one is seen */
} rb_facet;

/* The facets of the columns, in the order in which they rank a row. */
RB_CHECKED rb_status rb_survey(rb_ctx *ctx, const rb_table *table, const int *columns, int count,
                               rb_facet **facets, int *facet_count);

RB_INLINE uint64_t rb_facet_at(const rb_facet *source, const rb_column *column, int32_t row) {
    if (source->kind == RB_FACET_RANK)
        return rb_rank_at(source->column_kind, column, row);
    if (source->kind == RB_FACET_PRESENCE)
        return rb_is_valid(column, row);
    rb_uint128 value = ((const rb_uint128 *)column->values)[row];
    return source->kind == RB_FACET_LOW ? (uint64_t)value : (uint64_t)(value >> 64) ^ RB_SIGN_BIT;
}

void rb_facet_values(const rb_facet *source, const rb_column *column, int32_t first, int32_t count,
                     uint64_t *values);

size_t rb_common_prefix(rb_bytes a, rb_bytes b);
