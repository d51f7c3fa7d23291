#include "io/json/node.h"

#include "io/json/names.h"

uint32_t rb_json_count(const rb_json_node *node) {
    uint32_t count = 0;
    RB_JSON_EACH (child, node) {
        count++;
    }
    return count;
}

const rb_json_node *rb_json_column_member(const rb_json_node *node, const char *name) {
    if (!rb_json_is(node, RB_JSON_OBJECT))
        return NULL;
    rb_bytes wanted = rb_bytes_of(name);
    RB_JSON_EACH (member, node) {
        if (member->key_size == wanted.size && rb_json_same_name(rb_json_key(member), wanted))
            return member;
    }
    return NULL;
}

static rb_status print_nested(rb_ctx *ctx, const rb_json_node *node, rb_buffer *out) {
    bool object = node->kind == RB_JSON_OBJECT;
    RB_TRY(rb_buffer_add(ctx, out, object ? "{" : "[", 1));
    RB_JSON_EACH (child, node) {
        if (child != node + 1)
            RB_TRY(rb_buffer_add(ctx, out, ",", 1));
        if (object) {
            RB_TRY(rb_buffer_add_json(ctx, out, rb_json_key(child)));
            RB_TRY(rb_buffer_add(ctx, out, ":", 1));
        }
        RB_TRY(rb_json_print(ctx, child, out));
    }
    return rb_buffer_add(ctx, out, object ? "}" : "]", 1);
}

rb_status rb_json_print(rb_ctx *ctx, const rb_json_node *node, rb_buffer *out) {
    switch (node->kind) {
    case RB_JSON_ARRAY:
    case RB_JSON_OBJECT:
        return print_nested(ctx, node, out);
    case RB_JSON_BOOL:
    case RB_JSON_NUMBER:
        return rb_buffer_add(ctx, out, node->text, node->size);
    case RB_JSON_STRING:
    case RB_JSON_DECODED:
        return rb_buffer_add_json(ctx, out, rb_json_text(node));
    default:
        return rb_buffer_add(ctx, out, "null", 4);
    }
}
