/*   yesterday: key last_7d total        rows: key  age  value             key last_7d total
 *               a     9     20                 a    0     2       ->       a     6     22
 *                                              a    7     5
 *
 * 1. The rows are listed that enter or leave each window.
 * 2. Each measure starts from yesterday's columns and goes through those lists. */
#include "kernel/reshape/windows.h"

#include "kernel/relational/compare.h"

enum { AHEAD = 16 };

/* Pairs of a row of the piece and its key. */
typedef struct {
    int32_t *rows;
    int32_t *keys;
    int32_t count;
} moves;

typedef struct {
    moves entering;
    moves leaving;
} window_moves;

typedef struct {
    rb_key_range range;
    int32_t row_count;
    bool all_known;        /* every key has a row of yesterday, so those are consecutive */
    window_moves *windows; /* and then one for all time */
    void *values;          /* room for one measure of all rows */
} rolling;

/* Lists the rows whose age lies between the two. */
static rb_status list_moves(rb_ctx *ctx, const rolling *self, const int32_t *keys, int64_t youngest,
                            int64_t oldest, moves *out) {
    RB_ALLOC(ctx, out->rows, self->row_count + 1);
    RB_ALLOC(ctx, out->keys, self->row_count + 1);
    int32_t count = 0;
    for (int32_t i = 0; i < self->row_count; i++) {
        int64_t age = self->range.rows[i].age;
        out->rows[count] = i;
        out->keys[count] = keys[i];
        count += age >= youngest && age <= oldest;
    }
    out->count = count;
    return RB_OK;
}

/* A window of one day starts afresh, so nothing has to leave it. */
static bool is_carried(const rb_key_range *range, int window) {
    return range->carries &&
           (window == range->spec->window_count || range->spec->window_days[window] > 1);
}

static rb_status list_windows(rb_ctx *ctx, rolling *self) {
    const rb_key_range *range = &self->range;
    int32_t *keys;
    RB_ALLOC(ctx, keys, self->row_count);
    for (int32_t key = 0; key < range->key_count; key++)
        for (int32_t i = range->starts[key]; i < range->starts[key + 1]; i++)
            keys[i] = key;
    int count = range->spec->window_count;
    RB_NEW(ctx, self->windows, count + 1);
    for (int i = 0; i <= count; i++) {
        int64_t days = i < count ? range->spec->window_days[i] : INT64_MAX;
        window_moves *window = &self->windows[i];
        RB_TRY(list_moves(ctx, self, keys, 0, range->carries ? 0 : days - 1, &window->entering));
        if (is_carried(range, i))
            RB_TRY(list_moves(ctx, self, keys, days, days, &window->leaving));
    }
    return RB_OK;
}

/* NULL gives 0. */
RB_INLINE void load_values(const rolling *self, const rb_column *chunks, size_t width) {
    const rb_dated_row *rows = self->range.rows;
    char *out = self->values;
    for (int32_t i = 0, count = self->row_count; i < count; i++, out += width) {
        rb_row ahead = rows[RB_MIN(i + AHEAD, count - 1)].row;
        __builtin_prefetch((const char *)chunks[rb_row_batch(ahead)].values +
                           (size_t)rb_row_index(ahead) * width);
        const rb_column *chunk = &chunks[rb_row_batch(rows[i].row)];
        int32_t at = rb_row_index(rows[i].row);
        if (rb_is_valid(chunk, at))
            memcpy(out, (const char *)chunk->values + (size_t)at * width, width);
        else
            memset(out, 0, width);
    }
}

RB_INLINE void start_sums(const rolling *self, int window, int column, char *sums, size_t width) {
    const rb_key_range *range = &self->range;
    const char *before =
        range->yesterday && is_carried(range, window) ? range->yesterday[column].values : NULL;
    size_t bytes = (size_t)range->key_count * width;
    if (before && self->all_known) {
        memcpy(sums, before + (size_t)range->yesterdays[0] * width, bytes);
        return;
    }
    memset(sums, 0, bytes);
    for (int32_t key = 0; before && key < range->key_count; key++)
        if (range->yesterdays[key] != RB_NO_ROW)
            memcpy(sums + (size_t)key * width, before + (size_t)range->yesterdays[key] * width,
                   width);
}

/* Returns whether a sum overflowed. */
RB_INLINE bool apply_moves(const moves *list, const void *values, void *sums, size_t width,
                           bool add) {
    bool overflow = false;
    for (int32_t i = 0, count = list->count; i < count; i++) {
        if (width == sizeof(int64_t)) {
            int64_t value = ((const int64_t *)values)[list->rows[i]];
            int64_t *sum = (int64_t *)sums + list->keys[i];
            overflow |= add ? __builtin_add_overflow(*sum, value, sum)
                            : __builtin_sub_overflow(*sum, value, sum);
        } else {
            rb_int128 value = ((const rb_int128 *)values)[list->rows[i]];
            rb_int128 *sum = (rb_int128 *)sums + list->keys[i];
            overflow |= add ? __builtin_add_overflow(*sum, value, sum)
                            : __builtin_sub_overflow(*sum, value, sum);
        }
    }
    return overflow;
}

/* Makes the values int64: 1 in the last row of each day with a positive sum, and else 0. */
static bool mark_days(const rolling *self, size_t width) {
    const rb_key_range *range = &self->range;
    char *values = self->values;
    bool overflow = false;
    for (int32_t key = 0; key < range->key_count; key++) {
        rb_int128 sum = 0;
        for (int32_t i = range->starts[key], end = range->starts[key + 1]; i < end; i++) {
            rb_int128 value = width == sizeof(int64_t) ? ((const int64_t *)self->values)[i]
                                                       : ((const rb_int128 *)self->values)[i];
            overflow |= __builtin_add_overflow(sum, value, &sum);
            bool ends_day = i + 1 == end || range->rows[i + 1].age != range->rows[i].age;
            int64_t mark = ends_day && sum > 0;
            memcpy(values + (size_t)i * sizeof mark, &mark, sizeof mark);
            sum = ends_day ? 0 : sum;
        }
    }
    return overflow;
}

static bool passes_precision(const moves *list, const rb_int128 *sums, const rb_type *type) {
    if (type->kind != RB_DECIMAL)
        return false;
    rb_uint128 most = (rb_uint128)rb_power_of_ten(type->precision) - 1;
    bool passes = false;
    for (int32_t i = 0; i < list->count; i++)
        passes |= (rb_uint128)sums[list->keys[i]] + most > 2 * most;
    return passes;
}

static rb_status refuse_overflow(rb_ctx *ctx, const rb_field *field) {
    return RB_FAIL(ctx, RB_REFUSED, "%s overflows %s; give its input a wider type", field->name,
                   rb_type_name(ctx, &field->type));
}

RB_INLINE rb_status sum_window(rb_ctx *ctx, const rolling *self, int window, int column,
                               rb_column *out, size_t width) {
    const window_moves *lists = &self->windows[window];
    const rb_field *field = &self->range.schema->fields[column];
    void *sums;
    RB_ALLOCATED(ctx, sums, rb_arena_alloc(ctx->arena, (size_t)self->range.key_count, width));
    start_sums(self, window, column, sums, width);
    if (apply_moves(&lists->leaving, self->values, sums, width, false) ||
        apply_moves(&lists->entering, self->values, sums, width, true) ||
        passes_precision(&lists->leaving, sums, &field->type) ||
        passes_precision(&lists->entering, sums, &field->type))
        return refuse_overflow(ctx, field);
    out[column] = rb_column_of(sums, (int32_t)width);
    return RB_OK;
}

/* Fills the columns of one measure, which start at `column`. */
static rb_status sum_windows(rb_ctx *ctx, const rolling *self, rb_roll_kind kind, rb_chunks from,
                             int column, rb_column *out) {
    if (from.width == sizeof(int64_t))
        load_values(self, from.chunks, sizeof(int64_t));
    else
        load_values(self, from.chunks, sizeof(rb_int128));
    if (kind == RB_ROLL_DAYS && mark_days(self, (size_t)from.width))
        return refuse_overflow(ctx, &self->range.schema->fields[column]);
    for (int i = 0; i <= self->range.spec->window_count; i++)
        if (self->range.schema->fields[column].type.kind == RB_DECIMAL)
            RB_TRY(sum_window(ctx, self, i, column + i, out, sizeof(rb_int128)));
        else
            RB_TRY(sum_window(ctx, self, i, column + i, out, sizeof(int64_t)));
    return RB_OK;
}

/* The daily row with the key's value, or RB_NO_ROW where yesterday's stays. */
static rb_row pick_row(const rb_key_range *range, rb_roll_kind kind, const rb_column *chunks,
                       int column, int32_t key) {
    rb_kind type = range->schema->fields[column].type.kind;
    int32_t held_row = (int32_t)range->yesterdays[key];
    const rb_column *held = NULL;
    if (held_row != RB_NO_ROW && rb_is_valid(&range->yesterday[column], held_row))
        held = &range->yesterday[column];
    rb_row best = held ? RB_NO_ROW : range->members[key];
    for (int32_t i = range->starts[key + 1] - 1; i >= range->starts[key]; i--) {
        rb_row row = range->rows[i].row;
        const rb_column *chunk = &chunks[rb_row_batch(row)];
        if (!rb_is_valid(chunk, rb_row_index(row)))
            continue;
        if (kind == RB_ROLL_LAST)
            return row;
        int order = held ? rb_compare(type, chunk, rb_row_index(row), held, held_row) : 0;
        if (!held || (kind == RB_ROLL_MIN ? order < 0 : order > 0)) {
            best = row;
            held = chunk;
            held_row = rb_row_index(row);
        }
    }
    return best;
}

/* A key that is known is spelled as it was, and a new one as any of its rows has it. */
static rb_row pick_key(const rb_key_range *range, int32_t key) {
    if (range->yesterdays[key] != RB_NO_ROW)
        return RB_NO_ROW;
    bool has_rows = range->starts[key] < range->starts[key + 1];
    return has_rows ? range->rows[range->starts[key]].row : range->members[key];
}

static rb_status pick_values(rb_ctx *ctx, const rolling *self, rb_roll_kind kind, rb_chunks from,
                             int column, rb_column *out) {
    const rb_key_range *range = &self->range;
    rb_row *picked;
    rb_row *sources;
    RB_ALLOC(ctx, picked, range->key_count + 1);
    RB_ALLOC(ctx, sources, range->key_count);
    int32_t count = 0;
    for (int32_t key = 0; key < range->key_count; key++) {
        picked[count] = column < range->spec->keys.count
                            ? pick_key(range, key)
                            : pick_row(range, kind, from.chunks, column, key);
        sources[key] = picked[count] == RB_NO_ROW ? range->yesterdays[key] : rb_row_id(1, count);
        count += picked[count] != RB_NO_ROW;
    }
    if (count == 0 && self->all_known)
        return rb_column_slice(ctx, &range->yesterday[column], range->yesterdays[0],
                               range->key_count, &out[column]);
    rb_column none = rb_column_nulls(&range->schema->fields[column].type);
    rb_column both[] = {range->yesterday ? range->yesterday[column] : none, none};
    if (count)
        RB_TRY(rb_gather(ctx, from, picked, count, &both[1]));
    out[column] = both[1];
    if (count == range->key_count)
        return RB_OK;
    return rb_gather(
        ctx, (rb_chunks){both, from.width, .has_nulls = both[0].validity || both[1].validity},
        sources, range->key_count, &out[column]);
}

rb_status rb_roll_keys(rb_ctx *ctx, const rb_key_range *range, rb_column *out) {
    rolling self = {*range, range->starts[range->key_count], .all_known = true};
    for (int32_t key = 0; key < range->key_count; key++)
        self.all_known &= range->yesterdays[key] != RB_NO_ROW;
    RB_TRY(list_windows(ctx, &self));
    RB_ALLOCATED(ctx, self.values,
                 rb_arena_alloc(ctx->arena, (size_t)self.row_count, sizeof(rb_int128)));
    const rb_rollup_spec *spec = range->spec;
    const rb_chunks *from = range->daily->columns;
    int column = 0;
    while (column < spec->keys.count)
        RB_TRY(pick_values(ctx, &self, RB_ROLL_LAST, *from++, column++, out));
    for (int i = 0; i < spec->measure_count; i++) {
        const rb_roll_measure *measure = &spec->measures[i];
        RB_TRY((measure->windows ? sum_windows : pick_values)(ctx, &self, measure->kind, from[i],
                                                              column, out));
        column += measure->windows ? spec->window_count + 1 : 1;
    }
    return RB_OK;
}
