/* The deletes that a batch implies without listing them, in the layout of the events. */
#pragma once

#include "kernel/history/merge.h"

/* For each stored head: a row of its key was dropped as unchanged, or was kept. The first is a
 * byte, which threads set without a locked instruction, and the rarer second a bit. Either may be
 * NULL. */
typedef struct {
    atomic_bool *dropped;
    uint8_t *kept;
} rb_head_marks;

/* One for each current key without a mark. */
RB_CHECKED rb_status rb_stream_missing(rb_ctx *ctx, const rb_merge *merge, rb_head_marks marks,
                                       rb_stream **out);

/* Adds to `kept`, for each truncate, a delete of every key that is current or that it has. Each
 * truncate is a batch of its own. */
RB_CHECKED rb_status rb_expand_truncates(rb_ctx *ctx, const rb_merge *merge,
                                         const rb_table *truncates, rb_table **kept);
