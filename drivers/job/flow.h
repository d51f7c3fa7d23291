/* One day of a job: what each node must give, and the streams that give it. */
#pragma once

#include "drivers/job/needs.h"
#include "drivers/warehouse/warehouse.h"
#include "kernel/column/table.h"
#include "kernel/reshape/unknown.h"

/* A table before the day's load. */
typedef struct {
    rb_table_facts facts;
    bool has_day;
    int32_t day; /* the newest that it has been loaded for */
} rb_standing;

typedef struct rb_lookup_tally {
    rb_unknown_tally unknown;
    const char *dimension;
    const char *outcome;
    bool of_members; /* it took a surrogate key, rather than attributes */
    bool inferred;
    struct rb_lookup_tally *next;
} rb_lookup_tally;

typedef struct {
    bool chosen; /* a table that this run loads */
    int uses;
    rb_needs needs;       /* of all that use its rows */
    rb_needs *step_needs; /* before each step, and then after the last */
    const rb_table *kept; /* its rows, if they have several uses */
    rb_arena *kept_in;
    int last_reader;      /* the index of the last table that they go into */
    rb_standing standing; /* of a table */
    void *state;          /* of a source or a generator */
} rb_node_plan;

/* Kept until the commit, since a run may have to start again. */
typedef struct {
    rb_arena *arena;
    rb_names messages;
} rb_warnings;

typedef struct {
    const rb_job *job;
    rb_txn *txn;
    const char *source_folder;
    int32_t day;
    rb_warnings *warnings;
    bool allow_mass_delete;
    bool redoes_past; /* a later day had been loaded too */
    bool careful;     /* types are not guessed, and rows carry their places for messages */

    const char *date; /* the day as text */
    rb_parameters parameters;
    rb_arena *arena;      /* ends with the day */
    rb_node_plan *plans;  /* for each node */
    const rb_node *table; /* the one that is being loaded */
    rb_lookup_tally *tallies;
} rb_flow;

static inline rb_node_plan *rb_plan_of(const rb_flow *flow, const rb_node *node) {
    return &flow->plans[node->index];
}

/* Completes a flow whose fields up to `careful` are set. `chosen` has a flag for each node. */
RB_CHECKED rb_status rb_flow_plan(rb_ctx *ctx, rb_flow *flow, const bool *chosen);
/* While planning: notes one more use of the node's rows. */
RB_CHECKED rb_status rb_flow_ask(rb_ctx *ctx, rb_flow *flow, const rb_node *node,
                                 const rb_needs *needs);

/* The node's rows, with at least the columns that were asked for. Those of a table are the stored
 * ones: `scan` (which may be NULL) says which, and `facts` (likewise) receives its description. */
RB_CHECKED rb_status rb_flow_open(rb_ctx *ctx, rb_flow *flow, const rb_node *node,
                                  const rb_scan_spec *scan, rb_table_facts *facts, rb_stream **out);
/* What the steps of a table or a work table make. */
RB_CHECKED rb_status rb_flow_compute(rb_ctx *ctx, rb_flow *flow, const rb_node *node,
                                     rb_stream **out);

/* Frees the rows that were kept for no table after this one. */
void rb_flow_release(rb_flow *flow, const rb_node *table);

RB_CHECKED rb_status rb_standing_of(rb_ctx *ctx, rb_txn *txn, const char *table, rb_standing *out);
/* Makes flow->day the newest day of the table. */
RB_CHECKED rb_status rb_flow_note_day(rb_ctx *ctx, const rb_flow *flow, const char *table);
/* Refuses a day that does not follow on the table's newest. */
RB_CHECKED rb_status rb_flow_refuse_gap(rb_ctx *ctx, const rb_flow *flow, const rb_node *table);

RB_CHECKED rb_status rb_flow_warn(rb_ctx *ctx, const rb_flow *flow, const char *format, ...)
    RB_PRINTF(3);

/* "2020-06-14", in ctx->arena. */
RB_CHECKED rb_status rb_day_text(rb_ctx *ctx, int64_t day, const char **out);

/* Adds the term's value as the column term->name, unless it is that already. */
RB_CHECKED rb_status rb_flow_add_term(rb_ctx *ctx, const rb_flow *flow, const rb_term *term,
                                      rb_stream **rows);
RB_CHECKED rb_status rb_flow_add_terms(rb_ctx *ctx, const rb_flow *flow, rb_terms terms,
                                       rb_stream **rows, rb_names *names);
/* A row in which the term is NULL is a bad row: "TERM is NULL, `so`". */
RB_CHECKED rb_status rb_flow_require(rb_ctx *ctx, const rb_flow *flow, const rb_term *term,
                                     const char *so, rb_stream **rows);
/* For expressions that the runner writes itself: these two take one as a printf format. */
RB_CHECKED rb_status rb_flow_set(rb_ctx *ctx, const rb_flow *flow, rb_stream **rows,
                                 const char *name, const char *format, ...) RB_PRINTF(5);
RB_CHECKED rb_status rb_flow_where(rb_ctx *ctx, const rb_flow *flow, rb_stream **rows,
                                   const char *format, ...) RB_PRINTF(4);
/* Collects the rows, so that running them again costs nothing. */
RB_CHECKED rb_status rb_keep_rows(rb_ctx *ctx, rb_stream **rows);
