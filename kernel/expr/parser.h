/* What the two halves of the parser share: taking tokens, and building the tree. */
#pragma once

#include "kernel/expr/function.h"
#include "kernel/expr/lexer.h"
#include "kernel/text/format.h"

typedef enum { OR = 1, AND, NOT, COMPARISON, JOINING, SUM, PRODUCT, SIGN } precedence;

typedef struct {
    rb_ctx *ctx;
    const char *text;
    const rb_token *next;
    int depth;
} parser;

/* In parser.c: operands and the operators of `level` and tighter. */
RB_CHECKED rb_status rb_parse_level(parser *in, precedence level, rb_expr **out);

/* In operands.c. */
RB_CHECKED rb_status rb_parse_operand(parser *in, rb_expr **out);
/* The arguments in brackets, and the type after AS or ::. */
RB_CHECKED rb_status rb_parse_arguments(parser *in, rb_expr *call);
RB_CHECKED rb_status rb_parse_cast_type(parser *in, rb_expr *cast);
RB_CHECKED rb_status rb_new_literal(parser *in, const char *start, const char *text, rb_type type,
                                    rb_expr **out);

#define SYNTAX_ERROR(in, at, ...)                                                                  \
    RB_FAIL((in)->ctx, rb_syntax_error((in)->ctx, (in)->text, at), __VA_ARGS__)

static inline bool token_is(const rb_token *token, const char *spelling) {
    return (token->kind == RB_TOKEN_WORD || token->kind == RB_TOKEN_SYMBOL) &&
           rb_name_equal(token->text, spelling);
}

static inline bool take(parser *in, const char *spelling) {
    bool found = token_is(in->next, spelling);
    in->next += found;
    return found;
}

static inline rb_status unexpected(parser *in, const char *wanted) {
    rb_bytes found = in->next->source;
    return SYNTAX_ERROR(in, found.data, "expected %s but found %s", wanted,
                        found.size ? rb_quoted_text(in->ctx, found) : "the end");
}

static inline rb_status expect(parser *in, const char *spelling) {
    return take(in, spelling) ? RB_OK : unexpected(in, spelling);
}

static inline rb_status too_deep(parser *in) {
    return SYNTAX_ERROR(in, in->next->source.data,
                        "this nests more than %d deep; compute a part in a column of its own",
                        RB_MAX_EXPR_DEPTH);
}

/* The text from `start` to the end of the last token taken. */
static inline rb_bytes taken_since(const parser *in, const char *start) {
    rb_bytes last = in->next[-1].source;
    return (rb_bytes){start, (size_t)(last.data + last.size - start)};
}

static inline rb_status new_expr(parser *in, rb_expr_kind kind, const char *start, rb_expr **out) {
    RB_NEW(in->ctx, *out, 1);
    (*out)->kind = kind;
    (*out)->source = taken_since(in, start);
    return RB_OK;
}

static inline rb_status new_call(parser *in, const char *function, const char *start,
                                 rb_expr **out) {
    RB_TRY(new_expr(in, RB_EXPR_CALL, start, out));
    (*out)->function = rb_function_find(function);
    return RB_OK;
}

static inline rb_status add_argument(parser *in, rb_expr *call, rb_expr *arg) {
    if (call->count == RB_MAX_ARGUMENTS)
        return SYNTAX_ERROR(in, arg->source.data,
                            "a list has at most %d items; join with a file of them instead",
                            RB_MAX_ARGUMENTS);
    RB_GROW(in->ctx, call->args, call->count, call->capacity);
    call->args[call->count++] = arg;
    call->source = taken_since(in, call->source.data);
    call->depth = RB_MAX(call->depth, arg->depth + 1);
    return call->depth > RB_MAX_EXPR_DEPTH ? too_deep(in) : RB_OK;
}

static inline rb_status parse_argument(parser *in, precedence level, rb_expr *call) {
    rb_expr *arg;
    RB_TRY(rb_parse_level(in, level, &arg));
    return add_argument(in, call, arg);
}

static inline rb_status close_with(parser *in, const char *spelling, rb_expr *expr) {
    RB_TRY(expect(in, spelling));
    expr->source = taken_since(in, expr->source.data);
    return RB_OK;
}
