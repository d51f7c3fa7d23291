/* A rollup writes a partition a day, from yesterday's and the day's rows. A companion keeps the
 * daily rows until they have left every window, so that what leaves is exactly what entered. */
#include "drivers/job/ways.h"
#include "kernel/reshape/rollup.h"
#include "kernel/reshape/union.h"

static const char DAY[] = "_day";
static const char FIRST_DAY_NOTE[] = "rollup_first_day";
static const char SHAPE_NOTE[] = "rollup_shape";

enum { MAX_WINDOWS = 16, MAX_WINDOW_DAYS = 3660 };

typedef struct {
    rb_rollup_spec spec;
    rb_term day;
    rb_terms inputs; /* the keys, then one for each measure, under its name */
    rb_names summed; /* the keys and the measures that have windows */
    rb_node *members;
    rb_append_spec result;
    const char *companion; /* NULL if no window is longer than a day */
    int longest_days;
    rb_buffer shape; /* the windows and their columns */
} rollup_settings;

static rb_status parse_windows(rb_ctx *ctx, const rb_job *job, const rb_yaml *windows,
                               rollup_settings *rollup) {
    if (windows->kind != RB_YAML_MAP || windows->count > MAX_WINDOWS)
        return RB_YAML_FAIL(ctx, windows, "expected a map of up to %d suffixes and their days",
                            MAX_WINDOWS);
    int *days;
    RB_NEW(ctx, days, windows->count);
    for (int i = 0; i < windows->count; i++) {
        RB_TRY(rb_number_of(ctx, job, windows->items[i], MAX_WINDOW_DAYS, &days[i]));
        rollup->longest_days = RB_MAX(rollup->longest_days, days[i]);
        RB_TRY(rb_buffer_printf(ctx, &rollup->shape, "%s=%d ", windows->keys[i]->text, days[i]));
    }
    rollup->spec.window_days = days;
    rollup->spec.window_count = windows->count;
    return RB_OK;
}

static rb_status expand(rb_ctx *ctx, const char *name, const char *suffix, const char **out) {
    const char *tilde = strchr(name, '~');
    RB_FORMAT(ctx, *out, "%.*s%s%s", (int)(tilde - name), name, suffix, tilde + 1);
    return RB_OK;
}

static rb_status parse_measure(rb_ctx *ctx, const rb_job *job, const rb_yaml *windows,
                               const rb_term *entry, rb_roll_measure *measure, rb_term *input) {
    bool has_windows = strchr(entry->name, '~') != NULL;
    int kind = has_windows ? RB_ROLL_SUM : RB_ROLL_LAST;
    measure->name = entry->name;
    if (has_windows) {
        RB_TRY(expand(ctx, entry->name, "", &measure->name));
        RB_NEW(ctx, measure->windows, windows->count);
        for (int i = 0; i < windows->count; i++)
            RB_TRY(expand(ctx, entry->name, windows->keys[i]->text, &measure->windows[i]));
    }
    if (entry->text && *entry->text)
        RB_TRY(rb_call_of(ctx, job, entry, "sum days min max last", &kind, input));
    else
        RB_TRY(rb_term_of_column(ctx, entry->yaml, measure->name, input));
    if (has_windows != (kind <= RB_ROLL_DAYS))
        return RB_YAML_FAIL(ctx, entry->yaml,
                            "a name has a ~ for sum and days, and only for those");
    measure->kind = (rb_roll_kind)kind;
    input->name = measure->name;
    return RB_OK;
}

static rb_status add_name(rb_ctx *ctx, const rb_yaml *at, rb_names *names, const char *name) {
    if (rb_names_find(*names, name) >= 0 || names->count >= RB_MAX_COLUMNS)
        return RB_YAML_FAIL(ctx, at, "%s cannot be one more column of the rollup", name);
    return rb_names_add(ctx, names, name);
}

static rb_status parse_columns(rb_ctx *ctx, const rb_job *job, const rb_yaml *yaml,
                               const rb_yaml *windows, rollup_settings *rollup) {
    const rb_yaml *columns;
    rb_terms entries;
    RB_TRY(rb_require(ctx, yaml, "columns", &columns));
    RB_TRY(rb_entries_of(ctx, columns, &entries));
    rb_names keys = rollup->spec.keys;
    rb_terms *inputs = &rollup->inputs;
    rb_roll_measure *measures;
    RB_NEW(ctx, measures, entries.count);
    RB_NEW(ctx, inputs->items, keys.count + entries.count);
    for (int i = 0; i < keys.count; i++)
        RB_TRY(rb_term_of_column(ctx, yaml, keys.items[i], &inputs->items[inputs->count++]));
    rb_names all = rollup->summed = keys;
    for (int i = 0; i < entries.count; i++) {
        const rb_term *entry = &entries.items[i];
        RB_TRY(
            parse_measure(ctx, job, windows, entry, &measures[i], &inputs->items[inputs->count++]));
        RB_TRY(add_name(ctx, entry->yaml, &all, measures[i].name));
        if (!measures[i].windows)
            continue;
        for (int window = 0; window < windows->count; window++)
            RB_TRY(add_name(ctx, entry->yaml, &all, measures[i].windows[window]));
        RB_TRY(rb_names_add(ctx, &rollup->summed, measures[i].name));
        RB_TRY(rb_buffer_printf(ctx, &rollup->shape, "%s ", entry->name));
    }
    rollup->spec.measures = measures;
    rollup->spec.measure_count = entries.count;
    return RB_OK;
}

static rb_status parse_rollup(rb_ctx *ctx, const rb_parser *parser, const rb_yaml *yaml) {
    const rb_job *job = parser->job;
    rollup_settings *rollup;
    RB_NEW(ctx, rollup, 1);
    parser->node->settings = rollup;
    rollup->spec.day_column = DAY;
    rb_append_spec *result = &rollup->result;
    result->partition_column = "dt";
    const rb_yaml *key;
    const rb_yaml *windows;
    RB_TRY(rb_expect_keys(ctx, yaml, "key windows columns day members partition keep_days retain"));
    RB_TRY(rb_require(ctx, yaml, "key", &key));
    RB_TRY(rb_names_of(ctx, key, &rollup->spec.keys));
    RB_TRY(rb_require(ctx, yaml, "windows", &windows));
    RB_TRY(parse_windows(ctx, job, windows, rollup));
    RB_TRY(parse_columns(ctx, job, yaml, windows, rollup));
    RB_TRY(rb_term_of_column(ctx, yaml, "dt", &rollup->day));
    RB_TRY(rb_term_of(ctx, job, rb_yaml_get(yaml, "day"), &rollup->day));
    RB_TRY(rb_text_of(ctx, job, rb_yaml_get(yaml, "partition"), &result->partition_column));
    RB_TRY(rb_text_of(ctx, job, rb_yaml_get(yaml, "retain"), &result->retain));
    RB_TRY(rb_number_of(ctx, job, rb_yaml_get(yaml, "keep_days"), MAX_WINDOW_DAYS,
                        &result->keep_days));
    const rb_yaml *members = rb_yaml_get(yaml, "members");
    if (members) {
        RB_TRY(rb_parse_input(ctx, parser, members, &rollup->members));
        rollup->members->is_from = true;
    }
    return rollup->longest_days > 1
               ? rb_add_companion(ctx, parser->node, "days", &rollup->companion)
               : RB_OK;
}

static rb_status member_needs(rb_ctx *ctx, const rb_flow *flow, const rb_node *table,
                              rb_needs *needs) {
    const rollup_settings *rollup = table->settings;
    RB_TRY(rb_needs_add_keys(ctx, needs, rollup->spec.keys, rollup->members->yaml));
    for (int i = 0; i < rollup->spec.measure_count; i++)
        if (rollup->spec.measures[i].kind == RB_ROLL_LAST)
            RB_TRY(rb_needs_add(ctx, needs, (rb_need){.name = rollup->spec.measures[i].name}));
    return rb_needs_add_types(ctx, needs, rb_plan_of(flow, table)->standing.facts.schema);
}

static rb_status rollup_needs(rb_ctx *ctx, rb_flow *flow, const rb_node *table, rb_needs *needs) {
    const rollup_settings *rollup = table->settings;
    const rb_schema *stored = &rb_plan_of(flow, table)->standing.facts.schema;
    RB_TRY(rb_flow_refuse_gap(ctx, flow, table));
    RB_TRY(rb_needs_add_term(ctx, needs, &rollup->day, (rb_need){0}));
    for (int i = 0; i < rollup->inputs.count; i++) {
        const rb_term *input = &rollup->inputs.items[i];
        int at = rb_schema_find(stored, input->name);
        int measure = i - rollup->spec.keys.count;
        bool typed = at >= 0 && stored->fields[at].type.kind != RB_NULL &&
                     (measure < 0 || rollup->spec.measures[measure].kind != RB_ROLL_DAYS);
        rb_need result = {.type = typed ? &stored->fields[at].type : NULL, .key = measure < 0};
        RB_TRY(rb_needs_add_term(ctx, needs, input, result));
    }
    if (!rollup->members)
        return RB_OK;
    rb_needs of_members = {0};
    RB_TRY(member_needs(ctx, flow, table, &of_members));
    return rb_flow_ask(ctx, flow, rollup->members, &of_members);
}

/* The rows that enter today, with the keys, the measures' inputs and their day. */
static rb_status open_new_rows(rb_ctx *ctx, rb_flow *flow, const rb_node *table, rb_stream **rows) {
    const rollup_settings *rollup = table->settings;
    const char *day = rollup->day.column ? rollup->day.column : DAY;
    rb_terms terms = {.count = rollup->inputs.count + 1};
    RB_ALLOCATED(ctx, terms.items,
                 rb_arena_regrow(ctx->arena, rollup->inputs.items, (size_t)rollup->inputs.count,
                                 (size_t)terms.count, sizeof(rb_term)));
    rb_term *as_day = &terms.items[rollup->inputs.count];
    RB_TRY(rb_term_of_column(ctx, rollup->day.yaml, day, as_day));
    as_day->name = DAY;
    RB_TRY(rb_flow_compute(ctx, flow, table, rows));
    RB_TRY(rb_flow_require(ctx, flow, &rollup->day,
                           "so the row has no day; give it one, or leave it out with where", rows));
    RB_TRY(rb_flow_set(ctx, flow, rows, day, "to_date(%s\n)", rollup->day.text));
    RB_TRY(rb_flow_where(ctx, flow, rows, "%s %s $date", as_day->text,
                         rb_plan_of(flow, table)->standing.has_day ? "=" : "<="));
    RB_TRY(rb_select_terms(ctx, flow, terms, rows));
    rb_names data;
    RB_TRY(rb_data_columns(ctx, &(*rows)->schema, (rb_names){0}, &data));
    RB_TRY(rb_stream_select(ctx, *rows, data, rows));
    return rb_keep_rows(ctx, rows);
}

static rb_status open_members(rb_ctx *ctx, rb_flow *flow, const rb_node *table, rb_stream **rows) {
    const rollup_settings *rollup = table->settings;
    rb_needs needs = {0};
    RB_TRY(member_needs(ctx, flow, table, &needs));
    RB_TRY(rb_flow_open(ctx, flow, rollup->members, &(rb_scan_spec){.current = true}, NULL, rows));
    return rb_needs_trim(ctx, &needs, rows);
}

static rb_status scan_partition(rb_ctx *ctx, const rb_flow *flow, const char *table, int64_t day,
                                rb_stream **out) {
    rb_moment *date;
    RB_NEW(ctx, date, 1);
    *date = (rb_moment){RB_TYPE(RB_DATE), day};
    return rb_table_scan(ctx, flow->txn, table,
                         &(rb_scan_spec){.first_date = date, .last_date = date}, out);
}

/* Adds the stored rows that leave a window today. The first load's partition holds all its days. */
static rb_status add_leaving_rows(rb_ctx *ctx, const rb_flow *flow, const rb_node *table,
                                  rb_stream **inputs, int *count) {
    const rollup_settings *rollup = table->settings;
    const char *note;
    int32_t first_day;
    RB_TRY(rb_table_note(ctx, flow->txn, table->name, FIRST_DAY_NOTE, &note));
    if (!note || !rb_parse_value(&RB_TYPE(RB_DATE), rb_bytes_of(note), &first_day))
        return RB_FAIL(ctx, RB_FAILED, "%s has lost the note of its first day", table->name);
    for (int days = 2; days <= rollup->longest_days; days++) {
        bool is_window = false;
        for (int i = 0; i < rollup->spec.window_count; i++)
            is_window |= rollup->spec.window_days[i] == days;
        if (!is_window)
            continue;
        rb_stream **rows = &inputs[(*count)++];
        RB_TRY(scan_partition(ctx, flow, rollup->companion, RB_MAX(flow->day - days, first_day),
                              rows));
        RB_TRY(rb_flow_where(ctx, flow, rows, "%s = $date - %d", DAY, days));
    }
    return RB_OK;
}

static rb_status open_yesterday(rb_ctx *ctx, const rb_flow *flow, const rb_node *table,
                                rb_stream **out) {
    const rollup_settings *rollup = table->settings;
    const char *shape;
    RB_TRY(rb_table_note(ctx, flow->txn, table->name, SHAPE_NOTE, &shape));
    if (!shape || strcmp(shape, rollup->shape.data) != 0)
        return RB_FAIL(ctx, RB_USAGE,
                       "%s was begun with other windows or sums; load it under a new name",
                       table->name);
    return scan_partition(ctx, flow, table->name, flow->day - 1, out);
}

static rb_status keep_daily_rows(rb_ctx *ctx, const rb_flow *flow, const rollup_settings *rollup,
                                 rb_stream *rows) {
    rb_names columns = rollup->summed;
    RB_TRY(rb_names_add(ctx, &columns, DAY));
    RB_TRY(rb_stream_select(ctx, rows, columns, &rows));
    RB_TRY(rb_flow_where(ctx, flow, &rows, "%s > $date - %d", DAY, rollup->longest_days));
    rb_append_spec spec = {.date = flow->date,
                           .partition_column = "_loaded",
                           .keep_days = rollup->longest_days,
                           .retain = rollup->result.retain};
    rb_load_counts counts;
    return rb_table_append(ctx, flow->txn, rollup->companion, rows, &spec, &counts);
}

static rb_status write_rollup(rb_ctx *ctx, rb_flow *flow, const rb_node *table,
                              rb_load_counts *counts) {
    const rollup_settings *rollup = table->settings;
    bool continues = rb_plan_of(flow, table)->standing.has_day;
    rb_stream *yesterday = NULL;
    rb_stream *inputs[MAX_WINDOWS + 2];
    int count = 0;
    if (continues) {
        RB_TRY(open_yesterday(ctx, flow, table, &yesterday));
        RB_TRY(add_leaving_rows(ctx, flow, table, inputs, &count));
    }
    if (rollup->members)
        RB_TRY(open_members(ctx, flow, table, &inputs[count++]));
    rb_stream *new_rows;
    RB_TRY(open_new_rows(ctx, flow, table, &new_rows));
    inputs[count++] = new_rows;

    rb_stream *rows;
    rb_rollup_spec spec = rollup->spec;
    rb_append_spec result = rollup->result;
    spec.day = flow->day;
    result.date = flow->date;
    RB_TRY(rb_stream_union(ctx, inputs, count, &rows));
    RB_TRY(rb_stream_rollup(ctx, yesterday, rows, &spec, &rows));
    RB_TRY(rb_table_append(ctx, flow->txn, table->name, rows, &result, counts));
    counts->read = new_rows->rows_guess;
    if (!continues) {
        RB_TRY(rb_table_set_note(ctx, flow->txn, table->name, FIRST_DAY_NOTE, flow->date));
        RB_TRY(rb_table_set_note(ctx, flow->txn, table->name, SHAPE_NOTE, rollup->shape.data));
    }
    return rollup->companion ? keep_daily_rows(ctx, flow, rollup, new_rows) : RB_OK;
}

const rb_way rb_rollup_way = {"rollup", parse_rollup, rollup_needs, write_rollup};
