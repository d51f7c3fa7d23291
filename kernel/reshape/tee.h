/* Keeping a few columns of rows that pass, so that the rest need not be kept or made again. */
#pragma once

#include "kernel/column/table.h"

/* The same rows. Each run leaves the named columns in `*copy`. */
RB_CHECKED rb_status rb_stream_tee(rb_ctx *ctx, rb_stream *input, rb_names names,
                                   rb_collector **copy, rb_stream **out);
