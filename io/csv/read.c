/* Delimited text files as streams.
 *
 * 1. Each file's layout names its columns, and equal names across files are one column.
 * 2. Evidence of the columns' types comes from all chunks, or provisionally from the first ones.
 * 3. Running a stream reads each chunk and converts its cells, column by column. */
#include "io/csv/doubt.h"

enum { SAMPLED_FILES = 16, EVIDENCE_ROWS = 4096 };

typedef struct {
    rb_column_rules rules;
    rb_reading reading;
    rb_csv_doubt doubt;
    bool unnamed;
} csv_column;

typedef struct csv_input csv_input;

typedef struct {
    const csv_input *input;
    rb_csv_file file;
    int *columns; /* for each field of a row: its column, or -1 if that is not wanted */
    int output_count;
} csv_source;

struct csv_input {
    const rb_read_options *options;
    csv_source *sources;
    int source_count;
    csv_column *columns;
    int column_count;
    int column_capacity;
};

/* ---- Columns ---- */

static int find_column(const csv_input *input, int count, const char *name, int likely) {
    if (likely < count && rb_name_equal(input->columns[likely].rules.name, name))
        return likely;
    for (int i = 0; i < count; i++)
        if (rb_name_equal(input->columns[i].rules.name, name))
            return i;
    return -1;
}

static rb_status name_field(rb_ctx *ctx, rb_names names, int field, const char **name) {
    *name = names.items[field];
    if (**name)
        return RB_OK;
    RB_FORMAT(ctx, *name, "column%d", field + 1);
    while (rb_names_find(names, *name) >= 0)
        RB_FORMAT(ctx, *name, "%s_", *name);
    return RB_OK;
}

static rb_status match_columns(rb_ctx *ctx, csv_input *input, csv_source *source) {
    const rb_csv_layout *layout = &source->file.layout;
    bool any_wanted = false; /* if none is, all are read, so that a message can list them */
    for (int field = 0; field < layout->names.count; field++)
        any_wanted |= rb_column_is_wanted(input->options, layout->names.items[field]);
    int earlier = input->column_count;
    RB_ALLOC(ctx, source->columns, layout->names.count);
    for (int field = 0; field < layout->names.count; field++) {
        const char *name;
        RB_TRY(name_field(ctx, layout->names, field, &name));
        int *column = &source->columns[field];
        *column = find_column(input, earlier, name, field);
        if (*column < 0 && (!any_wanted || rb_column_is_wanted(input->options, name))) {
            RB_GROW(ctx, input->columns, input->column_count, input->column_capacity);
            *column = input->column_count++;
            input->columns[*column] =
                (csv_column){.rules = rb_column_rules_of(input->options, name),
                             .unnamed = !*layout->names.items[field]};
        }
        if (*column < 0)
            continue;
        input->columns[*column].rules.commas_likely |= layout->dialect.separator == ';';
        input->columns[*column].rules.quotes_blanks |= layout->quotes_all;
    }
    return RB_OK;
}

/* A separator at the end of every line makes a column with neither a name nor a value. */
static bool is_output(const csv_column *column) {
    return !column->unnamed || column->reading.field.type.kind != RB_NULL;
}

/* ---- Types ---- */

typedef struct {
    const csv_source *source;
    int64_t chunk;
} survey_part;

typedef struct {
    const csv_input *input;
    rb_arena *arena; /* the input's */
    survey_part *parts;
    int64_t part_count;
    bool whole;
    pthread_mutex_t lock;
    rb_evidence *evidence; /* for each column */
} survey;

static rb_status survey_column(rb_ctx *ctx, survey *self, const rb_csv_chunk *chunk, int field,
                               int column, rb_cell *cells) {
    const rb_column_rules *rules = &self->input->columns[column].rules;
    pthread_mutex_lock(&self->lock);
    rb_evidence evidence = self->evidence[column];
    pthread_mutex_unlock(&self->lock);
    for (int32_t first = 0; first < chunk->row_count && !rb_evidence_is_final(&evidence, rules);
         first += EVIDENCE_ROWS) {
        int32_t count = RB_MIN(chunk->row_count - first, EVIDENCE_ROWS);
        RB_TRY(rb_csv_chunk_cells(ctx, chunk, field, first, count, cells));
        rb_evidence_add(&evidence, rules, cells, count);
    }
    pthread_mutex_lock(&self->lock);
    rb_evidence_merge(&self->evidence[column], &evidence);
    pthread_mutex_unlock(&self->lock);
    return RB_OK;
}

static rb_status note_doubts(rb_ctx *ctx, const survey *self, const csv_source *source,
                             const rb_csv_chunk *chunk, rb_cell *cells) {
    rb_ctx lasting = rb_ctx_in(ctx, self->arena);
    int32_t count = RB_MIN(chunk->row_count, RB_CSV_DOUBT_ROWS);
    for (int field = 0; field < source->file.layout.names.count; field++) {
        if (source->columns[field] < 0)
            continue;
        csv_column *column = &self->input->columns[source->columns[field]];
        RB_TRY(rb_csv_chunk_cells(ctx, chunk, field, 0, count, cells));
        rb_csv_doubt_note(&lasting, &column->rules, chunk, cells, count, &column->doubt);
    }
    return RB_OK;
}

static rb_status survey_chunk(rb_ctx *ctx, void *state, int64_t part) {
    survey *self = state;
    const csv_source *source = self->parts[part].source;
    rb_csv_chunk chunk;
    rb_cell *cells;
    RB_TRY(rb_csv_read_chunk(ctx, &source->file, self->parts[part].chunk, self,
                             self->input->options->rejects, &chunk));
    RB_ALLOC(ctx, cells, RB_MIN(chunk.row_count, EVIDENCE_ROWS));
    for (int field = 0; field < source->file.layout.names.count; field++)
        if (source->columns[field] >= 0)
            RB_TRY(survey_column(ctx, self, &chunk, field, source->columns[field], cells));
    return part == 0 ? note_doubts(ctx, self, source, &chunk, cells) : RB_OK;
}

static rb_status plan_survey(rb_ctx *ctx, survey *self, bool sample) {
    const csv_input *input = self->input;
    int64_t total = 0;
    for (int i = 0; i < input->source_count; i++)
        total += input->sources[i].file.chunk_count;
    RB_ALLOC(ctx, self->parts, total);
    for (int i = 0; i < input->source_count; i++)
        for (int64_t chunk = 0; chunk < input->sources[i].file.chunk_count; chunk++)
            if (!sample || (chunk == 0 && self->part_count < SAMPLED_FILES))
                self->parts[self->part_count++] = (survey_part){&input->sources[i], chunk};
    self->whole = self->part_count == total;
    return RB_OK;
}

/* Returns the mark that the columns show, for rb_column_rules.mark_nearby. */
static char choose_readings(csv_input *input, const survey *found, char mark_nearby) {
    char shown = 0;
    for (int i = 0; i < input->column_count; i++) {
        csv_column *column = &input->columns[i];
        column->rules.mark_nearby = mark_nearby;
        column->reading = rb_reading_choose(&column->rules, &found->evidence[i]);
        column->reading.provisional = !found->whole;
        char mark = rb_reading_shown_mark(&column->reading);
        if (mark && shown != ',')
            shown = mark;
    }
    return shown;
}

/* `settled` is false if the sample left a column in doubt. */
static rb_status find_types(rb_ctx *ctx, csv_input *input, bool sample, bool *settled) {
    survey found = {.input = input, .arena = ctx->arena, .lock = PTHREAD_MUTEX_INITIALIZER};
    RB_NEW(ctx, found.evidence, input->column_count);
    RB_TRY(plan_survey(ctx, &found, sample));
    RB_TRY(rb_parallel(ctx, found.part_count, survey_chunk, &found));
    choose_readings(input, &found, choose_readings(input, &found, 0));
    *settled = true;
    for (int i = 0; i < input->column_count; i++)
        *settled &= found.whole || input->columns[i].reading.firm;
    return RB_OK;
}

/* ---- Batches ---- */

typedef struct {
    const csv_source *source;
    rb_csv_chunk chunk;
} batch_maker;

static rb_status note_bad_rows(rb_ctx *ctx, const rb_csv_chunk *chunk, int32_t first,
                               rb_faults *faults) {
    for (int32_t i = 0; i < chunk->bad_count; i++) {
        int32_t row = chunk->bad_rows[i].row - first;
        if (row >= 0 && row < faults->rows)
            RB_TRY(rb_faults_add(ctx, faults, row, chunk->bad_rows[i].reason));
    }
    return RB_OK;
}

/* A bad row's first field cannot have slipped, and is often the key that a snapshot needs. It has
 * no say in the column's type, so the column is read again with it, and no fault counts. */
static rb_status recover_first_cells(rb_ctx *ctx, const rb_csv_chunk *chunk, int32_t first,
                                     int32_t rows, rb_reading reading, rb_cell *cells,
                                     rb_column *out) {
    for (int32_t i = 0; i < chunk->bad_count; i++) {
        int32_t row = chunk->bad_rows[i].row;
        if (row >= first && row < first + rows)
            RB_TRY(rb_csv_first_cell(ctx, chunk, row, &cells[row - first]));
    }
    reading.provisional = false;
    return rb_cells_read(ctx, &reading, cells, &(rb_faults){.rows = rows, .rejects = true}, out);
}

static rb_status place_column(rb_ctx *ctx, const rb_csv_chunk *chunk, int32_t first, int32_t rows,
                              rb_column *out) {
    int64_t *places;
    RB_ALLOC(ctx, places, rows);
    for (int32_t row = 0; row < rows; row++)
        places[row] = chunk->first_place + chunk->rows[first + row].start;
    *out = rb_column_of(places, sizeof *places);
    return RB_OK;
}

static rb_status make_batch(rb_ctx *ctx, void *state, int64_t first_row, int32_t rows,
                            rb_batch *out) {
    const batch_maker *maker = state;
    const rb_csv_chunk *chunk = &maker->chunk;
    const csv_input *input = maker->source->input;
    int32_t first = (int32_t)first_row;
    rb_faults faults = {.rows = rows, .rejects = input->options->rejects};
    rb_cell *cells;
    RB_ALLOC(ctx, cells, rows);
    RB_ALLOC(ctx, out->columns, maker->source->output_count + 1);
    out->rows = rows;
    RB_TRY(note_bad_rows(ctx, chunk, first, &faults));
    rb_column *next = out->columns;
    for (int field = 0; field < chunk->layout->names.count; field++) {
        if (maker->source->columns[field] < 0)
            continue;
        const csv_column *column = &input->columns[maker->source->columns[field]];
        RB_TRY(rb_csv_chunk_cells(ctx, chunk, field, first, rows, cells));
        RB_TRY(rb_cells_read(ctx, &column->reading, cells, &faults, next));
        if (field == 0 && chunk->bad_count)
            RB_TRY(recover_first_cells(ctx, chunk, first, rows, column->reading, cells, next));
        next += is_output(column);
    }
    if (faults.refusal)
        return rb_faults_refuse(ctx, &faults,
                                chunk->first_place + chunk->rows[first + faults.refused_row].start);
    if (input->options->places)
        RB_TRY(place_column(ctx, chunk, first, rows, next++));
    return faults.rejects ? rb_faults_column(ctx, &faults, next) : RB_OK;
}

static rb_status produce_chunk(rb_ctx *ctx, void *state, int64_t part, rb_sink sink) {
    batch_maker maker = {.source = state};
    RB_TRY(rb_csv_read_chunk(ctx, &maker.source->file, part, state,
                             maker.source->input->options->rejects, &maker.chunk));
    return rb_push_built(ctx, sink, maker.chunk.row_count, make_batch, &maker);
}

static rb_status open_stream(rb_ctx *ctx, csv_source *source, const char *path, rb_stream **out) {
    const csv_input *input = source->input;
    const rb_csv_layout *layout = &source->file.layout;
    rb_schema schema = {0};
    RB_ALLOC(ctx, schema.fields, layout->names.count + 2);
    for (int field = 0; field < layout->names.count; field++)
        if (source->columns[field] >= 0 && is_output(&input->columns[source->columns[field]]))
            schema.fields[schema.count++] = input->columns[source->columns[field]].reading.field;
    if (input->options->places)
        schema.fields[schema.count++] = RB_PLACE_FIELD;
    if (input->options->rejects)
        schema.fields[schema.count++] = RB_REJECT_FIELD;
    source->output_count = schema.count;
    RB_TRY(rb_stream_of_parts(ctx, schema, path, source->file.chunk_count, produce_chunk, source,
                              out));
    (*out)->rows_guess = (int64_t)((layout->text.size - layout->first_row) / layout->row_bytes);
    return RB_OK;
}

rb_status rb_csv_open(rb_ctx *ctx, const rb_input_file *files, int count,
                      const rb_read_options *options, rb_stream **streams) {
    csv_input *input;
    RB_NEW(ctx, input, 1);
    *input = (csv_input){.options = options, .source_count = count};
    RB_NEW(ctx, input->sources, count);
    for (int i = 0; i < count; i++) {
        csv_source *source = &input->sources[i];
        source->input = input;
        RB_TRY(rb_csv_find_layout(ctx, &files[i], options, &source->file.layout));
        RB_TRY(rb_csv_plan_chunks(ctx, &source->file));
        RB_TRY(match_columns(ctx, input, source));
    }
    bool settled;
    RB_TRY(find_types(ctx, input, options->provisional, &settled));
    if (!settled)
        RB_TRY(find_types(ctx, input, false, &settled));
    for (int i = 0; i < input->column_count; i++)
        rb_csv_doubt_warn(ctx, files[0].path, &input->columns[i].reading, &input->columns[i].doubt);
    for (int i = 0; i < count; i++)
        RB_TRY(open_stream(ctx, &input->sources[i], files[i].path, &streams[i]));
    return RB_OK;
}
