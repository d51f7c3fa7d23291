/* Leading a record through the steps of the patterns. Those that start alike share their first
 * steps, so they form a tree, and the record is read once. */
#pragma once

#include "io/json/node.h"

enum { RB_JSON_STRIDE = 32 };

/* Some fixed text, and then a scalar or the end of the record. */
typedef struct rb_json_step {
    const char *text;
    size_t size;
    uint32_t first_bytes; /* a bit for each of the text's first RB_JSON_STRIDE */
    rb_json_node *scalar; /* in the first pattern that took this step; NULL at the end */
    struct rb_json_step *next;
    struct rb_json_step *other; /* to try if this one does not match */
    const struct rb_json_pattern *ended;
} rb_json_step;

typedef struct {
    rb_json_step *first;
    const char **starts; /* of the steps that the last record took */
    const char *end;
    char *room; /* for strings without their escapes */
    size_t room_size;
    rb_arena *arena;
    bool beyond_ascii; /* the last record has yet to be checked for UTF-8 */
    bool out_of_memory;
} rb_json_steps;

/* The pattern of the record that `text` starts with; or NULL. Needs AVX2. */
const struct rb_json_pattern *rb_json_steps_follow(rb_json_steps *steps, rb_arena *arena,
                                                   rb_bytes text);
