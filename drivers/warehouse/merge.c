/* One batch into a keyed table. The rules are the kernel's: see kernel/history/merge.h. */
#include "drivers/warehouse/load.h"
#include "drivers/warehouse/scope.h"
#include "drivers/warehouse/times.h"
#include "kernel/history/versions.h"

#define PLACEHOLDER_START "1900-01-01"

enum { MASS_DELETE_LEAST_ROWS = 100 };

typedef struct {
    rb_load load;
    const rb_merge_spec *spec;
    const rabbet_merge_options *options;
    bool same_date; /* a version may have opened at this load's time already */
    rb_collector *changes;
} merging;

static rb_status begin(rb_ctx *ctx, merging *self) {
    rb_draft *draft = self->load.draft;
    const char *date = self->options->date;
    if (self->options->scope && !self->options->snapshot)
        return RB_FAIL(ctx, RB_USAGE, "--scope narrows a snapshot; add --snapshot");
    if (self->spec->placeholders && (draft->state.dated || !date)) {
        self->same_date = true;
        draft->state.origin = RB_STATE_UNREACHABLE;
        return RB_OK;
    }
    bool by_events = draft->definition.event_time.count;
    bool closes = self->options->snapshot && draft->state.current_rows;
    if (!date && rb_keeps_history(&draft->definition) && (!by_events || closes))
        return RB_FAIL(ctx, RB_USAGE, "--date is missing; %s, such as --date 2020-06-14",
                       by_events ? "say when the keys that the snapshot lacks were closed"
                                 : "say from when the new versions are valid");
    rb_manifest before = draft->state;
    RB_TRY(rb_draft_begin_load(ctx, draft, date));
    self->same_date = before.dated && before.date.value == draft->state.date.value;
    return RB_OK;
}

static rb_status choose_time_type(rb_ctx *ctx, merging *self) {
    rb_load *load = &self->load;
    const rb_manifest *state = &load->draft->state;
    const rb_stream *input = load->input.stream;
    rb_names event_time = load->draft->definition.event_time;
    if (event_time.count && !self->spec->placeholders) {
        if (!load->input.is_empty && !(load->input.has_events && state->loaded))
            RB_TRY(rb_schema_resolve(ctx, &input->schema, event_time, input->name, &(int *){NULL}));
        load->intake.time = rb_schema_find(&input->schema, rb_only(event_time));
    }
    if (load->intake.time >= 0 && input->schema.fields[load->intake.time].type.kind != RB_NULL)
        return rb_load_take_time_type(ctx, load, &input->schema.fields[load->intake.time]);
    rb_field date = {.name = "--date", .type = state->dated ? state->date.type : RB_TYPE(RB_DATE)};
    return state->time_type.kind == RB_NULL ? rb_load_take_time_type(ctx, load, &date) : RB_OK;
}

static rb_status set_times(rb_ctx *ctx, merging *self) {
    rb_load *load = &self->load;
    rb_merge *merge = &load->merge;
    const rb_draft *draft = load->draft;
    const rb_type *type = &draft->shape.time_type;
    const char *date = self->options->date;
    const char *starts = self->spec->starts;
    RB_TRY(rb_first_valid_from_of(ctx, &draft->definition, type, &merge->first_valid_from));
    if (merge->placeholders && merge->first_valid_from == INT64_MAX)
        starts = type->kind == RB_INT64 ? "0" : PLACEHOLDER_START;
    if (starts)
        RB_TRY(rb_time_parse(ctx, "the start", starts, type, false, &merge->first_valid_from));
    merge->date = merge->placeholders ? merge->first_valid_from : INT64_MIN;
    if (!date || merge->placeholders)
        return RB_OK;
    /* Beside an event time of another type, the date only names the load. */
    bool is_needed = !draft->shape.event_time || (merge->snapshot && draft->state.current_rows);
    rb_status status = rb_time_parse(ctx, "--date", date, type, !is_needed, &load->intake.date);
    if (status != RB_OK)
        return is_needed ? status : RB_OK;
    load->intake.dated = true;
    merge->date = load->intake.date;
    if (merge->date >= load->intake.open_end)
        return RB_FAIL(ctx, RB_USAGE, "--date %s is not before the open end of %s", date,
                       draft->path);
    return RB_OK;
}

static bool is_of_envelope(const rb_prepared *input, rb_names columns) {
    for (int i = 0; i < columns.count; i++)
        if (rb_names_find(input->of_envelope, columns.items[i]) < 0)
            return false;
    return true;
}

static rb_status find_leaders(rb_ctx *ctx, merging *self) {
    const rb_draft *draft = self->load.draft;
    const rb_schema *data = &draft->shape.data.schema;
    int *followers;
    int *leaders;
    RB_TRY(rb_schema_resolve(ctx, data, self->spec->followers, draft->path, &followers));
    RB_TRY(rb_schema_resolve(ctx, data, self->spec->leaders, draft->path, &leaders));
    RB_ALLOC(ctx, self->load.intake.leaders, data->count);
    for (int i = 0; i < data->count; i++)
        self->load.intake.leaders[i] = i;
    for (int i = 0; i < self->spec->followers.count; i++)
        self->load.intake.leaders[followers[i]] = leaders[i];
    return RB_OK;
}

static rb_status open_batch(rb_ctx *ctx, merging *self, rb_stream *input, rb_stream **out) {
    rb_load *load = &self->load;
    const rabbet_merge_options *options = self->options;
    const rb_definition *definition = &load->draft->definition;
    bool history = rb_keeps_history(definition);
    bool has_events = rb_schema_find_role(&input->schema, RB_ROLE_ENVELOPE, NULL) >= 0;
    bool may_lack = has_events || options->partial;
    RB_TRY(rb_prepare(ctx, self->spec->placeholders ? &(rb_definition){0} : definition, input,
                      self->spec->parameters, may_lack && load->draft->exists, &load->input));
    const rb_prepared *prepared = &load->input;
    bool own_time = !has_events || is_of_envelope(prepared, definition->event_time);
    bool own_order = !has_events || is_of_envelope(prepared, definition->order_by);
    load->intake = (rb_intake){
        .time = -1,
        .envelope_time = rb_schema_find_role(&prepared->stream->schema, RB_ROLE_ENVELOPE, "_ts"),
        .deletes_carry_order = own_order && (history || own_time),
        .deletes_carry_time = own_time,
        .partial = options->partial,
        .snapshot = options->snapshot,
        .absent_if_missing = may_lack || self->spec->placeholders};
    load->merge = (rb_merge){.snapshot = options->snapshot,
                             .by_arrival = prepared->op >= 0,
                             .deletes_show_old_rows = prepared->op >= 0 && !has_events,
                             .partial = options->partial,
                             .placeholders = self->spec->placeholders};
    if (!self->spec->placeholders)
        RB_TRY(rb_load_check_names(ctx, load));
    if (history)
        RB_TRY(choose_time_type(ctx, self));
    RB_TRY(rb_load_intake(ctx, load, options->rejects, out));
    if (self->spec->followers.count)
        RB_TRY(find_leaders(ctx, self));
    return history ? set_times(ctx, self) : RB_OK;
}

static rb_status screen(rb_ctx *ctx, merging *self, rb_stream *batch, rb_table **kept) {
    rb_load *load = &self->load;
    rb_merge *merge = &load->merge;
    rb_snapshot_scope scope = {.draft = load->draft, .batch = batch};
    RB_TRY(rb_names_parse(ctx, self->options->scope, &scope.columns));
    rb_phase(ctx, "read", load->draft->shape.hash_is_key ? "integer key" : "hashed key");
    RB_TRY(rb_merge_screen(ctx, merge, batch, scope.columns.count ? rb_narrow_to_scope : NULL,
                           &scope, kept));
    if (merge->snapshot && merge->screened == 0 && !self->options->allow_mass_delete)
        return RB_FAIL(ctx, RB_REFUSED,
                       "%s is an empty snapshot, which would close every row of %s; if that is "
                       "meant, add --allow-mass-delete",
                       batch->name, load->draft->path);
    return RB_OK;
}

static rb_status open_history(rb_ctx *ctx, merging *self) {
    rb_merge *merge = &self->load.merge;
    const rb_draft *draft = self->load.draft;
    if (self->options->changes) {
        rb_schema schema;
        RB_TRY(rb_changes_schema(ctx, &draft->shape, &schema));
        RB_TRY(rb_collector_begin(ctx, schema, draft->path, &self->changes));
        merge->changes = rb_collector_sink(self->changes);
    }
    if (rb_merge_reads_history(merge, self->same_date, draft->state.has_placeholders))
        RB_TRY(rb_draft_history(ctx, draft, &merge->stored));
    if (!draft->state.shelves[RB_SHELF_ORPHANS].count)
        return RB_OK;
    rb_stack *orphans;
    RB_TRY(rb_draft_stack(ctx, draft, RB_SHELF_ORPHANS, &orphans));
    const int64_t starts[] = {merge->date, merge->first_valid_from};
    return rb_orphans_index(ctx, &draft->shape, orphans, starts, &merge->stored.orphans);
}

static rb_status check_mass_deletion(rb_ctx *ctx, const merging *self) {
    const rb_merge *merge = &self->load.merge;
    int64_t current = self->load.draft->state.current_rows;
    int64_t closed = merge->tallies[RB_TALLY_CLOSED];
    bool most = current >= MASS_DELETE_LEAST_ROWS && closed * 2 > current;
    bool all = merge->truncated && current && current + merge->tallies[RB_TALLY_CURRENT] == 0;
    if (self->options->allow_mass_delete || !(merge->snapshot || merge->truncated) ||
        !(most || all))
        return RB_OK;
    return RB_FAIL(ctx, RB_REFUSED,
                   "%s: this %s would close %lld of the %lld current rows of %s; if that is meant, "
                   "add --allow-mass-delete",
                   self->load.input.stream->name, merge->truncated ? "truncate" : "snapshot",
                   (long long)closed, (long long)current, self->load.draft->path);
}

static rb_status shelve_unclaimed(rb_ctx *ctx, rb_draft *draft, rb_orphans *orphans) {
    if (!orphans || rb_orphans_claimed(orphans) == 0)
        return RB_OK;
    rb_stream *unclaimed;
    RB_TRY(rb_orphans_unclaimed(ctx, orphans, &unclaimed));
    draft->state.shelves[RB_SHELF_ORPHANS] = (rb_shelf){0};
    return rb_shelve(ctx, draft, RB_SHELF_ORPHANS, unclaimed);
}

static rb_status write_changes(rb_ctx *ctx, const merging *self) {
    enum { WITHOUT_INTERVALS = 2 };
    const rb_draft *draft = self->load.draft;
    const rb_shape *shape = &draft->shape;
    rb_table *changes;
    rb_stream *rows;
    RB_TRY(rb_collector_finish(ctx, self->changes, &changes));
    if (!shape->history)
        changes->schema.count = shape->key_count + WITHOUT_INTERVALS;
    RB_TRY(rb_table_stream(ctx, changes, &rows));
    for (int i = shape->key_count + WITHOUT_INTERVALS; i < changes->schema.count; i++) {
        rb_end_style style = {RB_OPEN_END, false};
        bool is_end = (i - shape->key_count) % 2;
        if (is_end)
            RB_TRY(rb_end_style_of(ctx, draft, &style));
        RB_TRY(rb_stream_show_times(ctx, rows, shape, i, style, &rows));
    }
    return rb_txn_write_file(ctx, self->load.txn, rows, self->options->changes);
}

static rb_status merge_batch(rb_ctx *ctx, merging *self, rb_stream *batch, rb_load_counts *counts) {
    rb_load *load = &self->load;
    rb_table *kept;
    rb_ctx held; /* the batch, whose memory the index's files can then have */
    RB_TRY(rb_draft_stored(ctx, load->draft, false, &load->merge.stored));
    RB_TRY(rb_scope(ctx, &held));
    RB_TRY(screen(&held, self, batch, &kept));
    rb_phase(ctx, "resolve", NULL);
    RB_TRY(open_history(ctx, self));
    RB_TRY(rb_load_open_sinks(ctx, load));
    RB_TRY(rb_merge_resolve(ctx, &load->merge, kept));
    RB_TRY(check_mass_deletion(ctx, self));
    RB_TRY(rb_load_write_rejects(ctx, load, self->options->rejects));
    rb_arena_reset(held.arena);
    RB_TRY(shelve_unclaimed(ctx, load->draft, load->merge.stored.orphans));
    RB_TRY(rb_load_finish(ctx, load, counts));
    return self->changes ? write_changes(ctx, self) : RB_OK;
}

rb_status rb_table_merge(rb_ctx *ctx, rb_txn *txn, const char *table, rb_stream *input,
                         const rb_merge_spec *spec, rb_load_counts *counts) {
    merging self = {.load.txn = txn, .spec = spec, .options = &spec->options};
    rb_stream *batch;
    RB_TRY(rb_draft_define(ctx, txn, table, &spec->options.table, &self.load.draft));
    RB_TRY(begin(ctx, &self));
    RB_TRY(open_batch(ctx, &self, input, &batch));
    rb_ctx scope;
    RB_TRY(rb_scope(ctx, &scope));
    RB_TRY(merge_batch(&scope, &self, batch, counts));
    rb_arena_reset(scope.arena);
    RB_TRY(rb_draft_compact(ctx, self.load.draft, false));
    return rb_draft_put(ctx, self.load.draft);
}
