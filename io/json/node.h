/* A parsed JSON value: a flat run of nodes, each followed by its descendants.
 *
 *   {"a":[1,2],"b":"x"}   ->   object(span 5)  a:array(span 3)  1  2  b:"x"
 *
 * Numbers stay as written, and strings have lost their quotes and escapes. RB_CELL_SLACK bytes
 * past any key or text may be read. */
#pragma once

#include "kernel/text/parse.h"
#include "kernel/text/quick.h"

/* A scalar's kind is the form of its cell. */
typedef enum {
    RB_JSON_NULL = RB_CELL_NULL,
    RB_JSON_BOOL = RB_CELL_BARE,
    RB_JSON_DECODED = RB_CELL_QUOTED, /* a change event's string that stands for another type */
    RB_JSON_STRING = RB_CELL_STRING,
    RB_JSON_NUMBER = RB_CELL_NUMBER,
    RB_JSON_ARRAY,
    RB_JSON_OBJECT,
    RB_JSON_UNAVAILABLE, /* a change event's placeholder for a value that it does not supply */
} rb_json_kind;

typedef struct {
    const char *key;  /* of an object's member */
    const char *text; /* of an array or object: as written */
    uint32_t key_size;
    uint32_t size;
    uint32_t span; /* this node and its descendants */
    rb_json_kind kind;
} rb_json_node;

#define RB_JSON_EACH(child, parent)                                                                \
    for (__typeof__((parent) + 1)(child) = (parent) + 1; (child) < (parent) + (parent)->span;      \
         (child) += (child)->span)

RB_INLINE rb_bytes rb_json_key(const rb_json_node *node) {
    return (rb_bytes){node->key, node->key_size};
}

RB_INLINE rb_bytes rb_json_text(const rb_json_node *node) {
    return (rb_bytes){node->text, node->size};
}

RB_INLINE rb_cell rb_json_cell(const rb_json_node *scalar) {
    return (rb_cell){scalar->text, scalar->size, (rb_cell_form)scalar->kind};
}

RB_INLINE rb_json_node rb_json_node_of(rb_cell cell) {
    return (rb_json_node){
        .text = cell.data, .size = cell.size, .span = 1, .kind = (rb_json_kind)cell.form};
}

/* The number of an array's items or an object's members. */
uint32_t rb_json_count(const rb_json_node *node);

/* With a literal, these compile to a comparison or two. */
RB_INLINE bool rb_json_key_is(const rb_json_node *node, const char *name) {
    return node->key_size == strlen(name) && memcmp(node->key, name, strlen(name)) == 0;
}

RB_INLINE bool rb_json_text_is(const rb_json_node *node, const char *text) {
    return node->size == strlen(text) && memcmp(node->text, text, strlen(text)) == 0;
}

/* Keys and texts have slack, so short ones are compared without a loop or a branch on their size.
 */
RB_INLINE bool rb_json_equal(rb_bytes a, rb_bytes b) {
    static const char ones_then_zeros[32] = {-1, -1, -1, -1, -1, -1, -1, -1,
                                             -1, -1, -1, -1, -1, -1, -1, -1};
    if (a.size != b.size || a.size > 16)
        return rb_bytes_equal(a, b);
    const char *mask = ones_then_zeros + 16 - a.size;
    return !(((rb_load_word(a.data) ^ rb_load_word(b.data)) & rb_load_word(mask)) |
             ((rb_load_word(a.data + 8) ^ rb_load_word(b.data + 8)) & rb_load_word(mask + 8)));
}

/* Empty, with slack. */
RB_INLINE rb_bytes rb_json_no_text(void) {
    static const char zeros[RB_CELL_SLACK] = {0};
    return (rb_bytes){zeros, 0};
}

/* From here on, `node` may be NULL, for a member that is not there. */
RB_INLINE bool rb_json_is(const rb_json_node *node, rb_json_kind kind) {
    return node && node->kind == kind;
}

RB_INLINE bool rb_json_is_null(const rb_json_node *node) {
    return !node || node->kind == RB_JSON_NULL;
}

RB_INLINE bool rb_json_is_nested(const rb_json_node *node) {
    return rb_json_is(node, RB_JSON_ARRAY) || rb_json_is(node, RB_JSON_OBJECT);
}

/* Whether it is an array or object that is worth recognising when it comes again. */
RB_INLINE bool rb_json_is_long(const rb_json_node *node) {
    return rb_json_is_nested(node) && node->size >= 64;
}

/* Empty for anything but a string. */
RB_INLINE rb_bytes rb_json_string(const rb_json_node *node) {
    return rb_json_is(node, RB_JSON_STRING) ? rb_json_text(node) : rb_json_no_text();
}

/* The member of that name; NULL if there is none or `node` is no object. */
RB_INLINE const rb_json_node *rb_json_member(const rb_json_node *node, const char *name) {
    if (!rb_json_is(node, RB_JSON_OBJECT))
        return NULL;
    RB_JSON_EACH (member, node) {
        if (rb_json_key_is(member, name))
            return member;
    }
    return NULL;
}

/* The same for a column's name, which may be in any letter case. */
const rb_json_node *rb_json_column_member(const rb_json_node *node, const char *name);
/* A number, or a string of digits, that is a whole int64. */
RB_INLINE bool rb_json_integer(const rb_json_node *node, int64_t *value) {
    if (!rb_json_is(node, RB_JSON_NUMBER) && !rb_json_is(node, RB_JSON_STRING))
        return false;
    int64_t integer;
    if (!rb_quick_integer(rb_json_cell(node), &integer) &&
        !rb_parse_value(&RB_TYPE(RB_INT64), rb_json_text(node), &integer))
        return false;
    *value = integer;
    return true;
}

/* Appends the value without any white space. */
RB_CHECKED rb_status rb_json_print(rb_ctx *ctx, const rb_json_node *node, rb_buffer *out);
