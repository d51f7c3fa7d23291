/* Heads in any order become a run. Each batch is kept in the order of its hashes' top bits, which
 * costs little while it is in cache. A range of hashes is then one stretch of each batch. */
#pragma once

#include "kernel/column/stream.h"
#include "kernel/history/shape.h"

typedef struct rb_head_sorter rb_head_sorter;

RB_CHECKED rb_status rb_head_sorter_begin(rb_ctx *ctx, const rb_shape *shape, const char *name,
                                          rb_head_sorter **out);
/* Takes the layout of the heads, and ignores the slot column. */
rb_sink rb_head_sorter_sink(rb_head_sorter *sorter);
/* All that the sink got, ascending by hash, and without slots. */
RB_CHECKED rb_status rb_head_sorter_finish(rb_ctx *ctx, rb_head_sorter *sorter, rb_stream **out);
