#include "drivers/warehouse/load.h"

#include "drivers/warehouse/columns.h"
#include "drivers/warehouse/times.h"
#include "io/writer.h"

rb_status rb_load_check_names(rb_ctx *ctx, const rb_load *load) {
    const rb_definition *definition = &load->draft->definition;
    const rb_stream *input = load->input.stream;
    const rb_names lists[] = {definition->key, definition->overwrite, definition->overwrite_current,
                              definition->fixed, definition->drop};
    int checked = load->draft->exists ? 1 : RB_COUNT(lists) - load->intake.adopting;
    for (int i = 0; i < checked && !load->input.is_empty; i++)
        RB_TRY(rb_schema_resolve(ctx, &input->schema, lists[i], input->name, &(int *){NULL}));
    return RB_OK;
}

rb_status rb_load_take_time_type(rb_ctx *ctx, rb_load *load, const rb_field *column) {
    rb_manifest *state = &load->draft->state;
    if (state->rows || state->shelves[RB_SHELF_EVENTS].count)
        return RB_OK;
    state->time_type = rb_time_type_of(&column->type);
    if (state->time_type.kind == RB_NULL)
        return RB_FAIL(ctx, RB_REFUSED,
                       "%s: column \"%s\" is %s, but a time must be a date, a timestamp or an "
                       "integer; say how to read it with --types or --date-format",
                       load->input.stream->name, column->name, rb_type_name(ctx, &column->type));
    if (state->time_type.kind == RB_TIMESTAMP && load->draft->definition.inclusive_end.count)
        return RB_FAIL(ctx, RB_USAGE,
                       "--inclusive-end ends a version on the day before the next, so it needs "
                       "dates, not timestamps; leave it out");
    return RB_OK;
}

/* Whatever the open end is shown as, nothing can start at the end of the calendar. */
static rb_status find_open_end(rb_ctx *ctx, const rb_draft *draft, int64_t *out) {
    *out = RB_OPEN_END;
    if (!draft->shape.history)
        return RB_OK;
    int64_t usual;
    RB_TRY(rb_open_end_of(ctx, &(rb_definition){0}, &draft->shape.time_type, &usual));
    RB_TRY(rb_open_end_of(ctx, &draft->definition, &draft->shape.time_type, out));
    *out = RB_MIN(*out, usual);
    return RB_OK;
}

rb_status rb_load_intake(rb_ctx *ctx, rb_load *load, const char *rejects, rb_stream **out) {
    rb_draft *draft = load->draft;
    rb_intake *intake = &load->intake;
    const rb_prepared *input = &load->input;
    bool may_lack_order = input->is_empty || intake->adopting || load->merge.placeholders ||
                          (input->has_events && draft->state.loaded);
    RB_TRY(rb_draft_take_order(ctx, draft, input->stream, may_lack_order, &intake->order));
    RB_TRY(rb_draft_take_columns(ctx, draft, input->stream, input->stores, &intake->data));
    RB_TRY(find_open_end(ctx, draft, &intake->open_end));
    load->merge.shape = intake->shape = &draft->shape;
    intake->op = input->op;
    intake->delete_when = input->delete_when;
    const rb_schema *data = &draft->shape.data.schema;
    for (int i = data->count - 1; i >= 0 && !intake->absent_if_missing; i--)
        if (intake->data[i] < 0 &&
            rb_names_find(draft->definition.legacy, data->fields[i].name) < 0)
            intake->missing = data->fields[i].name;
    if (rejects) {
        rb_column_uses uses;
        RB_TRY(rb_column_uses_of(ctx, &draft->definition, &uses));
        RB_TRY(rb_rejects_prepare(ctx, &draft->shape, uses.secret, &load->rejects));
        intake->rejects = &load->rejects;
    }
    return rb_stream_intake(ctx, input->stream, intake, out);
}

rb_status rb_load_open_sinks(rb_ctx *ctx, rb_load *load) {
    const rb_draft *draft = load->draft;
    const rb_shape *shape = &draft->shape;
    rb_layout rows = shape->rows;
    RB_TRY(rb_layout_copy(ctx, &rows, 0));
    bool only_first_versions =
        !draft->state.shelves[RB_SHELF_HEADS].count && !shape->event_time && !load->intake.adopting;
    if (only_first_versions)
        rows.ids[RB_ROWS_PREVIOUS] = 0;
    RB_TRY(rb_store_writer(ctx, draft->stored, RB_SHELF_ROWS, &rows, true, &load->new_rows));
    RB_TRY(
        rb_store_writer(ctx, draft->stored, RB_SHELF_EVENTS, &shape->events, true, &load->events));
    RB_TRY(rb_collector_begin(ctx, shape->rows.schema, draft->path, &load->rewritten));
    RB_TRY(rb_collector_begin(ctx, shape->ends.schema, draft->path, &load->ends));
    RB_TRY(rb_head_sorter_begin(ctx, shape, draft->path, &load->heads));
    rb_merge *merge = &load->merge;
    merge->new_rows = rb_segment_sink(load->new_rows);
    merge->events = rb_segment_sink(load->events);
    merge->rewritten = rb_collector_sink(load->rewritten);
    merge->ends = rb_collector_sink(load->ends);
    merge->heads = rb_head_sorter_sink(load->heads);
    merge->next_sk = draft->state.next_sk;
    merge->next_event = draft->state.next_event;
    return RB_OK;
}

static rb_status shelve_collected(rb_ctx *ctx, rb_draft *draft, rb_shelf_kind kind,
                                  rb_collector *collector) {
    rb_table *rows;
    RB_TRY(rb_collector_finish(ctx, collector, &rows));
    return rb_shelve_unsorted(ctx, draft, kind, rows);
}

rb_status rb_load_write_rejects(rb_ctx *ctx, const rb_load *load, const char *path) {
    if (!path)
        return RB_OK;
    rb_table *rows;
    rb_stream *stream;
    RB_TRY(rb_collector_finish(ctx, load->rejects.rows, &rows));
    RB_TRY(rb_table_stream(ctx, rows, &stream));
    return rb_write(ctx, stream, path, &(rb_write_options){0}, NULL);
}

rb_status rb_load_finish(rb_ctx *ctx, rb_load *load, rb_load_counts *counts) {
    rb_draft *draft = load->draft;
    rb_phase(ctx, "write index", NULL);
    /* Adopted rows bring their surrogate keys, which are all below those handed out. */
    RB_TRY(shelve_collected(ctx, draft, load->intake.adopting ? RB_SHELF_ROWS : RB_SHELF_REWRITES,
                            load->rewritten));
    RB_TRY(rb_shelve_heads(ctx, draft, load->heads));
    RB_TRY(shelve_collected(ctx, draft, RB_SHELF_ENDS, load->ends));
    /* Last, as these wait for the disk. */
    RB_TRY(rb_shelve_written(ctx, draft, load->new_rows));
    RB_TRY(rb_shelve_written(ctx, draft, load->events));

    const atomic_llong *tallies = load->merge.tallies;
    rb_manifest *state = &draft->state;
    state->next_sk = load->merge.next_sk;
    state->next_event = load->merge.next_event;
    state->rows += tallies[load->intake.adopting ? RB_TALLY_INSERTED : RB_TALLY_NEW_ROWS];
    state->current_rows += tallies[RB_TALLY_CURRENT];
    state->loaded |= !load->merge.placeholders;
    state->has_placeholders |= load->merge.placeholders;
    *counts = (rb_load_counts){.read = load->input.read,
                               .inserted = tallies[RB_TALLY_INSERTED],
                               .versioned = tallies[RB_TALLY_VERSIONED],
                               .overwritten = tallies[RB_TALLY_OVERWRITTEN],
                               .closed = tallies[RB_TALLY_CLOSED],
                               .unchanged = tallies[RB_TALLY_UNCHANGED],
                               .stale = tallies[RB_TALLY_STALE],
                               .rejected = tallies[RB_TALLY_REJECTED] + load->intake.rejected};
    return RB_OK;
}

rb_status rb_load_counts_report(rb_ctx *ctx, const rb_load_counts *counts, rb_buffer *report) {
    return rb_buffer_printf(
        ctx, report,
        "\"read\":%lld,\"inserted\":%lld,\"versioned\":%lld,\"overwritten\":%lld,"
        "\"closed\":%lld,\"unchanged\":%lld,\"stale\":%lld,\"rejected\":%lld",
        (long long)counts->read, (long long)counts->inserted, (long long)counts->versioned,
        (long long)counts->overwritten, (long long)counts->closed, (long long)counts->unchanged,
        (long long)counts->stale, (long long)counts->rejected);
}
