#include "io/store/manifest.h"

#include "io/store/codec.h"

static void code_settings(rb_codec *codec, rb_settings *settings) {
    settings->items = rb_codec_array(codec, &settings->count, settings->items, sizeof(rb_setting));
    for (int i = 0; i < settings->count; i++) {
        rb_codec_text(codec, &settings->items[i].name);
        rb_codec_text(codec, &settings->items[i].value);
    }
}

static void code_shelf(rb_codec *codec, rb_shelf *shelf, int32_t kind) {
    shelf->segments = rb_codec_array(codec, &shelf->count, shelf->segments, sizeof(rb_segment_ref));
    rb_codec_bytes(codec, shelf->segments, (size_t)shelf->count * sizeof(rb_segment_ref));
    for (int i = 0; i < shelf->count; i++)
        rb_codec_require(codec, shelf->segments[i].shelf == kind && shelf->segments[i].stripes > 0);
}

/* This order is part of the format. */
static void code_manifest(rb_codec *codec, rb_manifest *manifest) {
    int64_t *const numbers[] = {
        &manifest->number,        &manifest->commit,         &manifest->until_commit,
        &manifest->until_seconds, &manifest->created_commit, &manifest->retain_seconds,
        &manifest->next_sk,       &manifest->next_event,     &manifest->rows,
        &manifest->current_rows,  &manifest->alterations,    &manifest->erasures,
        &manifest->date.value,    &manifest->before_date,    &manifest->origin};
    bool *const flags[] = {&manifest->loaded, &manifest->has_placeholders, &manifest->dated,
                           &manifest->date_loaded, &manifest->retains_by_date};
    for (int i = 0; i < RB_COUNT(numbers); i++)
        RB_CODEC_FIELD(codec, *numbers[i]);
    for (int i = 0; i < RB_COUNT(flags); i++)
        rb_codec_flag(codec, flags[i]);
    RB_CODEC_FIELD(codec, manifest->kind);
    RB_CODEC_FIELD(codec, manifest->next_column_id);
    RB_CODEC_FIELD(codec, manifest->seed);
    RB_CODEC_FIELD(codec, manifest->hash_mask);
    rb_codec_require(codec, manifest->kind >= 0 && manifest->kind < RB_TABLE_KINDS);
    code_settings(codec, &manifest->definition);
    code_settings(codec, &manifest->notes);
    rb_codec_layout(codec, &manifest->data);
    rb_codec_schema(codec, &manifest->order);
    rb_codec_type(codec, &manifest->time_type);
    rb_codec_type(codec, &manifest->date.type);
    for (int32_t kind = 0; kind < RB_SHELVES; kind++)
        code_shelf(codec, &manifest->shelves[kind], kind);
}

rb_status rb_manifest_encode(rb_ctx *ctx, const rb_manifest *manifest, rb_bytes *out) {
    rb_codec codec = {.ctx = ctx};
    rb_manifest copy = *manifest;
    code_manifest(&codec, &copy);
    *out = (rb_bytes){codec.output.data, codec.output.size};
    if (codec.status == RB_REFUSED)
        rb_set_message(ctx, "a column has a type that cannot be stored");
    return codec.status;
}

rb_status rb_manifest_decode(rb_ctx *ctx, rb_bytes bytes, rb_manifest *out) {
    rb_codec codec = {.ctx = ctx, .reading = true, .input = bytes};
    *out = (rb_manifest){0};
    code_manifest(&codec, out);
    rb_codec_require(&codec, codec.input.size == 0);
    return codec.status;
}

const char *rb_settings_get(rb_settings settings, const char *name) {
    for (int i = 0; i < settings.count; i++)
        if (strcmp(settings.items[i].name, name) == 0)
            return settings.items[i].value;
    return NULL;
}

rb_status rb_settings_set(rb_ctx *ctx, rb_settings *settings, const char *name, const char *value) {
    rb_settings changed = {0};
    RB_ALLOC(ctx, changed.items, settings->count + 1);
    for (int i = 0; i < settings->count; i++)
        if (strcmp(settings->items[i].name, name) != 0)
            changed.items[changed.count++] = settings->items[i];
    if (value) {
        rb_setting *added = &changed.items[changed.count++];
        RB_FORMAT(ctx, added->name, "%s", name);
        RB_FORMAT(ctx, added->value, "%s", value);
    }
    *settings = changed;
    return RB_OK;
}

rb_status rb_shelf_add(rb_ctx *ctx, rb_shelf *shelf, rb_segment_ref segment) {
    if (segment.rows == 0)
        return RB_OK;
    size_t count = (size_t)shelf->count;
    RB_ALLOCATED(ctx, shelf->segments,
                 rb_arena_regrow(ctx->arena, shelf->segments, count, count + 1, sizeof segment));
    shelf->segments[shelf->count++] = segment;
    return RB_OK;
}

int64_t rb_shelf_rows(rb_shelf shelf) {
    int64_t rows = 0;
    for (int i = 0; i < shelf.count; i++)
        rows += shelf.segments[i].rows;
    return rows;
}
