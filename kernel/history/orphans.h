/* Versions that a correction took back. Facts may hold their surrogate keys, so they stay as empty
 * intervals, and a replay that opens the same key at the same time gets the same one again. */
#pragma once

#include "kernel/history/shape.h"
#include "kernel/history/stack.h"

typedef struct rb_orphans rb_orphans;

/* `stack` has the layout of the rows, and is one run. Without event time, a load's versions start
 * at one of the two `starts`; if no orphan does, `out` is NULL. */
RB_CHECKED rb_status rb_orphans_index(rb_ctx *ctx, const rb_shape *shape, const rb_stack *stack,
                                      const int64_t starts[2], rb_orphans **out);

/* Gives each row, whose key is in `keys`, the surrogate key of the orphan that starts at `from`,
 * or RB_NO_ID. Without history the key alone decides. Thread-safe for different keys. */
RB_CHECKED rb_status rb_orphans_claim(rb_ctx *ctx, rb_orphans *orphans, const rb_column *keys,
                                      const int64_t *from, int32_t rows, int64_t *sks);

int64_t rb_orphans_claimed(const rb_orphans *orphans);
RB_CHECKED rb_status rb_orphans_unclaimed(rb_ctx *ctx, rb_orphans *orphans, rb_stream **out);
