/* Delimited text. The scalar and vector readers must agree, and so must provisional and final
 * types. */
#include "tests/fuzz/harness.h"

rb_status fuzz_one(rb_ctx *ctx, rb_bytes input) {
    unsigned choices = fuzz_take_choices(&input);
    rb_read_options options;
    RB_TRY(fuzz_text_options(ctx, choices, &options));
    options.format = choices & 32 ? RB_FORMAT_TSV : RB_FORMAT_CSV;
    if (choices & 64)
        RB_TRY(rb_names_parse(ctx, "a,b,c", &options.header));

    fuzz_outcome vector = fuzz_read_with(ctx, rb_csv_open, RB_SIMD_AVX2, input, &options);
    fuzz_outcome scalar = fuzz_read_with(ctx, rb_csv_open, RB_SIMD_SCALAR, input, &options);
    fuzz_require(fuzz_is_same(&vector, &scalar), "the result does not depend on the instructions");
    rb_read_options guessing = options;
    guessing.provisional = true;
    fuzz_outcome guessed = fuzz_read_with(ctx, rb_csv_open, RB_SIMD_AVX2, input, &guessing);
    fuzz_require(guessed.status != RB_OK || fuzz_is_same(&guessed, &vector),
                 "provisional types that hold are the final ones");
    return RB_OK;
}
