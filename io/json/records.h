/* A file as a series of records, cut into parts that can be parsed independently. The records
 * stand one to a line, or follow each other over several lines, or are the items of one array. */
#pragma once

#include "io/json/pattern.h"
#include "io/reader.h"
#include "kernel/base/place.h"

typedef struct {
    rb_bytes bytes;
    const rb_source *source;
    bool by_line;
    size_t *cuts; /* part i is the bytes from cuts[i] to cuts[i + 1] */
    int64_t part_count;
} rb_json_file;

RB_CHECKED rb_status rb_json_file_open(rb_ctx *ctx, const rb_input_file *input, rb_json_file *file);

typedef struct {
    const rb_json_node *nodes; /* keys and scalars' texts last as long as ctx->arena */
    const char *fault;         /* or why there are none */
    int64_t place;
    /* Within one walk, records of one pattern have the same nodes, but for the scalars' kinds and
     * all texts. -1 for a record that has none. */
    int pattern;
} rb_json_record;

typedef rb_status (*rb_json_record_fn)(rb_ctx *ctx, void *state, const rb_json_record *record);

/* Visits the records of a part, or those that start in its first `most_bytes`. */
RB_CHECKED rb_status rb_json_records(rb_ctx *ctx, const rb_json_file *file, int64_t part,
                                     size_t most_bytes, rb_json_record_fn visit, void *state);
