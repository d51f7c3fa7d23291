#include "drivers/job/generators.h"

#include <inttypes.h>
#include <stdlib.h>

#include "io/locale/dates.h"
#include "kernel/relational/survey.h"
#include "kernel/reshape/sequence.h"
#include "kernel/text/calendar.h"

static const char NOTE[] = "generated";

/* Empty where `last` is less than `first`. */
typedef struct {
    int64_t first;
    int64_t last;
} span;

/* What the table has from the job as it is now written. */
static rb_status find_generated(rb_ctx *ctx, const rb_flow *flow, span *had, bool *current) {
    const char *note = NULL;
    if (rb_plan_of(flow, flow->table)->standing.facts.exists)
        RB_TRY(rb_table_note(ctx, flow->txn, flow->table->name, NOTE, &note));
    *current = false;
    if (!note)
        return RB_OK;
    char *rest;
    had->first = strtoll(note, &rest, 10);
    had->last = strtoll(rest, &rest, 10);
    *current = strtoull(rest, NULL, 16) == flow->job->digest;
    return RB_OK;
}

/* The values n * step, for each n in `wanted` that the table lacks. */
static rb_status generate(rb_ctx *ctx, rb_flow *flow, const rb_node *node, rb_field field,
                          int64_t step, span wanted, rb_stream **out) {
    span had = wanted;
    bool current = false;
    if (flow->table->permanent && flow->table->from == node) {
        RB_TRY(find_generated(ctx, flow, &had, &current));
        if (field.type.kind == RB_DATE)
            wanted = (span){RB_MAX(RB_MIN(wanted.first, had.first), RB_FIRST_DAY),
                            RB_MIN(RB_MAX(wanted.last, had.last), RB_LAST_DAY)};
        RB_FORMAT(ctx, rb_plan_of(flow, node)->state, "%" PRId64 " %" PRId64 " %" PRIx64,
                  wanted.first, wanted.last, flow->job->digest);
    }
    if (!current)
        had = (span){wanted.first, wanted.first - 1};
    rb_stream *ends[2];
    RB_TRY(rb_stream_sequence(ctx, field, wanted.first * step, step, had.first - wanted.first,
                              &ends[0]));
    RB_TRY(rb_stream_sequence(ctx, field, (had.last + 1) * step, step, wanted.last - had.last,
                              &ends[1]));
    return rb_stream_concat(ctx, ends, 2, out);
}

rb_status rb_generator_remember(rb_ctx *ctx, const rb_flow *flow, const rb_node *table) {
    const char *note =
        table->from->kind == RB_NODE_GENERATOR ? rb_plan_of(flow, table->from)->state : NULL;
    return note ? rb_table_set_note(ctx, flow->txn, table->name, NOTE, note) : RB_OK;
}

typedef struct {
    int32_t first;
    int32_t last;
    bool through_today;
    rb_terms *covered; /* for each input of the node */
    const char *locale;
    rb_names names;
    rb_names patterns;
} calendar_settings;

static rb_status parse_extent(rb_ctx *ctx, const rb_job *job, const rb_yaml *yaml,
                              calendar_settings *calendar) {
    const rb_yaml *first;
    RB_TRY(rb_require(ctx, yaml, "first", &first));
    RB_TRY(rb_date_of(ctx, job, first, &calendar->first));
    int days = 1;
    RB_TRY(rb_number_of(ctx, job, rb_yaml_get(yaml, "days"), RB_LAST_DAY - calendar->first + 1,
                        &days));
    int32_t last = calendar->first;
    const rb_yaml *given = rb_yaml_get(yaml, "last");
    calendar->through_today = given && given->text && strcmp(given->text, "$date") == 0;
    RB_TRY(rb_date_of(ctx, job, calendar->through_today ? NULL : given, &last));
    if (last < calendar->first)
        return RB_YAML_FAIL(ctx, given, "the calendar ends before it starts");
    calendar->last = RB_MAX(last, calendar->first + days - 1);
    return RB_OK;
}

static rb_status parse_calendar(rb_ctx *ctx, const rb_parser *parser) {
    const rb_yaml *yaml = parser->node->yaml;
    calendar_settings *calendar;
    RB_NEW(ctx, calendar, 1);
    parser->node->settings = calendar;
    calendar->locale = "en_US";
    RB_TRY(rb_expect_keys(ctx, yaml, "first last days cover locale formats"));
    RB_TRY(parse_extent(ctx, parser->job, yaml, calendar));
    RB_TRY(rb_text_of(ctx, parser->job, rb_yaml_get(yaml, "locale"), &calendar->locale));
    RB_TRY(rb_pairs_of(ctx, rb_yaml_get(yaml, "formats"), &calendar->names, &calendar->patterns));
    const rb_yaml *cover = rb_yaml_get(yaml, "cover");
    if (!cover)
        return RB_OK;
    if (cover->kind != RB_YAML_MAP)
        return RB_YAML_FAIL(ctx, cover, "expected a map from sources to their date columns");
    RB_NEW(ctx, calendar->covered, cover->count);
    for (int i = 0; i < cover->count; i++) {
        rb_node *input;
        RB_TRY(rb_parse_input(ctx, parser, cover->keys[i], &input));
        RB_TRY(rb_expressions_of(ctx, parser->job, cover->items[i], &calendar->covered[i]));
    }
    return RB_OK;
}

rb_status rb_generator_plan(rb_ctx *ctx, rb_flow *flow, const rb_node *node) {
    for (int i = 0; i < node->input_count; i++) {
        const calendar_settings *calendar = node->settings;
        rb_needs needs = {0};
        RB_TRY(rb_needs_add_terms(ctx, &needs, calendar->covered[i]));
        RB_TRY(rb_flow_ask(ctx, flow, node->inputs[i], &needs));
    }
    return RB_OK;
}

static rb_status collect_dates(rb_ctx *ctx, const rb_flow *flow, rb_stream *rows, rb_terms dates,
                               rb_table **out) {
    rb_names columns;
    RB_TRY(rb_flow_add_terms(ctx, flow, dates, &rows, &columns));
    RB_TRY(rb_stream_select(ctx, rows, columns, &rows));
    for (int i = 0; i < columns.count; i++) {
        const char *quoted;
        RB_TRY(rb_quote_column(ctx, columns.items[i], &quoted));
        rb_kind kind = rows->schema.fields[i].type.kind;
        if (kind != RB_DATE && kind != RB_TIMESTAMP)
            RB_TRY(rb_flow_set(ctx, flow, &rows, columns.items[i], "to_date(%s)", quoted));
    }
    return rb_collect(ctx, rows, out);
}

static int64_t day_of_rank(const rb_type *type, uint64_t rank) {
    int64_t per_day =
        type->kind == RB_DATE ? 1 : RB_SECONDS_PER_DAY * rb_units_per_second(type->unit);
    return rb_floor_div((int64_t)(rank ^ RB_SIGN_BIT), per_day);
}

static rb_status cover(rb_ctx *ctx, rb_flow *flow, const rb_node *input, rb_terms dates,
                       span *days) {
    rb_stream *rows;
    rb_table *table;
    RB_TRY(rb_flow_open(ctx, flow, input, NULL, NULL, &rows));
    RB_TRY(rb_needs_check(ctx, &rb_plan_of(flow, input)->needs, rows));
    RB_TRY(collect_dates(ctx, flow, rows, dates, &table));
    for (int i = 0; i < table->schema.count; i++) {
        const rb_field *field = &table->schema.fields[i];
        rb_facet *facets;
        int count;
        RB_TRY(rb_survey(ctx, table, &i, 1, &facets, &count));
        const rb_facet *ranks = &facets[count - 1];
        if (ranks->least > ranks->greatest)
            continue;
        span met = {day_of_rank(&field->type, ranks->least),
                    day_of_rank(&field->type, ranks->greatest)};
        if (met.first < RB_FIRST_DAY || met.last > RB_LAST_DAY)
            return RB_FAIL(ctx, RB_REFUSED, "%s has a %s outside the years 1 to 9999", rows->name,
                           field->name);
        *days = (span){RB_MIN(days->first, met.first), RB_MAX(days->last, met.last)};
    }
    return RB_OK;
}

static rb_status open_calendar(rb_ctx *ctx, rb_flow *flow, const rb_node *node, rb_stream **out) {
    const calendar_settings *calendar = node->settings;
    span days = {calendar->first, calendar->last};
    if (calendar->through_today)
        days = (span){RB_MIN(days.first, flow->day), RB_MAX(days.last, flow->day)};
    for (int i = 0; i < node->input_count; i++)
        RB_TRY(cover(ctx, flow, node->inputs[i], calendar->covered[i], &days));
    rb_field date = {.name = "date", .type = RB_TYPE(RB_DATE)};
    RB_TRY(generate(ctx, flow, node, date, 1, days, out));
    return rb_stream_local_dates(ctx, *out, calendar->locale, calendar->names, calendar->patterns,
                                 out);
}

static rb_status parse_clock(rb_ctx *ctx, const rb_parser *parser) {
    const rb_yaml *yaml = parser->node->yaml;
    int *seconds;
    RB_NEW(ctx, seconds, 1);
    parser->node->settings = seconds;
    *seconds = 1;
    RB_TRY(rb_expect_keys(ctx, yaml, "seconds"));
    return rb_number_of(ctx, parser->job, rb_yaml_get(yaml, "seconds"), RB_SECONDS_PER_DAY,
                        seconds);
}

static rb_status open_clock(rb_ctx *ctx, rb_flow *flow, const rb_node *node, rb_stream **out) {
    int seconds = *(const int *)node->settings;
    rb_field time = {.name = "time", .type = RB_TYPE(RB_TIME)};
    return generate(ctx, flow, node, time, seconds * rb_units_per_second(RB_MICROS),
                    (span){0, (RB_SECONDS_PER_DAY - 1) / seconds}, out);
}

const rb_generator *rb_generator_named_in(const rb_yaml *map) {
    static const rb_generator generators[] = {
        {"calendar", parse_calendar, open_calendar},
        {"clock", parse_clock, open_clock},
    };
    for (int i = 0; i < RB_COUNT(generators); i++)
        if (rb_yaml_get(map, generators[i].name))
            return &generators[i];
    return NULL;
}
