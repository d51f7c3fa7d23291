#include "drivers/job/watermark.h"

#include "kernel/relational/operators.h"
#include "kernel/reshape/runs.h"

static const char ID[] = "id" RB_COMPUTED;
static const char INSIDE[] = "inside the window" RB_COMPUTED;
#define RESULT "result"

struct rb_watermark {
    rb_term column;
    rb_term id;
    int takes_ahead;
    const char *table;
    const char *note;
    const char *seen; /* the companion */
};

rb_status rb_watermark_parse(rb_ctx *ctx, const rb_job *job, const rb_yaml *yaml,
                             rb_watermark **out) {
    RB_NEW(ctx, *out, 1);
    const rb_yaml *column = yaml;
    if (!yaml->text) {
        RB_TRY(rb_expect_keys(ctx, yaml, "column id ahead"));
        RB_TRY(rb_require(ctx, yaml, "column", &column));
    }
    RB_TRY(rb_term_of(ctx, job, column, &(*out)->column));
    RB_TRY(rb_term_of(ctx, job, rb_yaml_get(yaml, "id"), &(*out)->id));
    return rb_choice_of(ctx, job, rb_yaml_get(yaml, "ahead"), "wait take", &(*out)->takes_ahead);
}

rb_status rb_watermark_attach(rb_ctx *ctx, rb_watermark *watermark, const rb_node *source) {
    watermark->table = source->reader->name;
    RB_FORMAT(ctx, watermark->note, "watermark_%s", source->name);
    const char *role;
    RB_FORMAT(ctx, role, "seen_%s", source->name);
    return watermark->id.expr ? rb_add_companion(ctx, source->reader, role, &watermark->seen)
                              : RB_OK;
}

rb_status rb_watermark_needs(rb_ctx *ctx, const rb_watermark *watermark, rb_needs *needs) {
    RB_TRY(rb_needs_add_term(ctx, needs, &watermark->column, (rb_need){0}));
    return rb_needs_add_term(ctx, needs, &watermark->id, (rb_need){0});
}

static rb_status open_window(rb_ctx *ctx, const rb_flow *flow, const rb_watermark *watermark,
                             rb_window *window) {
    window->is_open = true;
    rb_table_facts facts;
    RB_TRY(rb_table_describe(ctx, flow->txn, watermark->table, &facts));
    return facts.exists
               ? rb_table_note(ctx, flow->txn, watermark->table, watermark->note, &window->from)
               : RB_OK;
}

/* The text that `expression` makes of RESULT, the aggregate of a column. */
static rb_status summarize(rb_ctx *ctx, const rb_flow *flow, rb_stream *rows,
                           rb_aggregate_kind kind, const char *column, const char *expression,
                           const char **out) {
    rb_aggregate aggregate = {kind, column, RESULT};
    rb_table *one_row;
    RB_TRY(rb_stream_group(ctx, rows, (rb_names){0}, &aggregate, 1, &rows));
    RB_TRY(rb_flow_set(ctx, flow, &rows, RESULT, "%s", expression));
    RB_TRY(rb_collect(ctx, rows, &one_row));
    rb_bytes text = rb_bytes_at(&one_row->batches[0].columns[0], 0);
    RB_ALLOCATED(ctx, *out, rb_arena_copy(ctx->arena, text.data, text.size));
    return RB_OK;
}

/* Where the rows are fewer than the runs of ids, a look at them spares loading the older runs. */
static rb_status load_seen(rb_ctx *ctx, const rb_flow *flow, const rb_watermark *watermark,
                           rb_stream **rows, rb_runs *seen) {
    rb_table_facts facts;
    RB_TRY(rb_table_describe(ctx, flow->txn, watermark->seen, &facts));
    if (!facts.exists)
        return RB_YAML_FAIL(ctx, watermark->id.yaml,
                            "%s was loaded without an id, so its old rows would all seem late; "
                            "redo it from its first day",
                            watermark->table);
    rb_stream *runs;
    RB_TRY(rb_table_scan(ctx, flow->txn, watermark->seen, &(rb_scan_spec){0}, &runs));
    if ((*rows)->rows_guess >= 0 && (*rows)->rows_guess < facts.rows) {
        RB_TRY(rb_keep_rows(ctx, rows));
        rb_stream *behind = *rows;
        const char *oldest;
        RB_TRY(rb_flow_where(ctx, flow, &behind, "\"%s\" IS NOT TRUE", INSIDE));
        RB_TRY(summarize(ctx, flow, behind, RB_AGGREGATE_MIN, ID,
                         "coalesce(" RESULT "::text, 'NULL')", &oldest));
        RB_TRY(rb_flow_where(ctx, flow, &runs, "last >= %s", oldest));
    }
    return rb_runs_add(ctx, seen, runs, 0, 1);
}

static rb_status add_id(rb_ctx *ctx, const rb_flow *flow, const rb_watermark *watermark,
                        rb_stream **rows, int *column) {
    RB_TRY(rb_flow_set(ctx, flow, rows, ID, "CAST(%s\n AS bigint)", watermark->id.text));
    *column = rb_schema_find(&(*rows)->schema, ID);
    return RB_OK;
}

static rb_status keep_window(rb_ctx *ctx, const rb_flow *flow, const rb_watermark *watermark,
                             rb_window *window, rb_stream **rows) {
    const char *column = watermark->column.text;
    if (!watermark->seen)
        RB_TRY(
            rb_flow_require(ctx, flow, &watermark->column,
                            "so the watermark cannot tell if the row is new; fill it in, or give "
                            "the watermark an id",
                            rows));
    if (window->from && watermark->seen) {
        int id;
        RB_TRY(
            rb_flow_set(ctx, flow, rows, INSIDE, "(%s\n) >= TIMESTAMP '%s'", column, window->from));
        RB_TRY(add_id(ctx, flow, watermark, rows, &id));
        rb_runs seen = {0};
        RB_TRY(load_seen(ctx, flow, watermark, rows, &seen));
        RB_TRY(rb_stream_outside_runs(
            ctx, *rows, seen, id, rb_schema_find(&(*rows)->schema, INSIDE), &window->late, rows));
    } else if (window->from) {
        RB_TRY(rb_flow_where(ctx, flow, rows, "(%s\n) >= TIMESTAMP '%s'", column, window->from));
    }
    if (watermark->takes_ahead || window->takes_ahead)
        return RB_OK;
    return rb_flow_where(ctx, flow, rows, "((%s\n) >= $date + 1) IS NOT TRUE", column);
}

rb_status rb_watermark_apply(rb_ctx *ctx, const rb_flow *flow, const rb_watermark *watermark,
                             rb_window *window, rb_stream **rows) {
    rb_ctx day = rb_ctx_in(ctx, flow->arena);
    RB_TRY(open_window(&day, flow, watermark, window));
    return rb_yaml_blame(ctx, watermark->column.yaml,
                         keep_window(ctx, flow, watermark, window, rows));
}

/* The end of the day; but where rows ahead of it are taken, the source is not known to be complete
 * that far, and the watermark stops at its newest row. */
static rb_status find_watermark(rb_ctx *ctx, const rb_flow *flow, const rb_watermark *watermark,
                                const rb_window *window, rb_stream *rows, const char **out) {
    if (!watermark->takes_ahead)
        return rb_day_text(ctx, flow->day + 1, out);
    RB_TRY(rb_flow_add_term(ctx, flow, &watermark->column, &rows));
    const char *bounded;
    RB_FORMAT(ctx, bounded,
              "least(greatest(" RESULT "::timestamp, TIMESTAMP '%s'), $date + 1)::text",
              window->from ? window->from : "0001-01-01");
    return summarize(ctx, flow, rows, RB_AGGREGATE_MAX, watermark->column.name, bounded, out);
}

bool rb_watermark_goes_by_rows(const rb_watermark *watermark) {
    return watermark->takes_ahead || watermark->seen;
}

rb_status rb_watermark_advance(rb_ctx *ctx, const rb_flow *flow, const rb_watermark *watermark,
                               rb_window *window, rb_stream *taken) {
    const char *next;
    RB_TRY(find_watermark(ctx, flow, watermark, window, taken, &next));
    RB_TRY(rb_table_set_note(ctx, flow->txn, watermark->table, watermark->note, next));
    if (!watermark->seen)
        return RB_OK;
    int id;
    rb_stream *runs;
    rb_load_counts counts;
    RB_TRY(add_id(ctx, flow, watermark, &taken, &id));
    rb_runs added = {0};
    RB_TRY(rb_runs_add(ctx, &added, taken, id, id));
    RB_TRY(rb_runs_stream(ctx, added, &runs));
    return rb_table_append(ctx, flow->txn, watermark->seen, runs,
                           &(rb_append_spec){.date = flow->date}, &counts);
}
