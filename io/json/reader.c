/* JSON Lines and change events in.
 *
 *   {"type":"update","ts":5,"data":{"id":11,"a":"x"},"old":{"id":10}}
 *
 *       id  a     _op
 *       10  NULL  delete
 *       11  x     insert
 *
 * 1. records.c cuts each file into parts, and parse.c turns a part's records into nodes. Most
 *    are read faster by pattern.c, which learns from the parsed ones.
 * 2. events.c reads their envelopes, and grid.c files the rows' values under their columns.
 * 3. survey.c does that to find the types: for all parts, or the first if they may be provisional.
 * 4. A run does it again, and batch.c converts the cells. */
#include "io/json/batch.h"

enum { RECOGNITION_BYTES = 16 << 10 };

typedef struct {
    rb_format format; /* of the first event; RB_FORMAT_AUTO until there is one */
    bool plain_rows;
    bool asides;
} recognition;

static rb_status recognise_record(rb_ctx *ctx, void *state, const rb_json_record *found) {
    recognition *seen = state;
    const rb_json_node *record = found->nodes;
    if (!record || seen->format != RB_FORMAT_AUTO)
        return RB_OK;
    rb_format format = rb_event_recognise(record);
    if (format != RB_FORMAT_JSONL)
        seen->format = format;
    else if (rb_event_is_debezium_aside(record))
        seen->asides = true;
    else if (rb_event_is_flattened(record))
        return RB_FAIL(
            ctx, RB_REFUSED,
            "%s: this is a flattened Debezium event, which may be a delete; read it with "
            "--format jsonl, and to merge it add --delete-when \"__deleted = 'true'\" or "
            "\"__op = 'd'\"",
            rb_place_text(ctx, found->place));
    else
        seen->plain_rows = true;
    return RB_OK;
}

/* One event makes all the files a change stream, in which a plain row is then refused. */
static rb_status recognise(rb_ctx *ctx, rb_json_survey *survey) {
    recognition seen = {.format = RB_FORMAT_AUTO};
    rb_ctx scope;
    RB_TRY(rb_scope(ctx, &scope));
    for (int at = 0; at < survey->file_count && seen.format == RB_FORMAT_AUTO; at++) {
        const rb_json_file *file = &survey->files[at];
        if (file->part_count)
            RB_TRY(rb_json_records(&scope, file, 0, RECOGNITION_BYTES, recognise_record, &seen));
        rb_arena_rewind(scope.arena);
    }
    rb_arena_reset(scope.arena);
    survey->format = seen.format != RB_FORMAT_AUTO     ? seen.format
                     : seen.asides && !seen.plain_rows ? RB_FORMAT_DEBEZIUM
                                                       : RB_FORMAT_JSONL;
    return RB_OK;
}

typedef struct {
    const rb_json_survey *survey;
    const rb_json_file *file;
    rb_schema schema;
} json_stream;

typedef struct {
    const json_stream *stream;
    rb_sink sink;
} part_run;

static rb_status push_grid(rb_ctx *ctx, void *state, rb_grid *grid, bool last) {
    const part_run *run = state;
    const json_stream *stream = run->stream;
    if (grid->row_count == 0)
        return RB_OK;
    rb_batch batch;
    RB_TRY(rb_json_survey_check(ctx, stream->survey, grid));
    RB_TRY(rb_json_batch(ctx, stream->survey, &stream->schema, grid, &batch));
    rb_turn_hold(ctx, !last);
    rb_status status = rb_push(ctx, run->sink, &batch);
    rb_turn_hold(ctx, -!last);
    return status;
}

static rb_status produce(rb_ctx *ctx, void *state, int64_t part, rb_sink sink) {
    part_run run = {state, sink};
    const rb_json_survey *survey = run.stream->survey;
    return rb_grid_read(ctx, run.stream->file, part, survey->format, &survey->options, push_grid,
                        &run);
}

rb_status rb_json_open(rb_ctx *ctx, const rb_input_file *files, int count,
                       const rb_read_options *options, rb_stream **streams) {
    rb_json_survey *survey;
    RB_NEW(ctx, survey, 1);
    *survey = (rb_json_survey){.format = options->format, .options = *options, .file_count = count};
    RB_NEW(ctx, survey->files, count);
    for (int at = 0; at < count; at++)
        RB_TRY(rb_json_file_open(ctx, &files[at], &survey->files[at]));
    if (survey->format == RB_FORMAT_AUTO)
        RB_TRY(recognise(ctx, survey));
    RB_TRY(rb_json_survey_take(ctx, survey));

    rb_schema schema;
    RB_TRY(rb_json_schema(ctx, survey, &schema));
    for (int at = 0; at < count; at++) {
        json_stream *stream;
        RB_NEW(ctx, stream, 1);
        *stream = (json_stream){survey, &survey->files[at], schema};
        RB_TRY(rb_stream_of_parts(ctx, schema, files[at].path, stream->file->part_count, produce,
                                  stream, &streams[at]));
        streams[at]->rows_guess = (int64_t)(survey->rows_per_byte * (double)files[at].bytes.size);
    }
    return RB_OK;
}
