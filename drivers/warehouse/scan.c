#include "drivers/warehouse/scan.h"

#include "drivers/warehouse/times.h"
#include "kernel/column/cast.h"
#include "kernel/history/versions.h"

enum { OF_ENDS = -1 };

/* The columns to show. Each comes from a column of the stored rows, or from the ends. */
typedef struct {
    rb_schema schema;
    int *stored;
    rb_names wanted;
} showing;

static void show(showing *self, const char *name, rb_type type, int stored) {
    if (!name || (self->wanted.count && rb_names_find(self->wanted, name) < 0))
        return;
    self->stored[self->schema.count] = stored;
    self->schema.fields[self->schema.count++] = (rb_field){.name = name, .type = type};
}

static rb_status choose_columns(rb_ctx *ctx, const rb_draft *draft, const rb_scan_spec *spec,
                                showing *self) {
    enum { MOST_ADDED = RB_BOOKKEEPING + 3 };
    const rb_definition *definition = &draft->definition;
    const rb_schema *data = &draft->state.data.schema;
    rb_type time = draft->shape.time_type;
    *self = (showing){.wanted = spec->wanted};
    RB_ALLOC(ctx, self->schema.fields, data->count + MOST_ADDED);
    RB_ALLOC(ctx, self->stored, data->count + MOST_ADDED);
    bool keyed = draft->state.kind == RB_TABLE_KEYED;
    show(self, rb_bookkeeping_name(definition, RB_SK), RB_TYPE(RB_INT64), RB_ROWS_SK);
    for (int i = 0; i < data->count; i++)
        show(self, data->fields[i].name, data->fields[i].type, keyed ? RB_ROWS_DATA + i : i);
    show(self, rb_bookkeeping_name(definition, RB_VERSION), RB_TYPE(RB_INT32), RB_ROWS_VERSION);
    show(self, rb_bookkeeping_name(definition, RB_VALID_FROM), time, RB_ROWS_FROM);
    show(self, rb_bookkeeping_name(definition, RB_VALID_TO), time, OF_ENDS);
    if (keyed && spec->wanted.count)
        show(self, RB_HIDDEN_SK, RB_TYPE(RB_INT64), RB_ROWS_SK);
    self->wanted = (rb_names){0};
    if (spec->intervals && draft->shape.history) {
        show(self, RB_INTERVAL_FROM, time, RB_ROWS_FROM);
        show(self, RB_INTERVAL_TO, time, OF_ENDS);
    }
    return RB_OK;
}

static rb_status choose_filter(rb_ctx *ctx, const rb_draft *draft, const rb_scan_spec *spec,
                               rb_version_filter *filter) {
    *filter = (rb_version_filter){.shown = RB_SHOW_ALL};
    if (spec->as_of) {
        filter->shown = RB_SHOW_AT;
        return rb_time_parse(ctx, "--as-of", spec->as_of, &draft->shape.time_type, true,
                             &filter->at);
    }
    if (spec->current || !draft->shape.history)
        filter->shown = RB_SHOW_OPEN;
    else if (spec->intervals)
        filter->shown = RB_SHOW_NOT_EMPTY;
    return RB_OK;
}

/* `positions` says where each stored column is in `rows`. */
static rb_status present(rb_ctx *ctx, const rb_draft *draft, const showing *shown,
                         rb_version_filter filter, const int *positions, rb_stream *rows,
                         rb_stream **out) {
    int ends_column = rows->schema.count;
    bool needs_ends = filter.shown == RB_SHOW_AT ||
                      (filter.shown != RB_SHOW_ALL && draft->state.shelves[RB_SHELF_ENDS].count);
    rb_schema raw = {.count = shown->schema.count};
    int *columns;
    RB_ALLOC(ctx, raw.fields, raw.count);
    RB_ALLOC(ctx, columns, raw.count);
    for (int i = 0; i < raw.count; i++) {
        bool is_end = shown->stored[i] == OF_ENDS;
        needs_ends |= is_end;
        columns[i] = is_end ? ends_column : positions[shown->stored[i]];
        raw.fields[i] = shown->schema.fields[i];
        raw.fields[i].type = is_end ? RB_TYPE(RB_INT64) : raw.fields[i].type;
    }
    if (needs_ends) {
        rb_stack *ends;
        filter.from_column = positions[RB_ROWS_FROM];
        RB_TRY(rb_draft_stack(ctx, draft, RB_SHELF_ENDS, &ends));
        RB_TRY(rb_stream_add_ends(ctx, rows, ends, filter, &rows));
    }
    RB_TRY(rb_stream_project(ctx, rows, raw, columns, out));
    for (int i = 0; i < raw.count; i++) {
        rb_end_style style = {RB_OPEN_END, false};
        if (shown->stored[i] != OF_ENDS)
            continue;
        if (strcmp(raw.fields[i].name, RB_INTERVAL_TO) != 0)
            RB_TRY(rb_end_style_of(ctx, draft, &style));
        RB_TRY(rb_stream_show_times(ctx, *out, &draft->shape, i, style, out));
    }
    (*out)->rows_guess = filter.shown == RB_SHOW_ALL || filter.shown == RB_SHOW_NOT_EMPTY
                             ? draft->state.rows
                             : draft->state.current_rows;
    return RB_OK;
}

static rb_status scan_versions(rb_ctx *ctx, const rb_draft *draft, const rb_scan_spec *spec,
                               const showing *shown, rb_stream **out) {
    rb_version_filter filter;
    RB_TRY(choose_filter(ctx, draft, spec, &filter));
    int stored_count = draft->shape.rows.schema.count;
    bool *needed;
    int *positions;
    int *columns;
    RB_NEW(ctx, needed, stored_count);
    RB_ALLOC(ctx, positions, stored_count);
    RB_ALLOC(ctx, columns, stored_count);
    needed[RB_ROWS_SK] = true;
    needed[RB_ROWS_FROM] = filter.shown >= RB_SHOW_AT;
    for (int i = 0; i < shown->schema.count; i++)
        if (shown->stored[i] != OF_ENDS)
            needed[shown->stored[i]] = true;
    int count = 0;
    for (int i = 0; i < stored_count; i++) {
        positions[i] = count;
        columns[count] = i;
        count += needed[i];
    }
    rb_stack *stack;
    rb_stream *rows;
    RB_TRY(rb_draft_rows(ctx, draft, &stack));
    RB_TRY(rb_stack_scan(ctx, stack, columns, count, &rows));
    return present(ctx, draft, shown, filter, positions, rows, out);
}

static rb_status scan_appended(rb_ctx *ctx, const rb_draft *draft, const rb_scan_spec *spec,
                               const showing *shown, rb_stream **out) {
    const rb_manifest *state = &draft->state;
    rb_shelf chosen = state->shelves[RB_SHELF_ROWS];
    if (draft->definition.partition.count) {
        int64_t first = spec->first_date ? spec->first_date->value : INT64_MIN;
        int64_t last = spec->last_date ? spec->last_date->value : INT64_MAX;
        if (spec->current)
            first = last = state->date.value;
        if (spec->as_of) {
            RB_TRY(rb_time_parse(ctx, "--as-of", spec->as_of, &RB_TYPE(RB_DATE), true, &first));
            last = first;
        }
        for (; chosen.count && chosen.segments->partition < first; chosen.segments++)
            chosen.count--;
        while (chosen.count && chosen.segments[chosen.count - 1].partition > last)
            chosen.count--;
    }
    rb_stack *stack;
    RB_TRY(rb_stack_of_shelves(ctx, draft, RB_SHELF_ROWS, &chosen, 1, &stack));
    RB_TRY(rb_stack_batches(ctx, stack, shown->stored, shown->schema.count, out));
    (*out)->schema = shown->schema;
    return RB_OK;
}

rb_status rb_draft_scan(rb_ctx *ctx, const rb_draft *draft, const rb_scan_spec *spec,
                        rb_stream **out) {
    if (spec->as_of && !draft->shape.history && !draft->definition.partition.count)
        return RB_FAIL(ctx, RB_USAGE, "%s keeps no history, so --as-of cannot apply; leave it out",
                       draft->path);
    showing shown;
    RB_TRY(choose_columns(ctx, draft, spec, &shown));
    return draft->state.kind == RB_TABLE_KEYED ? scan_versions(ctx, draft, spec, &shown, out)
                                               : scan_appended(ctx, draft, spec, &shown, out);
}

/* `base` is the table that holds the rows: the draft itself, unless that is a view. */
static rb_status open_with_base(rb_ctx *ctx, rb_txn *txn, const char *table, rb_draft **draft,
                                rb_draft **base) {
    RB_TRY(rb_draft_require(ctx, txn, table, draft));
    *base = *draft;
    return (*draft)->state.kind == RB_TABLE_VIEW
               ? rb_draft_require(ctx, txn, rb_only((*draft)->definition.view_of), base)
               : RB_OK;
}

/* What a view calls a column of its base; NULL if it does not show it. */
static const char *name_in(const rb_draft *draft, const char *column) {
    if (!column || draft->state.kind != RB_TABLE_VIEW)
        return column;
    int at = rb_names_find(draft->definition.view_columns, column);
    return at < 0 ? NULL : draft->definition.view_names.items[at];
}

/* A column that the base has lost is left out. */
static rb_status view_schema(rb_ctx *ctx, const rb_draft *view, const rb_schema *base,
                             rb_names wanted, showing *out) {
    const rb_definition *definition = &view->definition;
    const char *intervals[] = {RB_INTERVAL_FROM, RB_INTERVAL_TO};
    int shown = definition->view_columns.count;
    *out = (showing){.wanted = wanted};
    RB_ALLOC(ctx, out->schema.fields, shown + RB_COUNT(intervals));
    RB_ALLOC(ctx, out->stored, shown + RB_COUNT(intervals));
    for (int i = 0; i < shown + RB_COUNT(intervals); i++) {
        out->wanted = i < shown ? wanted : (rb_names){0};
        const char *name = i < shown ? definition->view_names.items[i] : intervals[i - shown];
        int column = rb_schema_find(base, i < shown ? definition->view_columns.items[i] : name);
        if (column >= 0)
            show(out, name, base->fields[column].type, column);
    }
    return RB_OK;
}

static rb_status through_view(rb_ctx *ctx, const rb_draft *view, rb_names wanted,
                              rb_stream **rows) {
    showing shown;
    if (view->state.kind != RB_TABLE_VIEW)
        return RB_OK;
    RB_TRY(view_schema(ctx, view, &(*rows)->schema, wanted, &shown));
    RB_TRY(rb_stream_project(ctx, *rows, shown.schema, shown.stored, rows));
    (*rows)->name = view->path;
    return RB_OK;
}

rb_status rb_table_scan(rb_ctx *ctx, rb_txn *txn, const char *table, const rb_scan_spec *spec,
                        rb_stream **out) {
    rb_draft *draft;
    rb_draft *base;
    RB_TRY(open_with_base(ctx, txn, table, &draft, &base));
    rb_scan_spec of_base = *spec;
    if (base != draft) {
        of_base.wanted = (rb_names){0};
        const rb_definition *view = &draft->definition;
        for (int i = 0; i < view->view_names.count; i++)
            if (rb_names_find(spec->wanted, view->view_names.items[i]) >= 0)
                RB_TRY(rb_names_add(ctx, &of_base.wanted, view->view_columns.items[i]));
    }
    RB_TRY(rb_draft_scan(ctx, base, &of_base, out));
    return through_view(ctx, draft, spec->wanted, out);
}

rb_status rb_table_describe(rb_ctx *ctx, rb_txn *txn, const char *table, rb_table_facts *facts) {
    rb_draft *draft;
    rb_draft *base;
    *facts = (rb_table_facts){0};
    rb_store_table *stored;
    RB_TRY(rb_store_find(ctx, rb_txn_store(txn), table, &stored));
    if (!stored->current)
        return RB_OK;
    RB_TRY(open_with_base(ctx, txn, table, &draft, &base));
    showing shown;
    RB_TRY(choose_columns(ctx, base, &(rb_scan_spec){0}, &shown));
    if (base != draft)
        RB_TRY(view_schema(ctx, draft, &(rb_schema){shown.schema.fields, shown.schema.count},
                           (rb_names){0}, &shown));
    const rb_definition *definition = &base->definition;
    *facts = (rb_table_facts){
        .exists = true,
        .schema = shown.schema,
        .sk = name_in(draft, rb_bookkeeping_name(definition, RB_SK)),
        .valid_from = name_in(draft, rb_bookkeeping_name(definition, RB_VALID_FROM)),
        .valid_to = name_in(draft, rb_bookkeeping_name(definition, RB_VALID_TO)),
        .rows = base->shape.history ? base->state.rows : base->state.current_rows,
        .loaded = draft->state.loaded,
        .dated = draft->state.dated,
        .date = draft->state.date};
    for (int i = 0; i < definition->key.count; i++)
        if (name_in(draft, definition->key.items[i]))
            RB_TRY(rb_names_add(ctx, &facts->keys, name_in(draft, definition->key.items[i])));
    return RB_OK;
}

static rb_status parse_key(rb_ctx *ctx, const rb_draft *draft, const char *text, rb_column **out) {
    const rb_shape *shape = &draft->shape;
    rb_names parts = {&text, 1};
    if (shape->key_count > 1)
        RB_TRY(rb_names_parse(ctx, text, &parts));
    if (parts.count != shape->key_count)
        return RB_FAIL(
            ctx, RB_USAGE,
            "the key of %s has %d parts; separate them with commas, and write \\N for NULL",
            draft->path, shape->key_count);
    RB_ALLOC(ctx, *out, parts.count);
    for (int i = 0; i < parts.count; i++) {
        rb_field field = shape->data.schema.fields[shape->keys[i]];
        rb_type type = field.type;
        rb_builder part;
        field.type = RB_TYPE(RB_TEXT);
        RB_TRY(rb_builder_begin(ctx, &part, &field.type, 1));
        RB_TRY(rb_builder_add(ctx, &part, parts.items[i], strlen(parts.items[i])));
        rb_column written = rb_builder_column(&part);
        (*out)[i] = rb_column_nulls(&type);
        if (strcmp(parts.items[i], "\\N") != 0 && type.kind != RB_NULL)
            RB_TRY(rb_cast(ctx, &field, &written, 1, &type, RB_CAST_EXACT, &(*out)[i], NULL));
    }
    return RB_OK;
}

rb_status rb_table_timeline(rb_ctx *ctx, rb_txn *txn, const char *table, const char *key,
                            rb_stream **out) {
    rb_draft *draft;
    rb_draft *base;
    RB_TRY(open_with_base(ctx, txn, table, &draft, &base));
    RB_TRY(rb_draft_expect(ctx, base, RB_TABLE_KEYED));
    rb_column *keys;
    rb_stored stored;
    showing shown;
    int *positions;
    RB_TRY(parse_key(ctx, base, key, &keys));
    RB_TRY(rb_draft_stored(ctx, base, true, &stored));
    RB_TRY(rb_stream_versions_of(ctx, &base->shape, stored.heads, stored.rows, keys, out));
    RB_TRY(choose_columns(ctx, base, &(rb_scan_spec){0}, &shown));
    RB_ALLOC(ctx, positions, (*out)->schema.count);
    for (int i = 0; i < (*out)->schema.count; i++)
        positions[i] = i;
    RB_TRY(present(ctx, base, &shown, (rb_version_filter){0}, positions, *out, out));
    return through_view(ctx, draft, (rb_names){0}, out);
}

typedef struct {
    const char *table;
    const rb_scan_spec *spec;
    rb_stream **out;
    rb_table_facts *facts;
} opening;

static rb_status open_table(rb_ctx *ctx, rb_txn *txn, void *state) {
    const opening *self = state;
    RB_TRY(rb_table_scan(ctx, txn, self->table, self->spec, self->out));
    return self->facts ? rb_table_describe(ctx, txn, self->table, self->facts) : RB_OK;
}

rb_status rb_stored_table_open(rb_ctx *ctx, const char *path, const rb_scan_spec *spec,
                               rb_stream **out, rb_table_facts *facts) {
    const char *warehouse;
    opening self = {NULL, spec, out, facts};
    RB_TRY(rb_table_path_split(ctx, path, &warehouse, &self.table));
    return rb_txn_read(ctx, warehouse, open_table, &self);
}
