/* Expressions: a subset of SQL, parsed once, bound to a schema, and evaluated a batch at a time. */
#pragma once

#include "kernel/column/stream.h"

typedef struct rb_expr rb_expr;
typedef struct rb_program rb_program;

/* `$name` in an expression is a constant: one row of a column. */
typedef struct {
    const char *name;
    rb_type type;
    rb_column value;
} rb_parameter;

typedef struct {
    const rb_parameter *items;
    int count;
} rb_parameters;

/* Checks syntax, function names and argument counts. A fault is RB_USAGE and gives the position. */
RB_CHECKED rb_status rb_expr_parse(rb_ctx *ctx, const char *text, rb_expr **out);
/* `name = expression`, as --set takes it. */
RB_CHECKED rb_status rb_expr_parse_assignment(rb_ctx *ctx, const char *text, const char **name,
                                              rb_expr **out);

/* These add to `names`: the columns read; those read inside md5, sha256 or hmac_sha256; and the
 * parameters used. */
RB_CHECKED rb_status rb_expr_columns(rb_ctx *ctx, const rb_expr *expr, rb_names *names);
RB_CHECKED rb_status rb_expr_masked_columns(rb_ctx *ctx, const rb_expr *expr, rb_names *names);
RB_CHECKED rb_status rb_expr_parameters(rb_ctx *ctx, const rb_expr *expr, rb_names *names);

RB_CHECKED rb_status rb_expr_bind(rb_ctx *ctx, const rb_expr *expr, const rb_schema *schema,
                                  rb_parameters parameters, rb_program **out);
const rb_type *rb_program_type(const rb_program *program);
/* Whether the result comes from a secret column, other than through a mask. */
bool rb_program_is_secret(const rb_program *program);

/* Thread-safe. A row that fails (overflow, a bad cast) is refused, with its place if the schema
 * has one. */
RB_CHECKED rb_status rb_program_eval(rb_ctx *ctx, const rb_program *program, const rb_batch *batch,
                                     rb_column *out);

/* In all three, where the schema has a reject column, a row that fails gets its reason there
 * instead of stopping the run, and a rejected row is always kept. */

/* Keeps the rows for which `condition` is true. */
RB_CHECKED rb_status rb_stream_where(rb_ctx *ctx, rb_stream *input, const rb_expr *condition,
                                     rb_parameters parameters, rb_stream **out);
/* The same rows, of which one where `value` is NULL fails for `reason`. */
RB_CHECKED rb_status rb_stream_require(rb_ctx *ctx, rb_stream *input, const rb_expr *value,
                                       rb_parameters parameters, const char *reason,
                                       rb_stream **out);
/* Replaces the column `name`, or adds it after the data columns. The result is absent in a row
 * where a column that it reads is absent. */
RB_CHECKED rb_status rb_stream_set(rb_ctx *ctx, rb_stream *input, const char *name,
                                   const rb_expr *value, rb_parameters parameters, rb_stream **out);
