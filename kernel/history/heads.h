/* The index of a keyed table. A run of heads ascends by key hash, so a hash tells nearly where its
 * record lies, and the slot column says exactly: a probe costs two cache misses. Each record has
 * its own checksum, so probing a large table reads and verifies only what it finds. */
#pragma once

#include "kernel/history/digest.h"
#include "kernel/history/stack.h"

typedef struct {
    int64_t hash;
    rb_digest tracked; /* of the last version */
    int64_t sk;        /* likewise; RB_NO_ID if the key never had one */
    int64_t since;     /* when that version was opened, whatever --first-valid-from made of it */
    uint32_t version : 30;
    uint32_t current : 1;
    uint32_t placeholder : 1;
    uint32_t check;
} rb_head;

typedef struct {
    rb_digest everywhere;
    rb_digest in_current;
} rb_overwritten;

typedef struct {
    int64_t id;   /* the one logged last; RB_NO_ID if there is none */
    int64_t time; /* the greatest */
} rb_last_event;

typedef struct rb_heads rb_heads;

RB_CHECKED rb_status rb_heads_open(rb_ctx *ctx, const rb_shape *shape, const rb_stack *stack,
                                   rb_heads **out);
const rb_stack *rb_heads_stack(const rb_heads *heads);
/* Prepares for about so many probes, where that pays. Not while others probe. */
RB_CHECKED rb_status rb_heads_expect(rb_ctx *ctx, rb_heads *heads, int64_t probes);

/* Unchanged means current, no placeholder, and with the tracked digest that the probe was given. */
enum { RB_FOUND_NOT_CURRENT, RB_FOUND_CURRENT, RB_FOUND_UNCHANGED };

/* Where each key's newest head lies, or RB_NO_ROW, and what it says. `tracked` may be NULL. */
RB_CHECKED rb_status rb_heads_probe(rb_ctx *ctx, const rb_heads *heads, const rb_column *keys,
                                    int32_t rows, rb_row *locations, const rb_digest *tracked,
                                    uint8_t *findings);
/* Copies the heads that a probe found. RB_NO_ROW gives that of a key never seen. */
void rb_heads_read(const rb_heads *heads, const rb_row *locations, int32_t count, rb_head *out);
/* Both steps. */
RB_CHECKED rb_status rb_heads_find(rb_ctx *ctx, const rb_heads *heads, const rb_column *keys,
                                   int32_t rows, rb_row *locations, rb_head *out);

/* Sets `hash` and `check`, once all else is set. */
RB_CHECKED rb_status rb_heads_seal(rb_ctx *ctx, const rb_shape *shape, const rb_column *keys,
                                   rb_head *heads, int32_t count);

/* An unsigned number that orders as the hash does. */
RB_INLINE uint64_t rb_hash_rank(int64_t hash) { return (uint64_t)hash ^ UINT64_C(1) << 63; }

/* Gives batches of ascending heads their slot column. */
RB_CHECKED rb_status rb_heads_add_slots(rb_ctx *ctx, const rb_batch *heads, int columns,
                                        rb_batch *out);
