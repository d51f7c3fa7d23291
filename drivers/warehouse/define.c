/* A keyed table's definition, before any input is opened: what the options make of it, and what it
 * asks of the reader. */
#include "drivers/warehouse/load.h"
#include "drivers/warehouse/times.h"

static rb_status agree_on_dates(rb_ctx *ctx, const rb_draft *draft, const rb_definition *given) {
    const rb_definition *stored = &draft->definition;
    const rb_type *type = &draft->state.time_type;
    if (type->kind == RB_NULL)
        return RB_OK;
    int64_t old;
    int64_t now;
    RB_TRY(rb_open_end_of(ctx, stored, type, &old));
    RB_TRY(rb_open_end_of(ctx, given, type, &now));
    if (given->open_end.count && old != now)
        return rb_refuse_contradiction(ctx, draft->path, "--open-end", stored->open_end);
    RB_TRY(rb_first_valid_from_of(ctx, stored, type, &old));
    RB_TRY(rb_first_valid_from_of(ctx, given, type, &now));
    if (given->first_valid_from.count && old != now)
        return rb_refuse_contradiction(ctx, draft->path, "--first-valid-from",
                                       stored->first_valid_from);
    return RB_OK;
}

rb_status rb_draft_define(rb_ctx *ctx, rb_txn *txn, const char *table,
                          const rabbet_table_options *options, rb_draft **out) {
    rb_definition given;
    RB_TRY(rb_definition_parse(ctx, options, &given));
    RB_TRY(rb_draft_open(ctx, txn, table, out));
    rb_draft *draft = *out;
    RB_TRY(rb_draft_expect(ctx, draft, RB_TABLE_KEYED));
    if (draft->exists) {
        RB_TRY(rb_definition_agree(ctx, draft->path, &draft->definition, &given));
        return agree_on_dates(ctx, draft, &given);
    }
    draft->definition = given;
    RB_TRY(rb_retention_parse(ctx, rb_only(given.retain), &draft->state.retain_seconds));
    return rb_definition_complete(ctx, &draft->definition);
}

static rb_status expect_type(rb_ctx *ctx, const rb_column_uses *uses, rb_field field,
                             rb_schema *expected) {
    if (field.type.kind == RB_NULL || rb_names_find(uses->computed, field.name) >= 0 ||
        rb_schema_find(expected, field.name) >= 0)
        return RB_OK;
    return rb_schema_add(ctx, expected, field);
}

rb_status rb_merge_read_options(rb_ctx *ctx, rb_txn *txn, const char *table,
                                const rb_merge_spec *spec, rb_read_options *options) {
    rb_draft *draft;
    rb_column_uses uses;
    RB_TRY(rb_draft_define(ctx, txn, table, &spec->options.table, &draft));
    const rb_definition *definition = &draft->definition;
    const rb_manifest *state = &draft->state;
    RB_TRY(rb_column_uses_of(ctx, definition, &uses));
    *options = (rb_read_options){.keys = definition->key,
                                 .secret = uses.secret,
                                 .places = true,
                                 .rejects = spec->options.rejects != NULL};
    for (int i = 0; i < state->data.schema.count; i++)
        if (state->loaded || draft->shape.treatments[i] == RB_KEY)
            RB_TRY(expect_type(ctx, &uses, state->data.schema.fields[i], &options->expected));
    for (int i = 0; i < state->order.count && state->loaded; i++)
        RB_TRY(expect_type(ctx, &uses, state->order.fields[i], &options->expected));
    /* A digest must be of the text as written, whatever the rest of its batch looks like. */
    for (int i = 0; i < uses.masked.count; i++) {
        rb_field text = {.name = uses.masked.items[i], .type.kind = RB_TEXT};
        bool is_replaced = rb_names_find(uses.computed, text.name) >= 0 ||
                           (rb_names_find(definition->drop, text.name) >= 0 &&
                            rb_names_find(uses.tested, text.name) < 0);
        if (is_replaced && rb_schema_find(&options->expected, text.name) < 0)
            RB_TRY(rb_schema_add(ctx, &options->expected, text));
    }
    return RB_OK;
}
