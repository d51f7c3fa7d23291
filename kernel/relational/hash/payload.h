/* Columns of a table that are gathered again and again.
 *
 * A random row of mapped columns costs a cache miss for each column, and two for text. Once enough
 * such rows have been asked for, the threads copy the columns into rows, which cost one miss.
 * Rows that the budget has no room for go to the spill file.
 *
 * A lone column that counts up by one, as surrogate keys do, costs no miss: it follows from the
 * row ids. */
#pragma once

#include "kernel/column/table.h"

typedef struct rb_payload rb_payload;

/* The columns from `first` on, of which about `reads` rows will be gathered; -1 if unknown. */
RB_CHECKED rb_status rb_payload_begin(rb_ctx *ctx, const rb_table *table, int first, int64_t reads,
                                      rb_payload **out);
/* As rb_gather_columns. Thread-safe. */
RB_CHECKED rb_status rb_payload_gather(rb_ctx *ctx, rb_payload *payload, const rb_row *rows,
                                       int32_t count, rb_column *out);
