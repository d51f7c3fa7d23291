/* What stands between operators: literals, names, calls, CASE, CAST and brackets. */
#include "kernel/column/cast.h"
#include "kernel/expr/parser.h"

static const char *const RESERVED[] = {"and",     "or",   "not",  "is",   "in", "like",
                                       "between", "when", "then", "else", "as"};

rb_status rb_parse_arguments(parser *in, rb_expr *call) {
    RB_TRY(expect(in, "("));
    if (!token_is(in->next, ")"))
        do
            RB_TRY(parse_argument(in, OR, call));
        while (take(in, ","));
    RB_TRY(close_with(in, ")", call));
    const rb_function *function = call->function;
    if (call->count >= function->least && call->count <= function->most)
        return RB_OK;
    bool few = call->count < function->least;
    const char *bound = few ? "at least " : "at most ";
    int wanted = few ? function->least : function->most;
    return SYNTAX_ERROR(in, call->source.data, "%s takes %s%d argument%s, not %d", function->name,
                        function->least == function->most ? "" : bound, wanted,
                        wanted == 1 ? "" : "s", call->count);
}

rb_status rb_new_literal(parser *in, const char *start, const char *text, rb_type type,
                         rb_expr **out) {
    rb_ctx *ctx = in->ctx;
    RB_TRY(new_expr(in, RB_EXPR_LITERAL, start, out));
    (*out)->type = type;
    rb_column written;
    RB_TRY(rb_text_constant(ctx, rb_bytes_of(text), &written));
    rb_field field = {.name = "", .type = RB_TYPE(RB_TEXT)};
    RB_TRY(rb_cast(ctx, &field, &written, 1, &type, RB_CAST_TRY, &(*out)->value, NULL));
    if (type.kind == RB_NULL || rb_is_valid(&(*out)->value, 0))
        return RB_OK;
    return SYNTAX_ERROR(in, start, "%s is not a valid %s", rb_quoted_text(ctx, rb_bytes_of(text)),
                        rb_type_name(ctx, &type));
}

static rb_status parse_number(parser *in, const char *start, const char *sign, rb_expr **out) {
    char *text;
    rb_type type;
    RB_FORMAT(in->ctx, text, "%s%s", sign, (in->next++)->text);
    if (!rb_number_type(rb_bytes_of(text), &type))
        return SYNTAX_ERROR(in, start, "a number has at most %d digits; write it with an exponent",
                            RB_MAX_PRECISION);
    return rb_new_literal(in, start, text, type, out);
}

/* DATE '...', TIME '...' or TIMESTAMP '...', with nanoseconds only if it has them. */
static rb_status parse_typed_literal(parser *in, rb_kind kind, rb_expr **out) {
    const char *start = in->next->source.data;
    const char *text = in->next[1].text;
    const char *fraction = strrchr(text, '.');
    bool nanos = kind != RB_DATE && fraction && strspn(fraction + 1, "0123456789") > 6;
    in->next += 2;
    return rb_new_literal(in, start, text,
                          (rb_type){.kind = kind, .unit = nanos ? RB_NANOS : RB_MICROS}, out);
}

/* A word, and whatever it has in brackets. */
rb_status rb_parse_cast_type(parser *in, rb_expr *cast) {
    const char *start = in->next->source.data;
    if (in->next->kind != RB_TOKEN_WORD)
        return unexpected(in, "a type");
    in->next++;
    if (take(in, "("))
        while (in->next->kind != RB_TOKEN_END && !take(in, ")"))
            in->next++;
    char *name;
    RB_ALLOCATED(in->ctx, name, rb_arena_copy(in->ctx->arena, start, taken_since(in, start).size));
    cast->source = taken_since(in, cast->source.data);
    rb_status status = rb_type_parse(in->ctx, name, &cast->type);
    return status == RB_USAGE ? rb_syntax_error(in->ctx, in->text, start) : status;
}

static rb_status parse_cast(parser *in, rb_expr *cast) {
    RB_TRY(expect(in, "("));
    RB_TRY(parse_argument(in, OR, cast));
    RB_TRY(expect(in, "AS"));
    RB_TRY(rb_parse_cast_type(in, cast));
    return close_with(in, ")", cast);
}

/* The arguments are [subject,] when, then, ..., else. */
static rb_status parse_case(parser *in, const char *start, rb_expr **out) {
    bool has_subject = !token_is(in->next, "when");
    RB_TRY(new_call(in, has_subject ? "case of" : "case", start, out));
    if (has_subject)
        RB_TRY(parse_argument(in, OR, *out));
    RB_TRY(expect(in, "WHEN"));
    do {
        RB_TRY(parse_argument(in, OR, *out));
        RB_TRY(expect(in, "THEN"));
        RB_TRY(parse_argument(in, OR, *out));
    } while (take(in, "when"));
    rb_expr *otherwise;
    RB_TRY(take(in, "else") ? rb_parse_level(in, OR, &otherwise)
                            : rb_new_literal(in, start, "", RB_TYPE(RB_NULL), &otherwise));
    RB_TRY(add_argument(in, *out, otherwise));
    return close_with(in, "END", *out);
}

static rb_status parse_name(parser *in, rb_expr_kind kind, rb_expr **out) {
    const rb_token *name = in->next++;
    RB_TRY(new_expr(in, kind, name->source.data, out));
    (*out)->name = name->text;
    return RB_OK;
}

static rb_status parse_call(parser *in, rb_expr **out) {
    const rb_token *name = in->next++;
    RB_TRY(new_call(in, name->text, name->source.data, out));
    if (!(*out)->function)
        return SYNTAX_ERROR(in, name->source.data, "there is no function %s",
                            rb_quoted_text(in->ctx, name->source));
    bool is_cast = token_is(name, "cast") || token_is(name, "try_cast");
    return is_cast ? parse_cast(in, *out) : rb_parse_arguments(in, *out);
}

static rb_status parse_word(parser *in, rb_expr **out) {
    const rb_token *word = in->next;
    const char *start = word->source.data;
    if (rb_names_find((rb_names){(const char **)RESERVED, RB_COUNT(RESERVED)}, word->text) >= 0)
        return unexpected(in, "a value");
    if (take(in, "null"))
        return rb_new_literal(in, start, "", RB_TYPE(RB_NULL), out);
    if (take(in, "true") || take(in, "false"))
        return rb_new_literal(in, start, token_is(word, "true") ? "true" : "false",
                              RB_TYPE(RB_BOOL), out);
    if (take(in, "case"))
        return parse_case(in, start, out);
    if (word[1].kind == RB_TOKEN_TEXT && token_is(word, "date"))
        return parse_typed_literal(in, RB_DATE, out);
    if (word[1].kind == RB_TOKEN_TEXT && token_is(word, "time"))
        return parse_typed_literal(in, RB_TIME, out);
    if (word[1].kind == RB_TOKEN_TEXT && token_is(word, "timestamp"))
        return parse_typed_literal(in, RB_TIMESTAMP, out);
    return token_is(word + 1, "(") ? parse_call(in, out) : parse_name(in, RB_EXPR_COLUMN, out);
}

static rb_status parse_prefixed(parser *in, const char *function, precedence level, rb_expr **out) {
    RB_TRY(new_call(in, function, in->next[-1].source.data, out));
    return parse_argument(in, level, *out);
}

rb_status rb_parse_operand(parser *in, rb_expr **out) {
    const char *start = in->next->source.data;
    if (take(in, "not"))
        return parse_prefixed(in, "not", NOT, out);
    if (take(in, "-"))
        return in->next->kind == RB_TOKEN_NUMBER ? parse_number(in, start, "-", out)
                                                 : parse_prefixed(in, "unary -", SIGN, out);
    if (take(in, "+"))
        return rb_parse_level(in, SIGN, out);
    if (take(in, "(")) {
        RB_TRY(rb_parse_level(in, OR, out));
        (*out)->source.data = start;
        return close_with(in, ")", *out);
    }
    switch (in->next->kind) {
    case RB_TOKEN_WORD:
        return parse_word(in, out);
    case RB_TOKEN_QUOTED_NAME:
        return parse_name(in, RB_EXPR_COLUMN, out);
    case RB_TOKEN_PARAMETER:
        return parse_name(in, RB_EXPR_PARAMETER, out);
    case RB_TOKEN_NUMBER:
        return parse_number(in, start, "", out);
    case RB_TOKEN_TEXT:
        return rb_new_literal(in, start, (in->next++)->text, RB_TYPE(RB_TEXT), out);
    default:
        return unexpected(in, "a value");
    }
}
