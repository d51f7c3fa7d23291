/* The rows of --changes: one for each thing that the report counts. */
#include "kernel/history/writes.h"

enum { SK, OLD_FROM, OLD_TO, NEW_FROM, NEW_TO, NUMBERS };

typedef struct {
    rb_row key_row;
    const char *action;
    int64_t numbers[NUMBERS]; /* RB_NO_ID for NULL */
} change;

typedef struct {
    const rb_piece *piece;
    change *changes;
    int64_t count;
    int64_t capacity;
} change_list;

rb_status rb_changes_schema(rb_ctx *ctx, const rb_shape *shape, rb_schema *schema) {
    static const char *const names[] = {"_sk",           "_action",         "_old_valid_from",
                                        "_old_valid_to", "_new_valid_from", "_new_valid_to"};
    *schema = (rb_schema){0};
    for (int i = 0; i < shape->key_count; i++)
        RB_TRY(rb_schema_add(ctx, schema, shape->data.schema.fields[shape->keys[i]]));
    for (int i = 0; i < RB_COUNT(names); i++) {
        /* Only a clash with a key's name keeps the underscore. */
        rb_field field = {.name = names[i] + (rb_schema_find(schema, names[i] + 1) < 0),
                          .type.kind = i == 1 ? RB_TEXT : RB_INT64};
        RB_TRY(rb_schema_add(ctx, schema, field));
    }
    return RB_OK;
}

static rb_status add(rb_ctx *ctx, change_list *list, const rb_key_work *key, const char *action,
                     const rb_version *before, const rb_version *after) {
    RB_GROW(ctx, list->changes, list->count, list->capacity);
    list->changes[list->count++] =
        (change){key->key_row,
                 action,
                 {after ? after->sk : before->sk, before ? before->from : RB_NO_ID,
                  before ? before->to : RB_NO_ID, after ? after->from : RB_NO_ID,
                  after ? after->to : RB_NO_ID}};
    return RB_OK;
}

static rb_status list_changes(rb_ctx *ctx, change_list *list, const rb_key_work *key) {
    int64_t before = list->count;
    const rb_version *altered = NULL;
    for (int32_t i = 0; i < key->version_count; i++) {
        const rb_version *version = &key->versions[i];
        if (version->opened_as == RB_TALLY_VERSIONED)
            RB_TRY(add(ctx, list, key, "versioned", version - 1, version));
        if (version->opened_as == RB_TALLY_INSERTED)
            RB_TRY(add(ctx, list, key, "inserted", NULL, version));
        if (version->deleted)
            RB_TRY(add(ctx, list, key, "closed", version, NULL));
        if (version->revalued || (version->was && version->was->to != version->to))
            altered = version;
    }
    return altered && list->count == before ? add(ctx, list, key, "overwritten", altered, altered)
                                            : RB_OK;
}

static rb_status build_changes(rb_ctx *ctx, void *state, int64_t first, int32_t count,
                               rb_batch *out) {
    const change_list *list = state;
    const rb_shape *shape = list->piece->shape;
    const change *changes = list->changes + first;
    out->rows = count;
    RB_ALLOC(ctx, out->columns, shape->key_count + NUMBERS + 1);
    rb_row *key_rows;
    rb_builder actions;
    RB_ALLOC(ctx, key_rows, count);
    RB_TRY(rb_builder_begin(ctx, &actions, &RB_TYPE(RB_TEXT), count));
    for (int32_t i = 0; i < count; i++) {
        key_rows[i] = changes[i].key_row;
        RB_TRY(rb_builder_add(ctx, &actions, changes[i].action, strlen(changes[i].action)));
    }
    RB_TRY(rb_gather_keys(ctx, list->piece, key_rows, count, out->columns));
    out->columns[shape->key_count + 1] = rb_builder_column(&actions);
    for (int number = 0; number < NUMBERS; number++) {
        int64_t *values;
        RB_ALLOC(ctx, values, count);
        for (int32_t i = 0; i < count; i++)
            values[i] = changes[i].numbers[number];
        rb_column *column = &out->columns[shape->key_count + number + (number != SK)];
        *column = rb_column_of(values, sizeof *values);
        RB_TRY(rb_null_where(ctx, values, count, RB_NO_ID, column));
    }
    return RB_OK;
}

rb_status rb_piece_emit_changes(rb_ctx *ctx, const rb_piece *piece) {
    change_list list = {.piece = piece};
    for (int32_t k = 0; k < piece->key_count; k++)
        RB_TRY(list_changes(ctx, &list, &piece->keys[k]));
    return rb_push_built(ctx, piece->merge->changes, list.count, build_changes, &list);
}
