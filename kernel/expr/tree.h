/* An expression is a tree twice over: rb_expr as it was written, and rb_node once its names and
 * types are known. Operators, CASE and CAST are functions like any other. */
#pragma once

#include "kernel/expr/expr.h"

enum { RB_MAX_EXPR_DEPTH = 256, RB_MAX_ARGUMENTS = 65536 };

typedef struct rb_function rb_function;

typedef enum { RB_EXPR_LITERAL, RB_EXPR_COLUMN, RB_EXPR_PARAMETER, RB_EXPR_CALL } rb_expr_kind;

struct rb_expr {
    rb_expr_kind kind;
    rb_bytes source;
    const char *name; /* of a column or parameter */
    rb_type type;     /* of a literal, or the target of a cast */
    rb_column value;  /* of a literal */
    const rb_function *function;
    rb_expr **args;
    int count;
    int capacity;
    int depth;
};

/* A call if it has a function; else the input column `column`; else, at -1, a constant. */
typedef struct rb_node {
    const rb_function *function;
    struct rb_node **args;
    int count;
    int column;
    rb_column value; /* one row */
    rb_type type;
    rb_bytes source;
    const void *state; /* what the function's bind step prepared */
    int setting;       /* the same, where a number will do */
    bool literal;      /* a constant whose type may yield to what it meets */
    bool inferred;     /* as in rb_field */
    bool secret;
} rb_node;

struct rb_program {
    const rb_node *root;
    int place; /* the schema's place column, or -1 */
};

static inline bool rb_node_is_constant(const rb_node *node) {
    return !node->function && node->column < 0;
}

static inline bool rb_node_is_null(const rb_node *node) {
    return node->type.kind == RB_NULL ||
           (rb_node_is_constant(node) && !rb_is_valid(&node->value, 0));
}

/* The value of a constant that is not NULL. */
static inline rb_bytes rb_node_bytes(const rb_node *node) { return rb_bytes_at(&node->value, 0); }

static inline int64_t rb_node_integer(const rb_node *node) {
    return rb_int_at(node->type.kind, &node->value, 0);
}

/* The type that `text` has as a number, if it is shaped like one. */
bool rb_number_type(rb_bytes text, rb_type *type);
