/* Lookup.   facts     dimension             taking sk at t
 *           k  t      sk  k  from  to       k  t  sk
 *           7  3      1   7  1     5        7  3  1
 *           7  5      2   7  5     -        7  5  2
 *           8  3                            8  3  -
 *
 *   1. Collect the dimension, and index its keys, each with its versions in time order.
 *   2. Stream the facts past the index, and gather the taken columns of their matches. */
#include "kernel/column/cast.h"
#include "kernel/relational/columns.h"
#include "kernel/relational/hash/match.h"
#include "kernel/relational/misses.h"
#include "kernel/relational/operator.h"
#include "kernel/text/format.h"

typedef struct {
    rb_lookup_spec spec;
    rb_match_spec match;
    rb_stream *facts;     /* the keys, the time if there is one, and then every column */
    rb_stream *dimension; /* the keys, the start and end if there is a time, and the taken */
    int first_fact_column;
    rb_widened output;
    rb_column *stand_ins; /* RB_MISSING_VALUE: one row for each taken column */
    rb_arena *arena;
} lookup_plan;

typedef struct {
    const lookup_plan *plan;
    rb_miss_tally tally;
} lookup_run;

static rb_status refuse_fact(rb_ctx *ctx, const lookup_plan *plan, const rb_batch *facts,
                             int32_t row, bool ambiguous) {
    const rb_schema *schema = &plan->facts->schema;
    int key_count = plan->match.key_count;
    bool timed = plan->match.mode == RB_MATCH_VERSION;
    const char *advice = "add it there, or choose another --missing";
    if (ambiguous)
        advice = timed ? "make the versions of that key end where the next ones start"
                       : "keep one row for each key there, or choose among versions with --at";
    return RB_FAIL(
        ctx, RB_REFUSED, "%s: key %s%s%s matches %s in %s; %s",
        rb_row_place(ctx, schema, plan->facts->name, facts, row),
        rb_leading_key_text(ctx, schema, key_count, facts, row), timed ? " at " : "",
        timed ? rb_value_text(ctx, &schema->fields[key_count], &facts->columns[key_count], row)
              : "",
        ambiguous ? "more than one row" : "no row", plan->dimension->name, advice);
}

static rb_status count_misses(rb_ctx *ctx, const lookup_plan *plan, const rb_pairs *pairs,
                              int32_t *misses) {
    int32_t negative = 0;
    uint64_t ambiguous = 0;
    for (int32_t row = 0; row < pairs->probe.rows; row++) {
        negative += (int32_t)((uint64_t)pairs->rows[row] >> 63);
        ambiguous |= (uint64_t)(pairs->rows[row] + 1) >> 63;
    }
    *misses = negative;
    bool strict = plan->spec.missing == RB_MISSING_FAIL;
    if (!ambiguous && !(strict && negative))
        return RB_OK;
    int32_t row = 0;
    while (pairs->rows[row] > (strict ? RB_NO_ROW : RB_MANY_ROWS))
        row++;
    return refuse_fact(ctx, plan, &pairs->probe, row, pairs->rows[row] == RB_MANY_ROWS);
}

static rb_status fill_in_misses(rb_ctx *ctx, const lookup_plan *plan, const rb_row *matches,
                                rb_batch *batch) {
    rb_row *rows;
    RB_ALLOC(ctx, rows, batch->rows);
    for (int32_t row = 0; row < batch->rows; row++)
        rows[row] = matches[row] == RB_NO_ROW ? rb_row_id(1, 0) : row;
    for (int i = 0; i < plan->output.schema.count; i++) {
        int source = plan->output.sources[i];
        if (source >= 0)
            continue;
        rb_column both[] = {batch->columns[i], plan->stand_ins[-1 - source]};
        RB_TRY(rb_gather(ctx, (rb_chunks){both, both->width, .has_nulls = true}, rows, batch->rows,
                         &batch->columns[i]));
    }
    return RB_OK;
}

static rb_status build_rows(rb_ctx *ctx, void *state, const rb_pairs *pairs, rb_batch *out) {
    lookup_run *run = state;
    const lookup_plan *plan = run->plan;
    int32_t misses;
    RB_TRY(count_misses(ctx, plan, pairs, &misses));
    rb_batch facts = {pairs->probe.columns + plan->first_fact_column, pairs->probe.rows};
    const rb_row *rows = pairs->rows;
    if (misses && plan->spec.missing == RB_MISSING_DROP)
        RB_TRY(rb_keep_matches(ctx, &facts, plan->facts->schema.count - plan->first_fact_column,
                               true, &rows));
    RB_TRY(rb_widen_batch(ctx, &plan->output, &facts, pairs->payload, rows, out));
    if (misses && plan->stand_ins)
        RB_TRY(fill_in_misses(ctx, plan, rows, out));
    return misses ? rb_tally_misses(ctx, &run->tally, &pairs->probe, pairs->rows, misses) : RB_OK;
}

static rb_status refuse_misses(rb_ctx *ctx, const lookup_plan *plan, const rb_misses *misses) {
    rb_set_message(ctx, "%s: %lld %s no match in %s, and --max-missing is %lld; add the keys there",
                   plan->facts->name, (long long)misses->count,
                   misses->count == 1 ? "row has" : "rows have", plan->dimension->name,
                   (long long)plan->spec.max_missing);
    for (int i = 0; i < misses->key_count; i++)
        rb_append_message(ctx, "%s%s", i ? ", " : ", starting with ", misses->keys[i]);
    return RB_REFUSED;
}

static rb_status run_lookup(rb_ctx *ctx, void *state, rb_sink sink) {
    const lookup_plan *plan = state;
    lookup_run run = {plan,
                      {.schema = &plan->facts->schema,
                       .key_count = plan->match.key_count,
                       .arena = plan->arena,
                       .lock = PTHREAD_MUTEX_INITIALIZER}};
    rb_table *dimension;
    rb_phase(ctx, "read dimension", "collected");
    RB_TRY(rb_collect(ctx, plan->dimension, &dimension));
    rb_delivery delivery = {0, plan->facts->schema.count, false, build_rows, &run, sink};
    RB_TRY(rb_match(ctx, plan->facts, dimension, &plan->match, &delivery));
    if (plan->spec.misses)
        *plan->spec.misses = run.tally.misses;
    if (plan->spec.max_missing >= 0 && run.tally.misses.count > plan->spec.max_missing)
        return refuse_misses(ctx, plan, &run.tally.misses);
    return RB_OK;
}

static bool is_calendar(const rb_type *type) {
    return type->kind == RB_DATE || type->kind == RB_TIMESTAMP;
}

/* Dates and timestamps keep their types, since an open end of 9999-12-31 fits no finer one. */
static rb_status unify_times(rb_ctx *ctx, rb_arrangement *facts, int at, rb_arrangement *dimension,
                             int bound) {
    const rb_type *time = &facts->schema.fields[at].type;
    const rb_type *limit = &dimension->schema.fields[bound].type;
    if (is_calendar(time) && is_calendar(limit) &&
        (time->kind != limit->kind || time->utc == limit->utc))
        return RB_OK;
    return rb_unify_columns(ctx, facts, at, dimension, bound);
}

static rb_status arrange_times(rb_ctx *ctx, const rb_lookup_spec *spec, rb_arrangement *facts,
                               rb_arrangement *dimension) {
    int at = facts->schema.count;
    const char *names[] = {spec->at, spec->valid_from ? spec->valid_from : "valid_from",
                           spec->valid_to ? spec->valid_to : "valid_to"};
    RB_TRY(rb_arrange_keys(ctx, facts, (rb_names){names, 1}));
    RB_TRY(rb_arrange_keys(ctx, dimension, (rb_names){names + 1, 2}));
    /* The end may widen the time once more, and then the start has to follow. */
    for (int step = 0; step < 3; step++)
        RB_TRY(unify_times(ctx, facts, at, dimension, at + step % 2));
    const rb_field *time = &facts->schema.fields[at];
    if (!rb_kind_is_ranked(time->type.kind))
        return RB_FAIL(ctx, RB_REFUSED,
                       "column %s of %s and the bounds %s and %s of %s compare as %s; make them "
                       "dates, timestamps or integers, for example with --types or --date-format",
                       time->name, facts->input->name, names[1], names[2], dimension->input->name,
                       rb_type_name(ctx, &time->type));
    return RB_OK;
}

static rb_status arrange_taken(rb_ctx *ctx, const rb_lookup_spec *spec, const rb_stream *facts,
                               rb_arrangement *dimension) {
    const rb_stream *input = dimension->input;
    int *sources;
    RB_TRY(rb_schema_resolve(ctx, &input->schema, spec->take, input->name, &sources));
    for (int i = 0; i < spec->take.count; i++) {
        RB_TRY(rb_arrange(ctx, dimension, sources[i]));
        rb_field *field = &dimension->schema.fields[dimension->schema.count - 1];
        if (field->type.kind == RB_NULL && spec->missing == RB_MISSING_VALUE)
            field->type = RB_TYPE(RB_TEXT);
        if (!spec->take_as.count || rb_name_equal(spec->take_as.items[i], spec->take.items[i]))
            continue;
        field->name = spec->take_as.items[i];
        if (rb_schema_find_role(&facts->schema, RB_ROLE_DATA, field->name) >= 0)
            return RB_FAIL(ctx, RB_USAGE, "%s has a column %s already; take %s under another name",
                           facts->name, field->name, spec->take.items[i]);
    }
    return RB_OK;
}

/* A taken column that cannot hold the value stays NULL, but one of them must. */
static rb_status make_stand_ins(rb_ctx *ctx, lookup_plan *plan, const rb_field *taken) {
    rb_field given = {.name = "--missing", .type = RB_TYPE(RB_TEXT)};
    rb_column value;
    RB_TRY(rb_text_constant(ctx, rb_bytes_of(plan->spec.missing_value), &value));
    RB_ALLOC(ctx, plan->stand_ins, plan->spec.take.count);
    bool any_holds = false;
    for (int i = 0; i < plan->spec.take.count; i++) {
        RB_TRY(rb_cast(ctx, &given, &value, 1, &taken[i].type, RB_CAST_OR_NULL, &plan->stand_ins[i],
                       NULL));
        any_holds |= rb_is_valid(&plan->stand_ins[i], 0);
    }
    if (any_holds || plan->spec.take.count == 0)
        return RB_OK;
    return RB_FAIL(ctx, RB_USAGE,
                   "--missing %s does not fit column %s, which is %s; give such a value, or null, "
                   "fail or drop",
                   rb_value_text(ctx, &given, &value, 0), taken->name,
                   rb_type_name(ctx, &taken->type));
}

rb_status rb_stream_lookup(rb_ctx *ctx, rb_stream *facts, rb_stream *dimension,
                           const rb_lookup_spec *spec, rb_stream **out) {
    lookup_plan *plan;
    RB_NEW(ctx, plan, 1);
    plan->spec = *spec;
    plan->arena = ctx->arena;
    plan->match = (rb_match_spec){.mode = spec->at ? RB_MATCH_VERSION : RB_MATCH_ONLY,
                                  .key_count = spec->fact_keys.count,
                                  .nulls = spec->nulls_equal ? RB_NULLS_MATCH : RB_NULL_PARTS_MATCH,
                                  .inclusive_end = spec->inclusive_end};
    rb_arrangement probes = {.input = facts};
    rb_arrangement rows = {.input = dimension};
    RB_TRY(rb_arrange_key_pairs(ctx, &probes, spec->fact_keys, &rows, spec->dimension_keys));
    if (spec->at)
        RB_TRY(arrange_times(ctx, spec, &probes, &rows));
    plan->first_fact_column = probes.schema.count;
    plan->match.first_payload = rows.schema.count;
    RB_TRY(rb_arrange_all(ctx, &probes));
    RB_TRY(arrange_taken(ctx, spec, facts, &rows));
    const rb_field *taken = rows.schema.fields + plan->match.first_payload;
    if (spec->missing == RB_MISSING_VALUE)
        RB_TRY(make_stand_ins(ctx, plan, taken));
    RB_TRY(rb_widen(ctx, &facts->schema, taken, spec->take.count, &plan->output));
    RB_TRY(rb_arranged_stream(ctx, &probes, &plan->facts));
    RB_TRY(rb_arranged_stream(ctx, &rows, &plan->dimension));
    return rb_stream_of_operator(ctx, plan->output.schema, facts, run_lookup, plan, out);
}
