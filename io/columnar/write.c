/* Parquet output. The part that makes a batch also encodes it, as a row group, while it is in
 * cache. Small batches wait, in order, until there are enough rows for one. */
#include "io/arrow/foreign.h"
#include "io/columnar/load.h"
#include "io/columnar/pages.h"
#include "io/writer.h"

enum { LEAST_GROUP_ROWS = RB_BATCH_ROWS / 2, LEAST_GROUP_BYTES = 32 << 20 };

typedef struct {
    rb_arena *arena; /* holds the copies; NULL while there are none */
    rb_batch *batches;
    int count;
    int capacity;
    int64_t rows;
    size_t bytes;
} waiting_rows;

typedef struct {
    rb_module module;
    rb_module_encoder *encoder;
    const rb_schema *schema;
    rb_outlet *outlet;
    bool shared; /* by the parts of a loop; not so if one part writes the whole file */
    bool old_encodings;
    waiting_rows waiting;
} parquet_writer;

static rb_status cannot_encode(rb_ctx *ctx, const rb_module_error *error) {
    return rb_module_fail(ctx, error, "the rows cannot be written as Parquet",
                          "write Arrow instead");
}

static rb_status offer_batches(rb_ctx *ctx, const rb_schema *schema, const rb_batch *batches,
                               int count, struct ArrowArray **out) {
    RB_TRY(rb_foreign_new_arrays(ctx, count, out));
    for (int index = 0; index < count; index++) {
        rb_arrow_array array;
        RB_TRY(rb_arrow_export_batch(ctx, schema, &batches[index], &array));
        if (rb_foreign_offer_array(&array, NULL, &(*out)[index]))
            return RB_FAIL(ctx, RB_FAILED, "out of memory");
    }
    return RB_OK;
}

static rb_status write_group(rb_ctx *ctx, const parquet_writer *writer, const rb_batch *batches,
                             int count) {
    rb_row_group rows = {batches, count, writer->old_encodings};
    rb_module_chunk *chunks;
    rb_ctx scratch;
    RB_ALLOC(ctx, chunks, writer->schema->count);
    RB_TRY(rb_scope(ctx, &scratch));
    for (int column = 0; column < writer->schema->count; column++) {
        RB_TRY(rb_pages_encode(ctx, &scratch, &rows, column, &writer->schema->fields[column].type,
                               &chunks[column]));
        rb_arena_rewind(scratch.arena);
    }

    struct ArrowArray *arrays;
    rb_module_group *group;
    rb_module_bytes bytes;
    rb_module_error error;
    int64_t offset;
    RB_TRY(offer_batches(ctx, writer->schema, batches, count, &arrays));
    if (!writer->module.encode(writer->encoder, arrays, count, chunks, &group, &bytes, &error))
        return cannot_encode(ctx, &error);
    RB_TRY(rb_defer(ctx, writer->module.close_group, group));
    struct iovec piece = {(void *)bytes.data, bytes.size};
    RB_TRY(rb_outlet_write(ctx, writer->outlet, &piece, 1, &offset));
    return writer->module.place(writer->encoder, group, offset, &error)
               ? RB_OK
               : cannot_encode(ctx, &error);
}

static void free_waiting(void *resource) {
    const waiting_rows *waiting = resource;
    if (waiting->arena)
        rb_arena_free(waiting->arena);
}

static rb_status keep_waiting(rb_ctx *ctx, parquet_writer *writer, const rb_batch *batch) {
    waiting_rows *waiting = &writer->waiting;
    if (!waiting->arena)
        RB_ALLOCATED(ctx, waiting->arena, rb_arena_create(&ctx->env->budget));
    rb_ctx kept = rb_ctx_in(ctx, waiting->arena);
    rb_batch copy = {.rows = batch->rows};
    RB_ALLOC(&kept, copy.columns, writer->schema->count);
    for (int column = 0; column < writer->schema->count; column++)
        RB_TRY(rb_column_copy(&kept, &batch->columns[column], batch->rows, &copy.columns[column]));
    RB_GROW(&kept, waiting->batches, waiting->count, waiting->capacity);
    waiting->batches[waiting->count++] = copy;
    return RB_OK;
}

/* Keeps the batch for later, or else hands over all that waited for it. */
static rb_status queue(rb_ctx *ctx, parquet_writer *writer, const rb_batch *batch, size_t bytes,
                       waiting_rows *due) {
    waiting_rows *waiting = &writer->waiting;
    waiting->rows += batch->rows;
    waiting->bytes += bytes;
    if (batch->rows < LEAST_GROUP_ROWS && waiting->rows < RB_BATCH_ROWS &&
        waiting->bytes < LEAST_GROUP_BYTES)
        return keep_waiting(ctx, writer, batch);
    *due = *waiting;
    *waiting = (waiting_rows){0};
    return RB_OK;
}

static rb_status write_batch(rb_ctx *ctx, void *state, const rb_batch *batch) {
    parquet_writer *writer = state;
    size_t bytes = 0;
    for (int column = 0; column < writer->schema->count; column++)
        bytes += rb_column_bytes(&batch->columns[column], batch->rows);
    waiting_rows *due;
    RB_NEW(ctx, due, 1);
    RB_TRY(rb_defer(ctx, free_waiting, due));
    if (writer->shared)
        RB_TRY(rb_turn_wait(ctx, writer));
    RB_TRY(queue(ctx, writer, batch, bytes, due));
    if (writer->shared)
        rb_turn_pass(ctx, writer);
    if (!due->rows)
        return RB_OK;
    RB_GROW(ctx, due->batches, due->count, due->capacity);
    due->batches[due->count++] = *batch;
    return write_group(ctx, writer, due->batches, due->count);
}

static rb_status open_encoder(rb_ctx *ctx, parquet_writer *writer) {
    struct ArrowSchema *schema;
    rb_module_error error;
    if (!writer->schema->count)
        return RB_FAIL(ctx, RB_REFUSED, "there are no columns, and Parquet needs at least one");
    RB_TRY(rb_module_load(ctx, &writer->module));
    RB_TRY(rb_foreign_new_schema(ctx, &schema));
    if (rb_foreign_offer_schema(writer->schema, schema))
        return RB_FAIL(ctx, RB_FAILED, "out of memory");
    if (!writer->module.open_encoder(schema, &writer->encoder, &error))
        return cannot_encode(ctx, &error);
    return rb_defer(ctx, writer->module.close_encoder, writer->encoder);
}

rb_status rb_parquet_write(rb_ctx *ctx, rb_stream *input, rb_outlet *outlet,
                           const rb_write_options *options) {
    parquet_writer *writer;
    RB_NEW(ctx, writer, 1);
    *writer = (parquet_writer){.schema = &input->schema,
                               .outlet = outlet,
                               .shared = !ctx->task,
                               .old_encodings = options->old_encodings};
    RB_TRY(rb_defer(ctx, free_waiting, &writer->waiting));
    RB_TRY(open_encoder(ctx, writer));
    RB_TRY(rb_outlet_write_bytes(ctx, outlet, rb_bytes_of("PAR1")));
    RB_TRY(rb_stream_run(ctx, input, (rb_sink){write_batch, writer}));
    if (writer->waiting.count)
        RB_TRY(write_group(ctx, writer, writer->waiting.batches, writer->waiting.count));
    rb_module_bytes footer;
    rb_module_error error;
    if (!writer->module.finish(writer->encoder, &footer, &error))
        return cannot_encode(ctx, &error);
    return rb_outlet_write_bytes(ctx, outlet, (rb_bytes){footer.data, footer.size});
}
