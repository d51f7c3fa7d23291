/* Taking over a history table that Hive, dbt or Kettle kept. */
#include <strings.h>
#include <time.h>

#include "drivers/warehouse/load.h"
#include "drivers/warehouse/times.h"
#include "kernel/text/calendar.h"

#define DBT_PREFIX "dbt_"

/* Finds the input's column for a role, and keeps it out of the data. */
static int take_role(rb_load *load, rb_bookkeeping role) {
    const char *name = rb_bookkeeping_name(&load->draft->definition, role);
    int column = name ? rb_schema_find(&load->input.stream->schema, name) : -1;
    if (column >= 0)
        load->input.stores[column] = false;
    return column;
}

/* An id that is not an integer, such as dbt's, stays as a column, and the rows are numbered. */
static rb_status take_surrogate_key(rb_ctx *ctx, rb_load *load) {
    rb_definition *definition = &load->draft->definition;
    const rb_stream *input = load->input.stream;
    const char *name = rb_bookkeeping_name(definition, RB_SK);
    int column = load->intake.sk = take_role(load, RB_SK);
    if (name && column < 0 && !rb_name_equal(name, "sk"))
        rb_warn(ctx, "%s has no column \"%s\", so its rows get new surrogate keys", input->name,
                name);
    rb_kind kind = column < 0 ? RB_NULL : input->schema.fields[column].type.kind;
    if (kind != RB_TEXT && kind != RB_BINARY)
        return RB_OK;
    rb_warn(ctx,
            "column \"%s\" holds no integers, so it stays as it is and the rows get new "
            "surrogate keys in sk",
            name);
    load->intake.sk = -1;
    load->input.stores[column] = true;
    RB_TRY(rb_names_add(ctx, &definition->legacy, name));
    return rb_sole_name(ctx, "sk", &definition->names[RB_SK]);
}

static rb_status take_interval(rb_ctx *ctx, rb_load *load) {
    const rb_stream *input = load->input.stream;
    rb_intake *intake = &load->intake;
    intake->version = take_role(load, RB_VERSION);
    intake->time = take_role(load, RB_VALID_FROM);
    intake->end = take_role(load, RB_VALID_TO);
    if (intake->time < 0 || intake->end < 0) {
        rb_bookkeeping role = intake->time < 0 ? RB_VALID_FROM : RB_VALID_TO;
        return RB_FAIL(
            ctx, RB_USAGE,
            "%s has no column \"%s\"; say which columns hold the interval, as in --names "
            "valid_from=start_date,valid_to=end_date",
            input->name, rb_only(load->draft->definition.names[role]));
    }
    rb_field time = input->schema.fields[intake->time];
    const rb_type *end = &input->schema.fields[intake->end].type;
    rb_type wide;
    if (rb_type_widen(&time.type, end, &wide))
        time.type = wide.kind == RB_NULL ? RB_TYPE(RB_DATE) : wide;
    return rb_load_take_time_type(ctx, load, &time);
}

static rb_status open_versions(rb_ctx *ctx, rb_load *load, rb_stream *input, const char *rejects,
                               rb_stream **out) {
    rb_definition *definition = &load->draft->definition;
    RB_TRY(rb_prepare(ctx, &(rb_definition){.drop = definition->drop}, input, (rb_parameters){0},
                      false, &load->input));
    if (load->input.op >= 0)
        return RB_FAIL(ctx, RB_REFUSED, "%s holds changes, not a table's history; merge it instead",
                       input->name);
    load->intake = (rb_intake){.adopting = true,
                               .time = -1,
                               .envelope_time = -1,
                               .version = -1,
                               .end = -1,
                               .inclusive_end = definition->inclusive_end.count};
    RB_TRY(rb_load_check_names(ctx, load));
    RB_TRY(take_surrogate_key(ctx, load));
    if (rb_keeps_history(definition))
        RB_TRY(take_interval(ctx, load));
    const rb_schema *schema = &load->input.stream->schema;
    for (int i = 0; i < schema->count; i++)
        if (load->input.stores[i] &&
            strncasecmp(schema->fields[i].name, DBT_PREFIX, strlen(DBT_PREFIX)) == 0)
            RB_TRY(rb_names_add(ctx, &definition->legacy, schema->fields[i].name));
    return rb_load_intake(ctx, load, rejects, out);
}

/* Of an integer there is no telling, unless --open-end has been given. */
static bool may_be_open_end(const rb_definition *definition, rb_moment moment) {
    enum { YEAR_SECONDS = 366 * RB_SECONDS_PER_DAY };
    if (moment.type.kind == RB_INT64)
        return !definition->open_end.count;
    int64_t seconds = moment.type.kind == RB_DATE
                          ? moment.value * RB_SECONDS_PER_DAY
                          : moment.value / rb_units_per_second(moment.type.unit);
    return seconds > time(NULL) + YEAR_SECONDS;
}

static void warn_of_gaps(rb_ctx *ctx, const rb_load *load) {
    const atomic_llong *tallies = load->merge.tallies;
    if (load->draft->shape.time_type.kind == RB_DATE && !load->intake.inclusive_end &&
        tallies[RB_TALLY_ONE_APART] && !tallies[RB_TALLY_ADJOINING])
        rb_warn(ctx,
                "%s: versions end on the day before the next starts, so lookups on that day will "
                "miss; if it belongs to them, adopt into a new table with --inclusive-end",
                load->input.stream->name);
}

/* No later load may be dated before the last time that the history names. */
static rb_status take_date(rb_ctx *ctx, const rb_load *load) {
    rb_draft *draft = load->draft;
    if (!draft->shape.history || load->merge.date == INT64_MIN)
        return RB_OK;
    rb_moment last = {draft->shape.time_type, load->merge.date};
    if (load->merge.tallies[RB_TALLY_CURRENT] == 0 && may_be_open_end(&draft->definition, last)) {
        const char *end = rb_time_text(ctx, &last.type, last.value - load->intake.inclusive_end);
        return RB_FAIL(ctx, RB_REFUSED,
                       "%s has no open version, but some end on %s; if that is its open end, add "
                       "--open-end '%s'",
                       load->input.stream->name, end, end);
    }
    if (!draft->shape.event_time) {
        draft->state.dated = true;
        draft->state.date = last;
    }
    return RB_OK;
}

static rb_status adopt_versions(rb_ctx *ctx, rb_load *load, rb_stream *input, const char *rejects,
                                rb_load_counts *counts) {
    rb_phase(ctx, "read", NULL);
    RB_TRY(rb_draft_stored(ctx, load->draft, false, &load->merge.stored));
    RB_TRY(rb_load_open_sinks(ctx, load));
    rb_ctx held;
    RB_TRY(rb_scope(ctx, &held));
    RB_TRY(rb_merge_adopt(&held, &load->merge, input, load->intake.rejects));
    if (load->intake.unknown_members)
        rb_warn(ctx,
                "%s has a row without a key for the unknown member, which is left out; facts "
                "keep its surrogate key",
                input->name);
    RB_TRY(take_date(ctx, load));
    warn_of_gaps(ctx, load);
    RB_TRY(rb_load_write_rejects(ctx, load, rejects));
    rb_arena_reset(held.arena);
    return rb_load_finish(ctx, load, counts);
}

rb_status rb_table_adopt(rb_ctx *ctx, rb_txn *txn, const char *table, rb_stream *input,
                         const rabbet_adopt_options *options, rb_load_counts *counts) {
    rb_load load = {.txn = txn};
    RB_TRY(rb_draft_define(ctx, txn, table, &options->table, &load.draft));
    rb_draft *draft = load.draft;
    if (draft->state.loaded || draft->state.rows)
        return RB_FAIL(ctx, RB_REFUSED,
                       "%s has handed out surrogate keys already; adopt into a new table",
                       draft->path);
    rb_stream *versions;
    RB_TRY(rb_draft_begin_load(ctx, draft, NULL));
    RB_TRY(open_versions(ctx, &load, input, options->rejects, &versions));
    rb_ctx scope;
    RB_TRY(rb_scope(ctx, &scope));
    RB_TRY(adopt_versions(&scope, &load, versions, options->rejects, counts));
    rb_arena_reset(scope.arena);
    return rb_draft_put(ctx, draft);
}
