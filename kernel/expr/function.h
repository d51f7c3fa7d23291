/* What a function is, and what it is given when it runs. */
#pragma once

#include "kernel/expr/tree.h"

/* A column, or a constant that stands for every row: row `row` is at `row & mask`. */
typedef struct {
    rb_column column;
    int32_t mask;
} rb_vector;

typedef struct rb_frame rb_frame;

/* One function applied to one batch. Rows that are not live may get any value, and never fail. */
typedef struct {
    const rb_node *node;
    rb_frame *frame;
    rb_vector *args;
    const uint8_t *live; /* NULL when all rows are */
    int32_t rows;
    void *values; /* room for a fixed-width result, unless the function is lazy */
} rb_apply;

typedef enum {
    RB_STRICT, /* a NULL argument gives NULL: such rows are not live */
    RB_EAGER,  /* sees NULLs, and sets the result's validity */
    RB_LAZY,   /* also evaluates its own arguments, for the rows that need them */
} rb_calling;

/* `out` starts as a column over call->values, valid where the rows are live. */
typedef rb_status rb_run_fn(rb_ctx *ctx, const rb_apply *call, rb_column *out);
/* Converts the arguments and sets the type. May hand the node to another function. */
typedef rb_status rb_bind_fn(rb_ctx *ctx, rb_node *node);

struct rb_function {
    const char *name;
    int least; /* arguments */
    int most;
    /* What each argument is converted to before `bind`; the last letter repeats.
     *   b boolean   i bigint   n a number   t text   s text or binary   l a list   * anything
     *   d a date or timestamp   c the same, or a time or duration */
    const char *takes;
    rb_kind gives; /* RB_NULL if it depends on the arguments */
    rb_run_fn *run;
    rb_bind_fn *bind; /* may be NULL */
    int variant;      /* tells apart the functions that share `run` */
    rb_calling calling;
    bool masks; /* the result does not give its arguments away */
};

/* An entry of a family's table; the rest of the fields may follow by name. */
#define RB_FUNCTION(called, from, to, letters, kind, ...)                                          \
    {                                                                                              \
        .name = called, .least = from, .most = to, .takes = letters, .gives = kind,                \
        .run = __VA_ARGS__                                                                         \
    }

/* Each ends with an entry that has no name. */
extern const rb_function rb_arithmetic_functions[], rb_cast_functions[], rb_choice_functions[],
    rb_comparison_functions[], rb_date_functions[], rb_date_part_functions[], rb_hash_functions[],
    rb_list_functions[], rb_logic_functions[], rb_rounding_functions[], rb_search_functions[],
    rb_text_functions[];

/* In any letter case; NULL if there is none. */
const rb_function *rb_function_find(const char *name);

RB_INLINE bool rb_live(const rb_apply *call, int32_t row) {
    return !call->live || rb_bit(call->live, row);
}

RB_INLINE bool rb_arg_valid(const rb_apply *call, int arg, int32_t row) {
    return rb_is_valid(&call->args[arg].column, row & call->args[arg].mask);
}

RB_INLINE rb_bytes rb_arg_bytes(const rb_apply *call, int arg, int32_t row) {
    return rb_bytes_at(&call->args[arg].column, row & call->args[arg].mask);
}

#define RB_VECTOR_AT(type, vector, row)                                                            \
    (((const type *)(vector).column.values)[(row) & (vector).mask])

RB_INLINE int64_t rb_arg_int(const rb_apply *call, int arg, int32_t row) {
    return RB_VECTOR_AT(int64_t, call->args[arg], row);
}

/* Records that a row, if it is live, fails. `fact` follows the expression in the message. */
__attribute__((cold)) void rb_fault(const rb_apply *call, int32_t row, const char *fact);

/* For lazy functions: fills call->args[arg], for the rows in `live`, which it may refer to. */
RB_CHECKED rb_status rb_evaluate_arg(rb_ctx *ctx, const rb_apply *call, int arg,
                                     const uint8_t *live);
RB_CHECKED rb_status rb_vector_expand(rb_ctx *ctx, rb_vector vector, int32_t rows, rb_column *out);

/* Makes a variable-width result: `write` appends the value of one live row. */
typedef rb_status rb_write_row_fn(rb_ctx *ctx, const rb_apply *call, int32_t row, rb_buffer *out);

size_t rb_result_size_guess(const rb_apply *call);

RB_CHECKED RB_INLINE rb_status rb_write_rows(rb_ctx *ctx, const rb_apply *call,
                                             rb_write_row_fn *write, rb_column *out) {
    rb_buffer bytes = {0};
    int32_t *offsets;
    RB_ALLOC(ctx, offsets, call->rows + 1);
    RB_TRY(rb_buffer_reserve(ctx, &bytes, rb_result_size_guess(call)));
    offsets[0] = 0;
    for (int32_t row = 0; row < call->rows; row++) {
        if (rb_live(call, row))
            RB_TRY(write(ctx, call, row, &bytes));
        if (bytes.size > INT32_MAX)
            return RB_FAIL(ctx, RB_OVERSIZE, "one batch of an expression's text would pass 2 GiB");
        offsets[row + 1] = (int32_t)bytes.size;
    }
    out->values = bytes.data;
    out->offsets = offsets;
    return RB_OK;
}
