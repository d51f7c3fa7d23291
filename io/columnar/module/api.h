/* Apache Arrow's Parquet and ORC code, as a table of C functions. It is a module of its own because
 * loading those libraries takes longer than a whole small command. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "io/arrow/abi.h"

#define RB_MODULE_FILE "librabbet_columnar.so"
#define RB_MODULE_SYMBOL "rabbet_columnar_2"

typedef struct {
    bool out_of_memory;
    char message[512];
} rb_module_error;

typedef struct rb_module_file rb_module_file;
typedef struct rb_module_cursor rb_module_cursor;
typedef struct rb_module_encoder rb_module_encoder;
typedef struct rb_module_group rb_module_group;

typedef struct {
    int64_t groups;     /* row groups or stripes */
    int64_t slice_rows; /* what a cursor gives at a time, but for a group's last */
} rb_module_shape;

typedef struct {
    const void *data;
    size_t size;
} rb_module_bytes;

/* ORC's timestamps and Parquet's INT96 do not say how fine they are. Both come as a fixed-size
 * binary in the layout of INT96: nanoseconds as an int64, from the start of a Julian day as an
 * int32. */
typedef enum { RB_NOT_INT96, RB_LOCAL_INT96, RB_UTC_INT96 } rb_module_timestamp;
enum { RB_INT96_BYTES = 12, RB_JULIAN_DAY_OF_1970 = 2440588 };

typedef enum { RB_ENCODE_PLAIN, RB_ENCODE_DICTIONARY, RB_ENCODE_DELTAS } rb_module_encoding;

typedef struct {
    rb_module_bytes packed; /* by Snappy */
    int32_t plain_size;
    int32_t rows;
    rb_module_encoding encoding;
} rb_module_page;

/* A column of a row group. Without pages, the library encodes it and heeds only has_dictionary. */
typedef struct {
    rb_module_page *pages;
    int page_count;
    bool has_dictionary;
    int32_t dictionary_count;
    rb_module_bytes dictionary; /* not compressed */
    int64_t nulls;
    rb_module_bytes range[2]; /* the least and greatest value; without data if there is none */
} rb_module_chunk;

/* Functions return false on failure. A file and an encoder may be used by several threads. */
typedef struct {
    bool (*open)(rb_module_bytes bytes, bool orc, struct ArrowSchema *schema,
                 rb_module_shape *shape, rb_module_file **out, rb_module_error *error);
    bool (*group_rows)(rb_module_file *file, int64_t group, int64_t *rows, rb_module_error *error);
    rb_module_timestamp (*timestamp_kind)(const rb_module_file *file, int field);
    void (*close)(void *file);

    bool (*open_cursor)(rb_module_file *file, int64_t group, int field, rb_module_cursor **out,
                        rb_module_error *error);
    bool (*next_slice)(rb_module_cursor *cursor, struct ArrowArray *out, rb_module_error *error);
    void (*close_cursor)(void *cursor);

    /* Takes over the schema. */
    bool (*open_encoder)(struct ArrowSchema *schema, rb_module_encoder **out,
                         rb_module_error *error);
    /* Takes over the batches, and makes one row group whose bytes can lie anywhere in the file. */
    bool (*encode)(rb_module_encoder *encoder, struct ArrowArray *batches, int count,
                   const rb_module_chunk *chunks, rb_module_group **out, rb_module_bytes *bytes,
                   rb_module_error *error);
    bool (*place)(rb_module_encoder *encoder, const rb_module_group *group, int64_t offset,
                  rb_module_error *error);
    void (*close_group)(void *group);
    /* All that follows the row groups. It lives as long as the encoder. */
    bool (*finish)(rb_module_encoder *encoder, rb_module_bytes *footer, rb_module_error *error);
    void (*close_encoder)(void *encoder);
} rb_module;
