#include "io/json/pattern.h"

#include "io/json/scalars.h"
#include "io/json/steps.h"
#include "kernel/base/cpu.h"
#include "kernel/text/utf8.h"

enum {
    MOST_NODES = 16 << 10, /* in all patterns, which bounds the time lost where none recurs */
    MOST_LONG_VALUES = 8,
};

typedef struct {
    uint32_t step;
    uint32_t offset;
} position;

/* An array or object that holds scalars which vary. */
typedef struct {
    rb_json_node *node;
    position start;
    position end;
} container;

typedef struct {
    rb_json_node *to;
    const rb_json_node *from;
} shared_scalar;

typedef struct rb_json_pattern {
    rb_json_node *nodes;
    container *containers;
    shared_scalar *shared;
    int container_count;
    int shared_count;
    int number;
} pattern;

struct rb_json_patterns {
    rb_json_steps steps;
    size_t step_capacity;
    int count;
    size_t node_count;
    bool can_match;
    bool has_seen_one;
    rb_bytes long_values[MOST_LONG_VALUES]; /* of the last record that was offered */
};

rb_status rb_json_patterns_create(rb_ctx *ctx, rb_json_patterns **patterns) {
    RB_NEW(ctx, *patterns, 1);
    (*patterns)->can_match = rb_simd_level() == RB_SIMD_AVX2;
    return RB_OK;
}

typedef struct {
    rb_json_patterns *patterns;
    const rb_json_parser *parser;
    pattern *made;
    const uint32_t *token;
    const char *step_start;
    uint32_t step_count;
    rb_json_step **choices; /* the steps that may come next */
} lesson;

/* Longer texts come first, since a shorter one may be the start of a repeated value. */
static rb_status take_step(rb_ctx *ctx, lesson *work, const char *end, rb_json_step **taken) {
    rb_bytes text = {work->step_start, (size_t)(end - work->step_start)};
    rb_json_step **link = work->choices;
    while (*link && (*link)->size >= text.size &&
           !rb_bytes_equal(text, (rb_bytes){(*link)->text, (*link)->size}))
        link = &(*link)->other;
    if (!*link || (*link)->size < text.size) {
        RB_ALLOC(ctx, *taken, 1);
        **taken = (rb_json_step){text.data, (uint32_t)text.size,
                                 (uint32_t)((1ULL << RB_MIN(text.size, RB_JSON_STRIDE)) - 1),
                                 .other = *link};
        *link = *taken;
    }
    *taken = *link;
    work->choices = &(*link)->next;
    work->step_count++;
    return RB_OK;
}

static rb_status learn_scalar(rb_ctx *ctx, lesson *work, rb_json_node *node) {
    const char *start = work->parser->text + *work->token++;
    rb_json_step *taken;
    RB_TRY(take_step(ctx, work, start, &taken));
    work->step_start = rb_json_scalar_end(start, work->parser->text + *work->token);
    if (taken->scalar)
        work->made->shared[work->made->shared_count++] = (shared_scalar){node, taken->scalar};
    else
        taken->scalar = node;
    return RB_OK;
}

/* A schema that each event carries becomes fixed text. */
static bool is_repeated(const rb_json_patterns *patterns, const rb_json_node *value) {
    for (int at = 0; at < MOST_LONG_VALUES && rb_json_is_long(value); at++)
        if (rb_bytes_equal(patterns->long_values[at], rb_json_text(value)))
            return true;
    return false;
}

static position position_of(const lesson *work, const char *at) {
    return (position){work->step_count, (uint32_t)(at - work->step_start)};
}

static rb_status learn_value(rb_ctx *ctx, lesson *work, rb_json_node *node, int depth) {
    if (!rb_json_is_nested(node))
        return learn_scalar(ctx, work, node);
    const char *start = work->parser->text + *work->token;
    if (node->span > 1 && !(depth == 1 && is_repeated(work->patterns, node))) {
        container *place = &work->made->containers[work->made->container_count++];
        *place = (container){node, .start = position_of(work, start)};
        RB_JSON_EACH (child, node) {
            work->token += node->kind == RB_JSON_OBJECT ? 3 : 1; /* , "name" : */
            RB_TRY(learn_value(ctx, work, child, depth + 1));
        }
        place->end = position_of(work, start + node->size);
    }
    while (work->parser->text + *work->token < start + node->size)
        work->token++;
    return RB_OK;
}

static rb_status add_pattern(rb_ctx *ctx, rb_json_patterns *patterns, const rb_json_parser *parser,
                             const uint32_t *first_token) {
    const rb_json_node *record = parser->nodes;
    lesson work = {patterns, parser, .token = first_token, .step_start = record->text,
                   .choices = &patterns->steps.first};
    RB_NEW(ctx, work.made, 1);
    RB_ALLOCATED(ctx, work.made->nodes,
                 rb_arena_copy(ctx->arena, record, record->span * sizeof *record));
    RB_ALLOC(ctx, work.made->containers, record->span);
    RB_ALLOC(ctx, work.made->shared, record->span);
    RB_TRY(learn_value(ctx, &work, work.made->nodes, 0));
    rb_json_step *last;
    RB_TRY(take_step(ctx, &work, record->text + record->size, &last));
    patterns->node_count += record->span;
    if (last->ended)
        return RB_OK;
    last->ended = work.made;
    work.made->number = patterns->count++;
    if (work.step_count > patterns->step_capacity)
        RB_ALLOC(ctx, patterns->steps.starts, patterns->step_capacity = work.step_count);
    return RB_OK;
}

rb_status rb_json_patterns_learn(rb_ctx *ctx, rb_json_patterns *patterns,
                                 const rb_json_parser *parser, const uint32_t *first_token) {
    const rb_json_node *record = parser->nodes;
    if (!patterns->can_match || record->kind != RB_JSON_OBJECT ||
        patterns->count == RB_JSON_MAX_PATTERNS || patterns->node_count + record->span > MOST_NODES)
        return RB_OK;
    /* The first record cannot show which values repeat. */
    if (patterns->has_seen_one)
        RB_TRY(add_pattern(ctx, patterns, parser, first_token));
    patterns->has_seen_one = true;
    int count = 0;
    RB_JSON_EACH (member, record) {
        if (rb_json_is_long(member) && count < MOST_LONG_VALUES)
            patterns->long_values[count++] = rb_json_text(member);
    }
    return RB_OK;
}

rb_status rb_json_patterns_match(rb_ctx *ctx, rb_json_patterns *patterns, rb_bytes text,
                                 rb_json_match *match) {
    rb_json_steps *steps = &patterns->steps;
    const pattern *found = steps->first ? rb_json_steps_follow(steps, ctx->arena, text) : NULL;
    *match = (rb_json_match){0};
    if (!found)
        return steps->out_of_memory ? RB_FAIL(ctx, RB_FAILED, "out of memory") : RB_OK;
    for (int at = 0; at < found->shared_count; at++)
        *found->shared[at].to = *found->shared[at].from;
    for (int at = 0; at < found->container_count; at++) {
        const container *place = &found->containers[at];
        const char *start = steps->starts[place->start.step] + place->start.offset;
        const char *end = steps->starts[place->end.step] + place->end.offset;
        place->node->text = start;
        place->node->size = (uint32_t)(end - start);
    }
    if (!steps->beyond_ascii || rb_utf8_is_valid(text.data, found->nodes->size))
        *match = (rb_json_match){found->nodes, found->number};
    return RB_OK;
}
