#include "io/json/parse.h"

#include "io/json/scalars.h"

static const char CUT_SHORT[] = "it ends before its closing bracket";

rb_status rb_json_parser_begin(rb_ctx *ctx, rb_json_parser *parser) {
    *parser = (rb_json_parser){0};
    RB_ALLOCATED(ctx, parser->indexer, rb_json_indexer_create());
    return rb_defer(ctx, rb_json_indexer_free, parser->indexer);
}

static const char *next_backslash(const char *from, const char *end) {
    const char *found = memchr(from, '\\', (size_t)(end - from));
    return found ? found : end;
}

rb_status rb_json_parser_load(rb_ctx *ctx, rb_json_parser *parser, rb_bytes block) {
    uint32_t count;
    rb_index_result result =
        rb_json_index(parser->indexer, block.data, block.size, &parser->token, &count);
    if (result == RB_INDEX_NO_MEMORY)
        return RB_FAIL(ctx, RB_FAILED, "out of memory");
    parser->fault = result == RB_INDEX_NOT_UTF8 ? "it is not UTF-8 (for another, see --encoding)"
                    : result == RB_INDEX_BAD_STRING ? "a string is not closed, or holds a raw line "
                                                      "break, tab or other control character"
                                                    : NULL;
    parser->token_end = count ? parser->token + count : parser->token;
    if (count == 0)
        return RB_OK;
    parser->text = block.data;
    parser->text_end = block.data + block.size;
    parser->backslash = next_backslash(block.data, parser->text_end);
    if (parser->backslash < parser->text_end)
        RB_ALLOC(ctx, parser->unescaped, block.size);

    /* Every value takes two tokens or more, but for the brackets that are still open. */
    size_t most_nodes = count / 2 + RB_JSON_MAX_DEPTH + 2;
    if (most_nodes > parser->node_capacity) {
        parser->node_capacity = most_nodes + most_nodes / 4;
        RB_ALLOC(ctx, parser->nodes, parser->node_capacity);
        parser->earlier_end = parser->nodes;
    }
    return RB_OK;
}

/* Its data is NULL if an escape is wrong. */
static rb_bytes unescape(rb_json_parser *parser, const char *at, const char *end) {
    parser->backslash = next_backslash(end, parser->text_end);
    rb_bytes plain = rb_json_unescape(at, end, &parser->unescaped);
    if (!plain.data)
        parser->fault = "a string has an unknown escape or half a surrogate pair";
    return plain;
}

RB_INLINE rb_bytes read_string(rb_json_parser *parser, const char *quote, const char *next_token) {
    const char *end = rb_json_scalar_end(quote, next_token) - 1;
    if (__builtin_expect(parser->backslash < end, 0))
        return unescape(parser, quote + 1, end);
    return (rb_bytes){quote + 1, (size_t)(end - quote - 1)};
}

static bool read_word(rb_json_parser *parser, rb_json_node *node) {
    if (rb_json_text_is(node, "null"))
        node->kind = RB_JSON_NULL;
    else if (rb_json_text_is(node, "true") || rb_json_text_is(node, "false"))
        node->kind = RB_JSON_BOOL;
    else if (rb_json_text_is(node, "NaN") || rb_json_text_is(node, "Infinity") ||
             rb_json_text_is(node, "-Infinity"))
        node->kind = RB_JSON_NUMBER; /* as Python and Spark write them */
    else
        parser->fault = "a value is missing, or is no number, string in double quotes, true, "
                        "false or null";
    return !parser->fault;
}

static const uint32_t *read_nested(rb_json_parser *parser, const uint32_t *token,
                                   rb_json_node *node, int depth);

/* Events repeat their schema or column types, which can be most of their text. The nodes of the
 * last record then serve again, where they lie. */
RB_INLINE bool is_repeat(const rb_json_parser *parser, const rb_json_node *node,
                         const char *start) {
    return node < parser->earlier_end && rb_json_is_long(node) &&
           node->size <= parser->text_end - start && memcmp(node->text, start, node->size) == 0;
}

static const uint32_t *skip_repeat(rb_json_parser *parser, const uint32_t *token,
                                   const rb_json_node *node) {
    enum { MOST_TOKENS_PER_NODE = 5 }; /* "name" : [ ] , */
    uint32_t end = *token + node->size;
    if (parser->backslash < parser->text + end)
        parser->backslash = next_backslash(parser->text + end, parser->text_end);
    size_t count =
        RB_MIN((size_t)(parser->token_end - token), (size_t)node->span * MOST_TOKENS_PER_NODE);
    for (; count > 1; count -= count / 2)
        token += token[count / 2] < end ? count / 2 : 0;
    return token + 1;
}

/* The readers return the token after the value, or NULL at a fault. */
RB_INLINE const uint32_t *read_value(rb_json_parser *parser, const char *text,
                                     const uint32_t *token, rb_json_node **next, int depth) {
    const char *start = text + token[0];
    rb_json_node *node = (*next)++;
    if (*start == '{' || *start == '[') {
        token = depth == 1 && is_repeat(parser, node, start)
                    ? skip_repeat(parser, token, node)
                    : read_nested(parser, token, node, depth + 1);
        *next = node + node->span;
        return token;
    }
    node->span = 1;
    if (*start == '"') {
        rb_bytes string = read_string(parser, start, text + token[1]);
        node->kind = RB_JSON_STRING;
        node->text = string.data;
        node->size = (uint32_t)string.size;
        return string.data ? token + 1 : NULL;
    }
    const char *end = rb_json_scalar_end(start, text + token[1]);
    node->kind = RB_JSON_NUMBER;
    node->text = start;
    node->size = (uint32_t)(end - start);
    return rb_json_skip_number(start, end) == end || read_word(parser, node) ? token + 1 : NULL;
}

static const uint32_t *fail(rb_json_parser *parser, const char *fault) {
    parser->fault = fault;
    return NULL;
}

static const char *comma_fault(const rb_json_parser *parser, const uint32_t *token, char closer,
                               const char *otherwise) {
    return token < parser->token_end && parser->text[*token] == closer
               ? "a comma follows the last member"
               : otherwise;
}

/* From the token after the opening bracket; returns the closing one. */
RB_INLINE const uint32_t *read_children(rb_json_parser *parser, const uint32_t *token,
                                        rb_json_node *parent, int depth, bool object) {
    const char *text = parser->text;
    const uint32_t *end = parser->token_end;
    char closer = object ? '}' : ']';
    if (token < end && text[*token] == closer)
        return token;
    for (rb_json_node *node = parent + 1;; token++) {
        if (end - token < (object ? 4 : 2))
            return fail(parser, comma_fault(parser, token, closer, CUT_SHORT));
        rb_bytes key = {"", 0};
        if (object) {
            if (text[token[0]] != '"' || text[token[1]] != ':')
                return fail(parser,
                            comma_fault(parser, token, closer,
                                        "a name in double quotes and a colon are expected"));
            key = read_string(parser, text + token[0], text + token[1]);
            if (!key.data)
                return NULL;
            token += 2;
        }
        node->key = key.data;
        node->key_size = (uint32_t)key.size;
        token = read_value(parser, text, token, &node, depth);
        if (!token)
            return NULL;
        if (token == end)
            return fail(parser, CUT_SHORT);
        if (text[*token] != ',') {
            parent->span = (uint32_t)(node - parent);
            return text[*token] == closer ? token
                                          : fail(parser, "a comma or closing bracket is missing");
        }
    }
}

static const uint32_t *read_nested(rb_json_parser *parser, const uint32_t *token,
                                   rb_json_node *node, int depth) {
    if (depth > RB_JSON_MAX_DEPTH)
        return fail(parser, "it is nested more than 256 deep, which is the limit");
    node->span = 1;
    node->text = parser->text + *token;
    node->kind = *node->text == '{' ? RB_JSON_OBJECT : RB_JSON_ARRAY;
    const uint32_t *closer = node->kind == RB_JSON_OBJECT
                                 ? read_children(parser, token + 1, node, depth, true)
                                 : read_children(parser, token + 1, node, depth, false);
    if (!closer)
        return NULL;
    node->size = *closer + 1 - *token;
    return closer + 1;
}

const rb_json_node *rb_json_parse(rb_json_parser *parser) {
    parser->fault = NULL;
    parser->nodes[0] = (rb_json_node){.key = ""};
    rb_json_node *free_node = parser->nodes;
    const uint32_t *next = read_value(parser, parser->text, parser->token, &free_node, 0);
    parser->earlier_end = next ? free_node : parser->nodes;
    if (!next) {
        if (parser->text[*parser->token] != '{' && parser->text[*parser->token] != '[')
            parser->fault = "it does not start with {";
        return NULL;
    }
    parser->token = next;
    return parser->nodes;
}
