/* One column of a row group as Parquet's pages. Whole numbers and text are encoded here, straight
 * from the batches and several times faster than by the library, which gets the other types. */
#pragma once

#include "io/columnar/module/api.h"
#include "kernel/column/column.h"

typedef struct {
    const rb_batch *batches;
    int count;
    bool old_encodings; /* see rb_write_options */
} rb_row_group;

/* The pages last as long as ctx->arena and the batches. `scratch` may be emptied afterwards. */
RB_CHECKED rb_status rb_pages_encode(rb_ctx *ctx, rb_ctx *scratch, const rb_row_group *group,
                                     int column, const rb_type *type, rb_module_chunk *out);
