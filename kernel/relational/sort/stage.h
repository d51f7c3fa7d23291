/* Reading a large table in sorted order misses the cache for each value. A stage is a copy of the
 * rows of one range of that order: each batch gives its share in one visit, already sorted, and the
 * rows of a piece then lie together. */
#pragma once

#include "kernel/relational/sort/words.h"

/* How many stages pay, when one may take `room` bytes; 0 if none. */
int rb_stages_for(const rb_table *table, const rb_sort_entry *entries, int64_t room);

/* Copies the rows of `entries` into ctx->arena, and points the entries at the copies. */
RB_CHECKED rb_status rb_stage_rows(rb_ctx *ctx, const rb_table *table, rb_sort_entry *entries,
                                   int64_t count, rb_table **out);
