/* Parquet and ORC input. A part is one slice of a row group, so that a batch is decoded just before
 * it is used and memory does not grow with the row group.
 *
 * A column of a row group can only be decoded in order, through its one cursor. A part takes the
 * cursors that are free first, so the parts of a row group decode different columns side by side.
 * One that gets ahead of an earlier part decodes that part's slice too, and leaves it ready. */
#include <pthread.h>

#include "io/arrow/foreign.h"
#include "io/columnar/load.h"
#include "io/columnar/timestamps.h"

typedef struct {
    pthread_mutex_t lock;
    rb_module_cursor *open;
    int64_t next_chunk;
} column_cursor;

typedef struct {
    rb_module module;
    rb_module_file *file;
    rb_module_shape shape;
    rb_arrow_chunks chunks;
    int64_t *group_starts;    /* each group's first chunk, and at the end their count */
    column_cursor *cursors;   /* for each group, one for each chosen field */
    struct ArrowArray *ready; /* for each chunk, likewise */
} columnar_reader;

static rb_status cannot_decode(rb_ctx *ctx, const rb_module_error *error, const char *column) {
    const char *fact;
    RB_FORMAT(ctx, fact, "column %s cannot be decoded", column);
    return rb_module_fail(ctx, error, fact, "if the file is damaged, get a sound copy");
}

static void close_cursor(const columnar_reader *reader, column_cursor *cursor) {
    reader->module.close_cursor(cursor->open);
    cursor->open = NULL;
}

/* A failed run leaves cursors open and slices unclaimed. */
static void release_leftovers(void *resource) {
    const columnar_reader *reader = resource;
    for (int64_t at = 0; at < reader->shape.groups * reader->chunks.chosen_count; at++)
        close_cursor(reader, &reader->cursors[at]);
    for (int64_t at = 0; at < reader->chunks.count * reader->chunks.chosen_count; at++)
        rb_foreign_release_array(&reader->ready[at]);
}

typedef struct {
    int64_t group;
    int64_t chunk;
    int column;
} slice_address;

static column_cursor *cursor_of(const columnar_reader *reader, slice_address slice) {
    return &reader->cursors[slice.group * reader->chunks.chosen_count + slice.column];
}

static struct ArrowArray *ready_slice(const columnar_reader *reader, int64_t chunk, int column) {
    return &reader->ready[chunk * reader->chunks.chosen_count + column];
}

static bool decode_through(const columnar_reader *reader, slice_address slice,
                           rb_module_error *error) {
    column_cursor *cursor = cursor_of(reader, slice);
    bool sound = true;
    if (!cursor->open || cursor->next_chunk > slice.chunk) {
        close_cursor(reader, cursor);
        cursor->next_chunk = reader->group_starts[slice.group];
        sound = reader->module.open_cursor(
            reader->file, slice.group, reader->chunks.chosen[slice.column], &cursor->open, error);
    }
    while (sound && cursor->next_chunk <= slice.chunk) {
        struct ArrowArray *ready = ready_slice(reader, cursor->next_chunk++, slice.column);
        rb_foreign_release_array(ready);
        sound = reader->module.next_slice(cursor->open, ready, error);
    }
    if (!sound || cursor->next_chunk == reader->group_starts[slice.group + 1])
        close_cursor(reader, cursor);
    return sound;
}

/* Unless it is to `wait`, gives up if the cursor is busy. */
static bool take_slice(const columnar_reader *reader, slice_address slice, bool wait,
                       struct ArrowArray *out, rb_module_error *error) {
    pthread_mutex_t *lock = &cursor_of(reader, slice)->lock;
    if ((wait ? pthread_mutex_lock(lock) : pthread_mutex_trylock(lock)) != 0)
        return false;
    struct ArrowArray *ready = ready_slice(reader, slice.chunk, slice.column);
    bool taken = ready->release || decode_through(reader, slice, error);
    *out = *ready;
    ready->release = NULL;
    pthread_mutex_unlock(lock);
    return taken;
}

static slice_address address_of(const columnar_reader *reader, int64_t chunk, int column) {
    int64_t group = rb_arrow_find_start(reader->group_starts, reader->shape.groups, chunk);
    return (slice_address){group, chunk, column};
}

static rb_arrow_field *field_of(const columnar_reader *reader, int column) {
    return &reader->chunks.fields[reader->chunks.chosen[column]];
}

static rb_module_timestamp timestamp_kind(const columnar_reader *reader, int column) {
    return reader->module.timestamp_kind(reader->file, reader->chunks.chosen[column]);
}

static rb_status finish_slice(rb_ctx *ctx, const columnar_reader *reader, slice_address slice,
                              struct ArrowArray *decoded, rb_arrow_array *out) {
    const rb_arrow_field *field = field_of(reader, slice.column);
    rb_module_error error;
    if (!decoded->release && !take_slice(reader, slice, true, decoded, &error))
        return cannot_decode(ctx, &error, field->name);
    return rb_foreign_read_array(ctx, field, decoded, false, out);
}

static rb_status load_slices(rb_ctx *ctx, void *state, int64_t chunk, rb_arrow_array *arrays) {
    const columnar_reader *reader = state;
    int count = reader->chunks.chosen_count;
    struct ArrowArray *decoded;
    RB_TRY(rb_foreign_new_arrays(ctx, count, &decoded));
    slice_address slice = address_of(reader, chunk, 0);
    /* A fault met here is met again below, where the order does not depend on timing. */
    for (; slice.column < count; slice.column++) {
        rb_module_error ignored;
        take_slice(reader, slice, false, &decoded[slice.column], &ignored);
    }
    for (int column = 0; column < count; column++) {
        slice.column = column;
        RB_TRY(finish_slice(ctx, reader, slice, &decoded[column], &arrays[column]));
        if (timestamp_kind(reader, column) != RB_NOT_INT96)
            RB_TRY(
                rb_timestamps_convert(ctx, &arrays[column], field_of(reader, column)->type.unit));
    }
    return RB_OK;
}

typedef struct {
    const columnar_reader *reader;
    int column;
    atomic_int found;
} timestamp_survey;

static rb_status survey_group(rb_ctx *ctx, void *state, int64_t group) {
    timestamp_survey *survey = state;
    const columnar_reader *reader = survey->reader;
    slice_address slice = {group, reader->group_starts[group], survey->column};
    struct ArrowArray *decoded;
    RB_TRY(rb_foreign_new_arrays(ctx, 1, &decoded));
    for (; slice.chunk < reader->group_starts[group + 1];
         slice.chunk++, rb_foreign_release_array(decoded)) {
        rb_arrow_array array;
        RB_TRY(finish_slice(ctx, reader, slice, decoded, &array));
        survey->found |= rb_timestamps_survey(&array);
    }
    return RB_OK;
}

static rb_status settle_timestamp(rb_ctx *ctx, columnar_reader *reader, int column) {
    rb_arrow_field *field = field_of(reader, column);
    timestamp_survey survey = {.reader = reader, .column = column};
    RB_TRY(rb_parallel(ctx, reader->shape.groups, survey_group, &survey));
    if (survey.found == (RB_HAS_NANOS | RB_BEYOND_NANOS))
        rb_warn(ctx,
                "%s: column %s has nanoseconds, but also dates that nanoseconds cannot count, so "
                "it is read to the microsecond",
                reader->chunks.name, field->name);
    const char *format;
    RB_FORMAT(ctx, format, "ts%c:%s", survey.found == RB_HAS_NANOS ? 'n' : 'u',
              timestamp_kind(reader, column) == RB_UTC_INT96 ? "UTC" : "");
    return rb_arrow_field_define(ctx, field, format);
}

static rb_status unreadable(rb_ctx *ctx, const rb_module_error *error, bool orc) {
    return rb_module_fail(ctx, error,
                          orc ? "it cannot be read as ORC" : "it cannot be read as Parquet",
                          "get a whole copy, or name its format with --format");
}

static rb_status list_slices(rb_ctx *ctx, columnar_reader *reader, bool orc) {
    int64_t slice_rows = reader->shape.slice_rows;
    RB_NEW(ctx, reader->group_starts, reader->shape.groups + 1);
    for (int64_t group = 0; group < reader->shape.groups; group++) {
        int64_t rows;
        rb_module_error error;
        if (!reader->module.group_rows(reader->file, group, &rows, &error))
            return unreadable(ctx, &error, orc);
        RB_TRY(rb_arrow_check_rows(ctx, rows));
        for (; rows > 0; rows -= slice_rows)
            RB_TRY(rb_arrow_chunks_add(ctx, &reader->chunks, RB_MIN(rows, slice_rows)));
        reader->group_starts[group + 1] = reader->chunks.count;
    }
    return RB_OK;
}

static rb_status open_file(rb_ctx *ctx, columnar_reader *reader, rb_bytes bytes,
                           const rb_read_options *options) {
    bool orc = options->format == RB_FORMAT_ORC;
    struct ArrowSchema *schema;
    rb_module_error error;
    RB_TRY(rb_foreign_new_schema(ctx, &schema));
    if (!reader->module.open((rb_module_bytes){bytes.data, bytes.size}, orc, schema, &reader->shape,
                             &reader->file, &error))
        return unreadable(ctx, &error, orc);
    RB_TRY(rb_defer(ctx, reader->module.close, reader->file));
    RB_TRY(rb_foreign_read_schema(ctx, schema, &reader->chunks));
    RB_TRY(rb_arrow_chunks_choose(ctx, &reader->chunks, options));
    RB_TRY(list_slices(ctx, reader, orc));

    int columns = reader->chunks.chosen_count;
    RB_NEW(ctx, reader->ready, reader->chunks.count * columns);
    RB_ALLOC(ctx, reader->cursors, reader->shape.groups * columns);
    for (int64_t at = 0; at < reader->shape.groups * columns; at++)
        reader->cursors[at] = (column_cursor){.lock = PTHREAD_MUTEX_INITIALIZER};
    RB_TRY(rb_defer(ctx, release_leftovers, reader));
    for (int column = 0; column < columns; column++)
        if (timestamp_kind(reader, column) != RB_NOT_INT96)
            RB_TRY(settle_timestamp(ctx, reader, column));
    return RB_OK;
}

rb_status rb_columnar_open(rb_ctx *ctx, const rb_input_file *files, int count,
                           const rb_read_options *options, rb_stream **streams) {
    rb_module module;
    RB_TRY(rb_module_load(ctx, &module));
    for (int index = 0; index < count; index++) {
        const char *path = files[index].path;
        columnar_reader *reader;
        RB_NEW(ctx, reader, 1);
        reader->module = module;
        reader->chunks =
            (rb_arrow_chunks){.name = path, .load = load_slices, .state = reader, .costly = true};
        RB_TRY(rb_arrow_blame(ctx, path, open_file(ctx, reader, files[index].bytes, options)));
        RB_TRY(rb_arrow_chunks_open(ctx, &reader->chunks, options, &streams[index]));
    }
    return RB_OK;
}
