/* Reading a record by the pattern of an earlier one, several times faster than parsing it.
 *
 *   {"id":7,"old":{"a":"x"}}   ->   {"id":  scalar  ,"old":{"a":  scalar  }}
 *
 * The text between the scalars is only compared, and the scalars are checked and put into the
 * pattern's own nodes. What matches is therefore valid JSON; anything else is left to the parser,
 * as is everything on a CPU without AVX2. */
#pragma once

#include "io/json/parse.h"

enum { RB_JSON_MAX_PATTERNS = 128, RB_JSON_PATTERN_SLACK = 2 * RB_CELL_SLACK };

typedef struct rb_json_patterns rb_json_patterns;

typedef struct {
    const rb_json_node *nodes; /* NULL if no pattern matches */
    int pattern;               /* its number */
} rb_json_match;

RB_CHECKED rb_status rb_json_patterns_create(rb_ctx *ctx, rb_json_patterns **patterns);

/* Adds the pattern of the record that `parser` has just read from `first_token` on, if there is
 * room. Its text must last as long as the patterns. */
RB_CHECKED rb_status rb_json_patterns_learn(rb_ctx *ctx, rb_json_patterns *patterns,
                                            const rb_json_parser *parser,
                                            const uint32_t *first_token);

/* Reads the record at the start of `text`, which has RB_JSON_PATTERN_SLACK bytes after it.
 * The nodes last until the next call, their texts as long as `text` and ctx->arena. */
RB_CHECKED rb_status rb_json_patterns_match(rb_ctx *ctx, rb_json_patterns *patterns, rb_bytes text,
                                            rb_json_match *match);
