/* The keyed operators. Opening one checks names and types and fixes the output schema; the work
 * happens when it is run. Each spills by hash partition when it would pass the memory budget, and
 * gives the same rows in the same order. */
#pragma once

#include "kernel/column/stream.h"

typedef enum {
    RB_JOIN_FULL,
    RB_JOIN_LEFT,
    RB_JOIN_RIGHT,
    RB_JOIN_INNER,
    RB_JOIN_SEMI,
    RB_JOIN_ANTI,
} rb_join_kind;

typedef struct {
    rb_names left_keys;
    rb_names right_keys;
    rb_join_kind kind;
    bool nulls_equal;
} rb_join_spec;

RB_CHECKED rb_status rb_stream_join(rb_ctx *ctx, rb_stream *left, rb_stream *right,
                                    const rb_join_spec *spec, rb_stream **out);

typedef struct {
    rb_names keys;
    rb_names order_by;
    bool allow_null_key; /* as DISTINCT needs */
} rb_dedup_spec;

RB_CHECKED rb_status rb_stream_dedup(rb_ctx *ctx, rb_stream *input, const rb_dedup_spec *spec,
                                     rb_stream **out);

RB_CHECKED rb_status rb_stream_diff(rb_ctx *ctx, rb_stream *old_rows, rb_stream *new_rows,
                                    rb_names keys, rb_stream **out);

/* The rows whose key `known` lacks, or has with other values in the `compared` columns. No two
 * known rows may have one key. */
RB_CHECKED rb_status rb_stream_changed(rb_ctx *ctx, rb_stream *rows, rb_stream *known,
                                       rb_names keys, rb_names compared, rb_stream **out);

typedef enum { RB_MISSING_NULL, RB_MISSING_FAIL, RB_MISSING_DROP, RB_MISSING_VALUE } rb_missing;

enum { RB_MISS_SAMPLES = 5 };

typedef struct {
    int64_t count;
    const char *keys[RB_MISS_SAMPLES]; /* of the first misses, without repeats */
    int key_count;
} rb_misses;

typedef struct {
    rb_names fact_keys;
    rb_names dimension_keys;
    rb_names take;
    rb_names take_as; /* none, or a name for each taken column */
    const char *at;   /* a fact column; NULL for a plain lookup */
    const char *valid_from;
    const char *valid_to;
    bool inclusive_end;
    bool nulls_equal; /* a wholly NULL key matches too; a NULL part of a key always does */
    rb_missing missing;
    const char *missing_value;
    int64_t max_missing; /* negative for no limit */
    rb_misses *misses;   /* if not NULL, set by each run */
} rb_lookup_spec;

RB_CHECKED rb_status rb_stream_lookup(rb_ctx *ctx, rb_stream *facts, rb_stream *dimension,
                                      const rb_lookup_spec *spec, rb_stream **out);

/* All but RB_AGGREGATE_COUNT without a column skip NULLs. First and last go by row order. */
typedef enum {
    RB_AGGREGATE_COUNT,
    RB_AGGREGATE_SUM,
    RB_AGGREGATE_MIN,
    RB_AGGREGATE_MAX,
    RB_AGGREGATE_FIRST,
    RB_AGGREGATE_LAST,
} rb_aggregate_kind;

typedef struct {
    rb_aggregate_kind kind;
    const char *column;
    const char *name;
} rb_aggregate;

/* The keys, then the aggregates; groups come in the order of their first rows. NULL is a key like
 * any other, and no keys make one group. Sums are exact, and refused if they overflow. */
RB_CHECKED rb_status rb_stream_group(rb_ctx *ctx, rb_stream *input, rb_names keys,
                                     const rb_aggregate *aggregates, int count, rb_stream **out);
