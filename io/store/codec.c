#include "io/store/codec.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

enum { WIDEST_RECORD_BYTES = 64 };

uint64_t rb_checksum(const void *bytes, size_t size, uint64_t seed) {
    uint64_t chained[] = {seed, XXH3_64bits(bytes, size)};
    return XXH3_64bits(chained, sizeof chained);
}

void rb_codec_require(rb_codec *codec, bool sensible) {
    if (!sensible && codec->status == RB_OK)
        codec->status = RB_REFUSED;
}

void rb_codec_bytes(rb_codec *codec, void *value, size_t size) {
    rb_codec_require(codec, !codec->reading || size <= codec->input.size);
    if (codec->status != RB_OK || size == 0)
        return;
    if (!codec->reading) {
        codec->status = rb_buffer_add(codec->ctx, &codec->output, value, size);
        return;
    }
    memcpy(value, codec->input.data, size);
    codec->input = (rb_bytes){codec->input.data + size, codec->input.size - size};
}

void rb_codec_flag(rb_codec *codec, bool *flag) {
    uint8_t byte = *flag;
    RB_CODEC_FIELD(codec, byte);
    if (codec->reading)
        *flag = byte != 0;
}

void *rb_codec_array(rb_codec *codec, int *count, void *items, size_t size) {
    RB_CODEC_FIELD(codec, *count);
    if (!codec->reading)
        return items;
    rb_codec_require(codec, *count >= 0 && (size_t)*count <= codec->input.size);
    items = NULL;
    if (codec->status == RB_OK &&
        !(items = rb_arena_zeroed(codec->ctx->arena, (size_t)*count + 1, size)))
        codec->status = RB_FAIL(codec->ctx, RB_FAILED, "out of memory");
    if (!items)
        *count = 0;
    return items;
}

void rb_codec_text(rb_codec *codec, const char **text) {
    int size = codec->reading ? 0 : (int)strlen(*text);
    char *letters = rb_codec_array(codec, &size, (char *)*text, 1);
    rb_codec_bytes(codec, letters, (size_t)size);
    rb_codec_require(codec, !letters || strlen(letters) == (size_t)size);
    *text = letters ? letters : "";
}

static void code_schema(rb_codec *codec, rb_schema *schema, int depth);

static void code_type(rb_codec *codec, rb_type *type, int depth) {
    bool has_sizes = type->kind == RB_DECIMAL || type->kind == RB_RECORD;
    uint8_t parts[] = {(uint8_t)type->kind, has_sizes ? (uint8_t)type->precision : 0,
                       (uint8_t)type->scale, (uint8_t)type->unit, type->utc};
    RB_CODEC_FIELD(codec, parts);
    rb_schema children = {(rb_field *)type->children, type->child_count};
    rb_codec_require(codec,
                     parts[0] <= RB_RECORD && parts[3] <= RB_NANOS && depth <= RB_MAX_NESTING + 1);
    if (rb_kind_is_nested(parts[0]))
        code_schema(codec, &children, depth + 1);
    rb_codec_require(codec, parts[0] != RB_LIST || children.count == 1);
    rb_codec_require(codec,
                     parts[0] != RB_RECORD || (parts[1] > 0 && parts[1] <= WIDEST_RECORD_BYTES));
    rb_codec_require(codec, parts[0] != RB_DECIMAL ||
                                (parts[1] <= RB_MAX_PRECISION && parts[2] <= RB_MAX_PRECISION));
    if (codec->reading && codec->status == RB_OK)
        *type = (rb_type){parts[0], parts[1],       parts[2],       parts[3],
                          parts[4], children.count, children.fields};
}

static void code_schema(rb_codec *codec, rb_schema *schema, int depth) {
    schema->fields = rb_codec_array(codec, &schema->count, schema->fields, sizeof *schema->fields);
    for (int i = 0; i < schema->count && codec->status == RB_OK; i++) {
        rb_field field = schema->fields[i];
        field.name = field.name ? field.name : "";
        rb_codec_text(codec, &field.name);
        code_type(codec, &field.type, depth);
        rb_codec_flag(codec, &field.inferred);
        if (codec->reading)
            schema->fields[i] = field;
    }
}

void rb_codec_type(rb_codec *codec, rb_type *type) { code_type(codec, type, 0); }

void rb_codec_schema(rb_codec *codec, rb_schema *schema) { code_schema(codec, schema, 0); }

void rb_codec_layout(rb_codec *codec, rb_layout *layout) {
    rb_codec_schema(codec, &layout->schema);
    int count = layout->schema.count;
    layout->ids = rb_codec_array(codec, &count, layout->ids, sizeof *layout->ids);
    rb_codec_require(codec, count == layout->schema.count);
    rb_codec_bytes(codec, layout->ids, (size_t)count * sizeof *layout->ids);
}
