#include "drivers/warehouse/prepare.h"

#define OP_COLUMN "_op"
#define IS_DELETE "lower(_op) IN ('delete', 'd', 'truncate')"
/* No reader gives a column this name, as it starts with a space. */
#define DELETE_COLUMN " delete"

static rb_status blame(rb_ctx *ctx, const char *option, rb_status status) {
    if (status == RB_USAGE || status == RB_REFUSED)
        rb_prefix_message(ctx, "%s: ", option);
    return status;
}

static rb_status parse_condition(rb_ctx *ctx, const char *option, rb_names text, rb_expr **out) {
    *out = NULL;
    return text.count ? blame(ctx, option, rb_expr_parse(ctx, rb_only(text), out)) : RB_OK;
}

static rb_status add_all(rb_ctx *ctx, rb_names *names, rb_names more) {
    for (int i = 0; i < more.count; i++)
        RB_TRY(rb_names_add(ctx, names, more.items[i]));
    return RB_OK;
}

rb_status rb_column_uses_of(rb_ctx *ctx, const rb_definition *definition, rb_column_uses *out) {
    *out = (rb_column_uses){.secret = definition->drop};
    rb_expr *conditions[2];
    RB_TRY(parse_condition(ctx, "--where", definition->where, &conditions[0]));
    RB_TRY(parse_condition(ctx, "--delete-when", definition->delete_when, &conditions[1]));
    for (int i = 0; i < RB_COUNT(conditions); i++)
        if (conditions[i])
            RB_TRY(rb_expr_columns(ctx, conditions[i], &out->tested));
    out->read = out->tested;
    for (int i = 0; i < definition->set.count; i++) {
        const char *name;
        rb_expr *value;
        rb_names masked = {0};
        RB_TRY(blame(ctx, "--set",
                     rb_expr_parse_assignment(ctx, definition->set.items[i], &name, &value)));
        RB_TRY(rb_names_add(ctx, &out->computed, name));
        RB_TRY(rb_expr_columns(ctx, value, &out->read));
        RB_TRY(rb_expr_masked_columns(ctx, value, &masked));
        RB_TRY(add_all(ctx, &out->masked, masked));
        if (masked.count)
            RB_TRY(rb_names_add(ctx, &out->secret, name));
    }
    return add_all(ctx, &out->secret, out->masked);
}

/* The stream's own columns, with room for `more`, for rb_stream_project. */
static rb_status list_columns(rb_ctx *ctx, const rb_stream *input, int more, rb_schema *schema,
                              int **columns) {
    *schema = input->schema;
    RB_ALLOCATED(ctx, schema->fields,
                 rb_arena_regrow(ctx->arena, schema->fields, (size_t)schema->count,
                                 (size_t)(schema->count + more), sizeof(rb_field)));
    RB_ALLOC(ctx, *columns, schema->count + more);
    for (int i = 0; i < schema->count + more; i++)
        (*columns)[i] = i < schema->count ? i : -1;
    return RB_OK;
}

/* A plain column _op, as `diff` writes it, is an envelope too. */
static rb_status find_envelope(rb_ctx *ctx, rb_prepared *self) {
    const rb_schema *input = &self->stream->schema;
    int op = rb_schema_find(input, OP_COLUMN);
    self->has_events = op >= 0 && input->fields[op].role == RB_ROLE_ENVELOPE;
    if (op >= 0 && !self->has_events) {
        rb_schema schema;
        int *columns;
        RB_TRY(list_columns(ctx, self->stream, 0, &schema, &columns));
        schema.fields[op] = (rb_field){OP_COLUMN, RB_TYPE(RB_TEXT), RB_ROLE_ENVELOPE, false, false};
        RB_TRY(rb_stream_project(ctx, self->stream, schema, columns, &self->stream));
        input = &self->stream->schema;
    }
    self->is_empty = rb_schema_find_role(input, RB_ROLE_DATA, NULL) < 0;
    for (int i = 0; i < input->count; i++)
        if (input->fields[i].role == RB_ROLE_ENVELOPE)
            RB_TRY(rb_names_add(ctx, &self->of_envelope, input->fields[i].name));
    return RB_OK;
}

static rb_status missing_columns(rb_ctx *ctx, const rb_stream *stream, const rb_expr *expr,
                                 rb_names *missing) {
    rb_names read = {0};
    *missing = (rb_names){0};
    RB_TRY(rb_expr_columns(ctx, expr, &read));
    for (int i = 0; i < read.count; i++)
        if (rb_schema_find(&stream->schema, read.items[i]) < 0)
            RB_TRY(rb_names_add(ctx, missing, read.items[i]));
    return RB_OK;
}

/* Takes out a column whose new value cannot be computed, so that the raw one is not stored. */
static rb_status withdraw(rb_ctx *ctx, rb_prepared *self, const char *name) {
    rb_schema schema;
    int *columns;
    RB_TRY(list_columns(ctx, self->stream, 0, &schema, &columns));
    int kept = 0;
    for (int i = 0; i < schema.count; i++) {
        columns[kept] = i;
        schema.fields[kept] = schema.fields[i];
        kept += !rb_name_equal(schema.fields[i].name, name);
    }
    schema.count = kept;
    return rb_stream_project(ctx, self->stream, schema, columns, &self->stream);
}

static rb_status apply_set(rb_ctx *ctx, rb_prepared *self, const rb_definition *definition,
                           const char *assignment, rb_parameters parameters, bool lenient) {
    const char *name;
    rb_expr *value;
    rb_names missing;
    rb_names read = {0};
    RB_TRY(rb_expr_parse_assignment(ctx, assignment, &name, &value));
    RB_TRY(missing_columns(ctx, self->stream, value, &missing));
    if (missing.count && (lenient || rb_names_find(definition->drop, name) >= 0))
        return withdraw(ctx, self, name);
    RB_TRY(rb_expr_columns(ctx, value, &read));
    bool of_envelope = read.count > 0;
    for (int i = 0; i < read.count; i++)
        of_envelope &= rb_names_find(self->of_envelope, read.items[i]) >= 0;
    if (of_envelope)
        RB_TRY(rb_names_add(ctx, &self->of_envelope, name));
    return rb_stream_set(ctx, self->stream, name, value, parameters, &self->stream);
}

/* A condition sees NULL for what is not supplied. As an envelope, that is never stored. */
static rb_status supply_nulls(rb_ctx *ctx, rb_prepared *self, const rb_expr *condition) {
    rb_names missing;
    RB_TRY(missing_columns(ctx, self->stream, condition, &missing));
    if (!missing.count)
        return RB_OK;
    rb_schema schema;
    int *columns;
    RB_TRY(list_columns(ctx, self->stream, missing.count, &schema, &columns));
    for (int i = 0; i < missing.count; i++)
        schema.fields[schema.count++] =
            (rb_field){.name = missing.items[i], .role = RB_ROLE_ENVELOPE};
    return rb_stream_project(ctx, self->stream, schema, columns, &self->stream);
}

static rb_status filter_by(rb_ctx *ctx, rb_prepared *self, const char *text,
                           rb_parameters parameters, bool lenient, rb_expr **condition,
                           rb_stream **filtered) {
    RB_TRY(rb_expr_parse(ctx, text, condition));
    if (lenient)
        RB_TRY(supply_nulls(ctx, self, *condition));
    return rb_stream_where(ctx, self->stream, *condition, parameters, filtered);
}

/* Nothing says whether such an update is wanted. */
static rb_status warn_of_undecided(rb_ctx *ctx, rb_stream *events, const char *text,
                                   const rb_expr *condition, rb_parameters parameters) {
    rb_names read = {0};
    const char *lacking = NULL;
    RB_TRY(rb_expr_columns(ctx, condition, &read));
    for (int i = 0; i < read.count; i++) {
        const rb_field *field =
            &events->schema.fields[rb_schema_find(&events->schema, read.items[i])];
        if (rb_schema_find_role(&events->schema, RB_ROLE_ABSENT, field->name) >= 0 ||
            (field->role == RB_ROLE_ENVELOPE && field->type.kind == RB_NULL))
            lacking = field->name;
    }
    if (!lacking)
        return RB_OK;
    rb_expr *undecided;
    atomic_llong count;
    RB_FORMAT(ctx, text, "(%s\n) IS NULL AND NOT " IS_DELETE, text);
    RB_TRY(rb_expr_parse(ctx, text, &undecided));
    RB_TRY(rb_stream_where(ctx, events, undecided, parameters, &events));
    RB_TRY(rb_stream_count(ctx, events, &count, &events));
    RB_TRY(rb_stream_run(ctx, events, rb_sink_nowhere()));
    if (count)
        rb_warn(ctx,
                "%s: --where ignores events that do not supply \"%s\" (up to %lld); have the "
                "source send whole rows",
                events->name, lacking, (long long)count);
    return RB_OK;
}

/* A delete may carry only its key, so it passes unless the condition is plainly false. */
static rb_status apply_where(rb_ctx *ctx, rb_prepared *self, const char *text,
                             rb_parameters parameters, bool lenient) {
    rb_expr *condition;
    rb_stream *filtered;
    RB_TRY(filter_by(ctx, self, text, parameters, lenient, &condition, &filtered));
    if (self->has_events)
        RB_TRY(warn_of_undecided(ctx, self->stream, text, condition, parameters));
    if (rb_schema_find(&self->stream->schema, OP_COLUMN) >= 0) {
        RB_FORMAT(ctx, text, "coalesce((%s\n), " IS_DELETE ")", text);
        RB_TRY(rb_expr_parse(ctx, text, &condition));
        RB_TRY(rb_stream_where(ctx, self->stream, condition, parameters, &filtered));
    }
    self->stream = filtered;
    return RB_OK;
}

static rb_status apply_delete_when(rb_ctx *ctx, rb_prepared *self, const char *text,
                                   rb_parameters parameters, bool lenient) {
    rb_expr *condition;
    /* Binding it as a filter checks that it is a condition. */
    RB_TRY(filter_by(ctx, self, text, parameters, lenient, &condition, &(rb_stream *){NULL}));
    RB_FORMAT(ctx, text, "CAST((%s\n) AS boolean)", text);
    RB_TRY(rb_expr_parse(ctx, text, &condition));
    return rb_stream_set(ctx, self->stream, DELETE_COLUMN, condition, parameters, &self->stream);
}

rb_status rb_prepare(rb_ctx *ctx, const rb_definition *definition, rb_stream *input,
                     rb_parameters parameters, bool lenient, rb_prepared *out) {
    *out = (rb_prepared){0};
    RB_TRY(rb_stream_count(ctx, input, &out->read, &out->stream));
    RB_TRY(find_envelope(ctx, out));
    lenient |= out->is_empty;
    for (int i = 0; i < definition->set.count; i++)
        RB_TRY(
            blame(ctx, "--set",
                  apply_set(ctx, out, definition, definition->set.items[i], parameters, lenient)));
    /* A partial file without the condition's columns would be ignored altogether. */
    if (definition->where.count)
        RB_TRY(blame(ctx, "--where",
                     apply_where(ctx, out, rb_only(definition->where), parameters,
                                 out->is_empty || (lenient && out->has_events))));
    if (definition->delete_when.count)
        RB_TRY(blame(
            ctx, "--delete-when",
            apply_delete_when(ctx, out, rb_only(definition->delete_when), parameters, lenient)));
    const rb_schema *schema = &out->stream->schema;
    out->op = rb_schema_find_role(schema, RB_ROLE_ENVELOPE, OP_COLUMN);
    out->delete_when = definition->delete_when.count ? rb_schema_find(schema, DELETE_COLUMN) : -1;
    RB_ALLOC(ctx, out->stores, schema->count);
    for (int i = 0; i < schema->count; i++)
        out->stores[i] = schema->fields[i].role == RB_ROLE_DATA && i != out->delete_when &&
                         rb_names_find(definition->drop, schema->fields[i].name) < 0;
    return RB_OK;
}
