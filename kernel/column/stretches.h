/* Gathering rows that mostly follow each other, as those of sorted input or a mild filter do. */
#pragma once

#include "kernel/column/gather.h"

typedef struct {
    const rb_row *rows;
    int32_t *starts; /* the positions in `rows` where a stretch starts, and then their number */
    int32_t count;   /* 0 if the rows are too broken up, or some are RB_NO_ROW */
} rb_stretches;

RB_CHECKED rb_status rb_stretches_find(rb_ctx *ctx, const rb_row *rows, int32_t count,
                                       rb_stretches *out);
/* As rb_gather. */
RB_CHECKED rb_status rb_stretches_gather(rb_ctx *ctx, rb_chunks from, const rb_stretches *stretches,
                                         rb_column *out);
