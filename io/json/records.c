#include "io/json/records.h"

#include "io/source/lines.h"

enum {
    PART_BYTES = 1 << 20,
    BLOCK_BYTES = 32 << 10, /* parsed at once, so that its tokens stay in cache */
    MAX_RECORD_BYTES = 256 << 20,
};

static bool is_space(char byte) {
    return byte == ' ' || byte == '\n' || byte == '\r' || byte == '\t';
}

static size_t skip_spaces(const char *text, size_t at, size_t end) {
    while (at < end && is_space(text[at]))
        at++;
    return at;
}

/* From an opening quote to the closing one. */
static size_t skip_string(const char *text, size_t at, size_t end) {
    for (at++; at < end && text[at] != '"'; at++)
        at += text[at] == '\\';
    return at;
}

/* Just past the first bracket from `least` on that closes a record. One starts at `at`. */
static size_t end_by_brackets(const char *text, size_t at, size_t least, size_t end) {
    for (int64_t depth = 0; at < end; at++) {
        char folded = (char)(text[at] | 0x20); /* makes [ and ] into { and } */
        if (text[at] == '"')
            at = skip_string(text, at, end);
        else if (folded == '{')
            depth++;
        else if (folded == '}' && --depth <= 0 && at >= least)
            return at + 1;
    }
    return end;
}

/* The end of the records that start from `at` to `at + size`. */
static size_t records_end(const rb_json_file *file, size_t at, size_t size, size_t end) {
    const char *text = file->bytes.data;
    if (size >= end - at)
        return end;
    if (!file->by_line)
        return end_by_brackets(text, at, at + size, end);
    const char *newline = memchr(text + at + size, '\n', end - at - size);
    return newline ? (size_t)(newline - text) + 1 : end;
}

/* Records are lines if the second line starts one, even when the first line is damaged. A record
 * that spans lines has gone on with a name or a closing bracket there. */
static bool is_by_line(const char *text, size_t start, size_t end) {
    const char *newline = memchr(text + start, '\n', end - start);
    if (!newline)
        return !memchr(text + start, '\r', end - start);
    size_t next = skip_spaces(text, (size_t)(newline - text), end);
    return next == end || text[next] == '{' || text[next] == 'n' ||
           end_by_brackets(text, start, start, end) <= (size_t)(newline - text);
}

rb_status rb_json_file_open(rb_ctx *ctx, const rb_input_file *input, rb_json_file *file) {
    *file = (rb_json_file){.bytes = input->bytes};
    RB_TRY(rb_lines_add(ctx, input, &file->source));
    const char *text = input->bytes.data;
    size_t end = input->bytes.size;
    size_t at = skip_spaces(text, 0, end);
    while (end > at && is_space(text[end - 1]))
        end--;
    if (at < end && text[at] == '[' && text[end - 1] == ']') {
        at++;
        end--;
    } else if (at < end) {
        file->by_line = text[at] != '[' && is_by_line(text, at, end);
    }

    RB_ALLOC(ctx, file->cuts, (end - at) / PART_BYTES + 2);
    file->cuts[0] = at;
    while (at < end) {
        at = records_end(file, at, PART_BYTES, end);
        file->cuts[++file->part_count] = at;
    }
    return RB_OK;
}

typedef struct {
    const rb_json_file *file;
    rb_json_parser parser;
    rb_json_patterns *patterns;
    size_t missed_bytes; /* grows while records match no pattern, and more are parsed at once */
    rb_json_record_fn visit;
    void *state;
} record_walk;

static rb_status visit_at(rb_ctx *ctx, const record_walk *walk, size_t at, rb_json_record record) {
    record.place = walk->file->source->first_place + (int64_t)at;
    return walk->visit(ctx, walk->state, &record);
}

static size_t skip_separators(const char *text, size_t at, size_t end) {
    while (at < end && (is_space(text[at]) || text[at] == ','))
        at++;
    return at;
}

/* Visits the records from *at to `end`, and leaves *at at the first that is not JSON. The fault
 * may also lie in a later one, if the text could not be split into tokens. */
static rb_status read_block(rb_ctx *ctx, record_walk *walk, size_t *at, size_t end) {
    rb_json_parser *parser = &walk->parser;
    rb_bytes block = {walk->file->bytes.data + *at, end - *at};
    if (block.size > MAX_RECORD_BYTES) {
        parser->fault = "it is longer than 256 MiB, which is the limit";
        return RB_OK;
    }
    if (walk->file->bytes.size - end < RB_CELL_SLACK)
        RB_ALLOCATED(ctx, block.data, rb_arena_copy(ctx->arena, block.data, block.size));
    RB_TRY(rb_json_parser_load(ctx, parser, block));
    if (parser->fault)
        return RB_OK;

    size_t start = *at;
    while (parser->token < parser->token_end) {
        const uint32_t *first = parser->token;
        *at = start + *first;
        if (block.data[*first] == ',') {
            parser->token++;
            continue;
        }
        const rb_json_node *nodes = rb_json_parse(parser);
        if (!nodes)
            return RB_OK;
        if (*at == start)
            RB_TRY(rb_json_patterns_learn(ctx, walk->patterns, parser, first));
        RB_TRY(visit_at(ctx, walk, *at, (rb_json_record){nodes, .pattern = -1}));
    }
    *at = end;
    return RB_OK;
}

/* The slow way through a block that has a fault: each record by itself. */
static rb_status read_singly(rb_ctx *ctx, record_walk *walk, size_t at, size_t end) {
    const rb_json_file *file = walk->file;
    for (;;) {
        at = skip_separators(file->bytes.data, at, end);
        if (at == end)
            return RB_OK;
        size_t next = records_end(file, at, 0, end);
        RB_TRY(read_block(ctx, walk, &at, next));
        if (walk->parser.fault) {
            const char *fault;
            RB_FORMAT(ctx, fault, "this record is not valid JSON: %s; mend it", walk->parser.fault);
            RB_TRY(visit_at(ctx, walk, at, (rb_json_record){.fault = fault, .pattern = -1}));
        }
        at = next;
    }
}

/* Parses the record at *at, and perhaps more. */
static rb_status read_unmatched(rb_ctx *ctx, record_walk *walk, size_t *at, size_t end) {
    RB_TRY(read_block(ctx, walk, at, records_end(walk->file, *at, walk->missed_bytes, end)));
    walk->missed_bytes = RB_MIN(walk->missed_bytes * 2 + 16, BLOCK_BYTES);
    if (!walk->parser.fault)
        return RB_OK;
    /* It may be a record that goes on in the next line. */
    size_t block_end = records_end(walk->file, *at, BLOCK_BYTES, end);
    RB_TRY(read_block(ctx, walk, at, block_end));
    RB_TRY(read_singly(ctx, walk, *at, block_end));
    *at = block_end;
    return RB_OK;
}

/* A fault later in a line may spoil the whole line. */
static bool stands_alone(const rb_json_file *file, const char *after) {
    return !file->by_line || after[after[0] == '\r'] == '\n';
}

/* Visits records for as long as they match a pattern. */
static rb_status read_matching(rb_ctx *ctx, record_walk *walk, size_t *at, size_t end) {
    const char *text = walk->file->bytes.data;
    size_t size = walk->file->bytes.size;
    size_t safe_end = RB_MIN(end, size - RB_MIN(size, RB_JSON_PATTERN_SLACK));
    while ((*at = skip_separators(text, *at, end)) < safe_end) {
        rb_json_match match;
        rb_bytes rest = {text + *at, RB_MIN(safe_end - *at, MAX_RECORD_BYTES)};
        RB_TRY(rb_json_patterns_match(ctx, walk->patterns, rest, &match));
        if (!match.nodes || !stands_alone(walk->file, rest.data + match.nodes->size))
            break;
        RB_TRY(visit_at(ctx, walk, *at, (rb_json_record){match.nodes, .pattern = match.pattern}));
        *at += match.nodes->size;
        walk->missed_bytes /= 2;
    }
    return RB_OK;
}

rb_status rb_json_records(rb_ctx *ctx, const rb_json_file *file, int64_t part, size_t most_bytes,
                          rb_json_record_fn visit, void *state) {
    record_walk walk = {.file = file, .visit = visit, .state = state};
    RB_TRY(rb_json_parser_begin(ctx, &walk.parser));
    RB_TRY(rb_json_patterns_create(ctx, &walk.patterns));
    size_t at = file->cuts[part];
    size_t end = records_end(file, at, most_bytes, file->cuts[part + 1]);
    for (;;) {
        RB_TRY(read_matching(ctx, &walk, &at, end));
        if (at == end)
            return RB_OK;
        RB_TRY(read_unmatched(ctx, &walk, &at, end));
    }
}
