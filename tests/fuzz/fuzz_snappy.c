/* The Snappy of Parquet's pages, with nothing readable around its buffers. */
#include <stdlib.h>

#include "io/columnar/snappy.h"
#include "tests/fuzz/harness.h"

static rb_status allocate_exactly(rb_ctx *ctx, size_t size, char **out) {
    RB_ALLOCATED(ctx, *out, malloc(RB_MAX(size, 1)));
    return rb_defer(ctx, free, *out);
}

static rb_status go_there_and_back(rb_ctx *ctx, rb_bytes plain) {
    char *packed;
    char *again;
    RB_TRY(allocate_exactly(ctx, rb_snappy_bound(plain.size), &packed));
    RB_TRY(allocate_exactly(ctx, plain.size, &again));
    size_t size = rb_snappy_compress(plain.data, plain.size, packed);
    fuzz_require(rb_snappy_expand(packed, size, again, plain.size) &&
                     rb_bytes_equal(plain, (rb_bytes){again, plain.size}),
                 "what is compressed expands to the same bytes");
    return RB_OK;
}

rb_status fuzz_one(rb_ctx *ctx, rb_bytes input) {
    RB_TRY(go_there_and_back(ctx, input));
    size_t size;
    char *plain;
    if (!rb_snappy_size(input.data, input.size, &size))
        return RB_OK;
    RB_TRY(allocate_exactly(ctx, size, &plain));
    return rb_snappy_expand(input.data, input.size, plain, size)
               ? go_there_and_back(ctx, (rb_bytes){plain, size})
               : RB_OK;
}
