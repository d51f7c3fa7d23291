/* JSON Lines and change events. Patterns, which need AVX2, must read what the parser reads. */
#include "tests/fuzz/harness.h"

rb_status fuzz_one(rb_ctx *ctx, rb_bytes input) {
    static const rb_format formats[] = {RB_FORMAT_AUTO, RB_FORMAT_JSONL, RB_FORMAT_MAXWELL,
                                        RB_FORMAT_DEBEZIUM, RB_FORMAT_CANAL};
    unsigned choices = fuzz_take_choices(&input);
    rb_read_options options;
    RB_TRY(fuzz_text_options(ctx, choices, &options));
    options.format = formats[(choices >> 5) % RB_COUNT(formats)];
    options.source_table = choices >> 5 == 5 ? "t" : NULL;
    options.provisional = choices >> 5 >= 6;
    fuzz_outcome matched = fuzz_read_with(ctx, rb_json_open, RB_SIMD_AVX2, input, &options);
    fuzz_outcome parsed = fuzz_read_with(ctx, rb_json_open, RB_SIMD_SCALAR, input, &options);
    /* Near a fault, a record that spans lines may be taken for several bad ones. */
    bool faulty = options.rejects || (matched.status != RB_OK && parsed.status != RB_OK);
    fuzz_require(faulty || fuzz_is_same(&matched, &parsed), "patterns change no result");
    return RB_OK;
}
