#include "tests/fuzz/harness.h"

#include <stdio.h>
#include <stdlib.h>

#include "kernel/base/place.h"
#include "kernel/text/ascii.h"
#include "kernel/text/format.h"
#include "kernel/text/utf8.h"

enum { MEMORY_BYTES = 1 << 30, MOST_PRINTED_BYTES = 1 << 20 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    rb_env env;
    rb_error error;
    rb_ctx ctx;
    if (rb_env_begin(&env, 1, MEMORY_BYTES, &error, &ctx) == RB_OK &&
        fuzz_one(&ctx, (rb_bytes){(const char *)data, size}) != RB_OK)
        fuzz_require(error.message[0], "a failure has a message");
    rb_env_end(&env);
    return 0;
}

void fuzz_require(bool holds, const char *promise) {
    if (holds)
        return;
    fprintf(stderr, "broken promise: %s\n", promise);
    abort();
}

unsigned fuzz_take_choices(rb_bytes *input) {
    if (input->size == 0)
        return 0;
    unsigned choices = (uint8_t)input->data[0];
    *input = rb_bytes_after(*input, 1);
    return choices;
}

typedef struct {
    const rb_schema *schema;
    rb_arena *arena;
    rb_buffer *text;
} printer;

static rb_status print_cell(rb_ctx *ctx, const rb_field *field, const rb_column *column,
                            int32_t row, rb_buffer *text) {
    if (!rb_is_valid(column, row))
        return rb_buffer_add(ctx, text, "\n", 1);
    if (field->role == RB_ROLE_PLACE)
        return rb_buffer_printf(ctx, text, "%s\n",
                                rb_place_text(ctx, rb_int_at(RB_INT64, column, row)));
    rb_bytes value = rb_bytes_at(column, row);
    fuzz_require(field->type.kind != RB_TEXT || rb_utf8_valid_prefix(value) == value.size,
                 "text is UTF-8");
    RB_TRY(rb_format_value(ctx, &field->type, value, text));
    return rb_buffer_add(ctx, text, ";\n", 2);
}

static rb_status print_batch(rb_ctx *ctx, void *state, const rb_batch *batch) {
    const printer *self = state;
    rb_ctx lasting = rb_ctx_in(ctx, self->arena);
    for (int32_t row = 0; row < batch->rows; row++) {
        for (int i = 0; i < self->schema->count; i++)
            RB_TRY(print_cell(&lasting, &self->schema->fields[i], &batch->columns[i], row,
                              self->text));
        RB_TRY(rb_buffer_add(&lasting, self->text, "\n", 1));
        if (self->text->size > MOST_PRINTED_BYTES) /* a few bytes can stand for billions of NULLs */
            return RB_FAIL(ctx, RB_CANCELLED, "enough was read");
    }
    return RB_OK;
}

rb_status fuzz_print_stream(rb_ctx *ctx, rb_stream *stream, rb_buffer *text) {
    for (int i = 0; i < stream->schema.count; i++) {
        const rb_field *field = &stream->schema.fields[i];
        RB_TRY(
            rb_buffer_printf(ctx, text, "%s %s\n", field->name, rb_type_name(ctx, &field->type)));
    }
    printer self = {&stream->schema, ctx->arena, text};
    return rb_stream_run(ctx, stream, (rb_sink){print_batch, &self});
}

rb_status fuzz_print_file(rb_ctx *ctx, rb_open_format *open, rb_bytes bytes,
                          const rb_read_options *options, rb_buffer *text) {
    /* Aligned like a mapped file, and with nothing readable after it. */
    void *copy = NULL;
    fuzz_require(posix_memalign(&copy, 64, bytes.size) == 0, "the input fits in memory");
    RB_TRY(rb_defer(ctx, free, copy));
    memcpy(copy, bytes.data, bytes.size);
    rb_input_file *file;
    rb_stream *stream;
    RB_NEW(ctx, file, 1);
    *file = (rb_input_file){"input", {copy, bytes.size}};
    RB_TRY(open(ctx, file, 1, options, &stream));
    return fuzz_print_stream(ctx, stream, text);
}

fuzz_outcome fuzz_read_with(rb_ctx *ctx, rb_open_format *open, rb_simd level, rb_bytes input,
                            const rb_read_options *options) {
    fuzz_outcome result = {0};
    rb_cpu_override(level, 64);
    result.status = fuzz_print_file(ctx, open, input, options, &result.text);
    if (result.status != RB_OK)
        result.error = *ctx->error;
    return result;
}

bool fuzz_is_same(const fuzz_outcome *a, const fuzz_outcome *b) {
    return a->status == b->status && strcmp(a->error.message, b->error.message) == 0 &&
           rb_bytes_equal((rb_bytes){a->text.data, a->text.size},
                          (rb_bytes){b->text.data, b->text.size});
}

static rb_status parse_schema(rb_ctx *ctx, const char *list, rb_schema *schema) {
    rb_names names;
    rb_names types;
    RB_TRY(rb_names_parse_pairs(ctx, list, &names, &types));
    for (int i = 0; i < names.count; i++) {
        rb_field field = {.name = names.items[i], .inferred = i == 0};
        RB_TRY(rb_type_parse(ctx, types.items[i], &field.type));
        RB_TRY(rb_schema_add(ctx, schema, field));
    }
    return RB_OK;
}

rb_status fuzz_text_options(rb_ctx *ctx, unsigned choices, rb_read_options *options) {
    *options = (rb_read_options){.places = true, .rejects = choices & 1};
    if (choices & 2)
        RB_TRY(rb_names_parse(ctx, "a", &options->keys));
    if (choices & 4)
        RB_TRY(parse_schema(ctx, "a=int32,b=decimal(6,2),c=date,d=float64,e=boolean",
                            &options->expected));
    if (choices & 8)
        RB_TRY(parse_schema(ctx, "b=uint64,c=timestamp,d=float32,e=binary", &options->types));
    if (choices & 16) {
        options->date_format = "%d/%m/%y %H:%M";
        RB_TRY(rb_names_parse(ctx, "NA", &options->nulls));
    }
    return RB_OK;
}
