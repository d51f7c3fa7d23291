#include "kernel/relational/hash/payload.h"

#include "kernel/column/copy.h"
#include "kernel/relational/partition.h"

enum {
    LEAST_ROWS = 1 << 19, /* fewer stay cached as they are */
    LONGEST_TEXT = RB_ARENA_SLACK - 1,
    WIDEST_ROW = 128,
    READS_BEFORE_PACKING = 32, /* as a fraction of the rows */
    BLOCK_ROWS = 128,
    STEP_ROWS = 24,
};

/* Within a row: a byte for validity if the column has NULLs, a byte for a text's size, the value.
 */
typedef struct {
    int column;
    int offset;
    int bytes;
} field;

struct rb_payload {
    const rb_table *table;
    const rb_chunks *columns;
    int count;
    uint64_t
        *origins; /* if it is one column that counts up: for each batch, its value minus its id */

    field *fields; /* the columns that are worth packing */
    int field_count;
    size_t stride;
    rb_arena *arena;
    pthread_mutex_t lock;
    bool spills;
    char *memory;        /* for all rows, unless it spills */
    const void **packed; /* the rows of each batch, and then one of zeros */
    atomic_llong scattered_reads;
    atomic_llong claimed_batches;
    atomic_llong packed_batches;
};

typedef struct {
    const rb_table *table;
    const rb_column *chunks;
    int32_t *longest; /* by batch */
} text_survey;

static rb_status measure_batch(rb_ctx *ctx, void *state, int64_t batch) {
    (void)ctx;
    const text_survey *survey = state;
    const int32_t *offsets = survey->chunks[batch].offsets;
    int32_t longest = 0;
    for (int32_t row = 0; row < survey->table->batches[batch].rows; row++)
        longest = RB_MAX(longest, offsets[row + 1] - offsets[row]);
    survey->longest[batch] = longest;
    return RB_OK;
}

/* The bytes that a value would take in each row; 0 for text that is too long or too uneven. */
static rb_status measure(rb_ctx *ctx, const rb_table *table, rb_chunks column, int *bytes) {
    *bytes = column.width;
    if (column.width)
        return RB_OK;
    text_survey survey = {table, column.chunks, NULL};
    RB_ALLOC(ctx, survey.longest, table->batch_count);
    RB_TRY(rb_parallel(ctx, table->batch_count, measure_batch, &survey));
    int64_t total = 0;
    int32_t longest = 0;
    for (int64_t batch = 0; batch < table->batch_count; batch++) {
        const int32_t *offsets = column.chunks[batch].offsets;
        total += offsets[table->batches[batch].rows] - offsets[0];
        longest = RB_MAX(longest, survey.longest[batch]);
    }
    if (longest <= RB_MIN(total / table->rows * 2 + 16, LONGEST_TEXT))
        *bytes = longest + 1;
    return RB_OK;
}

static rb_status lay_out(rb_ctx *ctx, rb_payload *self, int64_t reads) {
    int misses = 0;
    bool secret = false;
    const rb_field *described = self->table->schema.fields + (self->columns - self->table->columns);
    RB_ALLOC(ctx, self->fields, self->count);
    for (int i = 0; i < self->count && self->stride < WIDEST_ROW; i++) {
        int bytes;
        RB_TRY(measure(ctx, self->table, self->columns[i], &bytes));
        if (bytes == 0 || bytes > WIDEST_ROW)
            continue;
        self->stride += self->columns[i].has_nulls;
        self->fields[self->field_count++] = (field){i, (int)self->stride, bytes};
        self->stride += (size_t)bytes;
        misses += self->columns[i].width ? 1 : 2;
        secret |= described[i].secret;
    }
    int64_t size = self->table->rows * (int64_t)self->stride;
    self->spills = size > rb_memory_left(ctx) / 2;
    bool may_spill = ctx->env->spill && !secret && rb_stays_cached(ctx, self->table->bytes + size);
    /* Packing a row costs about as much as two misses. A spilled row still costs a slow one. */
    int64_t cost = self->table->rows * 2;
    bool pays = reads < 0 ? misses > 1 + self->spills : reads * (misses - self->spills) >= cost;
    if (!pays || (self->spills && !may_spill))
        self->field_count = 0;
    RB_ALLOC(ctx, self->packed, self->table->batch_count + 1);
    RB_ALLOCATED(ctx, self->packed[self->table->batch_count],
                 rb_arena_zeroed(ctx->arena, 1, self->stride));
    return RB_OK;
}

typedef struct {
    const rb_payload *payload;
    atomic_bool skips;
} count_check;

static rb_status check_count(rb_ctx *ctx, void *state, int64_t batch) {
    (void)ctx;
    count_check *check = state;
    const rb_payload *self = check->payload;
    int32_t rows = check->skips ? 0 : self->table->batches[batch].rows;
    const uint64_t *values = self->columns->chunks[batch].values;
    uint64_t differences = 0;
    for (int32_t row = 0; row < rows; row++)
        differences |= (values[row] - (uint64_t)row) ^ values[0];
    self->origins[batch] = rows ? values[0] - (uint64_t)rb_row_id(batch, 0) : 0;
    if (differences)
        check->skips = true;
    return RB_OK;
}

static rb_status find_origins(rb_ctx *ctx, rb_payload *self) {
    count_check check = {self, false};
    RB_NEW(ctx, self->origins, self->table->batch_count + 1);
    self->origins++;
    self->origins[rb_row_batch(RB_NO_ROW)] = -(uint64_t)RB_NO_ROW;
    RB_TRY(rb_parallel(ctx, self->table->batch_count, check_count, &check));
    if (check.skips)
        self->origins = NULL;
    return RB_OK;
}

static rb_status count_rows(rb_ctx *ctx, const uint64_t *origins, const rb_row *rows, int32_t count,
                            rb_column *out) {
    uint64_t *values;
    RB_ALLOC(ctx, values, count);
    for (int32_t i = 0; i < count; i++)
        values[i] = origins[rb_row_batch(rows[i])] + (uint64_t)rows[i];
    *out = rb_column_of(values, sizeof *values);
    return rb_rows_present(ctx, rows, count, &out->validity);
}

rb_status rb_payload_begin(rb_ctx *ctx, const rb_table *table, int first, int64_t reads,
                           rb_payload **out) {
    RB_NEW(ctx, *out, 1);
    **out = (rb_payload){.table = table,
                         .columns = table->columns + first,
                         .count = table->schema.count - first,
                         .arena = ctx->arena,
                         .lock = PTHREAD_MUTEX_INITIALIZER};
    if (reads >= 0 && reads < table->rows / 4)
        return RB_OK;
    if ((*out)->count == 1 && (*out)->columns->width == sizeof(int64_t) &&
        !(*out)->columns->has_nulls)
        RB_TRY(find_origins(ctx, *out));
    /* A collector's copies lie on huge pages already, and a second copy would double them. */
    if ((*out)->origins || table->rows < LEAST_ROWS || table->copied)
        return RB_OK;
    return lay_out(ctx, *out, reads);
}

static void pack_block(const rb_payload *self, field place, const rb_column *chunk, int32_t first,
                       int32_t end, char *rows) {
    size_t stride = self->stride;
    rb_column column = *chunk;
    char *to = rows + place.offset;
    for (int32_t row = first; self->columns[place.column].has_nulls && row < end; row++)
        (to - 1)[(size_t)row * stride] = (char)rb_is_valid(&column, row);
    for (int32_t row = first; column.width && row < end; row++)
        rb_copy_exactly(to + (size_t)row * stride, rb_bytes_at(&column, row).data,
                        (size_t)column.width);
    for (int32_t row = first; !column.width && row < end; row++) {
        rb_bytes value = rb_bytes_at(&column, row);
        to[(size_t)row * stride] = (char)value.size;
        rb_copy_exactly(to + (size_t)row * stride + 1, value.data, value.size);
    }
}

/* `spare` has room for a batch, and for the wide load that reads its last row. */
static rb_status pack_batch(rb_ctx *ctx, const rb_payload *self, int64_t batch, char *spare) {
    char *rows = spare ? spare : self->memory + (size_t)self->table->starts[batch] * self->stride;
    int32_t count = self->table->batches[batch].rows;
    for (int32_t first = 0; first < count; first += BLOCK_ROWS)
        for (int i = 0; i < self->field_count; i++)
            pack_block(self, self->fields[i], &self->columns[self->fields[i].column].chunks[batch],
                       first, RB_MIN(first + BLOCK_ROWS, count), rows);
    self->packed[batch] = rows;
    if (!spare)
        return RB_OK;
    return ctx->env->spill(ctx, self->arena, rows, (size_t)count * self->stride + RB_ARENA_SLACK,
                           &self->packed[batch]);
}

/* Threads join in as they come by. None waits: until all is packed, the columns still serve. */
static rb_status help_to_pack(rb_ctx *ctx, rb_payload *self) {
    pthread_mutex_lock(&self->lock);
    if (!self->memory && !self->spills)
        self->memory = rb_arena_alloc(self->arena, (size_t)self->table->rows, self->stride);
    pthread_mutex_unlock(&self->lock);
    char *spare = NULL;
    if (self->spills)
        RB_NEW(ctx, spare, RB_BATCH_ROWS * self->stride + RB_ARENA_SLACK);
    else if (!self->memory)
        return RB_FAIL(ctx, RB_FAILED, "out of memory");
    for (int64_t batch; (batch = self->claimed_batches++) < self->table->batch_count;) {
        RB_TRY(rb_check_cancelled(ctx));
        RB_TRY(pack_batch(ctx, self, batch, spare));
        self->packed_batches++;
    }
    return RB_OK;
}

typedef struct {
    uint8_t *validity;
    int32_t *offsets;
    char *values;
} target;

RB_INLINE void unpack_fixed(const char *const *rows, int32_t count, int offset, char *to,
                            size_t width) {
    for (int32_t i = 0; i < count; i++)
        memcpy(to + (size_t)i * width, rows[i] + offset, width);
}

RB_INLINE void unpack_text(const char *const *rows, int32_t count, int offset, int32_t *offsets,
                           char *values, size_t most) {
    int32_t end = offsets[0];
    for (int32_t i = 0; i < count; i++) {
        const char *value = rows[i] + offset;
        memcpy(values + end, value + 1, most);
        offsets[i + 1] = end += (uint8_t)value[0];
    }
}

static void unpack(field place, const char *const *rows, int32_t first, int32_t count, target to) {
    for (int32_t i = 0; to.validity && i < count; i++)
        to.validity[(first + i) / 8] |= (uint8_t)(rows[i][place.offset - 1] << i % 8);
    char *values = to.values + (size_t)first * (size_t)place.bytes;
    if (to.offsets && place.bytes <= 33)
        unpack_text(rows, count, place.offset, to.offsets + first, to.values, 32);
    else if (to.offsets)
        unpack_text(rows, count, place.offset, to.offsets + first, to.values, LONGEST_TEXT);
    else if (place.bytes == 8)
        unpack_fixed(rows, count, place.offset, values, 8);
    else if (place.bytes == 4)
        unpack_fixed(rows, count, place.offset, values, 4);
    else
        for (int32_t i = 0; i < count; i++)
            rb_copy_exactly(values + (size_t)i * (size_t)place.bytes, rows[i] + place.offset,
                            (size_t)place.bytes);
}

static rb_status begin_column(rb_ctx *ctx, rb_chunks from, field place, int32_t count,
                              const uint8_t *present, target *to, rb_column *out) {
    if (from.has_nulls)
        RB_NEW(ctx, to->validity, rb_bitmap_bytes(count));
    if (!from.width) {
        RB_ALLOC(ctx, to->offsets, count + 1);
        to->offsets[0] = 0;
    }
    RB_ALLOC(ctx, to->values, (size_t)count * (size_t)place.bytes + LONGEST_TEXT);
    *out = (rb_column){to->validity ? to->validity : present, to->values, to->offsets, from.width,
                       false};
    return RB_OK;
}

static void locate_rows(const rb_payload *self, const rb_row *rows, int32_t count,
                        const char **found) {
    const void *const *packed = self->packed;
    rb_row none = rb_row_id(self->table->batch_count, 0);
    size_t stride = self->stride;
    for (int32_t i = 0; i < count; i++) {
        rb_row row = (rb_row)RB_MIN((uint64_t)rows[i], (uint64_t)none);
        found[i] = (const char *)packed[rb_row_batch(row)] + (size_t)rb_row_index(row) * stride;
        __builtin_prefetch(found[i]);
        __builtin_prefetch(found[i] + stride - 1);
    }
}

static rb_status gather_packed(rb_ctx *ctx, const rb_payload *self, const rb_row *rows,
                               int32_t count, rb_column *out) {
    const uint8_t *present;
    target *targets;
    RB_TRY(rb_rows_present(ctx, rows, count, &present));
    RB_NEW(ctx, targets, self->field_count);
    for (int i = 0; i < self->field_count; i++) {
        field place = self->fields[i];
        RB_TRY(begin_column(ctx, self->columns[place.column], place, count, present, &targets[i],
                            &out[place.column]));
    }
    /* The next rows are on their way while these are unpacked. */
    const char *found[2][STEP_ROWS];
    locate_rows(self, rows, RB_MIN(count, STEP_ROWS), found[0]);
    for (int32_t first = 0, turn = 0; first < count; first += STEP_ROWS, turn ^= 1) {
        int32_t step = RB_MIN(count - first, STEP_ROWS);
        locate_rows(self, rows + first + step, RB_MIN(count - first - step, STEP_ROWS),
                    found[!turn]);
        for (int i = 0; i < self->field_count; i++)
            unpack(self->fields[i], found[turn], first, step, targets[i]);
    }
    for (int i = 0, column = 0; i <= self->field_count; column++, i++) {
        int next = i < self->field_count ? self->fields[i].column : self->count;
        RB_TRY(rb_gather_columns(ctx, self->columns + column, next - column, rows, count,
                                 out + column));
        column = next;
    }
    return RB_OK;
}

rb_status rb_payload_gather(rb_ctx *ctx, rb_payload *payload, const rb_row *rows, int32_t count,
                            rb_column *out) {
    const rb_table *table = payload->table;
    if (payload->origins)
        return count_rows(ctx, payload->origins, rows, count, out);
    if (payload->field_count && payload->claimed_batches < table->batch_count &&
        rb_rows_are_scattered(rows, count) &&
        atomic_fetch_add(&payload->scattered_reads, count) + count >
            table->rows / READS_BEFORE_PACKING)
        RB_TRY(help_to_pack(ctx, payload));
    if (payload->field_count && payload->packed_batches == table->batch_count)
        return gather_packed(ctx, payload, rows, count, out);
    return rb_gather_columns(ctx, payload->columns, payload->count, rows, count, out);
}
