/* The one parallel loop. Parts are handed out in order, and of several failures the lowest part's
 * is reported, so neither results nor messages depend on the number of threads. */
#pragma once

#include "kernel/base/context.h"

typedef rb_status (*rb_part_fn)(rb_ctx *ctx, void *state, int64_t part);

/* Calls `run` for parts 0..count-1, each with empty scratch in ctx->arena, and checks for
 * cancellation between them. Inside another loop it runs on the calling thread, in its arena. */
RB_CHECKED rb_status rb_parallel(rb_ctx *ctx, int64_t count, rb_part_fn run, void *state);

static inline int64_t rb_parts_of(int64_t count, int64_t per_part) {
    return (count + per_part - 1) / per_part;
}

/* Grows with the part, across all the loops of a call: sorting by it restores input order. */
int64_t rb_sequence(rb_ctx *ctx);

/* An ordered section within a parallel loop, such as reserving the next bytes of a file. Waiting
 * returns once every earlier part has passed `gate` (any address that names the section) or ended.
 * A part may wait at one gate many times. */
RB_CHECKED rb_status rb_turn_wait(rb_ctx *ctx, const void *gate);
void rb_turn_pass(rb_ctx *ctx, const void *gate);

/* Code that turns one part into several batches holds the turn (+1) around all but the last, and
 * then lets go (-1). While it is held, rb_turn_pass does nothing. */
void rb_turn_hold(rb_ctx *ctx, int change);

/* Where a batch belongs among those that a sink got: by rb_sequence, and then by a count. */
typedef struct {
    int64_t sequence;
    int64_t count;
} rb_arrival;

/* For qsort, of structs that begin with an rb_arrival. */
int rb_by_arrival(const void *left, const void *right);
