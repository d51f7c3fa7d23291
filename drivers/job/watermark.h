/* Reading only the new rows of a source that keeps its old ones. The watermark is a note of the
 * table that reads the source, and the ids that it has loaded are a companion of that table. */
#pragma once

#include "drivers/job/flow.h"

typedef struct rb_watermark rb_watermark;

/* One day's reading. */
typedef struct {
    bool takes_ahead; /* rows after the end of the day, whatever the job says */
    bool is_open;
    const char *from; /* a timestamp; NULL on the first day */
    atomic_llong late;
} rb_window;

RB_CHECKED rb_status rb_watermark_parse(rb_ctx *ctx, const rb_job *job, const rb_yaml *yaml,
                                        rb_watermark **out);
/* Once the source's reader is known. */
RB_CHECKED rb_status rb_watermark_attach(rb_ctx *ctx, rb_watermark *watermark,
                                         const rb_node *source);
RB_CHECKED rb_status rb_watermark_needs(rb_ctx *ctx, const rb_watermark *watermark,
                                        rb_needs *needs);

/* Opens the window, and keeps the rows in it and those that came late. */
RB_CHECKED rb_status rb_watermark_apply(rb_ctx *ctx, const rb_flow *flow,
                                        const rb_watermark *watermark, rb_window *window,
                                        rb_stream **rows);
/* Whether advancing needs the rows that were taken. */
bool rb_watermark_goes_by_rows(const rb_watermark *watermark);
RB_CHECKED rb_status rb_watermark_advance(rb_ctx *ctx, const rb_flow *flow,
                                          const rb_watermark *watermark, rb_window *window,
                                          rb_stream *taken);
