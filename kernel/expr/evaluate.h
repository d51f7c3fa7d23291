/* Running a bound tree over one batch. */
#pragma once

#include "kernel/expr/rows.h"

typedef struct {
    const rb_apply *call; /* NULL if `fact` says it all */
    const char *fact;
} rb_row_fault;

/* A row that fails does not stop the batch: its first fault is noted here. */
struct rb_frame {
    const rb_batch *batch;
    rb_rows failed;
    rb_row_fault *faults; /* set for the rows in `failed` */
};

/* Evaluates the rows in `live` (NULL for all), and sets up `frame` with those that failed. */
RB_CHECKED rb_status rb_evaluate(rb_ctx *ctx, const rb_node *root, const rb_batch *batch,
                                 const uint8_t *live, rb_frame *frame, rb_vector *out);

/* Fails the rows in which `result` is NULL too. */
RB_CHECKED rb_status rb_fault_nulls(rb_ctx *ctx, rb_frame *frame, rb_vector result,
                                    const char *reason);

/* Appends why a failed row failed. */
RB_CHECKED rb_status rb_fault_describe(rb_ctx *ctx, const rb_frame *frame, int32_t row,
                                       rb_buffer *out);
/* Refuses the first row that failed, if any did. */
RB_CHECKED rb_status rb_refuse_faults(rb_ctx *ctx, const rb_program *program,
                                      const rb_frame *frame);
