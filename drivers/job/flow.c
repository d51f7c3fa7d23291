#include "drivers/job/flow.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "drivers/job/generators.h"
#include "drivers/job/source.h"
#include "drivers/job/steps.h"
#include "drivers/job/ways.h"
#include "kernel/text/calendar.h"

static const char DAY_NOTE[] = "job_day";

rb_status rb_day_text(rb_ctx *ctx, int64_t day, const char **out) {
    rb_civil date = rb_civil_from_days(day);
    RB_FORMAT(ctx, *out, "%04d-%02d-%02d", date.year, date.month, date.day);
    return RB_OK;
}

rb_status rb_standing_of(rb_ctx *ctx, rb_txn *txn, const char *table, rb_standing *out) {
    *out = (rb_standing){0};
    RB_TRY(rb_table_describe(ctx, txn, table, &out->facts));
    const char *noted = NULL;
    if (out->facts.exists)
        RB_TRY(rb_table_note(ctx, txn, table, DAY_NOTE, &noted));
    if (noted) {
        out->has_day = rb_parse_value(&RB_TYPE(RB_DATE), rb_bytes_of(noted), &out->day);
    } else if (out->facts.dated && out->facts.date.type.kind == RB_DATE) {
        out->has_day = true;
        out->day = (int32_t)out->facts.date.value;
    }
    return RB_OK;
}

rb_status rb_flow_note_day(rb_ctx *ctx, const rb_flow *flow, const char *table) {
    return rb_table_set_note(ctx, flow->txn, table, DAY_NOTE, flow->date);
}

rb_status rb_flow_refuse_gap(rb_ctx *ctx, const rb_flow *flow, const rb_node *table) {
    const rb_standing *standing = &rb_plan_of(flow, table)->standing;
    if (!standing->has_day || standing->day + 1 >= flow->day)
        return RB_OK;
    const char *skipped;
    RB_TRY(rb_day_text(ctx, standing->day + 1, &skipped));
    return RB_FAIL(ctx, RB_REFUSED,
                   "the changes of %s have not been loaded into %s; run --from %s --to %s", skipped,
                   table->name, skipped, flow->date);
}

static rb_status bind_parameters(rb_ctx *ctx, rb_flow *flow) {
    const rb_job *job = flow->job;
    int count = job->parameter_names.count;
    rb_parameter *items;
    RB_NEW(ctx, items, count + 1);
    for (int i = 0; i < count; i++) {
        items[i] = (rb_parameter){.name = job->parameter_names.items[i], .type = RB_TYPE(RB_TEXT)};
        RB_TRY(rb_text_constant(ctx, rb_bytes_of(job->parameter_values.items[i]), &items[i].value));
    }
    items[count] =
        (rb_parameter){"date", RB_TYPE(RB_DATE), rb_column_of(&flow->day, sizeof flow->day)};
    flow->parameters = (rb_parameters){items, count + 1};
    return RB_OK;
}

rb_status rb_flow_ask(rb_ctx *ctx, rb_flow *flow, const rb_node *node, const rb_needs *needs) {
    rb_node_plan *plan = rb_plan_of(flow, node);
    plan->uses++;
    plan->needs.rejects |= needs->rejects;
    return rb_needs_pass(ctx, &plan->needs, needs, (rb_names){0}, true);
}

static rb_status plan_step(rb_ctx *ctx, rb_flow *flow, const rb_step *step, rb_needs *before) {
    const rb_needs *after = before + 1;
    rb_needs of_other = {0};
    RB_TRY(step->kind->needs(ctx, step, after, before, &of_other));
    before->rejects = after->rejects;
    if (step->kind->mixes_rows && after->rejects)
        return RB_YAML_FAIL(ctx, step->yaml, "rejected rows cannot pass through %s",
                            step->kind->name);
    return step->other ? rb_flow_ask(ctx, flow, step->other, &of_other) : RB_OK;
}

static rb_status plan_steps(rb_ctx *ctx, rb_flow *flow, const rb_node *node) {
    rb_node_plan *plan = rb_plan_of(flow, node);
    RB_NEW(ctx, plan->step_needs, node->step_count + 1);
    rb_needs *last = &plan->step_needs[node->step_count];
    if (node->kind == RB_NODE_TABLE)
        RB_TRY(rb_yaml_blame(ctx, node->yaml, node->way->needs(ctx, flow, node, last)));
    else
        *last = plan->needs;
    for (int i = node->step_count - 1; i >= 0; i--)
        RB_TRY(plan_step(ctx, flow, &node->steps[i], &plan->step_needs[i]));
    return rb_flow_ask(ctx, flow, node->from, plan->step_needs);
}

static rb_status plan_node(rb_ctx *ctx, rb_flow *flow, const rb_node *node) {
    rb_node_plan *plan = rb_plan_of(flow, node);
    if (node->kind == RB_NODE_TABLE)
        return plan->chosen ? plan_steps(ctx, flow, node) : RB_OK;
    if (plan->uses == 0 || node->kind == RB_NODE_STORED)
        return RB_OK;
    if (plan->uses > 1 && plan->needs.rejects)
        return RB_YAML_FAIL(ctx, node->yaml,
                            "a table with rejects must have %s to itself; declare the source again "
                            "under another name, with file",
                            node->name);
    if (node->kind == RB_NODE_WORK)
        RB_TRY(plan_steps(ctx, flow, node));
    else if (node->kind == RB_NODE_SOURCE)
        RB_TRY(rb_source_plan(ctx, flow, node));
    else
        RB_TRY(rb_generator_plan(ctx, flow, node));

    return RB_OK;
}

static void find_last_readers(rb_flow *flow) {
    for (int i = flow->job->count - 1; i >= 0; i--) {
        const rb_node *node = flow->job->nodes[i];
        int last = flow->plans[i].last_reader;
        if (node->kind == RB_NODE_TABLE)
            last = flow->plans[i].chosen ? i : 0;
        for (int k = 0; k < node->input_count; k++) {
            rb_node_plan *input = rb_plan_of(flow, node->inputs[k]);
            input->last_reader = RB_MAX(input->last_reader, last);
        }
    }
}

void rb_flow_release(rb_flow *flow, const rb_node *table) {
    for (rb_node_plan *plan = flow->plans; plan < flow->plans + table->index; plan++)
        if (plan->kept && plan->last_reader == table->index) {
            rb_arena_reset(plan->kept_in);
            plan->kept = NULL;
        }
}

rb_status rb_flow_plan(rb_ctx *ctx, rb_flow *flow, const bool *chosen) {
    const rb_job *job = flow->job;
    flow->arena = ctx->arena;
    RB_TRY(rb_day_text(ctx, flow->day, &flow->date));
    RB_TRY(bind_parameters(ctx, flow));
    RB_NEW(ctx, flow->plans, job->count);
    for (int i = 0; i < job->count; i++) {
        flow->plans[i].chosen = chosen[i];
        if (job->nodes[i]->kind == RB_NODE_TABLE)
            RB_TRY(rb_standing_of(ctx, flow->txn, job->nodes[i]->name, &flow->plans[i].standing));
    }
    for (int i = job->count - 1; i >= 0; i--)
        RB_TRY(plan_node(ctx, flow, job->nodes[i]));
    find_last_readers(flow);
    return RB_OK;
}

rb_status rb_flow_compute(rb_ctx *ctx, rb_flow *flow, const rb_node *node, rb_stream **out) {
    const rb_needs *needs = rb_plan_of(flow, node)->step_needs;
    RB_TRY(rb_flow_open(ctx, flow, node->from, NULL, NULL, out));
    RB_TRY(rb_needs_trim(ctx, needs, out));
    for (int i = 0; i < node->step_count; i++) {
        const rb_step *step = &node->steps[i];
        RB_TRY(rb_yaml_blame(ctx, step->yaml, step->kind->open(ctx, flow, step, ++needs, out)));
        RB_TRY(rb_needs_trim(ctx, needs, out));
    }
    return RB_OK;
}

static rb_status open_stored(rb_ctx *ctx, rb_flow *flow, const rb_node *node, rb_scan_spec scan,
                             rb_table_facts *facts, rb_stream **out) {
    const rb_node_plan *plan = rb_plan_of(flow, node);
    RB_TRY(rb_table_describe(ctx, flow->txn, node->name, facts));
    if (!facts->exists) {
        if (node->kind == RB_NODE_TABLE && !plan->chosen && !flow->table->permanent)
            return RB_FAIL(ctx, RB_REFUSED, "%s has not been loaded yet; load it first, or all",
                           node->name);
        return rb_needs_stand_in(ctx, &plan->needs, node->name, out);
    }
    RB_TRY(rb_needs_check(ctx, &plan->needs, &(rb_stream){facts->schema, node->name, 0, NULL}));
    RB_TRY(rb_needs_wanted(ctx, &plan->needs, &scan.wanted));
    return rb_table_scan(ctx, flow->txn, node->name, &scan, out);
}

static rb_status open_fresh(rb_ctx *ctx, rb_flow *flow, const rb_node *node, rb_stream **out) {
    if (node->kind == RB_NODE_WORK)
        return rb_flow_compute(ctx, flow, node, out);
    if (node->kind == RB_NODE_SOURCE)
        return rb_source_open(ctx, flow, node, out);
    return rb_yaml_blame(ctx, node->yaml, node->generator->open(ctx, flow, node, out));
}

rb_status rb_flow_open(rb_ctx *ctx, rb_flow *flow, const rb_node *node, const rb_scan_spec *scan,
                       rb_table_facts *facts, rb_stream **out) {
    rb_node_plan *plan = rb_plan_of(flow, node);
    rb_table_facts unused;
    facts = facts ? facts : &unused;
    *facts = (rb_table_facts){0};
    if (node->kind == RB_NODE_TABLE || node->kind == RB_NODE_STORED ||
        (node->kind == RB_NODE_SOURCE && rb_source_is_stored(flow, node)))
        return open_stored(ctx, flow, node, scan ? *scan : (rb_scan_spec){0}, facts, out);
    if (plan->uses == 1)
        return open_fresh(ctx, flow, node, out);
    if (!plan->kept) {
        rb_ctx day = rb_ctx_in(ctx, flow->arena);
        rb_ctx scope;
        rb_table *kept;
        RB_TRY(rb_scope(&day, &scope));
        RB_TRY(open_fresh(&scope, flow, node, out));
        RB_TRY(rb_needs_trim(&scope, &plan->needs, out));
        RB_TRY(rb_collect(&scope, *out, &kept));
        plan->kept = kept;
        plan->kept_in = scope.arena;
    }
    return rb_table_stream(ctx, plan->kept, out);
}

rb_status rb_flow_add_term(rb_ctx *ctx, const rb_flow *flow, const rb_term *term,
                           rb_stream **rows) {
    if (term->column == term->name)
        return RB_OK;
    return rb_yaml_blame(ctx, term->yaml,
                         rb_stream_set(ctx, *rows, term->name, term->expr, flow->parameters, rows));
}

rb_status rb_flow_add_terms(rb_ctx *ctx, const rb_flow *flow, rb_terms terms, rb_stream **rows,
                            rb_names *names) {
    *names = (rb_names){0};
    for (int i = 0; i < terms.count; i++) {
        RB_TRY(rb_flow_add_term(ctx, flow, &terms.items[i], rows));
        RB_TRY(rb_names_add(ctx, names, terms.items[i].name));
    }
    return RB_OK;
}

rb_status rb_flow_require(rb_ctx *ctx, const rb_flow *flow, const rb_term *term, const char *so,
                          rb_stream **rows) {
    const char *reason;
    RB_FORMAT(ctx, reason, "%s is NULL, %s", term->column ? term->column : term->text, so);
    return rb_stream_require(ctx, *rows, term->expr, flow->parameters, reason, rows);
}

/* Formats the arguments that follow `format` into `text`, in `arena`. */
#define FORMAT_ARGUMENTS(ctx, arena, text, format)                                                 \
    do {                                                                                           \
        va_list arguments;                                                                         \
        va_start(arguments, format);                                                               \
        (text) = format_in(arena, format, arguments);                                              \
        va_end(arguments);                                                                         \
        if (!(text))                                                                               \
            return RB_FAIL(ctx, RB_FAILED, "out of memory");                                       \
    } while (0)

static char *format_in(rb_arena *arena, const char *format, va_list arguments) {
    char *text;
    if (vasprintf(&text, format, arguments) < 0)
        return NULL;
    char *copy = rb_arena_copy(arena, text, strlen(text));
    free(text);
    return copy;
}

rb_status rb_flow_warn(rb_ctx *ctx, const rb_flow *flow, const char *format, ...) {
    rb_ctx lasting = rb_ctx_in(ctx, flow->warnings->arena);
    char *message;
    FORMAT_ARGUMENTS(ctx, lasting.arena, message, format);
    return rb_names_add(&lasting, &flow->warnings->messages, message);
}

rb_status rb_flow_set(rb_ctx *ctx, const rb_flow *flow, rb_stream **rows, const char *name,
                      const char *format, ...) {
    char *text;
    rb_expr *value;
    FORMAT_ARGUMENTS(ctx, ctx->arena, text, format);
    RB_TRY(rb_expr_parse(ctx, text, &value));
    return rb_stream_set(ctx, *rows, name, value, flow->parameters, rows);
}

rb_status rb_flow_where(rb_ctx *ctx, const rb_flow *flow, rb_stream **rows, const char *format,
                        ...) {
    char *text;
    rb_expr *condition;
    FORMAT_ARGUMENTS(ctx, ctx->arena, text, format);
    RB_TRY(rb_expr_parse(ctx, text, &condition));
    return rb_stream_where(ctx, *rows, condition, flow->parameters, rows);
}

rb_status rb_keep_rows(rb_ctx *ctx, rb_stream **rows) {
    rb_table *kept;
    RB_TRY(rb_collect(ctx, *rows, &kept));
    return rb_table_stream(ctx, kept, rows);
}
