/* A row that differs from its key's current version becomes an event. Its time is the newest of
 * the stamps that have advanced since the last load, which a companion table remembers; a stamp
 * that is merely the greatest may belong to a part that did not change. */
#include "drivers/job/stamps.h"

#include "drivers/job/steps.h"
#include "kernel/relational/operators.h"
#include "kernel/reshape/tee.h"

static const char EVENT_TIME[] = "_changed_at";
static const char SINCE[] = "_current_since";

struct rb_stamps {
    rb_names keys;
    rb_names columns;
    rb_names unstored; /* those that the table's select left out */
    const char *companion;
};

static rb_status add_to_select(rb_ctx *ctx, const rb_yaml *at, rb_stamps *stamps,
                               rb_terms *select) {
    int selected = select->count;
    RB_ALLOCATED(ctx, select->items,
                 rb_arena_regrow(ctx->arena, select->items, (size_t)selected,
                                 (size_t)selected + (size_t)stamps->columns.count,
                                 sizeof(rb_term)));
    for (int i = 0; i < stamps->columns.count; i++) {
        const char *column = stamps->columns.items[i];
        bool is_there = false;
        for (int k = 0; k < selected; k++)
            is_there |= rb_name_matches(select->items[k].name, column);
        if (is_there)
            continue;
        RB_TRY(rb_term_of_column(ctx, at, column, &select->items[select->count++]));
        RB_TRY(rb_names_add(ctx, &stamps->unstored, column));
    }
    return RB_OK;
}

rb_status rb_stamps_parse(rb_ctx *ctx, const rb_parser *parser, const rb_yaml *merge,
                          rb_stamps **out) {
    rb_node *table = parser->node;
    if (rb_expect_keys(ctx, merge,
                       "key changed_at first_valid_from names open_end inclusive_end retain "
                       "changes") != RB_OK) {
        rb_append_message(ctx, " (with changed_at)");
        return RB_USAGE;
    }
    const rb_yaml *columns;
    RB_NEW(ctx, *out, 1);
    RB_TRY(rb_require(ctx, merge, "changed_at", &columns));
    RB_TRY(rb_names_of(ctx, columns, &(*out)->columns));
    RB_TRY(rb_names_of(ctx, rb_yaml_get(merge, "key"), &(*out)->keys));
    const rb_step *last = table->step_count ? &table->steps[table->step_count - 1] : NULL;
    if (last && last->kind == &rb_select_step)
        RB_TRY(add_to_select(ctx, columns, *out, (rb_terms *)last->settings));
    return rb_add_companion(ctx, table, "stamps", &(*out)->companion);
}

void rb_stamps_define(rabbet_table_options *options) {
    options->event_time = EVENT_TIME;
    options->drop = EVENT_TIME;
}

static rb_status look_up(rb_ctx *ctx, const rb_flow *flow, const char *table, rb_scan_spec scan,
                         rb_lookup_spec spec, rb_stream **rows) {
    rb_stream *stored;
    RB_TRY(rb_table_scan(ctx, flow->txn, table, &scan, &stored));
    spec.dimension_keys = spec.fact_keys;
    spec.max_missing = -1;
    return rb_stream_lookup(ctx, *rows, stored, &spec, rows);
}

static rb_status keep_changed(rb_ctx *ctx, const rb_flow *flow, const rb_stamps *stamps,
                              rb_stream **rows) {
    const char *table = flow->table->name;
    rb_names attributes;
    RB_TRY(rb_data_columns(ctx, &(*rows)->schema, stamps->columns, &attributes));
    rb_stream *current;
    RB_TRY(rb_table_scan(ctx, flow->txn, table,
                         &(rb_scan_spec){.wanted = attributes, .current = true}, &current));
    for (int i = 0; i < attributes.count; i++)
        if (rb_schema_find(&current->schema, attributes.items[i]) < 0)
            RB_TRY(rb_flow_set(ctx, flow, &current, attributes.items[i], "NULL"));
    RB_TRY(rb_stream_changed(ctx, *rows, current, stamps->keys, attributes, rows));
    static const char *const from[] = {RB_INTERVAL_FROM};
    static const char *const since[] = {SINCE};
    rb_lookup_spec start = {.fact_keys = stamps->keys,
                            .take = {(const char **)from, 1},
                            .take_as = {(const char **)since, 1}};
    return look_up(ctx, flow, table,
                   (rb_scan_spec){.wanted = stamps->keys, .current = true, .intervals = true},
                   start, rows);
}

/* Adds each stamp's value at the last load as _before0, _before1 and so on. */
static rb_status add_earlier_stamps(rb_ctx *ctx, const rb_flow *flow, const rb_stamps *stamps,
                                    rb_stream **rows) {
    rb_table_facts facts;
    RB_TRY(rb_table_describe(ctx, flow->txn, stamps->companion, &facts));
    rb_lookup_spec spec = {.fact_keys = stamps->keys};
    for (int i = 0; i < stamps->columns.count; i++) {
        const char *name;
        RB_FORMAT(ctx, name, "_before%d", i);
        if (!facts.exists || rb_schema_find(&facts.schema, stamps->columns.items[i]) < 0) {
            RB_TRY(rb_flow_set(ctx, flow, rows, name, "NULL"));
            continue;
        }
        RB_TRY(rb_names_add(ctx, &spec.take, stamps->columns.items[i]));
        RB_TRY(rb_names_add(ctx, &spec.take_as, name));
    }
    return spec.take.count ? look_up(ctx, flow, stamps->companion, (rb_scan_spec){0}, spec, rows)
                           : RB_OK;
}

/* The newest date among the stamps that advanced and meet `limit`. One that went back, but to a
 * time since the last load, was ahead of its day before, and counts too. */
static rb_status spell_newest(rb_ctx *ctx, const rb_flow *flow, const rb_stamps *stamps,
                              const char *limit, rb_buffer *out) {
    const rb_standing *standing = &rb_plan_of(flow, flow->table)->standing;
    const char *loaded;
    RB_TRY(rb_day_text(ctx, standing->has_day ? standing->day : flow->day, &loaded));
    RB_TRY(rb_buffer_printf(ctx, out, "greatest(NULL"));
    for (int i = 0; i < stamps->columns.count; i++) {
        const char *stamp;
        RB_TRY(rb_quote_column(ctx, stamps->columns.items[i], &stamp));
        RB_TRY(rb_buffer_printf(ctx, out,
                                ", if(if(to_date(%s) > DATE '%s', %s = _before%d, %s <= _before%d) "
                                "IS NOT TRUE AND to_date(%s) %s, to_date(%s), NULL)",
                                stamp, loaded, stamp, i, stamp, i, stamp, limit, stamp));
    }
    return rb_buffer_printf(ctx, out, "), ");
}

static rb_status add_event_time(rb_ctx *ctx, const rb_flow *flow, const rb_stamps *stamps,
                                const char *first_valid_from, rb_stream **rows) {
    rb_buffer time = {0};
    RB_TRY(rb_buffer_printf(ctx, &time, "greatest(%s, coalesce(", SINCE));
    RB_TRY(spell_newest(ctx, flow, stamps, "<= $date", &time));
    RB_TRY(spell_newest(ctx, flow, stamps, "> $date", &time));
    RB_TRY(rb_buffer_printf(ctx, &time, "$date))"));
    if (!first_valid_from)
        return rb_flow_set(ctx, flow, rows, EVENT_TIME, "%s", time.data);
    return rb_flow_set(ctx, flow, rows, EVENT_TIME, "if(%s IS NULL, to_date('%s'), %s)", SINCE,
                       first_valid_from, time.data);
}

static rb_status remember(rb_ctx *ctx, const rb_flow *flow, const rb_stamps *stamps,
                          const rb_table *stamped, const rb_merge_spec *of_table) {
    rb_stream *rows;
    RB_TRY(rb_table_stream(ctx, stamped, &rows));
    const rabbet_merge_options *options = &of_table->options;
    rb_merge_spec spec = {.options = {.table = {.key = options->table.key,
                                                .keep = "latest",
                                                .names = "sk=",
                                                .retain = options->table.retain},
                                      .date = options->date}};
    rb_load_counts counts;
    return rb_table_merge(ctx, flow->txn, stamps->companion, rows, &spec, &counts);
}

rb_status rb_stamps_merge(rb_ctx *ctx, const rb_flow *flow, const rb_stamps *stamps,
                          rb_stream *rows, const rb_merge_spec *spec, rb_load_counts *counts) {
    rb_names stored;
    RB_TRY(rb_data_columns(ctx, &rows->schema, stamps->unstored, &stored));
    RB_TRY(rb_names_add(ctx, &stored, EVENT_TIME));

    rb_names remembered = stamps->keys;
    for (int i = 0; i < stamps->columns.count; i++)
        RB_TRY(rb_names_add(ctx, &remembered, stamps->columns.items[i]));
    rb_collector *passed;
    rb_stream *events;
    RB_TRY(rb_stream_tee(ctx, rows, remembered, &passed, &events));
    if (rb_plan_of(flow, flow->table)->standing.facts.loaded)
        RB_TRY(keep_changed(ctx, flow, stamps, &events));
    else
        RB_TRY(rb_flow_set(ctx, flow, &events, SINCE, "CAST(NULL AS date)"));
    RB_TRY(add_earlier_stamps(ctx, flow, stamps, &events));
    RB_TRY(add_event_time(ctx, flow, stamps, spec->options.table.first_valid_from, &events));
    RB_TRY(rb_stream_select(ctx, events, stored, &events));
    RB_TRY(rb_keep_rows(ctx, &events));
    rb_table *all;
    RB_TRY(rb_collector_finish(ctx, passed, &all));
    RB_TRY(rb_table_merge(ctx, flow->txn, flow->table->name, events, spec, counts));
    counts->unchanged += all->rows - counts->read;
    counts->read = all->rows;
    return remember(ctx, flow, stamps, all, spec);
}
