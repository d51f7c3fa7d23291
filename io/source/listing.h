/* From paths to files. */
#pragma once

#include "io/reader.h"

/* One k=v folder on the way to a file. */
typedef struct rb_partition_step {
    const char *name;
    rb_cell value;
    const struct rb_partition_step *outer;
} rb_partition_step;

typedef struct {
    const char *path;
    bool is_pipe;
    const rb_partition_step *partition; /* the innermost; NULL if there is none */
} rb_listed_file;

/* Whether it is that of a marker, a checksum or a hidden file. */
bool rb_name_is_passed_over(const char *name);

/* Each folder gives its files in name order, without those that are passed over. The k=v
 * folders inside a given path are partitions, and with `path_partitions` so is the path itself. */
RB_CHECKED rb_status rb_list_files(rb_ctx *ctx, rb_names paths, bool path_partitions,
                                   rb_listed_file **files, int *count);
