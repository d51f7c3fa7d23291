#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "kernel/column/narrow.h"
#include "kernel/column/stretches.h"
#include "kernel/relational/hash/keys.h"
#include "tests/unit/support/shapes.h"

enum { TABLE_ROWS = 200000 };

static const shape shapes[] = {SHAPE_FLAG,    SHAPE_DENSE,      SHAPE_NULLABLE,
                               SHAPE_DECIMAL, SHAPE_SHORT_TEXT, SHAPE_PREFIXED_TEXT};

/* About one row in `mean` is followed by a leap. */
static void choose_rows(const rb_table *table, uint64_t mean, int32_t count, rb_row *rows) {
    int64_t at = table->rows / 3;
    for (int32_t i = 0; i < count; i++) {
        rows[i] = rb_row_at(table, at % table->rows);
        uint64_t bits = rb_mix((uint64_t)i + 1);
        at += bits % mean ? 1 : (int64_t)(bits >> 50);
    }
}

/* Every other chunk keeps its full width. */
static rb_chunks narrowed(rb_ctx *ctx, const rb_table *table, int column) {
    rb_chunks from = table->columns[column];
    rb_column *chunks =
        rb_arena_copy(ctx->arena, from.chunks, (size_t)table->batch_count * sizeof *chunks);
    for (int64_t i = 0; i < table->batch_count; i += 2) {
        int32_t rows = table->batches[i].rows;
        assert_int_equal(
            rb_column_resize(ctx, &chunks[i], rows, rb_narrowest_width(&chunks[i], rows)), RB_OK);
    }
    from.chunks = chunks;
    from.narrowed = true;
    return from;
}

static void check_column(rb_ctx *ctx, const rb_table *table, int column, const rb_row *rows,
                         int32_t count) {
    rb_column found;
    bool narrows = rb_kind_narrows(table->schema.fields[column].type.kind);
    rb_chunks from = narrows ? narrowed(ctx, table, column) : table->columns[column];
    assert_int_equal(rb_gather(ctx, from, rows, count, &found), RB_OK);
    for (int32_t i = 0; i < count; i++) {
        const rb_column *chunk = rb_table_chunk(table, column, RB_MAX(rows[i], 0));
        bool valid = rows[i] != RB_NO_ROW && rb_is_valid(chunk, rb_row_index(rows[i]));
        assert_int_equal(rb_is_valid(&found, i), valid);
        assert_true(!valid || rb_bytes_equal(rb_bytes_at(&found, i),
                                             rb_bytes_at(chunk, rb_row_index(rows[i]))));
    }
}

static void gathers_stretches_of_any_length(void **state) {
    (void)state;
    static rb_row rows[RB_BATCH_ROWS];
    static const struct {
        uint64_t mean;
        int32_t count;
        bool lacks_one;
        bool by_stretches;
    } cases[] = {{2, 5000, false, false},       {50, 31, false, false},
                 {50, 5003, false, true},       {50, 5003, true, false},
                 {UINT64_MAX, 64, false, true}, {UINT64_MAX, RB_BATCH_ROWS, false, true}};
    shapes_call call;
    rb_ctx *ctx = shapes_begin(&call, 1, INT64_C(1) << 34);
    const rb_table *table = shapes_table(ctx, shapes, RB_COUNT(shapes), TABLE_ROWS, 3);
    for (int i = 0; i < RB_COUNT(cases); i++) {
        int32_t count = cases[i].count;
        choose_rows(table, cases[i].mean, count, rows);
        if (cases[i].lacks_one)
            rows[count - 2] = RB_NO_ROW;
        rb_stretches stretches;
        assert_int_equal(rb_stretches_find(ctx, rows, count, &stretches), RB_OK);
        assert_int_equal(stretches.count > 0, cases[i].by_stretches);
        for (int column = 0; column < table->schema.count; column++)
            check_column(ctx, table, column, rows, count);
    }
    rb_env_end(&call.env);
}

/* The last id of a full batch and the first of the next differ by one. */
static void a_stretch_ends_with_its_batch(void **state) {
    (void)state;
    rb_row rows[100];
    for (int i = 0; i < RB_COUNT(rows); i++)
        rows[i] = RB_BATCH_ROWS - 41 + i;
    shapes_call call;
    rb_stretches stretches;
    assert_int_equal(rb_stretches_find(shapes_begin(&call, 1, INT64_C(1) << 34), rows,
                                       RB_COUNT(rows), &stretches),
                     RB_OK);
    assert_int_equal(stretches.count, 2);
    assert_int_equal(stretches.starts[1], 41);
    rb_env_end(&call.env);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(gathers_stretches_of_any_length),
        cmocka_unit_test(a_stretch_ends_with_its_batch),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
