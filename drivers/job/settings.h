/* Reading the values of a job file. Each fault is RB_USAGE, with its line. */
#pragma once

#include "drivers/api/options.h"
#include "drivers/job/job.h"

/* Refuses all but a map, or nothing, whose keys are among `known`, which spaces separate. */
RB_CHECKED rb_status rb_expect_keys(rb_ctx *ctx, const rb_yaml *map, const char *known);
RB_CHECKED rb_status rb_require(rb_ctx *ctx, const rb_yaml *map, const char *key,
                                const rb_yaml **value);

/* These leave `out` as it is where `value` is NULL. `$name` is replaced by that parameter. */
RB_CHECKED rb_status rb_text_of(rb_ctx *ctx, const rb_job *job, const rb_yaml *value,
                                const char **out);
RB_CHECKED rb_status rb_number_of(rb_ctx *ctx, const rb_job *job, const rb_yaml *value, int most,
                                  int *out);
RB_CHECKED rb_status rb_flag_of(rb_ctx *ctx, const rb_job *job, const rb_yaml *value, bool *out);
/* The position of the value in `choices`, which spaces separate. */
RB_CHECKED rb_status rb_choice_of(rb_ctx *ctx, const rb_job *job, const rb_yaml *value,
                                  const char *choices, int *out);
RB_CHECKED rb_status rb_date_of(rb_ctx *ctx, const rb_job *job, const rb_yaml *value, int32_t *out);

/* `a=b,c`, [a=b, c], [a: b, c] or {a: b, c: }; lists may nest. A lone name is on both sides. */
RB_CHECKED rb_status rb_pairs_of(rb_ctx *ctx, const rb_yaml *value, rb_names *left,
                                 rb_names *right);
RB_CHECKED rb_status rb_names_of(rb_ctx *ctx, const rb_yaml *value, rb_names *out);

/* Sets the options of `group` that `map` gives in `target`, the group's struct, and adds the
 * group's names to `known`. */
RB_CHECKED rb_status rb_options_of(rb_ctx *ctx, const rb_job *job, const rb_yaml *map,
                                   const rb_option_group *group, void *target, rb_buffer *known);

/* A column to be: one that is there, or an expression. */
typedef struct {
    const char *name;
    const char *text;    /* as written */
    const char *column;  /* NULL unless it is just that column */
    const rb_expr *expr; /* NULL for a pattern such as `order_*` */
    const rb_yaml *yaml;
} rb_term;

typedef struct {
    rb_term *items;
    int count;
} rb_terms;

/* The name is one that no file has, unless the expression is just a column. */
RB_CHECKED rb_status rb_term_of(rb_ctx *ctx, const rb_job *job, const rb_yaml *value, rb_term *out);
RB_CHECKED rb_status rb_term_of_column(rb_ctx *ctx, const rb_yaml *at, const char *column,
                                       rb_term *out);
/* An expression, or a list of them. */
RB_CHECKED rb_status rb_expressions_of(rb_ctx *ctx, const rb_job *job, const rb_yaml *value,
                                       rb_terms *out);

/* Entries as rb_pairs_of takes them, with only `name` and `yaml` set, and `text` if there is a
 * right side. No name may come twice. */
RB_CHECKED rb_status rb_entries_of(rb_ctx *ctx, const rb_yaml *value, rb_terms *out);
/* Entries whose right sides are expressions, and whose lone names are columns or patterns. */
RB_CHECKED rb_status rb_terms_of(rb_ctx *ctx, const rb_job *job, const rb_yaml *value,
                                 rb_terms *out);
/* For an entry `name: function(argument)`: the function's position in `functions`, and the
 * argument. `count(*)` has no expression. */
RB_CHECKED rb_status rb_call_of(rb_ctx *ctx, const rb_job *job, const rb_term *entry,
                                const char *functions, int *function, rb_term *argument);

/* Ends the name of a column that a step makes for its own use. */
#define RB_COMPUTED " (computed)"

/* `name` as an expression spells it, in ctx->arena. */
RB_CHECKED rb_status rb_quote_column(rb_ctx *ctx, const char *name, const char **out);
