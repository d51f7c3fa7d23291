/* Arrow's arrays in all their layouts, and the one import and one export between them and rabbet's
 * columns. IPC, the C stream interface, Parquet and ORC all pass through here. */
#pragma once

#include "kernel/column/column.h"

/* After each, its buffers other than validity. */
typedef enum {
    RB_ARROW_NULL,       /* none, and no validity */
    RB_ARROW_BITS,       /* bits */
    RB_ARROW_FIXED,      /* values of `width` bytes */
    RB_ARROW_BYTES,      /* offsets of `width` bytes, bytes */
    RB_ARROW_VIEWS,      /* views, then any number of byte buffers */
    RB_ARROW_LIST,       /* offsets of `width` bytes */
    RB_ARROW_LIST_VIEW,  /* starts and sizes of `width` bytes */
    RB_ARROW_FIXED_LIST, /* none; each list has `width` items */
    RB_ARROW_STRUCT,     /* none */
    RB_ARROW_RUNS,       /* none, and no validity; the children are run ends and values */
    RB_ARROW_DICTIONARY, /* indices of `width` bytes */
    RB_ARROW_UNION,      /* `width` buffers, and no validity; only ever skipped */
} rb_arrow_layout;

typedef struct rb_arrow_field {
    const char *name;
    rb_arrow_layout layout;
    int32_t width;
    rb_type type;            /* what it is read as */
    const char *unsupported; /* if not NULL, the name of a type within it that cannot be read */
    int64_t factor;          /* a time or a date: multiplies or divides it into rabbet's unit */
    bool long_decimal;       /* it has more digits than a decimal here, and is read as text */
    int32_t scale;           /* of a decimal, as stored */
    bool unsigned_indices;
    int dictionary;                      /* IPC: which of the file's dictionaries */
    const struct rb_arrow_field *values; /* of a dictionary */
    struct rb_arrow_field *children;
    int child_count;
} rb_arrow_field;

/* Polars' own format for a type that it adds to Arrow's. */
#define RB_ARROW_INT128 "_pli128"

/* Refuses too many children, or too deep; the schema itself is at depth 0. */
RB_CHECKED rb_status rb_arrow_check_shape(rb_ctx *ctx, int64_t child_count, int depth);
/* Completes a field that has its name and children, from a C data interface format string. */
RB_CHECKED rb_status rb_arrow_field_define(rb_ctx *ctx, rb_arrow_field *field, const char *format);
/* Turns `field` into a dictionary of its values. */
RB_CHECKED rb_status rb_arrow_field_encode(rb_ctx *ctx, rb_arrow_field *field,
                                           const char *index_format);
/* The usual format of a kind that takes no parameters. */
const char *rb_arrow_plain_format(rb_kind kind);
bool rb_arrow_has_validity(const rb_arrow_field *field);
/* Without the validity and the byte buffers of views. */
int rb_arrow_buffer_count(const rb_arrow_field *field);

typedef struct rb_arrow_array rb_arrow_array;

/* Arrays that follow one another. */
typedef struct {
    const rb_arrow_array *arrays;
    const int64_t *starts; /* count + 1 row numbers */
    int64_t count;
} rb_arrow_chain;

struct rb_arrow_array {
    int64_t length;
    int64_t offset;
    int64_t null_count;
    rb_bytes validity; /* its data is NULL where no row is NULL */
    /* A size that is not known, as through the C interface, is SIZE_MAX. */
    rb_bytes *buffers; /* NULL for a layout without even validity */
    int buffer_count;
    rb_arrow_array *children;
    int child_count;
    rb_arrow_chain dictionary;
    bool lasting;
};

#define RB_ARROW_MAX_LENGTH ((int64_t)1 << 48)

/* False if its buffers or children are too short for its length. Reads no values. */
bool rb_arrow_is_whole(const rb_arrow_field *field, const rb_arrow_array *array);

/* Rows first..first+rows-1 of whole arrays, validated, and not copied if the layout is already
 * rabbet's. A refusal's message has no place and no value. May return RB_OVERSIZE. */
RB_CHECKED rb_status rb_arrow_import(rb_ctx *ctx, const rb_arrow_field *field, rb_arrow_chain chain,
                                     int64_t first, int32_t rows, rb_column *out);

/* The last of `count` ascending `starts` that is at most `row`. */
int64_t rb_arrow_find_start(const int64_t *starts, int64_t count, int64_t row);

/* The data columns as the children of a struct array. They are views, but for booleans, lists and
 * structs, which are unpacked into ctx->arena. */
RB_CHECKED rb_status rb_arrow_export_batch(rb_ctx *ctx, const rb_schema *schema,
                                           const rb_batch *batch, rb_arrow_array *out);
