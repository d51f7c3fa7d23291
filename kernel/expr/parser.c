/* Precedence climbing: an operand, then each operator that binds at least as tightly as the
 * caller allows. Every operator becomes a call of the function that has its name. */
#include "kernel/expr/parser.h"

typedef struct {
    const char *spelling;
    precedence level;
    const char *function;
} infix;

static const infix INFIXES[] = {
    {"or", OR, "or"},
    {"and", AND, "and"},
    {"=", COMPARISON, "="},
    {"==", COMPARISON, "="},
    {"<>", COMPARISON, "<>"},
    {"!=", COMPARISON, "<>"},
    {"<", COMPARISON, "<"},
    {"<=", COMPARISON, "<="},
    {">", COMPARISON, ">"},
    {">=", COMPARISON, ">="},
    {"<=>", COMPARISON, "<=>"},
    {"||", JOINING, "||"},
    {"+", SUM, "+"},
    {"-", SUM, "-"},
    {"*", PRODUCT, "*"},
    {"/", PRODUCT, "/"},
    {"%", PRODUCT, "mod"},
    {"div", PRODUCT, "div"},
};

/* Makes `*expr` the first argument of a new call. */
static rb_status wrap(parser *in, const char *function, rb_expr **expr) {
    rb_expr *first = *expr;
    RB_TRY(new_call(in, function, first->source.data, expr));
    return add_argument(in, *expr, first);
}

static rb_status parse_is(parser *in, rb_expr **left) {
    bool negated = take(in, "not");
    if (take(in, "null")) {
        RB_TRY(wrap(in, "is null", left));
    } else if (take(in, "distinct")) {
        negated = !negated;
        RB_TRY(expect(in, "FROM"));
        RB_TRY(wrap(in, "<=>", left));
        RB_TRY(parse_argument(in, JOINING, *left));
    } else if (token_is(in->next, "true") || token_is(in->next, "false")) {
        RB_TRY(wrap(in, "<=>", left));
        RB_TRY(parse_argument(in, SIGN, *left));
    } else {
        return unexpected(in, "NULL, TRUE, FALSE or DISTINCT FROM");
    }
    return negated ? wrap(in, "not", left) : RB_OK;
}

static rb_status parse_like(parser *in, bool any_case, rb_expr **left) {
    rb_expr *pattern;
    if (any_case)
        RB_TRY(wrap(in, "lower", left));
    RB_TRY(rb_parse_level(in, JOINING, &pattern));
    if (any_case)
        RB_TRY(wrap(in, "lower", &pattern));
    RB_TRY(wrap(in, "like", left));
    RB_TRY(add_argument(in, *left, pattern));
    return take(in, "escape") ? parse_argument(in, JOINING, *left) : RB_OK;
}

static bool starts_predicate(const rb_token *token) {
    token += token_is(token, "not");
    return token_is(token, "in") || token_is(token, "between") || token_is(token, "like") ||
           token_is(token, "ilike");
}

static rb_status parse_predicate(parser *in, rb_expr **left) {
    bool negated = take(in, "not");
    if (take(in, "in")) {
        RB_TRY(wrap(in, "in", left));
        RB_TRY(rb_parse_arguments(in, *left));
    } else if (take(in, "between")) {
        RB_TRY(wrap(in, "between", left));
        RB_TRY(parse_argument(in, JOINING, *left));
        RB_TRY(expect(in, "AND"));
        RB_TRY(parse_argument(in, JOINING, *left));
    } else {
        RB_TRY(parse_like(in, token_is(in->next++, "ilike"), left));
    }
    return negated ? wrap(in, "not", left) : RB_OK;
}

/* A column may be called `interval`, so the word counts only before an amount. */
static bool starts_interval(const rb_token *token) {
    if (!token_is(token, "interval"))
        return false;
    rb_token_kind kind = token[1].kind;
    return kind == RB_TOKEN_NUMBER || kind == RB_TOKEN_TEXT || kind == RB_TOKEN_PARAMETER ||
           token_is(token + 1, "(");
}

static rb_status parse_interval(parser *in, bool subtracts, rb_expr **left) {
    in->next++;
    RB_TRY(wrap(in, subtracts ? "date_sub" : "date_add", left));
    RB_TRY(parse_argument(in, SIGN, *left));
    if (in->next->kind != RB_TOKEN_WORD)
        return unexpected(in, "a unit, as in INTERVAL 3 DAY,");
    const rb_token *word = in->next++;
    rb_expr *unit;
    RB_TRY(rb_new_literal(in, word->source.data, word->text, RB_TYPE(RB_TEXT), &unit));
    return add_argument(in, *left, unit);
}

static rb_status parse_infix(parser *in, const infix *sign, rb_expr **left) {
    if (sign->level == SUM && starts_interval(in->next))
        return parse_interval(in, *sign->spelling == '-', left);
    const rb_function *function = rb_function_find(sign->function);
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): rb_parse_operand has set *left
    bool extends_chain = (*left)->function == function && function->most == RB_MAX_ARGUMENTS;
    if (!extends_chain)
        RB_TRY(wrap(in, sign->function, left));
    return parse_argument(in, sign->level + 1, *left);
}

static const infix *take_infix(parser *in, precedence level) {
    for (int at = 0; at < RB_COUNT(INFIXES); at++)
        if (INFIXES[at].level >= level && take(in, INFIXES[at].spelling))
            return &INFIXES[at];
    return NULL;
}

rb_status rb_parse_level(parser *in, precedence level, rb_expr **out) {
    if (in->depth++ > RB_MAX_EXPR_DEPTH)
        return too_deep(in);
    RB_TRY(rb_parse_operand(in, out));
    for (;;) {
        const infix *sign = take_infix(in, level);
        if (sign) {
            RB_TRY(parse_infix(in, sign, out));
        } else if (take(in, "::")) {
            RB_TRY(wrap(in, "cast", out));
            RB_TRY(rb_parse_cast_type(in, *out));
        } else if (level <= COMPARISON && take(in, "is")) {
            RB_TRY(parse_is(in, out));
        } else if (level <= COMPARISON && starts_predicate(in->next)) {
            RB_TRY(parse_predicate(in, out));
        } else {
            in->depth--;
            return RB_OK;
        }
    }
}

static rb_status begin(rb_ctx *ctx, const char *text, parser *in) {
    rb_token *tokens;
    *in = (parser){.ctx = ctx};
    RB_ALLOCATED(ctx, in->text, rb_arena_copy(ctx->arena, text, strlen(text)));
    RB_TRY(rb_tokenize(ctx, in->text, &tokens));
    in->next = tokens;
    return RB_OK;
}

static rb_status parse_to_end(parser *in, rb_expr **out) {
    RB_TRY(rb_parse_level(in, OR, out));
    return in->next->kind == RB_TOKEN_END ? RB_OK : unexpected(in, "an operator or the end");
}

rb_status rb_expr_parse(rb_ctx *ctx, const char *text, rb_expr **out) {
    parser in;
    RB_TRY(begin(ctx, text, &in));
    return parse_to_end(&in, out);
}

rb_status rb_expr_parse_assignment(rb_ctx *ctx, const char *text, const char **name,
                                   rb_expr **out) {
    parser in;
    RB_TRY(begin(ctx, text, &in));
    bool named = in.next->kind == RB_TOKEN_WORD || in.next->kind == RB_TOKEN_QUOTED_NAME;
    if (!named || !*in.next->text || !token_is(in.next + 1, "="))
        return SYNTAX_ERROR(&in, in.next->source.data,
                            "expected NAME = EXPRESSION; a name with spaces needs double quotes");
    *name = in.next->text;
    in.next += 2;
    return parse_to_end(&in, out);
}
