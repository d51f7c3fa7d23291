/* The first rows of a delimited file, and the separator and header that they suggest. */
#pragma once

#include "io/csv/fields.h"
#include "io/reader.h"

enum { RB_CSV_SAMPLE_ROWS = 64, RB_CSV_SAMPLE_BYTES = 1 << 20 };

typedef struct {
    size_t start;
    size_t end;
    int fields;
    int filled;  /* fields with more than spaces */
    int numeric; /* fields that start like a number or a date */
    int quoted;  /* fields */
    int spaced;  /* fields with one space before them and none after */
    int tight;   /* later fields that have a value, but neither quotes nor such a space */
    bool first_filled;
    bool last_filled;
    bool after_blank; /* a blank row comes before it */
    bool multiline;
    rb_field_kind worst;
} rb_csv_sampled_row;

typedef struct {
    rb_csv_dialect dialect;
    rb_csv_sampled_row rows[RB_CSV_SAMPLE_ROWS]; /* none is blank */
    int count;
    int header; /* the row, or -1 */
    int width;
    bool trailing_separator;
    int agreeing; /* rows */
} rb_csv_sample;

RB_CHECKED rb_status rb_csv_sample_take(rb_ctx *ctx, const rb_input_file *file,
                                        const rb_read_options *options, rb_csv_sample *best);
