/* What the fuzz targets share. A refusal is a right answer; a crash, a leak, a sanitizer's report
 * or a broken promise is a finding. */
#pragma once

#include "io/reader.h"
#include "kernel/base/cpu.h"

/* Each target defines this. It runs on one thread, in a context of its own. */
rb_status fuzz_one(rb_ctx *ctx, rb_bytes input);

/* Aborts unless the promise holds. */
void fuzz_require(bool holds, const char *promise);

/* Takes a byte off the front, whose bits choose options; 0 if there is none. */
unsigned fuzz_take_choices(rb_bytes *input);

/* Runs the stream, and appends its schema and every value to `text`, so that every byte is read. */
RB_CHECKED rb_status fuzz_print_stream(rb_ctx *ctx, rb_stream *stream, rb_buffer *text);
/* The same for `bytes` in a format. */
RB_CHECKED rb_status fuzz_print_file(rb_ctx *ctx, rb_open_format *open, rb_bytes bytes,
                                     const rb_read_options *options, rb_buffer *text);

/* Options for the columns a to e of the seeds, by the low five bits of `choices`. */
RB_CHECKED rb_status fuzz_text_options(rb_ctx *ctx, unsigned choices, rb_read_options *options);

typedef struct {
    rb_status status;
    rb_buffer text;
    rb_error error;
} fuzz_outcome;

/* fuzz_print_file with these instructions. */
fuzz_outcome fuzz_read_with(rb_ctx *ctx, rb_open_format *open, rb_simd level, rb_bytes input,
                            const rb_read_options *options);
bool fuzz_is_same(const fuzz_outcome *a, const fuzz_outcome *b);
