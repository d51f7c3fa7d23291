/* What later steps want of some rows. Needs travel against the rows, from a table back to its
 * sources, which then read only those columns, and read text as the table stores it. */
#pragma once

#include "drivers/job/settings.h"

typedef struct {
    const char *name;     /* may be a pattern with `*` */
    const rb_yaml *asked; /* by what; NULL if the column need not be there */
    const rb_type *type;  /* that it will be stored as; may be NULL */
    bool key;
    bool secret;
} rb_need;

typedef struct {
    rb_need *items;
    int count;
    int capacity;
    bool rejects; /* bad rows are to be marked rather than refused */
} rb_needs;

bool rb_name_matches(const char *pattern, const char *name);

/* Joins `need` with any that has its name. */
RB_CHECKED rb_status rb_needs_add(rb_ctx *ctx, rb_needs *needs, rb_need need);
RB_CHECKED rb_status rb_needs_add_keys(rb_ctx *ctx, rb_needs *needs, rb_names keys,
                                       const rb_yaml *asked);
/* Adds those of `from` that are not in `except`. Unless `firm`, their columns need not be there. */
RB_CHECKED rb_status rb_needs_pass(rb_ctx *ctx, rb_needs *needs, const rb_needs *from,
                                   rb_names except, bool firm);
/* Adds the columns that `term` reads to meet `result`. */
RB_CHECKED rb_status rb_needs_add_term(rb_ctx *ctx, rb_needs *needs, const rb_term *term,
                                       rb_need result);
RB_CHECKED rb_status rb_needs_add_terms(rb_ctx *ctx, rb_needs *needs, rb_terms terms);
/* Adds the types that a table with that schema stores. */
RB_CHECKED rb_status rb_needs_add_types(rb_ctx *ctx, rb_needs *needs, rb_schema stored);

/* The need of that name, else a pattern that matches it, else NULL. */
const rb_need *rb_needs_find(const rb_needs *needs, const char *name);

/* For a reader or a scan: none where a pattern may match any column. */
RB_CHECKED rb_status rb_needs_wanted(rb_ctx *ctx, const rb_needs *needs, rb_names *wanted);

/* Refuses rows that lack a column which was asked for, with the line that asked. */
RB_CHECKED rb_status rb_needs_check(rb_ctx *ctx, const rb_needs *needs, const rb_stream *rows);
/* The same, and then leaves out the data columns that nothing needs. */
RB_CHECKED rb_status rb_needs_trim(rb_ctx *ctx, const rb_needs *needs, rb_stream **rows);
/* No rows, with the needed columns: what stands in for files or a table that are not there. */
RB_CHECKED rb_status rb_needs_stand_in(rb_ctx *ctx, const rb_needs *needs, const char *name,
                                       rb_stream **out);
